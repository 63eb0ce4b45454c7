"""On the compiled path, what depends on the df of every term."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from whyrank.scoring.arrays import Floats, Integers
from whyrank.scoring.kernels import terms
from whyrank.scoring.segments import SegmentTable
from whyrank.scoring.weightings import smoothed_idf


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
