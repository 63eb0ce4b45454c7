"""Term-at-a-time accumulation, within one window of chunks. It touches only the chunks that hold a term."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, inlined

WINDOW = 16384  # Chunks summed at a time, so that the sums stay in the cache however large the corpus is.
_MASK = np.uint64(WINDOW - 1)
_ONE = np.uint64(1)


@inlined
def add(numbers: Array, weights: Array, start: int, end: int, limit: int, factor: float, sums: Array) -> int:
    """Add one term's postings for the chunks below `limit`. Returns the first posting that is left."""
    place, stop = np.uint64(start), np.uint64(end)
    while place < stop and numbers[place] < limit:
        sums[numbers[place] & _MASK] += factor * weights[place]
        place += _ONE
    return int(np.int64(place))


@inlined
def collect(
    numbers: Array, start: int, end: int, needed: float, sums: Array, found: Array, partial: Array, count: int
) -> int:
    """List the chunks of these postings whose sums reach `needed`, which is positive, and set the sums back to zero."""
    kept = np.uint64(count)
    for place in range(np.uint64(start), np.uint64(end)):
        number = numbers[place]
        score = sums[number & _MASK]
        sums[number & _MASK] = 0.0  # Also keeps a chunk with two terms from being listed twice.
        found[kept], partial[kept] = number, score
        kept += np.uint64(score >= needed)
    return int(np.int64(kept))
