"""An index as a server shows it to others: under a policy that no request widens, with a fixed list of methods."""

import re
import threading
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from whyrank.access.screens import screen
from whyrank.errors import InputError, StorageError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.spans import Requirement
from whyrank.index.policy import Policy, Where, parse_policy
from whyrank.index.store import LocalStore
from whyrank.index.views.view import View
from whyrank.model import Document, Explanation
from whyrank.search.index import (
    Index,
    read_again,
    resources_of,
    screened_by,
    setup_of,
    state_of,
    store_of,
    view_of,
    with_layers,
)
from whyrank.search.pipeline.registry import RETRIEVER, STAGES, kind_of
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.specs import StageSpec, parse_spec
from whyrank.search.results import Ranking
from whyrank.search.setup import Setup, given_layer
from whyrank.text.citation import cite
from whyrank.text.values import parse_number

# Which methods a request to a server may ask for: none that reads a file, loads a model or runs code unoffered.


_MOST_WORK = {"depth": 200, "chunks": 100, "feedback": 100, "terms": 200}  # By the argument of any stage.


def _check_work(stage: StageSpec) -> None:
    for name, value in stage.arguments:
        if name in _MOST_WORK and (parse_number(value) or 0) > _MOST_WORK[name]:
            raise InputError(f"A request may set {name} to {_MOST_WORK[name]} at most. Offer more with --method.")


class Offers:
    """A request may put together the free stages and those of the owner's `specs`, and change their numbers.

    What was offered `earlier` stays so, since an open page may still ask for it.
    """

    def __init__(self, specs: Iterable[str], resources: Resources, earlier: Iterable[StageSpec] = ()) -> None:
        free = [name for name, kind in STAGES.items() if kind.free and kind.role == RETRIEVER and name != "fuse"]
        parsed = list(dict.fromkeys(map(parse_spec, [*specs, *free])))
        self.methods, self._resources = [str(spec) for spec in parsed], resources
        offered = [*earlier, *(stage for spec in parsed for stage in spec.walk())]
        self.stages = list(dict.fromkeys([*offered, *(StageSpec(name) for name, kind in STAGES.items() if kind.free)]))

    def add(self, spec: str) -> None:
        """Offer the stages of a method that the server itself has made."""
        self.stages = list(dict.fromkeys([*self.stages, *parse_spec(spec).walk()]))

    def checked(self, wanted: str | None) -> str:
        if not wanted or not wanted.strip():
            return self.methods[0]
        spec = parse_spec(wanted)
        for stage in spec.walk():
            if stage not in self.stages:
                _check_work(stage)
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


class _Held(NamedTuple):
    state: object
    screened: Index
    setup: Setup
    policy: Policy
    offers: Offers


class Confined:
    """To every method of this class, a document that the policy excludes is one that does not exist.

    `where` adds to the index's own policy. `methods` are further specs that may name a file or a model. The first is
    the default, or else the index's own is; the free ones are added. Safe to share between threads.

    >>> notes = [{"id": "a", "text": "kiln", "open": "yes"}, {"id": "b", "text": "kiln", "open": "no"}]
    >>> confined = Confined(Index.build(notes), where="open=yes")
    >>> confined.search("kiln", where="open=yes|no").doc_ids, confined.explain("kiln", "b").cause
    (['a'], 'missing_source')
    """

    def __init__(self, index: Index, *, where: Where = None, methods: Iterable[str] = ()) -> None:
        self._source = with_layers(index, given_layer(where=parse_policy(where).rules())) if where else index
        self._index, self._methods, self._own_first = index, list(methods), False
        self.local = isinstance(store_of(index), LocalStore)
        self._lock = threading.Lock()
        self.problem = ""  # Why nothing can be served for now.
        self._held: _Held | None = None
        self._now()

    def _now(self) -> _Held:
        if self.problem:
            raise StorageError("The index cannot be brought up to date with its folder. The server's output says why.")
        with self._lock:
            try:
                state, held = state_of(self._source), self._held
            except InputError as error:  # It is no fault of the request's, and may name the server's files.
                warnings.warn(f"Nothing is served until this is mended: {error}", stacklevel=1)
                raise StorageError("The index cannot be opened. The server's output says why.") from error
            if held is None or held.state is not state:
                setup = setup_of(self._source)
                specs = [setup.method, *self._methods] if self._own_first else [*self._methods, setup.method]
                offers = Offers(specs, resources_of(self._source), held.offers.stages if held else ())
                # What a rule's names mean is settled once, so that no later commit changes it.
                policy = held.policy if held and held.setup.policy == setup.policy else view_of(self._source).policy
                screened = screened_by(self._source, partial(screen, policy=policy))
                held = self._held = _Held(state, screened, setup, policy, offers)
            return held

    def serve_own_setup(self) -> None:
        """After whyrank.toml was written: its method is the default at once, also before those that were offered."""
        read_again(self._index)
        self._own_first = True
        self._held = self._held and self._held._replace(state=None)

    def current(self) -> Index:
        """The latest commit, without the excluded documents. Pass it only specs that `method` returned."""
        return self._now().screened

    @property
    def setup(self) -> Setup:
        return self._now().setup

    @property
    def policy(self) -> Policy:
        return self._now().policy

    @property
    def offers(self) -> Offers:
        return self._now().offers

    @property
    def methods(self) -> list[str]:
        refused = ["tfidf"] if self.policy and not self.local else []  # A cluster holds no norms for a policy.
        return [spec for spec in self.offers.methods if spec not in refused]

    def view(self) -> View:
        return view_of(self.current())

    def method(self, wanted: str | None = None) -> str:
        """The spec to use for a request. One that is not offered is an error."""
        return self.offers.checked(wanted)

    def search(
        self,
        query: str,
        k: int | None = None,
        *,
        method: str | None = None,
        **others: Any,
    ) -> Ranking:
        """As `Index.search`."""
        return self.current().search(query, k, method=self.method(method), **others)

    def explain(
        self, query: str, doc_id: str | None = None, *, method: str | None = None, hiding: bool = False, **others: Any
    ) -> Explanation:
        """As `Index.explain`. With `hiding`, what this call's `where` excludes does not exist either."""
        index = self.current()
        if hiding and (where := others.pop("where", None)):
            index = screened_by(index, partial(screen, policy=view_of(index, where).policy))
        return index.explain(query, doc_id, method=self.method(method), **others)

    def document(self, doc_id: str) -> Document | None:
        return self.view().document(doc_id)

    def passage(
        self, wanted: str, *, context: int = 0, lines: tuple[int | None, int | None] = (None, None)
    ) -> dict[str, Any] | None:
        """A chunk by its id, widened by `context` chunks on each side, or a whole document by its id.

        With a first or a last of `lines`, it is those lines of the document instead.
        """
        view = self.view()
        if document := view.document(wanted):
            start, end = 0, len(document.text)
        else:
            numbers = view.chunks_of(wanted.rpartition("#")[0])
            place = next((place for place, number in enumerate(numbers) if view.chunk(number).id == wanted), None)
            if place is None:
                return None
            around = numbers[max(0, place - context) : place + max(0, context) + 1]
            first, last = view.chunk(around[0]), view.chunk(around[-1])
            document, start, end = first.document, first.start, last.end
        if any(lines):
            start, end = _span_of_lines(document.text, *lines)
        if self.policy and document.layout:  # Front matter may name an excluded successor. Its fields are metadata.
            start, end = max(start, document.layout.body), max(end, document.layout.body)
        return _passage(wanted, document, start, end)

    def info(self) -> dict[str, Any]:
        """Without the setup, which names files of the server's machine."""
        facts = {name: value for name, value in self.current().info().items() if name != "setup"}
        return facts | {"method": self.methods[0], "policy": self.policy.rules(), "methods": self.methods}

    def cases(self, cases: Sequence[Case]) -> list[Case]:
        """Under a policy, the cases without their labels on absent documents, less those that only these answer."""
        if not self.policy:
            return list(cases)
        view = self.view()
        named = {doc_id for case in cases for doc_id in (*(case.relevant or ()), *(at.doc_id for at in case.labels))}
        present = {doc_id for doc_id in named if view.document(doc_id)}
        kept = [_labelled_within(case, present) for case in cases]
        return [new for old, new in zip(cases, kept, strict=True) if new.answerable == old.answerable]


def _span_of_lines(text: str, first: int | None, last: int | None) -> tuple[int, int]:
    """
    >>> _span_of_lines("a\\nbb\\r\\nc", 2, 2), _span_of_lines("a\\nbb", 2, 9)
    ((2, 6), (2, 4))
    """
    starts = [0, *(found.end() for found in re.finditer(r"\r\n?|\n", text) if found.end() < len(text))]
    first = first or 1
    if first > min(len(starts), last or first):
        raise InputError(f"The document has {len(starts):,} lines. Give a first line within them, and before the last.")
    return starts[first - 1], starts[last] if last and last < len(starts) else len(text)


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
