"""Fusion from each side's best hits and extremes, where scoring every chunk is slow or impossible.

A chunk that is among no side's first hits scores at most the sum of their last ones' scaled scores. Once the k-th
candidate beats that, the ranking is the exhaustive one, to the bit (Fagin's threshold algorithm).
"""

from collections.abc import Sequence
from functools import cached_property, reduce
from operator import add

import numpy as np

from whyrank.index.views.view import View
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.search.stages.scales import Side, linear, reciprocal_ranks
from whyrank.vectors.top_k import FIRST_TIER, Leaders, Tiers, best_of

_DEEPER = 4


class FusedLeaders:
    """One query's sides, scaled by min-max."""

    def __init__(self, view: View, sides: Sequence[Leaders], weights: Sequence[float], *, approximate: bool) -> None:
        self._view, self._sides, self._weights = view, sides, weights
        self._firsts = [side.top(FIRST_TIER) for side in sides]
        self._tiers = Tiers(lambda size: self._best(self._tops(size), size)) if approximate else None

    @cached_property
    def _ranges(self) -> list[tuple[float, float]]:
        lowest = [side.lowest() for side in self._sides]
        return [(low, float(top.scores.max(initial=0.0)) - low) for low, top in zip(lowest, self._firsts, strict=True)]

    def sides_of(self, numbers: Integers) -> list[Side]:
        return self._scaled([side.scores(numbers) for side in self._sides])

    def _scaled(self, raws: Sequence[Floats]) -> list[Side]:
        return [linear(raw, *extremes) for raw, extremes in zip(raws, self._ranges, strict=True)]

    def scores(self, numbers: Integers) -> Floats:
        return weighted_sum(self.sides_of(numbers), self._weights)

    def lowest(self) -> float:
        return 0.0

    def top(self, k: int) -> Scored:
        if self._tiers:
            return self._tiers.top(k)
        depth = max(FIRST_TIER, 2 * k)
        while True:
            tops = self._tops(depth)
            found = self._best(tops, k)
            unfinished = any(
                weight and len(top.numbers) == depth for top, weight in zip(tops, self._weights, strict=True)
            )
            # A chunk that is no hit on a side scores 0 there at most.
            lasts = [top.scores[depth - 1 :].max(initial=0.0, keepdims=True) for top in tops]
            # Strictly: an unseen chunk that ties might have the lower id.
            if not unfinished or found.scores[-1] > weighted_sum(self._scaled(lasts), self._weights)[0]:
                return found
            depth *= _DEEPER

    def _tops(self, depth: int) -> list[Scored]:
        return self._firsts if depth == FIRST_TIER else [side.top(depth) for side in self._sides]

    def _best(self, tops: Sequence[Scored], k: int) -> Scored:
        hits = [top.numbers for top, weight in zip(tops, self._weights, strict=True) if weight]
        numbers = np.unique(np.concatenate(hits)).astype(np.int64)
        raws = [_scores(side, top, numbers) for side, top in zip(self._sides, tops, strict=True)]
        return best_of(self._view, numbers, weighted_sum(self._scaled(raws), self._weights), k)


class RankedLeaders:
    """One query's sides, scaled by reciprocal rank. Only each side's first hits have a rank, so this is approximate."""

    def __init__(self, view: View, sides: Sequence[Leaders], weights: Sequence[float]) -> None:
        self._view, self._sides, self._weights = view, sides, weights
        self._firsts = [side.top(FIRST_TIER) for side in sides]

    def sides_of(self, numbers: Integers) -> list[Side]:
        return [
            Side(side.scores(numbers), scaled) for side, scaled in zip(self._sides, self._scaled(numbers), strict=True)
        ]

    def _scaled(self, numbers: Integers) -> list[Floats]:
        found = []
        for top in self._firsts:
            scaled = reciprocal_ranks(top.scores, np.ones(len(top.scores), bool)).scaled
            by_number = dict(zip(top.numbers.tolist(), scaled.tolist(), strict=True))
            found.append(np.array([by_number.get(number, 0.0) for number in numbers.tolist()]))
        return found

    def scores(self, numbers: Integers) -> Floats:
        return weighted_sum([Side(scaled, scaled) for scaled in self._scaled(numbers)], self._weights)

    def lowest(self) -> float:
        return 0.0

    def top(self, k: int) -> Scored:
        hits = [top.numbers for top, weight in zip(self._firsts, self._weights, strict=True) if weight]
        numbers = np.unique(np.concatenate(hits)).astype(np.int64)
        return best_of(self._view, numbers, self.scores(numbers), k)


def weighted_sum(sides: Sequence[Side], weights: Sequence[float]) -> Floats:
    return reduce(add, (weight * side.scaled for side, weight in zip(sides, weights, strict=True)))


def _scores(side: Leaders, top: Scored, numbers: Integers) -> Floats:
    """For ascending numbers. Those of the side's own hits are known already."""
    scores, known = np.zeros(len(numbers)), np.isin(top.numbers, numbers)
    places, others = numbers.searchsorted(top.numbers[known]), np.ones(len(numbers), bool)
    scores[places], others[places] = top.scores[known], False
    if others.any():
        scores[others] = side.scores(numbers[others])
    return scores
