"""The vectors of a published index, as ranking and fusion ask for them."""

from collections.abc import Iterator

import numpy as np

from whyrank.cluster.layout import VectorsEntry
from whyrank.cluster.vectors import ClusterVectors
from whyrank.cluster.view import ClusterView
from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.vectors.exact import on_grid
from whyrank.vectors.top_k import FIRST_TIER, Tiers, TopK


def published_entry(view: View) -> VectorsEntry:
    entry = _cluster_view(view).publication.manifest.vectors
    if entry is None:
        raise InputError("This index was published without vectors. Publish it again, with --method dense.")
    return entry


def _cluster_view(view: View) -> ClusterView:
    assert isinstance(view, ClusterView)
    return view


class PublishedVectors(ClusterVectors):
    def __init__(self, view: View, *, approximate: bool) -> None:
        self.entry = published_entry(view)
        super().__init__(_cluster_view(view), self.entry, approximate=approximate)

    def top_k(self, queries: Floats) -> Iterator[TopK]:
        rounded = list(on_grid(queries))
        return (
            _Remote(self, query, first) for query, first in zip(rounded, self.top(rounded, FIRST_TIER), strict=True)
        )

    def scores_of(self, query: Floats, numbers: Integers) -> Floats:
        return self.scores(on_grid(query), numbers)


class _Remote:
    def __init__(self, vectors: ClusterVectors, rounded: Floats, first: Scored) -> None:
        self._vectors, self._rounded, self._first = vectors, rounded, first
        self._tiers = Tiers(self._top)

    def top(self, k: int) -> Scored:
        return self._tiers.top(k) if self._vectors.approximate else self._top(k)

    def _top(self, k: int) -> Scored:
        if k > FIRST_TIER <= len(self._first.numbers):
            return self._vectors.top([self._rounded], k)[0]
        return Scored(self._first.numbers[:k], self._first.scores[:k])

    def lowest(self, floor: float = 0.0) -> float:
        return 0.0 - float(np.max(self._vectors.top([-self._rounded], 10)[0].scores, initial=-floor))

    def scores(self, numbers: Integers) -> Floats:
        return self._vectors.scores(self._rounded, numbers)
