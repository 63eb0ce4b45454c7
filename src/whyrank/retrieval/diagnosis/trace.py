"""Follows passages through the stages of a method. Each ranking is deepened only as far as a question needs."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from whyrank.model import StageRank
from whyrank.retrieval.method import Method
from whyrank.retrieval.pipeline.parts import Part, Retriever
from whyrank.retrieval.pipeline.query import Query
from whyrank.retrieval.selection import deeper
from whyrank.scoring.arrays import Scored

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
        self._placings: dict[int, Placing] = {}

    def best(self, numbers: Sequence[int]) -> Placing | None:
        """The best placed of these chunks, however far down; None if none is a hit."""
        while self._placings.keys().isdisjoint(numbers) and self._possible(numbers):
            if (scored := next(self._longer, None)) is None:
                break
            pairs = enumerate(zip(scored.numbers.tolist(), scored.scores.tolist(), strict=True), 1)
            self._placings = {number: Placing(rank, number, score) for rank, (number, score) in pairs}
        return min((self._placings[number] for number in numbers if number in self._placings), default=None)

    def _possible(self, numbers: Sequence[int]) -> bool:
        """Spares a search of the whole index for a chunk that cannot be a hit."""
        if not self._retriever.lexical or len(numbers) > _CHECKED_CHUNKS:
            return bool(numbers)
        return any(self._retriever.shares_a_term(self._query, number) for number in numbers)


class Trace:
    """All the passages asked about for one query share its rankings."""

    def __init__(self, method: Method, query: str) -> None:
        self.method, self.query, pipeline = method, query, method.pipeline
        forms, retriever = pipeline.rewritings([Query(query, query)])[0], pipeline.retriever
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
    part: Part, placed: Placing | None, before: Placing | None = None, sides: tuple[StageRank, ...] = ()
) -> StageRank:
    rank, score = (placed.rank, placed.score) if placed else (None, None)
    return StageRank(part.name, rank, score, before.rank if before else None, sides)
