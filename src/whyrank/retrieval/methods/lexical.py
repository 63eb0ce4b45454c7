"""`bm25`, `tfidf` and `keyword`: sums over the terms that a query and a chunk share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from whyrank.index.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.retrieval.method import Method
from whyrank.scoring.arrays import Scored
from whyrank.scoring.weightings import Bm25, Keyword, TfIdf, Weighting, summing_order


class Lexical(Method):
    """A subclass expands queries by overriding `query_terms` and `term_sources`."""

    def __init__(self, view: View, weighting: Weighting) -> None:
        super().__init__(view)
        self.weighting = weighting

    def term_sources(self, query: str) -> Mapping[str, str]:
        """Where each added term came from."""
        return {}

    def rank(self, queries: Sequence[str], k: int, threads: int = 1) -> list[Scored]:
        return self.view.top(queries, self.query_terms, self.weighting, k, threads)

    def arithmetic(self, query: str, number: int) -> Arithmetic:
        return self.arithmetic_of(self.query_terms(query), number, self.term_sources(query))

    def arithmetic_of(self, counts: Mapping[str, float], number: int, sources: Mapping[str, str]) -> Arithmetic:
        view, weighting = self.view, self.weighting
        asked = dict(zip(counts, view.dfs(list(counts)), strict=True))
        dfs = {term: asked[term] for term in summing_order(asked)}
        known_counts = [counts[term] for term in dfs]
        idfs = [weighting.idf(df, view.size) for df in dfs.values()]
        in_query = weighting.in_query(known_counts, idfs)
        lengths, average = view.lengths(np.array([number]), weighting), view.average_length
        score, terms = 0.0, []
        for term, tf, idf, weight in zip(dfs, view.tfs(number, list(dfs)), idfs, in_query, strict=True):
            part = weight * float(weighting.in_chunks(np.array([float(tf)]), idf, lengths, average)[0]) if tf else 0.0
            working = weighting.working(weight, tf, idf, lengths[0], average) if tf else "not in this chunk"
            terms.append(TermScore(term, part, tf, dfs[term], idf, working, sources.get(term, "query")))
            score += part
        statistics: dict[str, Any] = {
            "N": view.size,
            **weighting.inputs(known_counts, idfs, float(lengths[0]), average),
        }
        shown = ", ".join(f"{name.replace('_', ' ')} = {value:.8g}" for name, value in statistics.items())
        return Arithmetic(score, tuple(terms), (*weighting.formula, shown), statistics)


def bm25(view: View, *, k1: float = Bm25.k1, b: float = Bm25.b, synonyms: str | None = None) -> Lexical:
    if synonyms is None:
        return Lexical(view, Bm25(k1=k1, b=b))
    from whyrank.retrieval.rewriters.synonyms import Synonyms

    return Synonyms(view, Bm25(k1=k1, b=b), synonyms)


def tfidf(view: View) -> Method:
    return Lexical(view, TfIdf())


def keyword(view: View) -> Method:
    return Lexical(view, Keyword())
