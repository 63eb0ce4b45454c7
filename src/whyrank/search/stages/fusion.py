"""`fuse`: one ranking from several retrievers, by a weighted sum of their scaled scores."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from operator import add, mul, or_
from typing import Any, NamedTuple

import numpy as np

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import AllScores, Floats, Integers, Scored, depths
from whyrank.search.pipeline.config import StageConfig, internal, typed
from whyrank.search.pipeline.pipeline import create_pipeline, joined
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Retriever, local_view
from whyrank.search.stages.scales import SCALES, Side, by_term, from_lowest, min_max, reciprocal_ranks, weighted_part
from whyrank.search.stages.vector_retriever import top_k_batches
from whyrank.vectors.exact import ChunkRows, EveryScore
from whyrank.vectors.top_k import FIRST_TIER, Tiers, TopK, best_of

WEIGHTS_TRIED = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
TOP_K_FROM = 20_000  # Chunks. Scoring all of fewer is faster.
BY_STRENGTH = "strength"
_LEAST_STRENGTH = 0.05

Weigh = Callable[[Sequence[float]], Sequence[float]]  # From each side's highest score to its weight for this query.


def strength(highest: float, chunks: int, floor: float = 0.0, *, lexical: bool) -> float:
    """How good a side's best hit is. A cosine counts from the floor. A BM25 score is set beside that of one rare word.

    >>> strength(0.875, 1000, 0.75, lexical=False), round(strength(4 * math.log(1001), 1000, lexical=True), 4)
    (0.5, 0.6667)
    """
    own = (
        math.sqrt(highest / math.log(1 + max(chunks, 1))) / 3 if lexical else (min(highest, 1.0) - floor) / (1 - floor)
    )
    return max(own, _LEAST_STRENGTH)


class FusedTopK:
    """One query's sides, scaled by min-max, from their best hits and extremes alone.

    A chunk that is among no side's first hits scores at most the sum of their last ones' scaled scores. Once the k-th
    candidate beats that, the ranking is the exhaustive one, to the bit (Fagin's threshold algorithm).
    """

    def __init__(
        self, view: View, sides: Sequence[TopK], floors: Sequence[float], weigh: Weigh, *, approximate: bool
    ) -> None:
        self._view, self._sides, self._floors = view, sides, floors
        self._firsts = [side.top(FIRST_TIER) for side in sides]
        self.highest = [float(top.scores.max(initial=0.0)) for top in self._firsts]
        self._weights = weigh(self.highest)
        self._tiers = Tiers(lambda size: self._best(self._tops(size), size)) if approximate else None

    @cached_property
    def _ranges(self) -> list[tuple[float, float]]:
        sides = zip(self._sides, self._floors, self.highest, strict=True)
        return [(side.lowest(min(floor, high)), high) for side, floor, high in sides]

    def sides_of(self, numbers: Integers) -> list[Side]:
        return self._scaled([side.scores(numbers) for side in self._sides])

    def _scaled(self, raws: Sequence[Floats]) -> list[Side]:
        return [from_lowest(raw, *extremes) for raw, extremes in zip(raws, self._ranges, strict=True)]

    def scores(self, numbers: Integers) -> Floats:
        return weighted_sum(self.sides_of(numbers), self._weights)

    def lowest(self, floor: float = 0.0) -> float:
        return 0.0

    def top(self, k: int) -> Scored:
        if self._tiers:
            return self._tiers.top(k)
        for depth in depths(max(FIRST_TIER, 2 * k)):
            tops = self._tops(depth)
            found = self._best(tops, k)
            unfinished = any(
                weight and len(top.numbers) == depth for top, weight in zip(tops, self._weights, strict=True)
            )
            # A chunk that is no hit on a side scores 0 there at most.
            lasts = [top.scores[depth - 1 :].max(initial=0.0, keepdims=True) for top in tops]
            # Strictly: an unseen chunk that ties might have the lower id.
            if not unfinished or found.scores[-1] > weighted_sum(self._scaled(lasts), self._weights)[0]:
                break
        return found

    def _tops(self, depth: int) -> list[Scored]:
        return self._firsts if depth == FIRST_TIER else [side.top(depth) for side in self._sides]

    def _best(self, tops: Sequence[Scored], k: int) -> Scored:
        hits = [top.numbers for top, weight in zip(tops, self._weights, strict=True) if weight]
        numbers = np.unique(np.concatenate(hits)).astype(np.int64)
        raws = [_scores(side, top, numbers) for side, top in zip(self._sides, tops, strict=True)]
        return best_of(self._view, numbers, weighted_sum(self._scaled(raws), self._weights), k)


class RankedTopK:
    """One query's sides, scaled by reciprocal rank. Only each side's first hits have a rank, so this is approximate."""

    def __init__(self, view: View, sides: Sequence[TopK], weights: Sequence[float]) -> None:
        self._view, self._sides, self._weights = view, sides, weights
        self._firsts = [side.top(FIRST_TIER) for side in sides]
        self.highest = [float(top.scores.max(initial=0.0)) for top in self._firsts]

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

    def lowest(self, floor: float = 0.0) -> float:
        return 0.0

    def top(self, k: int) -> Scored:
        hits = [top.numbers for top, weight in zip(self._firsts, self._weights, strict=True) if weight]
        numbers = np.unique(np.concatenate(hits)).astype(np.int64)
        return best_of(self._view, numbers, self.scores(numbers), k)


def weighted_sum(sides: Sequence[Side], weights: Sequence[float]) -> Floats:
    return reduce(add, (weight * side.scaled for side, weight in zip(sides, weights, strict=True)))


def _scores(side: TopK, top: Scored, numbers: Integers) -> Floats:
    """For ascending numbers. Those of the side's own hits are known already."""
    scores, known = np.zeros(len(numbers)), np.isin(top.numbers, numbers)
    places, others = numbers.searchsorted(top.numbers[known]), np.ones(len(numbers), bool)
    scores[places], others[places] = top.scores[known], False
    if others.any():
        scores[others] = side.scores(numbers[others])
    return scores


@dataclass(frozen=True, kw_only=True)
class FuseConfig(StageConfig):
    weights: str = ""  # In any proportion, such as 1:2. By default they are equal.
    fusion: str = "minmax"
    sides: tuple[Sequence[StageConfig], ...] = internal(())
    exact_shares: tuple[float, ...] = internal(())  # From a short name, to be used as they are.

    def shares(self) -> tuple[float, ...]:
        """The weights, scaled to sum to 1."""
        written = re.findall(r"[^\s,:;/|\[\]]+", self.weights) or ["1"] * len(self.sides)
        weights = [typed("Each of weights", weight, 1.0) for weight in written]
        if len(self.sides) < 2 or len(weights) != len(self.sides) or min(weights) < 0 or not any(weights):
            raise InputError(
                "fuse takes two or more retrievers, and a weight of 0 or more for each, not all 0: "
                "fuse(bm25, dense, weights=1:2)."
            )
        return tuple(weight / math.fsum(weights) for weight in weights)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"weights": ":".join(f"{share:.12g}" for share in self.shares())}

    def exact(self) -> StageConfig:
        return replace(self, sides=tuple([stage.exact() for stage in side] for side in self.sides))

    def create(self, view: View, resources: Resources) -> Retriever:
        if self.fusion.lower() not in SCALES:
            raise InputError(f'There is no fusion "{self.fusion}". Use one of: {", ".join(SCALES)}.')
        shares = self.exact_shares or self.shares()
        return Fusion([create_pipeline(side, view, resources) for side in self.sides], shares, self.fusion.lower())


def fused_pair(lexical: StageConfig, vector: StageConfig, weight: float, fusion: str) -> StageConfig:
    if not 0 <= weight <= 1:
        raise InputError(f"weight is the vector side's share, from 0 to 1, but is {weight}.")
    return FuseConfig(name="fuse", sides=([lexical], [vector]), exact_shares=(1 - weight, weight), fusion=fusion)


class _Fused(NamedTuple):
    sides: list[Side]
    highest: list[float]
    total: AllScores


class Fusion(Retriever):
    """Scores every eligible chunk of a small local index. Otherwise it works from each side's best hits."""

    label = "fused"
    inner: Sequence[Retriever]

    def __init__(self, sides: Sequence[Retriever], weights: Sequence[float], fusion: str) -> None:
        super().__init__(sides[0].view)
        self.inner, self._weights, self._fusion = sides, weights, fusion
        self.lexical = all(side.lexical for side in sides)
        self._scale, self._formula = SCALES[fusion]
        self.approximate = any(part.approximate for part in self.walk())
        partial = self.approximate or not self.view.local
        self.exhaustive = not partial and (self._scale is not min_max or self.view.size < TOP_K_FROM)
        if partial and fusion == "zscore":
            raise InputError(
                "fusion=zscore needs every chunk's score, which neither approximate search nor a cluster gives. "
                "Use minmax or rrf."
            )
        if partial and fusion == "rrf":
            self.approximate, self._formula = True, f"{self._formula}, among its first {FIRST_TIER} hits"
        self._one = lru_cache(maxsize=4)(lambda query: next(self._fused([query])))
        self._one_top_k = lru_cache(maxsize=4)(lambda query: next(self._top_k([query])))

    @cached_property
    def _rows(self) -> ChunkRows:
        return ChunkRows(local_view(self.view, "this fusion"))

    @cached_property
    def _floors(self) -> list[float]:
        """Some models give unrelated texts a cosine of 0.7. Scaled from 0, their side would hardly count."""
        return [side.floor() if self._fusion == BY_STRENGTH else 0.0 for side in self.inner]

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        if not self.exhaustive:
            return [found.top(k) for batch in top_k_batches(queries, self.view) for found in self.top_k(batch)]
        rows = self._rows
        return [rows.top(scores, k, hits) for batch in rows.batches(queries) for scores, hits in self.all_scores(batch)]

    def top_k(self, queries: Sequence[Query]) -> Iterator[TopK]:
        if self.exhaustive:
            return (EveryScore(self._rows, each) for each in self.all_scores(queries))
        return iter([self._one_top_k(queries[0])]) if len(queries) == 1 else self._top_k(queries)

    def _top_k(self, queries: Sequence[Query]) -> Iterator[FusedTopK | RankedTopK]:
        for sides in zip(*(side.top_k(queries) for side in self.inner), strict=True):
            if self._fusion == "rrf":
                yield RankedTopK(self.view, sides, self._weights)
            else:
                yield FusedTopK(self.view, sides, self._floors, self._weighed, approximate=self.approximate)

    def _sides_at(self, query: Query, number: int) -> tuple[list[Side], list[float], int]:
        """The sides' scores, their highest ones, and a chunk's place in them."""
        if self.exhaustive:
            return self._one(query).sides, self._one(query).highest, self._rows.row_of(number)
        found = self._one_top_k(query)
        return found.sides_of(np.array([number])), found.highest, 0

    def all_scores(self, queries: Sequence[Query]) -> Iterator[AllScores]:
        return (fused.total for fused in ([self._one(queries[0])] if len(queries) == 1 else self._fused(queries)))

    def _fused(self, queries: Sequence[Query]) -> Iterator[_Fused]:
        for found in zip(*(side.all_scores(queries) for side in self.inner), strict=True):
            hits = [each.hits & (weight > 0) for each, weight in zip(found, self._weights, strict=True)]
            highest = [float(each.scores.max(initial=0.0)) for each in found]
            sides = [
                from_lowest(each.scores, float(each.scores[each.hits].min(initial=min(floor, high))), high)
                if floor
                else self._scale(each.scores, its_hits)
                for each, its_hits, floor, high in zip(found, hits, self._floors, highest, strict=True)
            ]
            yield _Fused(sides, highest, AllScores(weighted_sum(sides, self._weighed(highest)), reduce(or_, hits)))

    def _strengths(self, highest: Sequence[float]) -> list[float]:
        sides = zip(highest, self.inner, strict=True)
        return [strength(high, self.view.size, side.floor(), lexical=side.lexical) for high, side in sides]

    def _weighed(self, highest: Sequence[float]) -> Sequence[float]:
        if self._fusion != BY_STRENGTH:
            return self._weights
        products = list(map(mul, self._weights, self._strengths(highest)))
        return [product / math.fsum(products) for product in products]

    def _weighing(self, labels: Sequence[str], highest: Sequence[float]) -> Iterator[str]:
        yield "each weight = the side's share × the strength of its best hit, scaled so that the weights sum to 1"
        sides = zip(labels, self.inner, self._weights, highest, self._strengths(highest), strict=True)
        for label, side, share, high, own in sides:
            working = f"√({high:.6f} / ln(1 + {self.view.size})) / 3" if side.lexical else "its best score"
            if floor := side.floor():
                working = f"({high:.6f} − {floor:.6f}, the cosine of unrelated texts) / {1 - floor:.6f}"
            yield f"  {label}: share {share:.6g}, strength {own:.6f} = {working}, but at least {_LEAST_STRENGTH}"

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        (sides, highest, row), labels = self._sides_at(query, number), _numbered(self.inner)
        weights = self._weighed(highest)
        summed = " + ".join(f"{weight:g} × {label}" for weight, label in zip(weights, labels, strict=True))
        steps, terms = [f"score = {summed}, each as {self._formula}"], list[TermScore]()
        steps += self._weighing(labels, highest) if self._fusion == BY_STRENGTH else ()
        statistics: dict[str, Any] = {"sides": {}}
        for retriever, label, side, weight in zip(self.inner, labels, sides, weights, strict=True):
            own, part = retriever.arithmetic(query, number), weighted_part(f"[{label}]", side, weight, row)
            steps += [f"{label} side: {part.working} = {part.score:.6f}", *(f"  {step}" for step in own.steps)]
            statistics["sides"][label] = {"score": float(side.raw[row]), "weight": weight, "part": part.score}
            termwise = retriever.lexical and own.score == side.raw[row]
            terms += by_term(part, own, side, weight, f"[{label} mean]") if termwise else [part]
            statistics = (own.statistics if termwise else {}) | statistics
        return Arithmetic(float(weighted_sum(sides, weights)[row]), tuple(terms), tuple(steps), statistics)

    def details(self, query: Query, number: int) -> Arithmetic | None:
        return joined([side.details(query, number) for side in self.inner])

    def terms(self, query: Query) -> Mapping[str, float]:
        return {term: weight for side in self.inner for term, weight in side.terms(query).items()}

    def shares_a_term(self, query: Query, number: int) -> bool:
        return any(side.shares_a_term(query, number) for side in self.inner)

    def marked_terms(self, query: Query) -> Mapping[str, float]:
        return query.own_terms(
            {term: weight for side in self.inner for term, weight in side.marked_terms(query).items()}
        )

    def unknown_terms(self, query: Query) -> list[str]:
        first, *others = (side.unknown_terms(query) for side in self.inner)
        return [word for word in first if all(word in other for other in others)]

    def reason(self, query: Query) -> str:
        return [side for side, weight in zip(self.inner, self._weights, strict=True) if weight][-1].reason(query)


def _numbered(sides: Sequence[Retriever]) -> list[str]:
    seen, labels = Counter[str](), []
    for side in sides:
        seen[side.label] += 1
        labels.append(side.label if seen[side.label] == 1 else f"{side.label} {seen[side.label]}")
    return labels
