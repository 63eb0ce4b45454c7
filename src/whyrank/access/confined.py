"""An index as a server shows it to others: under a policy that no request widens, with a fixed list of methods."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from whyrank.access.screens import PrunedStore, ScreenedStore
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.spans import Requirement
from whyrank.index.policy import Where, parse_policy
from whyrank.index.store import LocalStore
from whyrank.index.views.view import View
from whyrank.model import Document, Explanation
from whyrank.search.index import Index, bind, resources_of, search, store_of, view_of
from whyrank.search.pipeline.registry import RETRIEVER, STAGES, kind_of
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.specs import StageSpec, parse_spec
from whyrank.search.results import Ranking
from whyrank.search.selection import NO_OPTIONS, SearchOptions
from whyrank.text.citation import cite

# Which methods a request to a server may ask for: none that reads a file, loads a model or runs code unoffered.


class Offers:
    """A request may put together the free stages and those of the owner's `specs`, and change their numbers."""

    def __init__(self, specs: Iterable[str], resources: Resources) -> None:
        free = [name for name, kind in STAGES.items() if kind.free and kind.role == RETRIEVER and name != "fuse"]
        parsed = list(dict.fromkeys(map(parse_spec, [*specs, *free])))
        self.methods, self._resources = [str(spec) for spec in parsed], resources
        offered = [stage for spec in parsed for stage in spec.walk()]
        self.stages = list(dict.fromkeys([*offered, *(StageSpec(name) for name, kind in STAGES.items() if kind.free)]))

    def add(self, spec: str) -> None:
        """Offer the stages of a method that the server itself has made."""
        self.stages = list(dict.fromkeys([*self.stages, *parse_spec(spec).walk()]))

    def checked(self, wanted: str | None) -> str:
        if not wanted or not wanted.strip():
            return self.methods[0]
        spec = parse_spec(wanted)
        for stage in spec.walk():
            if not any(self._only_numbers_differ(stage, offered) for offered in self.stages):
                raise InputError(
                    f'The method "{str(stage)[:200]}" is not offered here. Use one of: {", ".join(self.methods)}. '
                    "A request may change numbers, as in bm25(k1=1.5); a file or a model is named at start, "
                    "with --method."
                )
        return str(spec)

    def numbers(self, name: str) -> dict[str, float]:
        """The numbers of a stage that a request may set, with their defaults."""
        declared = kind_of(name, self._resources).load().declared().items()
        free = {name: field.default for name, field in declared if not field.metadata.get("fixed")}
        return {name: default for name, default in free.items() if isinstance(default, int | float)}

    def _only_numbers_differ(self, stage: StageSpec, offered: StageSpec) -> bool:
        if stage.name != offered.name:
            return False
        kind, changed = (
            kind_of(stage.name, self._resources),
            {name for name, _ in {*stage.arguments} ^ {*offered.arguments}},
        )
        if kind.free:  # Its other arguments, such as the name of a fusion, do no harm either.
            return not any(
                kind.load().declared()[name].metadata.get("path") for name in changed & kind.load().declared().keys()
            )
        return changed <= self.numbers(stage.name).keys()


class Confined:
    """To every method of this class, a document that `where` excludes is one that does not exist.

    `methods` are the specs that may name a file or a model. The first is the default; the free ones are added.
    Safe to share between threads.

    >>> notes = [{"id": "a", "text": "kiln", "open": "yes"}, {"id": "b", "text": "kiln", "open": "no"}]
    >>> confined = Confined(Index.build(notes), where="open=yes")
    >>> confined.search("kiln", where="open=yes|no").doc_ids, confined.explain("kiln", "b").cause
    (['a'], 'missing_source')
    """

    def __init__(self, index: Index, *, where: Where = None, methods: Iterable[str] = ()) -> None:
        self.policy = parse_policy(where)
        self.offers = Offers(methods, resources_of(index))
        self.local = isinstance(store_of(index), LocalStore)
        refused = ["tfidf"] if self.policy and not self.local else []  # A cluster holds no norms for a policy.
        self.methods = [spec for spec in self.offers.methods if spec not in refused]
        self._source = index
        self._lock = threading.Lock()
        self._held: tuple[object, Index] | None = None
        # A misspelt field is reported to the owner. What each name means is settled now, so no later commit changes it.
        self.policy = store_of(index).view(self.policy).policy

    def current(self) -> Index:
        """The latest commit, without the excluded documents. Pass it only specs that `method` returned."""
        with self._lock:
            moved, store = self._source.refresh(), store_of(self._source)
            snapshot = store.snapshot if isinstance(store, LocalStore) else None
            if self._held is None or moved or self._held[0] is not snapshot:
                local = PrunedStore(store, self.policy) if isinstance(store, LocalStore) else None
                self._held = snapshot, Index(local or ScreenedStore(store, self.policy), resources_of(self._source))
            return self._held[1]

    def view(self) -> View:
        return view_of(self.current())

    def method(self, wanted: str | None = None) -> str:
        """The spec to use for a request. One that is not offered is an error."""
        return self.offers.checked(wanted)

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        method: str | None = None,
        where: Where = None,
        options: SearchOptions = NO_OPTIONS,
    ) -> Ranking:
        return search(bind(self.current(), self.method(method), where), query, k, options)

    def explain(
        self,
        query: str,
        doc_id: str | None = None,
        *,
        k: int = 10,
        method: str | None = None,
        where: Where = None,
        against: str | None = None,
    ) -> Explanation:
        return self.current().explain(query, doc_id, k=k, method=self.method(method), where=where, against=against)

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
