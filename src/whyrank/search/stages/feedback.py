"""`feedback`: a first search, whose best chunks lend the query their terms (RM3) and their vectors (Rocchio)."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import compress, repeat

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.views.feedback import FeedbackTerms
from whyrank.index.views.view import View
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import FEEDBACK, Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Rewriter, Search
from whyrank.search.stages.lexical import Bm25Config

MAX_CHUNKS = 1000
MAX_TERMS = 10_000


@dataclass(frozen=True, kw_only=True)
class FeedbackConfig(StageConfig):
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

    def __init__(self, view: View, stage: FeedbackConfig) -> None:
        super().__init__(view)
        self._stage, self._terms = stage, FeedbackTerms(view)

    def rewrite(self, queries: Sequence[Query], search: Search) -> list[Query]:
        stage = self._stage
        if not (stage.chunks and (stage.share or stage.vector_share)):
            return list(queries)
        bests = [tuple(first.numbers.tolist()) for first in search(queries, stage.chunks)]
        if not stage.share:
            return [
                replace(q, feedback=best, vector_share=stage.vector_share)
                for q, best in zip(queries, bests, strict=True)
            ]
        counts = list(map(self.terms, queries))
        asked = list({term for each in counts for term in each})
        known = set(compress(asked, self.view.dfs(asked)))
        models = self._terms.strongest(bests, stage.terms)
        return list(map(self._expanded, queries, counts, bests, models, repeat(known)))

    def _expanded(
        self,
        query: Query,
        counts: Mapping[str, float],
        best: tuple[int, ...],
        values: dict[str, float],
        known: set[str],
    ) -> Query:
        """The query's terms, mixed with those of the `best` chunks. The known terms' total weight is kept."""
        share, vector_share = self._stage.share, self._stage.vector_share
        if not values:
            return replace(query, feedback=best, vector_share=vector_share)
        length = math.fsum([count for term, count in counts.items() if term in known]) or 1.0
        given, total = share * length, math.fsum(values.values())
        weights = {term: given * (value / total) for term, value in values.items()}
        for term, count in counts.items():
            weights[term] = (1 - share) * count + weights.get(term, 0.0)
        sources = _Sources(self.view, best, weights, counts, query.sources or {})
        steps = (partial(_origin, self.view, best, len(values)), partial(_mixture, share, length))
        return replace(
            query, terms=weights, sources=sources, feedback=best, vector_share=vector_share, steps=query.steps + steps
        )


def _origin(view: View, best: Sequence[int], terms: int) -> str:
    return (
        f"{FEEDBACK}{', '.join(view.chunk(number).id for number in best)}: "
        f"p = idf × Σ tf / (length × rank), for the {terms} terms where it is largest, scaled to sum to 1"
    )


def _mixture(share: float, length: float) -> str:
    return f"count in query = {1 - share:g} × count as asked + {share:g} × {length:g} × p"


@dataclass
class _Sources(Mapping[str, str]):
    """Names the best chunk that holds each added term. That takes their text, so it waits until somebody asks."""

    view: View
    best: Sequence[int]
    terms: Collection[str]
    asked: Collection[str]
    earlier: Mapping[str, str]

    @cached_property
    def _all(self) -> dict[str, str]:
        added: dict[str, str] = {}
        for chunk in map(self.view.chunk, reversed(self.best)):
            held = self.view.settings.chunk_terms(chunk)
            added |= {term: FEEDBACK + chunk.id for term in held if term in self.terms and term not in self.asked}
        return {**self.earlier, **added}

    def __getitem__(self, term: str) -> str:
        return self._all[term]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


# `rm3`: the short name of `feedback | bm25`.


@dataclass(frozen=True, kw_only=True)
class Rm3Config(Bm25Config):
    feedback: int = FeedbackConfig.chunks
    terms: int = FeedbackConfig.terms
    share: float = FeedbackConfig.share

    def expanded(self) -> Sequence[StageConfig]:
        return (*self.rewriters(), self.feeding_back(0.0), self.alone())

    def feeding_back(self, vector_share: float) -> StageConfig:
        return FeedbackConfig(
            name="feedback", chunks=self.feedback, terms=self.terms, share=self.share, vector_share=vector_share
        )
