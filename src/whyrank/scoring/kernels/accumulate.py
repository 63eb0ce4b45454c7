"""Term-at-a-time accumulation: exact sums, touching only the chunks that hold a query term. Suits rare terms."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, inlined, kernel
from whyrank.scoring.kernels.select import select

WINDOW = 16384  # Chunks summed at a time, so that the sums stay in the cache however large the corpus is.
_MASK = np.uint32(WINDOW - 1)
_ONE = np.uint64(1)


@inlined
def add_window(numbers: Array, weights: Array, start: int, end: int, limit: int, factor: float, sums: Array) -> int:
    """Add one term's postings for the chunks below `limit`. Returns the first posting that is left."""
    place, stop = np.uint64(start), np.uint64(end)
    while place < stop and numbers[place] < limit:
        sums[numbers[place] & _MASK] += factor * weights[place]
        place += _ONE
    return int(np.int64(place))


@kernel
def accumulate(
    numbers: Array, weights: Array, terms: Array, factors: Array, tie_ranks: Array, k: int,
    sums: Array, scores: Array, ranks: Array,
) -> int:  # fmt: skip
    """Leave candidates that include the best k in `scores` and `ranks`, and count them.

    A row of `terms` holds a term's first posting, its end and a spare place. `sums` is zero before and after.
    """
    count, room = 0, 2 * k + 32
    floor, floor_rank = 5e-324, np.uint32(0xFFFFFFFF)  # The least positive float: a sum of zero is no hit.
    for limit in range(WINDOW, len(tie_ranks) + WINDOW, WINDOW):
        for term in range(len(terms)):
            terms[term, 2] = add_window(numbers, weights, terms[term, 0], terms[term, 1], limit, factors[term], sums)
        for term in range(len(terms)):
            for place in range(np.uint64(terms[term, 0]), np.uint64(terms[term, 2])):
                number = numbers[place]
                score = sums[number & _MASK]
                sums[number & _MASK] = 0.0  # Also keeps a chunk with two terms from being taken twice.
                if score >= floor and (score > floor or tie_ranks[number] < floor_rank):
                    scores[count], ranks[count] = score, tie_ranks[number]
                    count += 1
                    if count == room:
                        select(scores, ranks, count, k)
                        count, floor, floor_rank = k, scores[k - 1], ranks[k - 1]
            terms[term, 0] = terms[term, 2]
    return count
