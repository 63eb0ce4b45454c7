"""`bm25`, `tfidf` and `keyword`: sums over the terms that a query and a chunk share."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import numpy as np

from whyrank.index.conditions import Condition
from whyrank.index.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.retrieval.pipeline.parts import AllScores, Retriever, local_view
from whyrank.retrieval.pipeline.query import FEEDBACK, Query
from whyrank.retrieval.pipeline.stage import Stage, argument
from whyrank.retrieval.pipeline.stages import STAGES
from whyrank.retrieval.resources import Resources
from whyrank.scoring.arrays import Scored
from whyrank.scoring.weightings import Bm25, Keyword, TfIdf, Weighting, summing_order

_CONDITION = attrgetter("condition")


class Lexical(Retriever):
    obeys_conditions = True

    def __init__(self, view: View, weighting: Weighting) -> None:
        super().__init__(view)
        self.weighting = weighting

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        conditional = (_clauses,) if any(map(_CONDITION, queries)) else ()
        return self.view.top(queries, self.terms, self.weighting, k, threads, *conditional)

    def all_scores(self, queries: Sequence[Query]) -> Iterator[AllScores]:
        view = local_view(self.view, "a fused method")
        for query in queries:
            scores = view.scorer(self.weighting).scores(self.terms(query))[view.numbers]
            yield AllScores(scores, scores > 0)

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        view, weighting, counts, sources = self.view, self.weighting, self.terms(query), query.sources or {}
        asked = dict(zip(counts, view.dfs(list(counts)), strict=True))
        dfs = {term: asked[term] for term in summing_order(asked)}
        known_counts = [counts[term] for term in dfs]
        idfs = [weighting.idf(df, view.size) for df in dfs.values()]
        in_query = weighting.in_query(known_counts, idfs)
        lengths, average = view.lengths(np.array([number]), weighting), view.average_length
        score, terms, absent = 0.0, [], []
        for term, tf, idf, weight in zip(dfs, view.tfs(number, list(dfs)), idfs, in_query, strict=True):
            if not tf and sources.get(term, "").startswith(FEEDBACK):
                absent.append(term)  # They are many, and a row for each would bury the others.
                continue
            part = weight * float(weighting.in_chunks(np.array([float(tf)]), idf, lengths, average)[0]) if tf else 0.0
            working = weighting.working(weight, tf, idf, lengths[0], average) if tf else "not in this chunk"
            terms.append(TermScore(term, part, tf, dfs[term], idf, working, sources.get(term, "query")))
            score += part
        statistics: dict[str, Any] = {
            "N": view.size,
            **weighting.inputs(known_counts, idfs, float(lengths[0]), average),
        }
        shown = ", ".join(f"{name.replace('_', ' ')} = {value:.8g}" for name, value in statistics.items())
        listed = [f"added by feedback, but not in this chunk: {', '.join(absent)}"] if absent else []
        return Arithmetic(score, tuple(terms), (*listed, *weighting.formula, shown), statistics)


def _clauses(query: Query) -> Condition | None:
    return query.condition.clauses if query.condition else None


@dataclass(frozen=True, kw_only=True)
class Bm25Stage(Stage):
    k1: float = argument(Bm25.k1, tried=(0.3, 0.6, 0.9, 1.2, 1.6, 2, 3))
    b: float = argument(Bm25.b, tried=(0, 0.25, 0.4, 0.6, 0.75, 0.9, 1))
    synonyms: str | None = argument(None, path=True)

    def expanded(self) -> Sequence[Stage]:
        return (*self.rewriters(), self.alone())

    def rewriters(self) -> list[Stage]:
        if self.synonyms is None:
            return []
        return [STAGES["synonyms"].load().written("synonyms", {"file": self.synonyms})]

    def alone(self) -> Stage:
        """Plain `bm25`, also for the short names that inherit these arguments."""
        return replace(Bm25Stage(name="bm25", **self.shared_with(Bm25Stage)), synonyms=None)

    def create(self, view: View, resources: Resources) -> Retriever:
        return Lexical(view, Bm25(k1=self.k1, b=self.b))


class TfIdfStage(Stage):
    def create(self, view: View, resources: Resources) -> Retriever:
        return Lexical(view, TfIdf())


class KeywordStage(Stage):
    def create(self, view: View, resources: Resources) -> Retriever:
        return Lexical(view, Keyword())
