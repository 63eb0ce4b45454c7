"""The compiled way to find the terms that weigh most in some chunks. `index/relevance.py` holds the plain way."""

from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from whyrank.scoring.arrays import Integers
from whyrank.scoring.kernels.decode import FIRST_TERM
from whyrank.scoring.kernels.feedback import list_terms, weigh_terms
from whyrank.scoring.segments import SegmentTable
from whyrank.scoring.statistics import all_dfs, idf_by_df
from whyrank.scoring.weightings import bm25_idf

_REMEMBERED_SPELLINGS = 200_000


class ChunkTerms:
    """Every chunk's terms, for all the views of a snapshot. It takes 4 bytes for each."""

    def __init__(self, table: SegmentTable, lengths: Integers) -> None:
        self.bounds = np.append(0, np.cumsum(lengths, dtype=np.int64))
        self.terms = np.zeros(self.bounds[-1], np.uint32)
        table.check(list_terms(table.rows, table.joined.numbers, self.bounds, self.terms))
        self.spelling = lru_cache(_REMEMBERED_SPELLINGS)(partial(_spelling, table, table.rows[:, FIRST_TERM].tolist()))


def _spelling(table: SegmentTable, firsts: list[int], number: int) -> str:
    place = bisect_right(firsts, number) - 1
    bounds, term = table.segments[place].postings.spelling_bounds, number - firsts[place]
    return str(table.segments[place].postings.spellings.data[bounds.item(term) : bounds.item(term + 1) - 1], "utf-8")


class TermValues:
    """For one view."""

    def __init__(self, table: SegmentTable, chunks: ChunkTerms, bits: Integers | None, size: int) -> None:
        dfs = all_dfs(table, bits)
        self._spelling, self._arrays = (
            chunks.spelling,
            (chunks.bounds, chunks.terms, dfs, idf_by_df(dfs, bm25_idf, size)),
        )

    def greatest(self, chunks: Sequence[int], weights: Sequence[float], most: int) -> dict[str, float]:
        """At least the `most` greatest."""
        terms, values = weigh_terms(*self._arrays, np.array(chunks, np.int64), np.array(weights, float), most)
        return dict(zip(map(self._spelling, terms.tolist()), values.tolist(), strict=True))
