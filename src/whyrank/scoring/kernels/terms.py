"""Passes over every term of an index, for what depends on all their dfs. Each returns 0, or a damaged segment."""

import numpy as np

from whyrank.scoring.kernels.decode import (
    BASE,
    FIRST_TERM,
    HASHES,
    SPELLING_BOUNDS,
    SPELLINGS,
    TERMS,
    eligible_df,
    same_bytes,
    scratch_for,
    unpack,
)
from whyrank.scoring.kernels.instructions import pointer
from whyrank.scoring.kernels.jit import Array, inlined, kernel

_SLICE_TERMS = 4096  # Terms joined at a time, so that their table stays in the nearest caches.


@inlined
def spelling_address(rows: Array, segment: int, term: int) -> int:
    return int(rows[segment, SPELLINGS] + np.int64(pointer(rows[segment, SPELLING_BOUNDS], np.uint32)[term]))


@kernel
def join_terms(rows: Array) -> Array:
    """For each term of each segment, end to end: the place of the first that is spelled the same.

    Terms are in order of hash, so the segments are joined one range of hashes at a time.
    """
    total = rows[-1, FIRST_TERM] + rows[-1, TERMS]
    firsts, slices = np.empty(total, np.uint32), total // _SLICE_TERMS + 1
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
            hashes = pointer(rows[segment, HASHES], np.uint32)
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
    return firsts


@kernel
def count_dfs(rows: Array, firsts: Array, eligible: Array, dfs: Array) -> int:
    """Write each term's df in the whole index, for each term of each segment."""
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


@kernel
def add_squares(rows: Array, segment: int, dfs: Array, idf_by_df: Array, sums: Array) -> int:
    """Add (tf × idf)² to the chunks of one segment, in its order of terms."""
    ones, chunks, counts = scratch_for(rows)
    own = sums[rows[segment, BASE] :]
    for term in range(rows[segment, TERMS]):
        size = unpack(rows, segment, term, ones, chunks, counts)
        if size < 0:
            return segment + 1
        idf = idf_by_df[dfs[np.uint64(rows[segment, FIRST_TERM] + term)]]
        for at in range(np.uint64(size)):
            weight = counts[at] * idf
            own[chunks[at]] += weight * weight
    return 0
