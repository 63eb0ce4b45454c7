"""`proximity`: raises the hits in which the query's words stand close together, in its order, or fill the lead."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise

import numpy as np

from whyrank.errors import InputError
from whyrank.index.views.proximity import Sought, find, measure, pairs_of, shares
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import Floats, Scored
from whyrank.scoring.weightings import bm25_idf
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker
from whyrank.search.stages.rescoring import Rescorer

_PARTS = "[proximity]", "[pairs]", "[lead]"
_SLICE_HITS = 4000  # Measured in one call: enough to hide its cost, few enough for their words to stay in the cache.


@dataclass(frozen=True, kw_only=True)
class ProximityConfig(StageConfig):
    depth: int = 50
    weight: float = argument(0.3, tried=(0.1, 0.2, 0.3, 0.5, 1))
    pairs: float = argument(0.0, tried=(0, 0.15, 0.3, 0.6), later=True)
    lead: float = argument(0.0, tried=(0, 0.15, 0.3, 0.6), later=True)

    def create(self, view: View, resources: Resources) -> Reranker:
        for name in ("weight", "pairs", "lead"):
            if (value := getattr(self, name)) < 0:
                raise InputError(f"{name} is the most that proximity adds, as a share of a score, but is {value}.")
        return Proximity(view, self.depth, self.weight, self.pairs, self.lead)


class Proximity(Rescorer):
    def __init__(self, view: View, depth: int, weight: float, pairs: float = 0.0, lead: float = 0.0) -> None:
        super().__init__(view, depth)
        self._weights = weight, pairs, lead
        self._column = np.array(self._weights, float)[:, None]

    def sought(self, queries: Sequence[Query]) -> list[Sought]:
        analyzer, size = self.view.settings.analyzer, self.view.size
        asked = [query.own_terms(self.terms(query)) if query.sources else self.terms(query) for query in queries]
        terms = list(set(chain.from_iterable(asked)))
        known = {t: (df, t, bm25_idf(df, size)) for t, df in zip(terms, self.view.dfs(terms), strict=True) if df}
        found = []
        for query, own in zip(queries, asked, strict=True):
            ordered = sorted(filter(None, map(known.get, own)))  # The summing order.
            pairs = pairs_of(analyzer, query.text) if self._weights[1] else ()
            found.append(Sought([each[1] for each in ordered], [each[2] for each in ordered], pairs))
        return found

    def idfs(self, query: Query) -> dict[str, float]:
        (sought,) = self.sought([query])
        return dict(zip(sought.terms, sought.idfs, strict=True))

    def closeness(self, query: Query, hits: Scored) -> Floats:
        return np.asarray(measure(self.view, self.sought([query]), hits.numbers, [len(hits.numbers)])[0])

    def _bonuses(self, scores: Floats | float, found: Floats) -> Floats:
        """Each is a share of the score, so that one weight suits every retriever's scale."""
        return np.asarray(self._column * np.abs(scores) * found)

    def _rescored(self, queries: Sequence[Query], hits: Scored, sizes: Sequence[int]) -> Floats:
        near, pairs, lead = self._bonuses(hits.scores, measure(self.view, self.sought(queries), hits.numbers, sizes))
        return np.asarray(hits.scores + near + pairs + lead)

    def rescored(self, query: Query, hits: Scored) -> Floats:
        return self._rescored([query], hits, [len(hits.numbers)])

    def reorder_all(self, queries: Sequence[Query], rankings: Sequence[Scored]) -> Iterable[Scored]:
        if len(queries) == 1:
            return [self.reorder(queries[0], rankings[0])]
        size, reordered = _SLICE_HITS // (self.depth or 1) + 1, list[Scored]()
        for start in range(0, len(queries), size):
            some = rankings[start : start + size]
            hits = Scored(np.concatenate([own.numbers for own in some]), np.concatenate([own.scores for own in some]))
            sizes = [len(own.numbers) for own in some]
            scores = self._rescored(queries[start : start + size], hits, sizes)
            order = np.lexsort((-scores, np.arange(len(some)).repeat(sizes)))
            numbers, scores = hits.numbers[order], scores[order]
            reordered += (Scored(numbers[a:b], scores[a:b]) for a, b in pairwise(accumulate(sizes, initial=0)))
        return reordered

    def arithmetic(self, query: Query, hits: Scored, place: int, before: Arithmetic) -> Arithmetic:
        (sought,), (weight, pairs, lead) = self.sought([query]), self._weights
        (found,) = find(self.view, hits.numbers[place : place + 1], sought)
        near, in_pairs, in_lead = own = shares(found, sought)
        apart = {term: found.distances[term] for term in sought.terms if term in found.distances}
        summed = (f"{t} {idf:.6f} / {apart[t]}" for t, idf in zip(sought.terms, sought.idfs, strict=True) if t in apart)
        steps = [
            f"proximity adds {weight:g} × score × closeness",
            "closeness = Σ (idf / words to the nearest other query term) / Σ idf",
            f"closeness = ({' + '.join(summed) or 0}) / {math.fsum(sought.idfs):.6f} = {near:.6f}",
        ]
        facts: dict[str, object] = {"closeness": near, "distances": apart}
        if pairs and sought.pairs:
            met = [" ".join(map(str.strip, pair)) for pair in sought.pairs if pair in found.pairs]
            steps += [
                f"it adds {pairs:g} × score × the share of the query's pairs of words that stand in a row here",
                f"pairs = {len(met)} of {len(sought.pairs)}" + f": {', '.join(met)}" * bool(met),
            ]
            facts |= {"pairs": in_pairs, "pairs_held": met}
        if lead and found.lead_words:
            share = f"{found.lead_matches} of {found.lead_words}"
            steps.append(f"it adds {lead:g} × score × the share of the lead's words that the query has: {share}")
            facts["lead"] = in_lead
        bonuses = self._bonuses(before.score, np.array(own)[:, None]).ravel().tolist()
        parts = [
            TermScore(name, bonus, working=f"{its:g} × {abs(before.score):.6f} × {share:.6f}")
            for name, bonus, its, share in zip(_PARTS, bonuses, self._weights, own, strict=True)
            if bonus or name == _PARTS[0]
        ]
        score = before.score + bonuses[0] + bonuses[1] + bonuses[2]
        statistics = before.statistics | {"proximity": facts}
        return Arithmetic(score, (*before.terms, *parts), (*before.steps, *steps), statistics)
