"""Exact search for the few models that rank by a distance. A score is the distance with a minus sign."""

from collections.abc import Iterator

import numpy as np

from whyrank.retrieval.models.conventions import SIMILARITIES
from whyrank.retrieval.pipeline.parts import AllScores
from whyrank.retrieval.vectors.leaders import AllHits, Leaders, best_of
from whyrank.retrieval.vectors.scan import ChunkVectors
from whyrank.scoring.arrays import Floats, Integers

DISTANCES = ("euclidean", "manhattan")
_BLOCK_ROWS = 4096


class DistantVectors(ChunkVectors):
    def __init__(self, stored: ChunkVectors, distance: str) -> None:
        super().__init__(stored.view, stored.blocks)
        self._similarity = SIMILARITIES[distance]

    def scores_of(self, query: Floats, numbers: Integers) -> Floats:
        parts = np.array_split(numbers, len(numbers) // _BLOCK_ROWS + 1)
        return np.concatenate([self._similarity(query, self.rows(part)) for part in parts])

    def all_scores(self, queries: Floats) -> Iterator[AllScores]:
        """A chunk that is no hit scores as the farthest one, since 0 would be the nearest."""
        for query, (_, hits) in zip(queries, super().all_scores(queries), strict=True):
            scores = self.scores_of(query, self.view.numbers)
            yield AllScores(np.where(hits, scores, scores[hits].min(initial=0.0)), hits)

    def leaders(self, queries: Floats) -> Iterator[Leaders]:
        for scores, hits in self.all_scores(queries):
            yield AllHits(best_of(self.view, self.view.numbers[hits], scores[hits], max(1, len(hits))))
