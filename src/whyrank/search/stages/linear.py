"""`linear`: a weighted sum of a few named features, whose weights `improve` learns from labelled cases."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from whyrank.caching import Memo
from whyrank.errors import InputError
from whyrank.index.views.proximity import counts_in
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.weightings import Bm25
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker
from whyrank.search.stages.learned_files import StoredFile, Versioned
from whyrank.search.stages.proximity import Proximity
from whyrank.search.stages.rescoring import Rescorer

FILE = "whyrank-ranker.json"
DEPTH = 30
_KEPT_QUERIES = 1024
FEATURES = {
    "first_stage": "its score so far, from 0 for the lowest of the reranked hits to 1 for the highest",
    "bm25": "its BM25 for the query's own words / Σ idf of those words",
    "coverage": "Σ idf of the query's words that it holds / Σ idf",
    "title": "Σ idf of the query's words that its title holds / Σ idf",
    "closeness": "as `proximity` has it",
    "length": "ln((1 + length) / (1 + average length))",
}


class Ranker(Versioned, frozen=True):
    weights: dict[str, float]
    trained_queries: tuple[str, ...] = ()  # Hashes.


@dataclass(frozen=True, kw_only=True)
class LinearConfig(StageConfig):
    file: str = argument(FILE, path=True)
    depth: int = DEPTH

    def create(self, view: View, resources: Resources) -> Reranker:
        stored = StoredFile(Path(self.file), Ranker)
        for name in sorted(stored.content.weights.keys() - FEATURES.keys()):
            raise InputError(
                f'has a weight for "{name}", which is no feature. Use: {", ".join(FEATURES)}.', file=self.file
            )
        return Linear(Features(view), stored.content.weights, self.depth, stored)


class Features:
    def __init__(self, view: View) -> None:
        self.view, self._proximity = view, Proximity(view, 1, 0.0)
        self._rows: Memo[Query, dict[int, Floats]] = Memo(_KEPT_QUERIES)

    def of_hits(self, query: Query, hits: Scored) -> Floats:
        """A row for each hit, in the order of `FEATURES`."""
        spread = float(np.ptp(hits.scores))
        first = (hits.scores - hits.scores.min()) / spread if spread else np.zeros(len(hits.scores))
        rows, numbers = self._rows.get(query, dict), hits.numbers.tolist()
        if new := [number for number in numbers if number not in rows]:
            rows.update(zip(new, self._of_chunks(query, np.array(new)), strict=True))
        return np.column_stack([first, np.array([rows[number] for number in numbers])])

    def _of_chunks(self, query: Query, numbers: Integers) -> Floats:
        """The features that do not depend on the other hits."""
        hits = Scored(numbers, np.zeros(len(numbers)))
        view, idfs, bm25 = self.view, self._proximity.idfs(query), Bm25()
        weights, terms = np.array(list(idfs.values())), list(idfs)
        total, (tfs, in_title) = math.fsum(idfs.values()) or 1.0, counts_in(view, hits.numbers, terms)
        lengths = view.lengths(hits.numbers, bm25)
        parts = bm25.in_chunks(tfs, weights, lengths[:, None], view.average_length or 1.0)
        shares = [
            [math.fsum(row) / total for row in each.tolist()]
            for each in (parts, (tfs > 0) * weights, in_title * weights)
        ]
        relative = [math.log((1 + length) / (1 + view.average_length)) for length in lengths.tolist()]
        return np.column_stack([*shares, self._proximity.closeness(query, hits), relative])


class Linear(Rescorer):
    def __init__(
        self, features: Features, weights: Mapping[str, float], depth: int, stored: StoredFile[Ranker] | None = None
    ) -> None:
        super().__init__(features.view, depth)
        self._features, self._stored = features, stored
        self._weights = np.array([weights.get(name, 0.0) for name in FEATURES])

    def rescored(self, query: Query, hits: Scored) -> Floats:
        return np.array(list(map(math.fsum, (self._features.of_hits(query, hits) * self._weights).tolist())))

    def arithmetic(self, query: Query, hits: Scored, place: int, before: Arithmetic) -> Arithmetic:
        rows = zip(FEATURES, self._weights.tolist(), self._features.of_hits(query, hits)[place].tolist(), strict=True)
        features = {name: {"weight": weight, "value": value} for name, weight, value in rows}
        terms = tuple(
            TermScore(f"[{name}]", each["weight"] * each["value"], working=f"{each['weight']:g} × {each['value']:.6f}")
            for name, each in features.items()
        )
        steps = (
            *before.steps,
            *before.products(),
            f"before linear: score {before.score:.6f}, among {hits.scores.min():.6f} to {hits.scores.max():.6f}",
            "score = Σ weight × feature",
            *(f"  {name}: {meaning}" for name, meaning in FEATURES.items()),
        )
        return Arithmetic(
            math.fsum(term.score for term in terms), terms, steps, before.statistics | {"linear": features}
        )

    def provenance(self) -> dict[str, Any]:
        stored = self._stored
        return {"ranker": stored.sha256, "trained_queries": list(stored.content.trained_queries)} if stored else {}

    def outdated(self) -> bool:
        return bool(self._stored and self._stored.outdated())
