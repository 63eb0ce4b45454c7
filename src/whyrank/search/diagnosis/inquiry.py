"""What a diagnosis is given: the passage that was wanted, and the search that did not return it."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from whyrank.index.views.view import View
from whyrank.layout import Span
from whyrank.model import Document, StageRank
from whyrank.scoring.arrays import Scored, deeper
from whyrank.search.diagnosis.names import Skipped
from whyrank.search.diagnosis.outside import Outside
from whyrank.search.passages import Passage, Retrieved, chunks_touching
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked, Query, as_query
from whyrank.search.pipeline.stage import Retriever, Stage

# Follows passages through the stages of a method. Each ranking is deepened only as far as a question needs.

WHOLLY = 2
_FIRST_DEPTH = 256
_CHECKED_CHUNKS = 200


class Placing(NamedTuple):
    rank: int
    number: int
    score: float


class _Ranking:
    def __init__(
        self, retriever: Retriever, query: Query, search: Callable[[Sequence[Query], int], list[Scored]]
    ) -> None:
        self._retriever, self._query = retriever, query
        self._longer = deeper(lambda k: search([query], k)[0], _FIRST_DEPTH, retriever.view.size)
        self._scored: Scored | None = None

    def best(self, numbers: Sequence[int]) -> Placing | None:
        """The best placed of these chunks, however far down; None if none is a hit."""
        while (placed := self._among_known(numbers)) is None and self._possible(numbers):
            if (scored := next(self._longer, None)) is None:
                break
            self._scored = scored
        return placed

    def _among_known(self, numbers: Sequence[int]) -> Placing | None:
        if (scored := self._scored) is None or not (places := np.flatnonzero(np.isin(scored.numbers, numbers))).size:
            return None
        return Placing(int(places[0]) + 1, int(scored.numbers[places[0]]), float(scored.scores[places[0]]))

    def _possible(self, numbers: Sequence[int]) -> bool:
        """Spares a search of the whole index for a chunk that cannot be a hit."""
        if not self._retriever.lexical or self._query.history or len(numbers) > _CHECKED_CHUNKS:
            return bool(numbers)
        return any(self._retriever.shares_a_term(self._query, number) for number in numbers)


class Trace:
    """All the passages asked about for one query share its rankings."""

    def __init__(self, method: Method, query: Asked) -> None:
        self.method, self.query, pipeline = method, query, method.pipeline
        forms, retriever = pipeline.rewritings([as_query(query)])[0], pipeline.retriever
        self.rewritten = forms[-1]
        self._rewritings = [_Ranking(retriever, form, partial(pipeline.ranked, rerankers=0)) for form in forms]
        counts = range(1, len(pipeline.rerankers) + 1)
        reranked = [_Ranking(retriever, forms[-1], partial(pipeline.ranked, rerankers=count)) for count in counts]
        self._rankings = [self._rewritings[-1], *reranked]
        sides = [side for side in retriever.inner if isinstance(side, Retriever)]
        self._sides = [(side, _Ranking(side, forms[-1], side.rank)) for side in sides]

    def final(self, numbers: Sequence[int]) -> Placing | None:
        return self._rankings[-1].best(numbers)

    def placings(self, numbers: Sequence[int]) -> list[Placing | None]:
        """After the retriever, and after each reranker."""
        return [ranking.best(numbers) for ranking in self._rankings]

    def stages(self, numbers: Sequence[int]) -> tuple[StageRank, ...]:
        """A rewriter's rank is the one that the retriever gives for the query as that rewriter leaves it."""
        pipeline, asked, ranked = (
            self.method.pipeline,
            [each.best(numbers) for each in self._rewritings],
            self.placings(numbers),
        )
        sides = tuple(_stage(side, ranking.best(numbers)) for side, ranking in self._sides)
        return (
            *map(_stage, pipeline.rewriters, asked[1:], asked),
            _stage(pipeline.retriever, ranked[0], None, sides),
            *map(_stage, pipeline.rerankers, ranked[1:], ranked),
        )


def _stage(
    part: Stage, placed: Placing | None, before: Placing | None = None, sides: tuple[StageRank, ...] = ()
) -> StageRank:
    rank, score = (placed.rank, placed.score) if placed else (None, None)
    return StageRank(part.name, rank, score, before.rank if before else None, sides)


class Finding(NamedTuple):
    """What a check says when its cause holds."""

    evidence: str  # For people.
    facts: Mapping[str, Any] = {}  # The same, for programs.


@dataclass(frozen=True)
class Wanted:
    """A document or, if there are places, a span that lies at any one of them."""

    doc_id: str
    places: tuple[Span, ...] = ()
    numbers: Sequence[int] | None = None  # Its chunks, where only some are meant.
    quote: str = ""
    stale: str = ""  # Why its label no longer fits the text, if it does not.
    truth: Mapping[str, str] = field(default_factory=dict)  # What a picture really shows.
    coverage: Callable[[Sequence[Passage]], int] | None = None  # Of a span: 0 for none of it, up to `WHOLLY`.

    def touched_by(self, start: int, end: int) -> bool:
        return not self.places or any(start < last and first < end for first, last in self.places)

    def is_in(self, hits: Sequence[Passage]) -> bool:
        """Whether they hold all of it."""
        return self.coverage(hits) >= WHOLLY if self.coverage else any(hit.doc_id == self.doc_id for hit in hits)

    def depth_in(self, hits: Retrieved) -> int | None:
        """How many of the hits must be read to have all of it."""
        places = list(hits.places_of(self.doc_id, 0, len(hits.doc_ids)))
        if not self.coverage:
            return places[0] + 1 if places else None
        own = list(map(hits.passage, places))
        if not own or not self.is_in(own):
            return None
        return places[bisect_left(range(len(own)), True, key=lambda last: self.is_in(own[: last + 1]))] + 1


@dataclass(frozen=True)
class Outcome:
    """One query's hits. `method` is None for a retriever of which only the results can be seen."""

    query: Asked
    name: str
    retrieved: Retrieved
    k: int
    listed: int  # The hits that were returned: fewer than k, where a budget cut them.
    budget: int | None = None
    view: View | None = None
    method: Method | None = None
    outside: Outside | None = None  # In its place.
    skipped: Callable[[str], Skipped | None] | None = None  # Why a file of that name is no document.

    @cached_property
    def trace(self) -> Trace | None:
        return Trace(self.method, self.query) if self.method else None


class Inquiry:
    def __init__(self, outcome: Outcome, wanted: Wanted) -> None:
        self.outcome, self.wanted, self.view = outcome, wanted, outcome.view

    @cached_property
    def document(self) -> Document | None:
        return self.view.document(self.wanted.doc_id) if self.view else None

    @cached_property
    def objection(self) -> str | None:
        """Why the policy excludes it."""
        return self.view.policy.objection(self.document) if self.view and self.document else None

    @cached_property
    def numbers(self) -> Sequence[int]:
        """The eligible chunks that hold any of it."""
        view, wanted = self.view, self.wanted
        if view is None or self.document is None or self.objection or wanted.stale:
            return ()
        numbers = view.chunks_of(wanted.doc_id) if wanted.numbers is None else wanted.numbers
        if not wanted.places:
            return numbers
        return sorted({number for place in wanted.places for number in chunks_touching(view, wanted.doc_id, place)})

    @cached_property
    def placings(self) -> list[Placing | None]:
        """After the retriever, and after each reranker. Empty without a method."""
        return self.outcome.trace.placings(self.numbers) if self.outcome.trace else []

    @cached_property
    def stages(self) -> tuple[StageRank, ...]:
        trace = self.outcome.trace
        if trace is None:
            hits = self.outcome.outside.deep if self.outcome.outside else self.outcome.retrieved
            rank = self.wanted.depth_in(hits)
            return (StageRank(self.outcome.name, rank, hits.scores[rank - 1] if rank else None),)
        return trace.stages(self.numbers)

    def touching(self, count: int) -> list[int]:
        """The places, among the first so many hits, of those that hold any of it."""
        retrieved, wanted = self.outcome.retrieved, self.wanted
        places = retrieved.places_of(wanted.doc_id, 0, count)
        if wanted.numbers is not None and retrieved.scored is not None:
            return [at for at in places if retrieved.scored.numbers[at] in wanted.numbers]
        return [
            at
            for at in places
            if not wanted.places or any(wanted.touched_by(*piece) for piece in retrieved.passage(at).held)
        ]

    def covered(self, count: int) -> int:
        """How much of it the first so many hits hold."""
        hits = self.outcome.retrieved
        if self.wanted.coverage:
            return self.wanted.coverage([hits.passage(place) for place in hits.places_of(self.wanted.doc_id, 0, count)])
        return bool(self.touching(count))
