"""Stores in which the documents that a policy excludes do not exist."""

from collections.abc import Callable
from copy import copy
from pathlib import Path

import msgspec
import numpy as np

from whyrank.errors import InputError
from whyrank.index.format.folder import Version
from whyrank.index.format.manifest import SavedSetup
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.policy import NO_POLICY, Either, Policy
from whyrank.index.policy.eligibility import eligible_documents, own_fields
from whyrank.index.settings import Settings
from whyrank.index.store import LocalStore
from whyrank.index.views.view import LocalView, Store, View
from whyrank.model import SUCCESSOR, Chunk, Document
from whyrank.search.pipeline.method import Method
from whyrank.sources.records.fields import is_successor

UNNAMED = "another document"


def _narrowed(fixed: Policy, asked: Policy) -> Policy:
    if fixed and any(condition.names(SUCCESSOR) for condition in asked.conditions):
        raise InputError(f"A request cannot test {SUCCESSOR} under a fixed policy. Use another field.")
    return fixed & asked


def redact_successor(document: Document, exists: Callable[[str], bool]) -> Document:
    """A document names its successor only if that can be seen."""

    def named(successor: object) -> object:
        if isinstance(successor, list):
            return list(map(named, successor))
        return successor if not successor or successor is True or exists(str(successor)) else UNNAMED

    changed = {key: named(value) for key, value in document.metadata.items() if is_successor(key)}
    return msgspec.structs.replace(document, metadata=document.metadata | changed) if changed else document


def redacted_in(view: View, document: Document) -> Document:
    """Under a policy, a document names only a successor that is eligible."""

    def eligible(doc_id: str) -> bool:
        successor = view.document(doc_id)
        return successor is not None and not view.policy.objection(successor)

    return redact_successor(document, eligible) if view.policy else document


class _RedactedSnapshot(Snapshot):
    def document(self, doc_id: str) -> Document | None:
        document = super().document(doc_id)
        return document and redact_successor(document, self._holds)

    def chunk(self, number: int) -> Chunk:
        chunk = super().chunk(number)
        return msgspec.structs.replace(chunk, document=redact_successor(chunk.document, self._holds))

    def _holds(self, doc_id: str) -> bool:
        return bool(self.locate([doc_id]))


def _pruned(part: Part, policy: Policy) -> Part:
    return part.without(np.flatnonzero(~eligible_documents(part, policy)).tolist())


class PrunedStore(LocalStore):
    """One version of a local store, with the excluded documents marked as deleted.

    Deleting equals never having added, so counts, fields, vocabulary and the version's hash all follow.
    """

    def __init__(self, store: LocalStore, policy: Policy) -> None:
        snapshot = store.snapshot
        if policy:
            # No error, even if the last document with a field has gone: its message would list the others' fields.
            policy = policy.resolved_among(own_fields(snapshot))
            snapshot = _RedactedSnapshot(snapshot.settings, [_pruned(part, policy) for part in snapshot.parts])
        self._policy, self._cache = policy, store.cache
        # It has no folder, so nothing done to it is saved.
        super().__init__(Version(snapshot, store.version.sources, setup=store.setup))

    @property
    def cache(self) -> Path | None:
        return self._cache

    def view(self, policy: Policy) -> LocalView:
        return super().view(_narrowed(self._policy, policy))

    def counts(self) -> dict[str, int]:
        view = self.view(NO_POLICY)
        return {"documents": self.snapshot.documents, "chunks": view.size, "terms": len(view.vocabulary)}

    def rebuilt(self, settings: Settings) -> LocalStore:
        return PrunedStore(super().rebuilt(settings), self._policy)


class ScreenedStore(Store):
    """Any other store, such as a cluster, behind a screen."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self._store, self._policy = store, policy

    def view(self, policy: Policy) -> View:
        if not self._policy:
            return self._store.view(policy)
        whole = _narrowed(self._policy, policy)
        # A field that only excluded documents have must fare as one that none has.
        view = self._served(whole) or self._served(_narrowed(self._policy, self._testable(policy)))
        if view is None or (policy and not view.size):
            rules = " and ".join(whole.rules())
            raise InputError(f"No document passes {rules}, or the cluster cannot test that. Check fields and values.")
        return view.screened(_Screen(view, Policy(view.policy.conditions[: len(self._policy.conditions)])))

    def _served(self, policy: Policy) -> View | None:
        try:
            return self._store.view(policy)
        except InputError:
            return None  # Its message lists fields, some of which only excluded documents may have.

    def _testable(self, policy: Policy) -> Policy:
        """Without the alternatives that cannot be tested, which can only narrow it."""

        def testable(rule: Either) -> Either:
            kept = tuple(each for each in rule.alternatives if self._served(self._policy & Policy((each,))))
            return Either(kept) if kept else rule

        return Policy(tuple(testable(rule) if isinstance(rule, Either) else rule for rule in policy.conditions))

    @property
    def setup(self) -> SavedSetup:
        return self._store.setup

    def refresh(self) -> bool:
        return False

    def counts(self) -> dict[str, int]:
        return {"chunks": self.view(NO_POLICY).size} if self._policy else self._store.counts()


class _Screen:
    """Hides the documents that `fixed` excludes."""

    def __init__(self, view: View, fixed: Policy) -> None:
        self._view, self._fixed = view, fixed

    def hides(self, document: Document) -> bool:
        return bool(self._fixed.objection(document))

    def redacted(self, document: Document) -> Document:
        return redact_successor(document, self._holds)

    def _holds(self, doc_id: str) -> bool:
        document = self._view.document(doc_id)
        return document is not None and not self.hides(document)


def screen(store: Store, policy: Policy) -> Store:
    return PrunedStore(store, policy) if isinstance(store, LocalStore) else ScreenedStore(store, policy)


def screened(method: Method) -> Method:
    """Ranks as that method does, with hits that name no successor outside its policy."""
    same, view = copy(method), method.view
    same.view = view.screened(_Screen(view, view.policy)) if view.policy else view
    return same
