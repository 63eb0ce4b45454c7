"""Passes over every term of an index, for what depends on all their dfs. Each returns 0, or a damaged segment."""

import numpy as np

from whyrank.scoring.kernels.decode import (
    BASE,
    BOUNDS,
    CHUNKS,
    FIRST_TERM,
    HASHES,
    SHORT,
    SPELLING_BOUNDS,
    SPELLINGS,
    TERMS,
    eligible_df,
    same_bytes,
    scratch_for,
    unpack,
    unpack_short,
)
from whyrank.scoring.kernels.instructions import pointer
from whyrank.scoring.kernels.jit import Array, inlined, kernel

_SLICE_TERMS = 4096  # Terms joined at a time, so that their table stays in the nearest caches.


@inlined
def spelling_address(rows: Array, segment: int, term: int) -> int:
    return int(rows[segment, SPELLINGS] + np.int64(pointer(rows[segment, SPELLING_BOUNDS], np.uint32)[term]))


@kernel
def join_terms(rows: Array) -> tuple[Array, Array]:
    """For each term of each segment, end to end: the place of the first that is spelled the same, and its whole df.

    Terms are in order of hash, so the segments are joined one range of hashes at a time.
    """
    total = rows[-1, FIRST_TERM] + rows[-1, TERMS]
    firsts, dfs, slices = np.empty(total, np.uint32), np.zeros(total, np.uint32), total // _SLICE_TERMS + 1
    starts, ends = np.zeros(len(rows), np.int64), np.zeros(len(rows), np.int64)
    for part in range(slices):
        limit, size, mask = ((part + 1) << 32) // slices, 0, 1
        for segment in range(len(rows)):
            hashes, end = pointer(rows[segment, HASHES], np.uint32), ends[segment]
            starts[segment] = end
            while end < rows[segment, TERMS] and hashes[end] < limit:
                end += 1
            ends[segment], size = end, size + end - starts[segment]
        while mask < 3 * size:
            mask = 2 * mask + 1
        addresses, slots = np.zeros(mask + 1, np.int64), np.empty((mask + 1, 2), np.uint32)
        for segment in range(len(rows)):
            hashes, bounds = pointer(rows[segment, HASHES], np.uint32), pointer(rows[segment, BOUNDS], np.uint32)
            for term in range(starts[segment], ends[segment]):
                slot, address = np.uint64(hashes[term] & mask), spelling_address(rows, segment, term)
                while addresses[slot] and not (
                    slots[slot, 0] == hashes[term]
                    and same_bytes(pointer(address, np.uint8), 0, pointer(addresses[slot], np.uint8), 0)
                ):
                    slot = np.uint64((np.int64(slot) + 1) & mask)
                if not addresses[slot]:
                    addresses[slot], slots[slot, 0] = address, hashes[term]
                    slots[slot, 1] = rows[segment, FIRST_TERM] + term
                firsts[np.uint64(rows[segment, FIRST_TERM] + term)] = slots[slot, 1]
                dfs[slots[slot, 1]] += bounds[term + 1] - bounds[term]
    for term in range(np.uint64(total)):
        dfs[term] = dfs[firsts[term]]
    return firsts, dfs


@kernel
def count_dfs(rows: Array, firsts: Array, eligible: Array, dfs: Array) -> int:
    """Write each term's df among all eligible chunks, for each term of each segment."""
    ones, chunks, counts = scratch_for(rows)
    for segment in range(len(rows)):
        for term in range(rows[segment, TERMS]):
            df = eligible_df(rows, segment, term, eligible, ones, chunks, counts)
            if df < 0:
                return segment + 1
            dfs[firsts[np.uint64(rows[segment, FIRST_TERM] + term)]] += df
    for term in range(len(dfs)):
        dfs[term] = dfs[firsts[term]]
    return 0


@inlined
def _joins(rows: Array, segment: int, first: int, term: int) -> bool:
    """Whether a term's list is short, and there is room for it after those from `first` on."""
    bounds = pointer(rows[segment, BOUNDS], np.uint32)
    is_short = bounds[term + 1] - bounds[term] <= rows[segment, SHORT]
    return bool(is_short and bounds[term + 1] - bounds[first] <= rows[segment, CHUNKS])


@kernel
def add_squares(rows: Array, segment: int, dfs: Array, idf_by_df: Array, sums: Array) -> int:
    """Add (tf × idf)² to the chunks of one segment, in its order of terms."""
    ones, chunks, counts = scratch_for(rows)
    own_sums, own_dfs = sums[rows[segment, BASE] :], dfs[rows[segment, FIRST_TERM] :]
    bounds, marks = pointer(rows[segment, BOUNDS], np.uint32), np.zeros(len(chunks) + 1, np.uint32)
    term = 0
    while term < rows[segment, TERMS]:
        # Most lists are so short that starting one takes longer than reading it, so neighbours are read as one.
        end = term
        while end < rows[segment, TERMS] and _joins(rows, segment, term, end):
            marks[bounds[end] - bounds[term]] = own_dfs[end] + 1
            end += 1
        if end > term:
            size, mark = unpack_short(rows, segment, term, end, ones, chunks, counts), np.uint32(1)
            for at in range(np.uint64(max(size, 0))):
                mark, marks[at] = marks[at] if marks[at] else mark, 0
                own_sums[chunks[at]] += (counts[at] * idf_by_df[mark - np.uint32(1)]) ** 2
        else:
            size, idf = unpack(rows, segment, term, ones, chunks, counts), idf_by_df[own_dfs[term]]
            for at in range(np.uint64(max(size, 0))):
                own_sums[chunks[at]] += (counts[at] * idf) ** 2
        if size < 0:
            return segment + 1
        term = max(end, term + 1)
    return 0
