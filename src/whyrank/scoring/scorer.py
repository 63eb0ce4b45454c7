"""Ranks a corpus under one weighting, on whichever path repays its cost."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from whyrank import progress
from whyrank.scoring.arrays import Floats, Scored
from whyrank.scoring.paths import compiled_search
from whyrank.scoring.plain import Corpus, add_up, best
from whyrank.scoring.weightings import Weighting, summing_order

if TYPE_CHECKING:
    from whyrank.scoring.compiled import CompiledScorer

Q = TypeVar("Q")
TermCounts = Mapping[str, float]  # A query's terms, each with a positive count or weight.

_SLICE_QUERIES = 256  # Enough to hide the cost of a kernel call, few enough to share out evenly between threads.
_SLICE_HITS = 4_000_000


class Scorer:
    def __init__(self, weighting: Weighting, corpus: Corpus) -> None:
        self._weighting = weighting
        self._corpus = corpus
        self._asked = 0
        self._compiled: CompiledScorer | None = None
        self._lock = threading.Lock()

    def scores(self, query: TermCounts) -> Floats:
        """Every chunk's score, by its number."""
        postings = dict(zip(query, self._corpus.weighted_postings(list(query)).split(), strict=True))
        known = {term: postings[term] for term in summing_order({t: len(p.numbers) for t, p in postings.items()})}
        weights = self._weighting.in_query([query[term] for term in known], [found.idf for found in known.values()])
        return add_up(zip(weights, known.values(), strict=True), self._corpus.slots)

    def top(self, queries: Sequence[Q], terms_of: Callable[[Q], TermCounts], k: int, threads: int) -> list[Scored]:
        if self._compiled is None:
            self._consider_compiling(len(queries))
        top = self._compiled.top if self._compiled else self._top_plainly
        size = max(1, min(_SLICE_QUERIES, _SLICE_HITS // k))
        if len(queries) <= size:
            return top(map(terms_of, queries), k)
        from concurrent.futures import ThreadPoolExecutor

        slices = [map(terms_of, queries[start : start + size]) for start in range(0, len(queries), size)]
        rankings = []
        with ThreadPoolExecutor(threads) as pool, progress.task("Searching", len(queries)) as advance:
            for part in (pool.map if threads > 1 else map)(top, slices, [k] * len(slices)):
                rankings += part
                advance(len(part))
        return rankings

    def _top_plainly(self, queries: Iterable[TermCounts], k: int) -> list[Scored]:
        rankings = []
        for scores in map(self.scores, queries):
            numbers = np.flatnonzero(scores > 0)
            rankings.append(best(numbers, scores[numbers], k, self._corpus.tie_ranks))
        return rankings

    def _consider_compiling(self, queries: int) -> None:
        with self._lock:
            self._asked += queries
            if self._compiled is None and self._corpus.slots and compiled_search(self._asked, self._corpus.slots):
                from whyrank.scoring.compiled import CompiledScorer

                self._compiled = CompiledScorer(self._weighting, self._corpus)
