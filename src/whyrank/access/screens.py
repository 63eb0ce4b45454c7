"""Stores in which the documents that a policy excludes do not exist."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import lru_cache

import msgspec
import numpy as np

from whyrank.errors import InputError
from whyrank.index import folder as folders
from whyrank.index.folder import Version
from whyrank.index.local import LocalView
from whyrank.index.policy import NO_POLICY, Policy
from whyrank.index.settings import Settings
from whyrank.index.snapshot import Part, Snapshot
from whyrank.index.store import LocalStore
from whyrank.index.view import Store, View
from whyrank.model import SUCCESSOR, Chunk, Document
from whyrank.retrieval.method import Method
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Weighting
from whyrank.sources.records.fields import is_successor

UNNAMED = "another document"
_KEPT_VIEWS = 8


def _narrowed(fixed: Policy, asked: Policy) -> Policy:
    if fixed and any(condition.names(SUCCESSOR) for condition in asked.conditions):
        raise InputError(f"A request cannot test {SUCCESSOR} under a fixed policy. Use another field.")
    return Policy(tuple(dict.fromkeys(fixed.conditions + asked.conditions)))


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
        return successor is not None and not view.policy.objection(successor.metadata)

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
    admitted = np.array(policy.admits(part.segment.metadata), bool)
    return part.without(np.flatnonzero(~admitted[part.segment.arrays["metadata_codes"]]).tolist())


class PrunedStore(LocalStore):
    """One version of a local store, with the excluded documents marked as deleted.

    Deleting equals never having added, so counts, fields, vocabulary and the version's hash all follow.
    """

    def __init__(self, store: LocalStore, policy: Policy) -> None:
        snapshot, sources = store._state[0].snapshot, store._state[0].sources
        if policy:
            snapshot = _RedactedSnapshot(snapshot.settings, [_pruned(part, policy) for part in snapshot.parts])
        super().__init__(Version(snapshot, sources))  # It has no folder, so nothing done to it is saved.
        self._policy = policy
        cache = store.folder / folders.CACHE if store.folder else None
        self._view = lru_cache(_KEPT_VIEWS)(lambda whole: LocalView(snapshot, whole, cache=cache))

    def view(self, policy: Policy) -> LocalView:
        return self._view(_narrowed(self._policy, policy))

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
        try:
            view = self._store.view(whole)
        except InputError:
            view = None  # Its message lists fields, some of which only excluded documents may have.
        # A field that only excluded documents have must fare as one that none has.
        if view is None or (policy and not view.size):
            rules = " and ".join(whole.rules())
            raise InputError(f"No document passes {rules}, or the cluster cannot test that. Check fields and values.")
        return _ScreenedView(view, self._policy)

    def refresh(self) -> bool:
        return False

    def counts(self) -> dict[str, int]:
        return {"chunks": self.view(NO_POLICY).size} if self._policy else self._store.counts()


class _ScreenedView(View):
    def __init__(self, view: View, fixed: Policy) -> None:
        self._view, self._fixed = view, fixed
        self.settings, self.policy, self.version = view.settings, view.policy, view.version
        self.size, self.total_length = view.size, view.total_length

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return self._view.dfs(terms)

    def tfs(self, number: int, terms: Sequence[str]) -> list[int]:
        return self._view.tfs(number, terms)

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        return self._view.lengths(numbers, weighting)

    def top(
        self, queries: Sequence[Q], terms_of: Callable[[Q], TermCounts], weighting: Weighting, k: int, threads: int = 1
    ) -> list[Scored]:
        return self._view.top(queries, terms_of, weighting, k, threads)

    def doc_ids(self, numbers: Integers) -> list[str]:
        return self._view.doc_ids(numbers)

    def chunk(self, number: int) -> Chunk:
        chunk = self._view.chunk(number)
        return msgspec.structs.replace(chunk, document=redact_successor(chunk.document, self._holds))

    def document(self, doc_id: str) -> Document | None:
        document = self._admitted(doc_id)
        return document and redact_successor(document, self._holds)

    def chunks_of(self, doc_id: str) -> range:
        return self._view.chunks_of(doc_id) if self._holds(doc_id) else range(0)

    def _admitted(self, doc_id: str) -> Document | None:
        document = self._view.document(doc_id)
        return None if document is None or self._fixed.objection(document.metadata) else document

    def _holds(self, doc_id: str) -> bool:
        return self._admitted(doc_id) is not None


def screened(method: Method) -> Method:
    """Ranks as that method does, with hits that name no successor outside its policy."""
    same, view = copy(method), method.view
    same.view = _ScreenedView(view, view.policy) if view.policy else view
    return same
