"""An index as a server shows it to others: under a policy that no request widens, with a fixed list of methods."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from whyrank.access.screens import PrunedStore, ScreenedStore
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.spans import Requirement
from whyrank.index.policy import NO_POLICY, Where, parse_policy
from whyrank.index.store import LocalStore
from whyrank.index.view import View
from whyrank.model import Document, Explanation
from whyrank.retrieval.index import Index
from whyrank.retrieval.pipeline.specs import Spec, default_arguments, parse_spec
from whyrank.retrieval.ranking import Ranking
from whyrank.text.citation import cite

FREE_METHODS = ("bm25", "tfidf", "keyword", "rm3")  # They read no file, download nothing and train nothing.
_TUNABLE = (*FREE_METHODS, "hybrid")  # The numbers of other methods say how long to train.


class Confined:
    """To every method of this class, a document that `where` excludes is one that does not exist.

    `methods` are the specs that may name a file or a model. The first is the default; `FREE_METHODS` are added.
    Safe to share between threads.

    >>> notes = [{"id": "a", "text": "kiln", "open": "yes"}, {"id": "b", "text": "kiln", "open": "no"}]
    >>> confined = Confined(Index.build(notes), where="open=yes")
    >>> confined.search("kiln", where="open=yes|no").doc_ids, confined.explain("kiln", "b").cause
    (['a'], 'missing_source')
    """

    def __init__(self, index: Index, *, where: Where = None, methods: Iterable[str] = ()) -> None:
        self.policy = parse_policy(where)
        self._specs = list(dict.fromkeys(map(parse_spec, [*methods, *FREE_METHODS])))
        self.methods = [str(spec) for spec in self._specs]
        self.local = isinstance(index._store, LocalStore)
        self._source = index
        self._lock = threading.Lock()
        self._held: tuple[object, Index] | None = None
        index._store.view(self.policy)  # A misspelt field is the owner's error, and is reported to the owner.

    def current(self) -> Index:
        """The latest commit, without the excluded documents. Pass it only specs that `method` returned."""
        with self._lock:
            moved, store = self._source.refresh(), self._source._store
            snapshot = store.snapshot if isinstance(store, LocalStore) else None
            if self._held is None or moved or self._held[0] is not snapshot:
                local = PrunedStore(store, self.policy) if isinstance(store, LocalStore) else None
                self._held = snapshot, Index(local or ScreenedStore(store, self.policy), self._source._resources)
            return self._held[1]

    def view(self) -> View:
        return self.current()._store.view(NO_POLICY)

    def method(self, wanted: str | None = None) -> str:
        """The spec to use for a request: one of `methods`, perhaps with other numbers."""
        if not wanted or not wanted.strip():
            return self.methods[0]
        spec = parse_spec(wanted)
        if spec in self._specs or any(_only_numbers_differ(spec, allowed) for allowed in self._specs):
            return str(spec)
        raise InputError(
            f'The method "{str(spec)[:200]}" is not offered here. Use one of: {", ".join(self.methods)}. '
            "A request may change numbers, as in bm25(k1=1.5); a file or a model is named at start, with --method."
        )

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        method: str | None = None,
        where: Where = None,
        budget: int | None = None,
        collapse: bool = False,
    ) -> Ranking:
        spec = self.method(method)
        return self.current().search(query, k, method=spec, where=where, budget=budget, collapse=collapse)

    def explain(
        self, query: str, doc_id: str | None = None, *, k: int = 10, method: str | None = None, where: Where = None
    ) -> Explanation:
        return self.current().explain(query, doc_id, k=k, method=self.method(method), where=where)

    def document(self, doc_id: str) -> Document | None:
        return self.view().document(doc_id)

    def passage(self, wanted: str, *, context: int = 0) -> dict[str, Any] | None:
        """A chunk by its id, widened by `context` chunks on each side, or a whole document by its id."""
        view = self.view()
        if document := view.document(wanted):
            # Front matter may name an excluded successor. Its fields are in the metadata.
            start = document.layout.body if self.policy and document.layout else 0
            return _passage(wanted, document, start, len(document.text))
        numbers = view.chunks_of(wanted.rpartition("#")[0])
        for place, number in enumerate(numbers):
            if (chunk := view.chunk(number)).id == wanted:
                around = numbers[max(0, place - context) : place + max(0, context) + 1] or [number]
                return _passage(wanted, chunk.document, view.chunk(around[0]).start, view.chunk(around[-1]).end)
        return None

    def info(self) -> dict[str, Any]:
        return self.current().info() | {"policy": self.policy.rules(), "methods": self.methods}

    def cases(self, cases: Sequence[Case]) -> list[Case]:
        """Under a policy, the cases without their labels on absent documents, less those that only these answer."""
        if not self.policy:
            return list(cases)
        view = self.view()
        named = {doc_id for case in cases for doc_id in (*(case.relevant or ()), *(at.doc_id for at in case.labels))}
        present = {doc_id for doc_id in named if view.document(doc_id)}
        kept = [_labelled_within(case, present) for case in cases]
        return [new for old, new in zip(cases, kept, strict=True) if new.answerable == old.answerable]


def tunable_numbers(spec: Spec) -> dict[str, float]:
    """The arguments that a request may set, with their defaults. The default's type decides: synonyms=1 is a file."""
    defaults = default_arguments(spec.name) if spec.name in _TUNABLE else {}
    return {name: default for name, default in defaults.items() if isinstance(default, int | float)}


def _only_numbers_differ(spec: Spec, allowed: Spec) -> bool:
    changed = {name for name, _ in set(spec.arguments) ^ set(allowed.arguments)}
    return spec.name == allowed.name and changed <= tunable_numbers(spec).keys()


def _passage(wanted: str, document: Document, start: int, end: int) -> dict[str, Any]:
    place = {"id": wanted, "doc_id": document.id, "start": start, "end": end, "citation": cite(document, start, end)}
    return place | {"title": document.title, "text": document.text[start:end], "metadata": dict(document.metadata)}


def _labelled_within(case: Case, present: set[str]) -> Case:
    if case.relevant is None:
        return case
    choices = (
        tuple(group for group in requirement.alternatives if all(label.doc_id in present for label in group))
        for requirement in case.spans
    )
    relevant = {doc_id: grade for doc_id, grade in case.relevant.items() if doc_id in present}
    return replace(case, relevant=relevant, spans=tuple(Requirement(groups) for groups in choices if groups))
