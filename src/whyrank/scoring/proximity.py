"""The compiled way to measure how far apart terms stand. `index/nearness.py` holds the plain way."""

import threading
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from whyrank.scoring.arrays import Floats, Integers
from whyrank.scoring.kernels.proximity import measure, read_words
from whyrank.scoring.segments import SegmentTable


class Nearness:
    """Learns each word's terms when a chunk first shows it. It serves all the views of a snapshot."""

    def __init__(self, table: SegmentTable) -> None:
        self._token_terms = table.analyzer.token_terms
        self._words, rows = table.words
        ends = np.cumsum([len(words) + 1 for words in self._words])
        self._firsts = [0, *ends[:-1].tolist()]
        self._rows = np.column_stack([rows, self._firsts, ends - 1])
        self._starts = np.zeros(ends[-1], np.uint32)  # 0 for a word that is not known yet.
        self._terms, self._used = np.zeros(1 << 16, np.uint32), 1
        self._numbers: dict[str, int] = {}  # Of the terms, from 1.
        self._lock = threading.Lock()

    def measure(self, chunks: Integers, wanted: Sequence[str]) -> Floats:
        """Three tables with a row for each chunk: the terms' counts in its title and its text, and their distances."""
        words, ends = read_words(self._rows, chunks.astype(np.int64))
        with self._lock:
            if not (starts := self._starts.take(words)).all():
                self._learn(sorted(set(words[starts == 0].tolist())))
            terms = self._terms
        return measure(words, ends, self._starts, terms, np.array([self._numbers.get(t, 0) for t in wanted], np.int64))

    def _learn(self, words: list[int]) -> None:
        starts, numbers = [], self._numbers
        terms: list[int] = []
        for word in words:
            segment = bisect_right(self._firsts, word) - 1
            number = word - self._firsts[segment]
            own = self._token_terms(self._words[segment][number]) if number else ()
            starts.append(self._used + len(terms))
            terms += [*(numbers.setdefault(term, len(numbers) + 1) for term in own), 0]
        end = self._used + len(terms)
        if end > len(self._terms):
            self._terms = np.append(self._terms, np.zeros(end, np.uint32))
        self._terms[self._used : end], self._starts[words], self._used = terms, starts, end
