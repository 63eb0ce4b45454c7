"""On the compiled path, what depends on the df of every term: vector lengths, and the terms of feedback."""

import os
from bisect import bisect_right
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import numpy as np

from whyrank.scoring.arrays import Floats, Integers
from whyrank.scoring.kernels import terms
from whyrank.scoring.kernels.decode import FIRST_TERM
from whyrank.scoring.kernels.feedback import list_terms, weigh_terms
from whyrank.scoring.segments import SegmentTable
from whyrank.scoring.weightings import bm25_idf, smoothed_idf


def all_dfs(table: SegmentTable, bits: Integers | None) -> Integers:
    """For each term of each segment, end to end."""
    if bits is None:
        return table.joined.dfs
    dfs = np.zeros(table.terms, np.uint32)
    table.check(terms.count_dfs(table.rows, table.joined.numbers, bits, dfs))
    return dfs


def idf_by_df(dfs: Integers, idf: Callable[[int, int], float], size: int) -> Floats:
    """Filled in only for these dfs."""
    occurs = np.zeros(size + 1, bool)
    occurs[dfs] = True
    idfs = np.zeros(size + 1)
    idfs[occurs] = [idf(df, size) for df in np.flatnonzero(occurs).tolist()]
    return idfs


def norms(table: SegmentTable, bits: Integers | None, size: int) -> Floats:
    """Each chunk's tf × idf vector length."""
    dfs, sums = all_dfs(table, bits), np.zeros(table.slots)
    idfs = idf_by_df(dfs, smoothed_idf, size)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for fault in pool.map(lambda at: terms.add_squares(table.rows, at, dfs, idfs, sums), range(len(table.rows))):
            table.check(fault)
    return np.sqrt(sums, out=sums)


# The compiled way to find the terms that weigh most in some chunks. `index/views/feedback.py` holds the plain way.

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
