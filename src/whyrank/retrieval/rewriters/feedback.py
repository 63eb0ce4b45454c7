"""`feedback`: a first search, whose best chunks lend the query their terms (RM3) and their vectors (Rocchio)."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.view import View
from whyrank.retrieval.pipeline.parts import Rewriter, Search
from whyrank.retrieval.pipeline.query import FEEDBACK, Query
from whyrank.retrieval.pipeline.stage import Stage, argument
from whyrank.retrieval.resources import Resources
from whyrank.scoring.weightings import bm25_idf

MAX_CHUNKS = 1000
MAX_TERMS = 10_000


@dataclass(frozen=True, kw_only=True)
class FeedbackStage(Stage):
    chunks: int = 3
    terms: int = 30
    share: float = argument(0.5, tried=(0.2, 0.35, 0.5, 0.65))  # Of the new query's terms; the rest stays with the old.
    vector_share: float = 0.5

    def create(self, view: View, resources: Resources) -> Rewriter:
        if not 0 <= self.chunks <= MAX_CHUNKS:
            raise InputError(f"feedback must be from 0 to {MAX_CHUNKS:,} chunks, but is {self.chunks}.")
        if not 1 <= self.terms <= MAX_TERMS:
            raise InputError(f"terms must be from 1 to {MAX_TERMS:,}, but is {self.terms}.")
        for name, share in {"share": self.share, "vector_share": self.vector_share}.items():
            if not 0 <= share < 1:
                raise InputError(f"{name} is feedback's part of the query, at least 0 and below 1, but is {share}.")
        return Feedback(view, self)


class Feedback(Rewriter):
    turn = 3

    def __init__(self, view: View, stage: FeedbackStage) -> None:
        super().__init__(view)
        self._stage = stage

    def rewrite(self, queries: Sequence[Query], search: Search) -> list[Query]:
        stage = self._stage
        if not (stage.chunks and (stage.share or stage.vector_share)):
            return list(queries)
        firsts = zip(queries, search(queries, stage.chunks), strict=True)
        return [self._expanded(query, tuple(first.numbers.tolist())) for query, first in firsts]

    def _expanded(self, query: Query, best: tuple[int, ...]) -> Query:
        """The query's terms, mixed with those of the `best` chunks. The known terms' total weight is kept."""
        view, share, counts = self.view, self._stage.share, self.terms(query)
        query = replace(query, feedback=best, vector_share=self._stage.vector_share)
        model, origins = self._relevance_model(best if share else ())
        if not model:
            return query
        known = [count for count, df in zip(counts.values(), view.dfs(list(counts)), strict=True) if df]
        length = math.fsum(known) or 1.0
        weights = {
            term: (1 - share) * counts.get(term, 0.0) + share * length * model.get(term, 0.0)
            for term in sorted({*counts, *model})
        }
        added = {term: FEEDBACK + origins[term] for term in model if term not in counts}
        steps = (
            f"{FEEDBACK}{', '.join(view.chunk(number).id for number in best)}: "
            f"p = idf × Σ tf / (length × rank), for the {len(model)} terms where it is largest, scaled to sum to 1",
            f"count in query = {1 - share:g} × count as asked + {share:g} × {length:g} × p",
        )
        return replace(query, terms=weights, sources={**(query.sources or {}), **added}, steps=query.steps + steps)

    def _relevance_model(self, best: Sequence[int]) -> tuple[dict[str, float], dict[str, str]]:
        """Each chosen term's p, and for each term the id of the best chunk that holds it."""
        view = self.view
        masses: dict[str, float] = {}
        origins: dict[str, str] = {}
        for number, weight in zip(best, rank_weights(len(best)), strict=True):
            chunk = view.chunk(number)
            terms = view.settings.chunk_terms(chunk.document.title, chunk.text)
            for term, tf in Counter(terms).items():
                masses[term] = masses.get(term, 0.0) + weight * tf / len(terms)
                origins.setdefault(term, chunk.id)
        dfs = zip(masses, view.dfs(list(masses)), strict=True)
        values = {term: masses[term] * bm25_idf(df, view.size) for term, df in dfs if df}
        chosen = sorted(values, key=lambda term: (-values[term], term))[: self._stage.terms]
        total = math.fsum(values[term] for term in chosen)
        return {term: values[term] / total for term in chosen}, origins


def rank_weights(chunks: int) -> list[float]:
    """In proportion to 1 / rank, which unlike a score means the same for every method and query.

    >>> [round(11 * weight, 6) for weight in rank_weights(3)]
    [6.0, 3.0, 2.0]
    """
    total = math.fsum(1 / rank for rank in range(1, chunks + 1))
    return [1 / rank / total for rank in range(1, chunks + 1)]
