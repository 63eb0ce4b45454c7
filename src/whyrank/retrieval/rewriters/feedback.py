"""`rm3`: BM25 again, with terms taken from the best chunks of a first search."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.view import View
from whyrank.model import Arithmetic
from whyrank.retrieval.method import Method
from whyrank.retrieval.methods.lexical import Lexical, bm25
from whyrank.scoring.arrays import Scored
from whyrank.scoring.weightings import Bm25, bm25_idf

MAX_CHUNKS = 1000
MAX_TERMS = 10_000
_SOURCE = "feedback from "


class Expansion(NamedTuple):
    weights: Mapping[str, float]
    sources: Mapping[str, str]  # Of the terms that the user did not type.
    steps: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Feedback:
    """How much is taken from a first search. With no chunks or no share, nothing is."""

    chunks: int = 3
    terms: int = 30
    share: float = 0.5  # Of the new query; the rest stays with the old one.

    def __post_init__(self) -> None:
        if not 0 <= self.chunks <= MAX_CHUNKS:
            raise InputError(f"feedback must be from 0 to {MAX_CHUNKS:,} chunks, but is {self.chunks}.")
        if not 1 <= self.terms <= MAX_TERMS:
            raise InputError(f"terms must be from 1 to {MAX_TERMS:,}, but is {self.terms}.")
        check_share("share", self.share)

    def __bool__(self) -> bool:
        return bool(self.chunks and self.share)

    def expand(self, lexical: Lexical, query: str, best: Sequence[int]) -> Expansion:
        """The query's terms, mixed with those of the `best` chunks. The known terms' total weight is kept."""
        counts, sources = lexical.query_terms(query), lexical.term_sources(query)
        model, origins = self._relevance_model(lexical.view, best if self else ())
        if not model:
            return Expansion(counts, sources)
        known = [count for count, df in zip(counts.values(), lexical.view.dfs(list(counts)), strict=True) if df]
        length = math.fsum(known) or 1.0
        weights = {
            term: (1 - self.share) * counts.get(term, 0.0) + self.share * length * model.get(term, 0.0)
            for term in sorted({*counts, *model})
        }
        added = {term: _SOURCE + origins[term] for term in model if term not in counts}
        steps = (
            f"feedback from {', '.join(lexical.view.chunk(number).id for number in best)}: "
            f"p = idf × Σ tf / (length × rank), for the {len(model)} terms where it is largest, scaled to sum to 1",
            f"count in query = {1 - self.share:g} × count as asked + {self.share:g} × {length:g} × p",
        )
        return Expansion(weights, {**sources, **added}, steps)

    def _relevance_model(self, view: View, best: Sequence[int]) -> tuple[dict[str, float], dict[str, str]]:
        """Each chosen term's p, and for each term the id of the best chunk that holds it."""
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
        chosen = sorted(values, key=lambda term: (-values[term], term))[: self.terms]
        total = math.fsum(values[term] for term in chosen)
        return {term: values[term] / total for term in chosen}, origins


def check_share(name: str, share: float) -> None:
    if not 0 <= share < 1:
        raise InputError(f"{name} is feedback's part of the query, at least 0 and below 1, but is {share}.")


def rank_weights(chunks: int) -> list[float]:
    """In proportion to 1 / rank, which unlike a score means the same for every method and query.

    >>> [round(11 * weight, 6) for weight in rank_weights(3)]
    [6.0, 3.0, 2.0]
    """
    total = math.fsum(1 / rank for rank in range(1, chunks + 1))
    return [1 / rank / total for rank in range(1, chunks + 1)]


class Rm3(Method):
    def __init__(self, lexical: Lexical, feedback: Feedback) -> None:
        super().__init__(lexical.view)
        self._lexical, self._feedback = lexical, feedback
        self._expansion = lru_cache(maxsize=256)(lambda query: self._expansions([query])[0])

    def _expansions(self, queries: Sequence[str], threads: int = 1) -> list[Expansion]:
        lexical, feedback = self._lexical, self._feedback
        if not feedback:
            return [feedback.expand(lexical, query, ()) for query in queries]
        firsts = zip(queries, lexical.rank(queries, feedback.chunks, threads), strict=True)
        return [feedback.expand(lexical, query, first.numbers.tolist()) for query, first in firsts]

    def rank(self, queries: Sequence[str], k: int, threads: int = 1) -> list[Scored]:
        expansions = [self._expansion(queries[0])] if len(queries) == 1 else self._expansions(queries, threads)
        return self.view.top(expansions, lambda expansion: expansion.weights, self._lexical.weighting, k, threads)

    def arithmetic(self, query: str, number: int) -> Arithmetic:
        return expanded_arithmetic(self._lexical, self._expansion(query), number)

    def query_terms(self, query: str) -> Mapping[str, float]:
        return self._expansion(query).weights

    def unknown_terms(self, query: str) -> list[str]:
        return self._lexical.unknown_terms(query)

    def provenance(self) -> dict[str, Any]:
        return self._lexical.provenance()

    def warnings(self) -> list[str]:
        return self._lexical.warnings()

    def outdated(self) -> bool:
        return self._lexical.outdated()


def expanded_arithmetic(lexical: Lexical, expansion: Expansion, number: int) -> Arithmetic:
    """Most added terms are not in any one chunk. They get one line, where a row each would bury the others."""
    arithmetic = lexical.arithmetic_of(expansion.weights, number, expansion.sources)
    absent = [part for part in arithmetic.terms if not part.tf and part.source.startswith(_SOURCE)]
    listed = [f"added by feedback, but not in this chunk: {', '.join(part.term for part in absent)}"] if absent else []
    terms = tuple(part for part in arithmetic.terms if part.tf or not part.source.startswith(_SOURCE))
    return replace(arithmetic, terms=terms, steps=(*expansion.steps, *listed, *arithmetic.steps))


def rm3(
    view: View,
    *,
    feedback: int = Feedback.chunks,
    terms: int = Feedback.terms,
    share: float = Feedback.share,
    k1: float = Bm25.k1,
    b: float = Bm25.b,
    synonyms: str | None = None,
) -> Method:
    return Rm3(bm25(view, k1=k1, b=b, synonyms=synonyms), Feedback(chunks=feedback, terms=terms, share=share))
