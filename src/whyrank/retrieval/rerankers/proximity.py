"""`proximity`: raises the hits in which the query's words stand close together."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from whyrank.errors import InputError
from whyrank.index.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.retrieval.pipeline.parts import Reranker
from whyrank.retrieval.pipeline.query import Query
from whyrank.retrieval.pipeline.stage import Stage, argument
from whyrank.retrieval.rerankers.scoring import Rescorer
from whyrank.retrieval.resources import Resources
from whyrank.scoring.arrays import Floats, Scored
from whyrank.scoring.weightings import bm25_idf, summing_order


@dataclass(frozen=True, kw_only=True)
class ProximityStage(Stage):
    depth: int = 50
    weight: float = argument(0.3, tried=(0.1, 0.2, 0.3, 0.5, 1))

    def create(self, view: View, resources: Resources) -> Reranker:
        if self.weight < 0:
            raise InputError(f"weight is the most that proximity adds, as a share of a score, but is {self.weight}.")
        return Proximity(view, self.depth, self.weight)


def distances(words: Iterable[Collection[str]], wanted: Collection[str]) -> dict[str, int]:
    """For each wanted term, how many words away the nearest other one is. `words` holds each word's terms.

    >>> distances([["kiln"], [], ["hot"], ["kiln"], ["clay"]], {"kiln", "clay", "hot", "wet"})
    {'kiln': 1, 'hot': 1, 'clay': 1}
    """
    latest: dict[str, int] = {}
    nearest: dict[str, int] = {}
    for place, terms in enumerate(words):
        here = [term for term in terms if term in wanted]
        for term in here:
            for other, earlier in latest.items():
                if other != term:
                    for each in (other, term):
                        nearest[each] = min(nearest.get(each, place - earlier), place - earlier)
        latest.update(dict.fromkeys(here, place))
    return nearest


def closeness(idfs: Mapping[str, float], apart: Mapping[str, int]) -> float:
    """From 0, where no two terms meet, to 1, where each stands next to another.

    >>> closeness({"kiln": 3.0, "hot": 1.0}, {"kiln": 2, "hot": 2})
    0.5
    """
    return math.fsum(idfs[term] / distance for term, distance in apart.items()) / (math.fsum(idfs.values()) or 1.0)


class Proximity(Rescorer):
    def __init__(self, view: View, depth: int, weight: float) -> None:
        super().__init__(view, depth)
        self._weight = weight

    def idfs(self, query: Query) -> dict[str, float]:
        terms = list(query.own_terms(self.terms(query)))
        dfs = dict(zip(terms, self.view.dfs(terms), strict=True))
        return {term: bm25_idf(dfs[term], self.view.size) for term in summing_order(dfs)}

    def distances(self, number: int, wanted: Collection[str]) -> dict[str, int]:
        analyzer = self.view.settings.analyzer
        return distances(map(analyzer.token_terms, analyzer.tokens(self.view.chunk(number).text)), wanted)

    def closeness(self, query: Query, hits: Scored) -> Floats:
        idfs = self.idfs(query)
        return np.array([closeness(idfs, self.distances(number, idfs)) for number in hits.numbers.tolist()])

    def _bonus(self, scores: Floats | float, near: Floats | float) -> Floats:
        """A share of the score, so that one weight suits every retriever's scale."""
        return np.asarray(self._weight * np.abs(scores) * near)

    def rescored(self, query: Query, hits: Scored) -> Floats:
        return hits.scores + self._bonus(hits.scores, self.closeness(query, hits))

    def arithmetic(self, query: Query, hits: Scored, place: int, before: Arithmetic) -> Arithmetic:
        idfs = self.idfs(query)
        apart = self.distances(int(hits.numbers[place]), idfs)
        near = closeness(idfs, apart)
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
