"""MaxScore (Turtle and Flood, 1995), a window of chunks at a time.

Terms come rarest first, which is the order of every lexical sum. The floor is a score that k chunks are known to reach.
The commonest terms, which together cannot lift a chunk to the floor, are only probed for; the others are accumulated.
So a query of rare terms is plain accumulation, and a long one skips most of its postings. Each sum is exact.
"""

import numpy as np

from whyrank.scoring.kernels.accumulate import WINDOW, add, collect
from whyrank.scoring.kernels.admit import BITMAP, END, FIRST
from whyrank.scoring.kernels.jit import Array, inlined, kernel
from whyrank.scoring.kernels.probe import probe
from whyrank.scoring.kernels.select import select

LEAST = 1e-300  # The lowest floor: a sum of zero is no hit.
_SAFELY = 1 - 1e-9  # Rounding, over as many terms as a query can have, never hides a true hit.
# Probing pays if it leaves few chunks to probe for, or if the term has many more postings than those accumulated.
_SMALL_SHARE_OF_FLOOR = 0.6
_NEXT = 3  # A spare column of `terms`.


@inlined
def _accumulated(terms: Array, rest: Array, count: int, floor: float) -> int:
    """How many of the terms must still be accumulated."""
    while count > 1 and terms[count - 1, BITMAP] >= 0 and rest[count - 1] < floor * _SAFELY:
        if rest[count - 1] > floor * _SMALL_SHARE_OF_FLOOR and count > 6:
            break
        count -= 1
    return count


@kernel
def maxscore(
    numbers: Array, weights: Array, bitmaps: Array, tie_ranks: Array,
    terms: Array, factors: Array, rest: Array, floor: float, k: int, scratch: tuple[Array, ...],
) -> int:  # fmt: skip
    """Leave candidates that include the best k in the scratch's `scores` and `ranks`, and count them.

    `rest[t]` is the most that the terms from t onwards can add to a score.
    """
    sums, found, partial, scores, ranks = scratch
    count, floor_rank, accumulated = 0, np.uint32(0xFFFFFFFF), len(terms)
    for limit in range(WINDOW, len(tie_ranks) + WINDOW, WINDOW):
        accumulated = _accumulated(terms, rest, accumulated, floor)
        for t in range(accumulated):
            terms[t, _NEXT] = add(numbers, weights, terms[t, FIRST], terms[t, END], limit, factors[t], sums)
        listed, needed = 0, max(floor * _SAFELY - rest[accumulated], LEAST)
        for t in range(accumulated):
            listed = collect(numbers, terms[t, FIRST], terms[t, _NEXT], needed, sums, found, partial, listed)
            terms[t, FIRST] = terms[t, _NEXT]
        for t in range(accumulated, len(terms)):
            needed = floor * _SAFELY - rest[t + 1]
            first = terms[t, _NEXT + 1]
            listed = probe(bitmaps, terms[t, BITMAP], weights, first, factors[t], needed, found, partial, listed)
        for place in range(np.uint64(listed)):
            score, rank = partial[place], tie_ranks[found[place]]
            scores[count], ranks[count] = score, rank
            count += (score > floor) | ((score == floor) & (rank < floor_rank))
            if count == len(scores):
                select(scores, ranks, count, k)
                count, floor, floor_rank = k, scores[k - 1], ranks[k - 1]
    return count
