"""`proximity`: raises the hits in which the query's words stand close together."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyrank.errors import InputError
from whyrank.index.views.proximity import distances_in
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import Floats, Scored
from whyrank.scoring.weightings import bm25_idf, summing_order
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker
from whyrank.search.stages.rescoring import Rescorer


@dataclass(frozen=True, kw_only=True)
class ProximityConfig(StageConfig):
    depth: int = 50
    weight: float = argument(0.3, tried=(0.1, 0.2, 0.3, 0.5, 1))

    def create(self, view: View, resources: Resources) -> Reranker:
        if self.weight < 0:
            raise InputError(f"weight is the most that proximity adds, as a share of a score, but is {self.weight}.")
        return Proximity(view, self.depth, self.weight)


def closeness(idfs: Sequence[float], apart: Floats) -> Floats:
    """From 0, where no two terms meet, to 1, where each stands next to another. `apart` has a row for each chunk.

    >>> closeness([3.0, 1.0], np.array([[2, 2], [np.inf, np.inf]])).tolist()
    [0.5, 0.0]
    """
    if not idfs:
        return np.zeros(len(apart))
    sums: Floats = np.cumsum(np.array(idfs) / apart, axis=1)[:, -1]  # In order, unlike `sum`.
    return sums / math.fsum(idfs)


class Proximity(Rescorer):
    def __init__(self, view: View, depth: int, weight: float) -> None:
        super().__init__(view, depth)
        self._weight = weight

    def idfs(self, query: Query) -> dict[str, float]:
        terms = list(query.own_terms(self.terms(query)))
        dfs = dict(zip(terms, self.view.dfs(terms), strict=True))
        return {term: bm25_idf(dfs[term], self.view.size) for term in summing_order(dfs)}

    def closeness(self, query: Query, hits: Scored) -> Floats:
        idfs = self.idfs(query)
        return closeness(list(idfs.values()), distances_in(self.view, hits.numbers, list(idfs)))

    def _bonus(self, scores: Floats | float, near: Floats | float) -> Floats:
        """A share of the score, so that one weight suits every retriever's scale."""
        return np.asarray(self._weight * np.abs(scores) * near)

    def rescored(self, query: Query, hits: Scored) -> Floats:
        return hits.scores + self._bonus(hits.scores, self.closeness(query, hits))

    def arithmetic(self, query: Query, hits: Scored, place: int, before: Arithmetic) -> Arithmetic:
        idfs = self.idfs(query)
        row = distances_in(self.view, hits.numbers[place : place + 1], list(idfs))
        apart = {term: int(words) for term, words in zip(idfs, row[0], strict=True) if words < np.inf}
        near = float(closeness(list(idfs.values()), row)[0])
        bonus = float(self._bonus(before.score, near))
        summed = " + ".join(f"{term} {idfs[term]:.6f} / {apart[term]}" for term in idfs if term in apart)
        steps = (
            f"proximity adds {self._weight:g} × score × closeness",
            "closeness = Σ (idf / words to the nearest other query term) / Σ idf",
            f"closeness = ({summed or 0}) / {math.fsum(idfs.values()):.6f} = {near:.6f}",
        )
        part = TermScore("[proximity]", bonus, working=f"{self._weight:g} × {abs(before.score):.6f} × {near:.6f}")
        statistics = before.statistics | {"proximity": {"closeness": near, "distances": apart}}
        return Arithmetic(before.score + bonus, (*before.terms, part), (*before.steps, *steps), statistics)
