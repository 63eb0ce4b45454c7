"""What ranking and fusion ask of one query's scores, where scoring every chunk would cost too much."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from whyrank.index.views.view import View
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.plain import best
from whyrank.scoring.scorer import Scoring, TermCounts
from whyrank.scoring.weightings import Weighting

FIRST_TIER = 100
_TIER_GROWTH = 10


class TopK(Protocol):
    """One query's best chunks, its worst score, and the score of any chunk."""

    def top(self, k: int) -> Scored:
        """Fewer than k only where there are no more hits."""

    def lowest(self, floor: float = 0.0) -> float:
        """Of the hits' scores and the retriever's `floor`."""

    def scores(self, numbers: Integers) -> Floats: ...


def best_of(view: View, numbers: Integers, scores: Floats, k: int) -> Scored:
    """The k best, with ties in order of document id and start. A cluster's numbers are in that order already."""

    def tie_ranks(contenders: Integers) -> Integers:
        tied = not np.diff(np.sort(scores)[-len(contenders) :]).all()
        return view.tie_ranks(contenders) if tied else contenders

    return best(numbers, scores, k, tie_ranks)


class _TermTopK:
    def __init__(self, view: Scoring, counts: TermCounts, weighting: Weighting, first: Scored) -> None:
        self._view, self._counts, self._weighting, self._first = view, counts, weighting, first

    def top(self, k: int) -> Scored:
        if k > FIRST_TIER == len(self._first.numbers):
            return self._view.top([self._counts], dict, self._weighting, k)[0]
        return Scored(self._first.numbers[:k], self._first.scores[:k])

    def lowest(self, floor: float = 0.0) -> float:
        return 0.0

    def scores(self, numbers: Integers) -> Floats:
        return self._view.score(self._counts, self._weighting, numbers)


def term_top_k(view: Scoring, queries: Sequence[TermCounts], weighting: Weighting) -> Iterator[TopK]:
    firsts = view.top(queries, dict, weighting, FIRST_TIER)
    return (_TermTopK(view, counts, weighting, first) for counts, first in zip(queries, firsts, strict=True))


class AllHits:
    """From a whole ranking. A chunk that is no hit scores 0, or as low as the worst hit."""

    def __init__(self, hits: Scored) -> None:
        self._hits = hits
        self._scores = dict(zip(hits.numbers.tolist(), hits.scores.tolist(), strict=True))

    def top(self, k: int) -> Scored:
        return Scored(self._hits.numbers[:k], self._hits.scores[:k])

    def lowest(self, floor: float = 0.0) -> float:
        return float(self._hits.scores.min(initial=floor))

    def scores(self, numbers: Integers) -> Floats:
        lowest = self.lowest()
        return np.array([self._scores.get(number, lowest) for number in numbers.tolist()], float)


class Tiers:
    """An approximate ranking whose first hits do not depend on k.

    `search(size)` gives about the best `size` chunks. A deeper search only adds hits below those found so far.

    >>> found = {100: [9.0, *[7.0] * 99], 1000: [9.0, *[7.0] * 99, 8.0, 6.0]}
    >>> Tiers(lambda size: Scored(np.arange(len(found[size])), np.array(found[size]))).top(200).scores[-2:].tolist()
    [7.0, 6.0]
    """

    def __init__(self, search: Callable[[int], Scored], first: int = FIRST_TIER) -> None:
        self._search, self._first = search, first
        self._state: tuple[int, Scored, bool] | None = None  # The last size, the hits, and whether more may come.

    def top(self, k: int) -> Scored:
        if self._state is None:
            first = self._search(self._first)
            self._state = self._first, first, len(first.numbers) == self._first
        size, hits, more = self._state
        while more and len(hits.numbers) < k:
            size *= _TIER_GROWTH
            deeper = self._search(size)
            below = (deeper.scores <= hits.scores[-1]) & ~np.isin(deeper.numbers, hits.numbers)
            hits = Scored(np.append(hits.numbers, deeper.numbers[below]), np.append(hits.scores, deeper.scores[below]))
            more = len(deeper.numbers) == size
        self._state = size, hits, more
        return Scored(hits.numbers[:k], hits.scores[:k])
