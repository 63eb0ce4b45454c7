"""For feedback: each chunk's terms, and the terms that weigh most in a few chunks."""

import numpy as np

from whyrank.scoring.kernels.decode import BASE, FIRST_TERM, TERMS, scratch_for, unpack
from whyrank.scoring.kernels.jit import Array, kernel
from whyrank.scoring.kernels.select import select

_NONE = 0xFFFFFFFF


@kernel
def list_terms(rows: Array, firsts: Array, bounds: Array, terms: Array) -> int:
    """Turn the postings round: write each chunk's terms, each as often as it is counted. Returns a damaged segment."""
    ones, chunks, counts = scratch_for(rows)
    cursors = bounds[:-1].copy()
    for segment in range(len(rows)):
        for term in range(rows[segment, TERMS]):
            size, first = unpack(rows, segment, term, ones, chunks, counts), firsts[rows[segment, FIRST_TERM] + term]
            for at in range(np.uint64(max(size, 0))):
                number = np.uint64(rows[segment, BASE] + chunks[at])
                end = min(cursors[number] + counts[at], bounds[number + np.uint64(1)])
                for place in range(np.uint64(cursors[number]), np.uint64(end)):
                    terms[place] = first
                cursors[number] = end
            if size < 0:
                return segment + 1
    return 0


@kernel
def weigh_terms(
    bounds: Array, terms: Array, dfs: Array, idf_by_df: Array, chunks: Array, weights: Array, most: int
) -> tuple[Array, Array]:
    """The terms with the `most` greatest values of idf × Σ weight × tf / length, ties included, and those values."""
    room, mask = 0, 1
    for chunk in chunks:
        room += bounds[chunk + 1] - bounds[chunk]
    while mask < 2 * room:
        mask = 2 * mask + 1
    slots, found, values, count = np.full(mask + 1, _NONE, np.uint32), np.empty(room, np.int64), np.zeros(room), 0
    for rank in range(len(chunks)):
        start, end = bounds[chunks[rank]], bounds[chunks[rank] + 1]
        place = start
        while place < end:
            term, tf = np.int64(terms[place]), 1
            while place + tf < end and terms[place + tf] == term:
                tf += 1
            slot = term * 40503 >> 4 & mask
            while slots[slot] != _NONE and found[slots[slot]] != term:
                slot = slot + 1 & mask
            if slots[slot] == _NONE:
                slots[slot], found[count], count = count, term, count + 1
            values[slots[slot]] += weights[rank] * tf / (end - start)
            place += tf
    for at in range(count):
        values[at] *= idf_by_df[dfs[found[at]]]
    if count > most:
        ordered, kept = values[:count].copy(), 0
        select(ordered, np.arange(count).astype(np.uint32), count, most)
        for at in range(count):
            found[kept], values[kept] = found[at], values[at]
            kept += values[at] >= ordered[most - 1]
        count = kept
    return found[:count], values[:count]
