"""The interface of lexical scoring, and the scorer that ranks a local corpus by the cheaper path."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from whyrank import progress
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.plain import Corpus, add_up, best, weighted_postings
from whyrank.scoring.weightings import Bm25, Weighting, summing_order
from whyrank.text.analyzers import Analyzer

if TYPE_CHECKING:
    from whyrank.scoring.compiled import CompiledScorer

Q = TypeVar("Q")
TermCounts = Mapping[str, float]  # A query's terms, each with a positive count or weight.

_SLICE_QUERIES = 256  # Enough to hide the cost of a kernel call, few enough to share out evenly between threads.
_SLICE_HITS = 4_000_000
_FEW_CHUNKS = 1000  # Many more are scored sooner by adding up every posting.


class Scoring(ABC):
    """What gives lexical statistics and scores: a view, or its chunks with weights on their fields."""

    size: int  # N: the number of eligible chunks.

    @property
    @abstractmethod
    def average_length(self) -> float: ...

    @abstractmethod
    def dfs(self, terms: Sequence[str]) -> list[int]:
        """How many eligible chunks hold each term."""

    @abstractmethod
    def tfs(self, number: int, terms: Sequence[str]) -> Sequence[float]:
        """How often one chunk holds each term."""

    @abstractmethod
    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        """The chunks' lengths, as that weighting measures them."""

    @abstractmethod
    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        """The k best chunks with a positive score, for each query. Any thread may call the two functions.

        A condition removes chunks, and changes no statistic. One that meets required clauses is a hit even at 0.
        """

    @abstractmethod
    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        """The scores that `top` gives these eligible chunks, to the bit; 0 for one that holds none of the terms."""


class Scorer:
    def __init__(self, weighting: Weighting, corpus: Corpus) -> None:
        self._weighting = weighting
        self._corpus = corpus
        self._compiled: CompiledScorer | None = None

    @cached_property
    def lengths(self) -> Floats | Integers:
        """Every chunk's length, as the weighting measures it."""
        corpus = self._corpus
        if not self._weighting.uses_norms:
            return corpus.lengths
        if corpus.table is None:
            return corpus.norms()
        from whyrank.scoring.statistics import norms

        return norms(corpus.table, corpus.bits, corpus.size)

    def scores(self, query: TermCounts) -> Floats:
        """Every chunk's score, by its number."""
        lists = weighted_postings(self._corpus, list(query), self._weighting, self.lengths)
        postings = dict(zip(query, lists, strict=True))
        known = {term: postings[term] for term in summing_order({t: len(p.numbers) for t, p in postings.items()})}
        weights = self._weighting.in_query([query[term] for term in known], [found.idf for found in known.values()])
        return add_up(zip(weights, known.values(), strict=True), self._corpus.slots)

    def score(self, query: TermCounts, numbers: Integers) -> Floats:
        """The scores of some chunks."""
        compiled = self._compiled or self._consider_compiling(1)
        few = len(numbers) <= _FEW_CHUNKS + self._corpus.slots // 100
        return compiled.score(query, numbers) if compiled and few else self.scores(query)[numbers]

    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        k: int,
        threads: int,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        if self._compiled is None:
            self._consider_compiling(len(queries))
        return self._top(queries, terms_of, k, threads, condition_of)

    def _top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        k: int,
        threads: int,
        condition_of: Callable[[Q], Condition | None] | None,
    ) -> list[Scored]:
        compiled = self._compiled

        def top(some: Sequence[Q]) -> list[Scored]:
            terms = list(map(terms_of, some))
            conditions = list(map(condition_of, some)) if condition_of else [None] * len(some)
            if compiled and not any(conditions):
                return compiled.top(terms, k)
            found = compiled.top_where(terms, conditions, k) if compiled else [None] * len(some)
            return [
                self._top_plainly(query, condition, k) if scored is None else scored
                for query, condition, scored in zip(terms, conditions, found, strict=True)
            ]

        return _in_slices(top, queries, k, threads)

    def top_texts(self, texts: Sequence[str], analyzer: Analyzer, k: int, threads: int) -> list[Scored]:
        """As `top` for each text's counts, with less work in Python."""
        compiled = self._compiled or self._consider_compiling(len(texts))
        if compiled and isinstance(self._weighting, Bm25) and analyzer.general:
            return _in_slices(partial(compiled.top_texts, k=k), texts, k, threads)
        return self._top(texts, analyzer.counts, k, threads, None)

    def prepare(self, terms: Sequence[str], words: Sequence[str]) -> None:
        """Weigh the postings of these terms, which are all that there are, before a query has them."""
        if compiled := self._compiled or self._consider_compiling(0):
            compiled.prepare(terms, words)

    def _top_plainly(self, query: TermCounts, condition: Condition | None, k: int) -> Scored:
        scores = self.scores(query)
        hits = scores > 0
        if condition:
            hits = self._corpus.meeting(condition) & (bool(condition.required) | hits)
        numbers = np.flatnonzero(hits)
        return best(numbers, scores[numbers], k, self._corpus.tie_ranks)

    def _consider_compiling(self, queries: int) -> "CompiledScorer | None":
        """Two threads may each make one, and both are right."""
        corpus = self._corpus
        corpus.count_queries(queries)
        if corpus.table is not None:
            from whyrank.scoring.compiled import CompiledScorer

            self._compiled = CompiledScorer(self._weighting, corpus, corpus.table, self.lengths)
        return self._compiled


def _in_slices(top: Callable[[Sequence[Q]], list[Scored]], queries: Sequence[Q], k: int, threads: int) -> list[Scored]:
    size = max(1, min(_SLICE_QUERIES, _SLICE_HITS // k))
    if len(queries) <= size:
        return top(queries)
    from concurrent.futures import ThreadPoolExecutor

    slices = [queries[start : start + size] for start in range(0, len(queries), size)]
    rankings = []
    with ThreadPoolExecutor(threads) as pool, progress.task("Searching", len(queries)) as advance:
        for part in (pool.map if threads > 1 else map)(top, slices):
            rankings += part
            advance(len(part))
    return rankings
