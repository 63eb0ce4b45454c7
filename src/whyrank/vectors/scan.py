"""Exact search of a local index's vectors: a fast float32 product, then exact scores for the chunks that may lead."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise, repeat

import numpy as np

from whyrank.index.views.view import LocalView
from whyrank.scoring.arrays import AllScores, Flags, Floats, Integers, Scored
from whyrank.vectors.encoders.conventions import SIMILARITIES
from whyrank.vectors.exact import Vectors, on_grid
from whyrank.vectors.store.tables import KEY, Block, Rows, Table, packed, row_slices
from whyrank.vectors.top_k import AllHits, TopK, best_of


class ChunkVectors:
    """The vectors of a local view's chunks. A chunk without one, or with one of zeros, scores 0 and is no hit."""

    def __init__(self, view: LocalView, blocks: Sequence[Block]) -> None:
        self.view, self.blocks = view, blocks
        self.width = blocks[0].table.width if blocks else 0
        self.bounds = [0, *accumulate(block.size for block in blocks)]

    @classmethod
    def of(cls, view: LocalView, vectors: Vectors) -> "ChunkVectors":
        """From one row for each of `view.numbers`."""
        rounded = np.empty(vectors.shape, np.float32)
        for some in row_slices(len(vectors)):
            rounded[some] = on_grid(vectors[some])
        rows = Rows(view.numbers, np.zeros(len(vectors), KEY), np.zeros(len(vectors), bool), rounded)
        name, pieces = packed("", [rows], view.numbers[:0])
        table = Table(name, b"".join(pieces))
        made = cls(view, [Block(table, 0, table.present)] if table.present.any() else [])
        made.width = vectors.shape[1]
        return made

    @property
    def empty(self) -> bool:
        return not self.blocks

    def rows(self, numbers: Integers) -> Vectors:
        vectors = np.zeros((len(numbers), self.width), np.float32)
        for block in self.blocks:
            places, rows = block.find(numbers)
            vectors[places] = block.table.vectors[rows]
        return vectors

    def cut(self, numbers: Integers) -> Flags:
        cut = np.zeros(len(numbers), bool)
        for block in self.blocks:
            places, rows = block.find(numbers)
            cut[places] = block.table.cut[rows]
        return cut

    def cut_short(self) -> tuple[int, int]:
        found = [block.base + block.table.chunks[block.rows[block.table.cut[block.rows]]] for block in self.blocks]
        numbers = np.concatenate([np.empty(0, np.int64), *found])
        return len(numbers), int(numbers[self.view.snapshot.tie_ranks(numbers).argmin()]) if len(numbers) else 0

    def scores_of(self, query: Floats, numbers: Integers) -> Floats:
        scores, rounded = np.zeros(len(numbers)), on_grid(query)
        for block in self.blocks:
            places, rows = block.find(numbers)
            scores[places] = block.scores(rounded, rows)
        return scores

    def all_scores(self, queries: Floats) -> Iterator[AllScores]:
        """The reference for `top_k`: every product in float64."""
        rounded, scores = on_grid(queries), np.zeros((len(queries), self.view.size))
        present = np.zeros(self.view.size, bool)
        for block, (places, rows) in zip(self.blocks, self._places, strict=True):
            scores[:, places], present[places] = block.scores(rounded, rows), True
        return (AllScores(each, present & query.any()) for each, query in zip(scores, queries, strict=True))

    @cached_property
    def _places(self) -> list[tuple[Integers, Integers]]:
        return [block.find(self.view.numbers) for block in self.blocks]

    def top_k(self, queries: Floats) -> Iterator[TopK]:
        rounded, estimates = on_grid(queries), np.empty((len(queries), self.bounds[-1]), np.float32)
        for block, (start, end) in zip(self.blocks, pairwise(self.bounds), strict=True):
            block.estimate(rounded.astype(np.float32), estimates[:, start:end])
        return map(_Scan, repeat(self), rounded, queries, estimates)


class _Scan:
    """One query's float32 products, which leave only a few chunks that need an exact score."""

    def __init__(self, vectors: ChunkVectors, rounded: Floats, query: Floats, estimates: Vectors) -> None:
        self._vectors, self._rounded, self._query = vectors, rounded, query
        self._estimates = estimates if rounded.any() else estimates[:0]
        longest = max((block.table.longest for block in vectors.blocks), default=0.0)
        # In any order of addition, a float32 dot product errs by under (width + 1) × 2⁻²⁴ × both lengths. This is more
        # than twice that, since two estimates are compared.
        self._slack = np.float32((vectors.width + 4) * 2.0**-22 * longest * np.linalg.norm(rounded) + 1e-30)

    def top(self, k: int) -> Scored:
        estimates = self._estimates
        places = np.arange(len(estimates)) if k >= len(estimates) else self._contenders(k)
        found = self._exactly(places)
        return best_of(self._vectors.view, found.numbers, found.scores, k)

    def _contenders(self, k: int) -> Integers:
        estimates = self._estimates
        sample = estimates[: max(k, len(estimates) // 16)]  # Its k-th best cheaply rules out most of the others.
        places = np.flatnonzero(estimates >= np.partition(sample, -k)[-k] - self._slack)
        return places.compress(estimates[places] >= np.partition(estimates[places], -k)[-k] - self._slack)

    def lowest(self, floor: float = 0.0) -> float:
        least = self._estimates.min(initial=floor)
        return float(self._exactly(np.flatnonzero(self._estimates <= least + self._slack)).scores.min(initial=floor))

    def scores(self, numbers: Integers) -> Floats:
        return self._vectors.scores_of(self._query, numbers)

    def _exactly(self, places: Integers) -> Scored:
        vectors, numbers, scores = self._vectors, np.empty(len(places), np.int64), np.empty(len(places))
        ends = pairwise(places.searchsorted(vectors.bounds).tolist())
        for block, first, (start, end) in zip(vectors.blocks, vectors.bounds, ends, strict=False):
            if start < end:
                own = places[start:end] - first
                found = block.scored(self._rounded, own if block.counted is None else block.rows[own])
                numbers[start:end], scores[start:end] = found.numbers, found.scores
        return Scored(numbers, scores)


# Exact search for the few models that rank by a distance. A score is the distance with a minus sign.

DISTANCES = ("euclidean", "manhattan")
_DISTANCE_ROWS = 4096


class DistantVectors(ChunkVectors):
    def __init__(self, stored: ChunkVectors, distance: str) -> None:
        super().__init__(stored.view, stored.blocks)
        self._similarity = SIMILARITIES[distance]

    def scores_of(self, query: Floats, numbers: Integers) -> Floats:
        parts = np.array_split(numbers, len(numbers) // _DISTANCE_ROWS + 1)
        return np.concatenate([self._similarity(query, self.rows(part)) for part in parts])

    def all_scores(self, queries: Floats) -> Iterator[AllScores]:
        """A chunk that is no hit scores as the farthest one, since 0 would be the nearest."""
        for query, (_, hits) in zip(queries, super().all_scores(queries), strict=True):
            scores = self.scores_of(query, self.view.numbers)
            yield AllScores(np.where(hits, scores, scores[hits].min(initial=0.0)), hits)

    def top_k(self, queries: Floats) -> Iterator[TopK]:
        for scores, hits in self.all_scores(queries):
            yield AllHits(best_of(self.view, self.view.numbers[hits], scores[hits], max(1, len(hits))))
