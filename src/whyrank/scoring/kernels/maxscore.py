"""MaxScore (Turtle and Flood, 1995), a window of chunks at a time, for long queries and deep rankings.

Terms come rarest first, which is the order of every lexical sum. The floor is a score that k chunks are known to reach.
The commonest terms, which together cannot lift a chunk to the floor, are only probed for; the others are accumulated.
So a query of rare terms is plain accumulation, and a long one skips most of its postings. Each sum is exact.
"""

import numpy as np

from whyrank.scoring.kernels.accumulate import WINDOW, add, collect
from whyrank.scoring.kernels.admit import BITMAP, END, FIRST
from whyrank.scoring.kernels.instructions import popcount
from whyrank.scoring.kernels.jit import Array, inlined, step
from whyrank.scoring.kernels.plan import LEAST, NEXT, REACHED, SAFELY, Plan
from whyrank.scoring.kernels.select import before, select

# Adds a common term to a few chunks' sums, finding each posting through the term's bitmap.

_ONE = np.uint32(1)


@inlined
def probe(
    bitmaps: Array, row: int, weights: Array, first: int, factor: float,
    needed: float, found: Array, partial: Array, count: int,
) -> int:  # fmt: skip
    """Keep the listed chunks whose sums then reach `needed`."""
    kept, bitmap = np.uint64(0), np.uint64(row)
    for place in range(np.uint64(count)):
        number, score = found[place], partial[place]
        word, bit = np.uint64(number >> 5), _ONE << np.uint32(number & 31)
        bits = bitmaps[bitmap, word, 0]
        if bits & bit:
            posting = first + bitmaps[bitmap, word, 1] + popcount(np.int64(bits & (bit - _ONE)))
            score += factor * weights[np.uint64(posting)]
        found[kept], partial[kept] = number, score
        kept += np.uint64(score >= needed)
    return int(np.int64(kept))


# Probing for a term pays if few chunks are left to probe for, or if few other terms are accumulated.
_SMALL_SHARE = 0.6
_FEW_TERMS = 6


@inlined
def _accumulated(terms: Array, rest: Array, count: int, bar: float) -> int:
    """How many of the terms must still be accumulated."""
    while count > 1 and terms[count - 1, BITMAP] >= 0 and rest[count - 1] < bar:
        if rest[count - 1] > bar * _SMALL_SHARE and count > _FEW_TERMS:
            break
        count -= 1
    return count


@step
def maxscore(
    arena: tuple[Array, ...], ties: tuple[Array, ...], plan: Plan, floor: float, k: int, least_gap: float,
    sums: Array, scores: Array, ranks: Array,
) -> int:  # fmt: skip
    """Leave candidates that include the best k in `scores` and `ranks`, and count them.

    `sums` is a window of zeros. Unequal scores differ by at least `least_gap`.
    """
    numbers, weights, _, _, _, bitmaps, _ = arena
    tie_ranks, _, least_rank_from = ties
    terms, factors, _, rest, _ = plan
    found, partial = np.empty(WINDOW + 1, np.uint32), np.empty(WINDOW + 1)
    count, floor_rank, accumulated = 0, np.uint32(0xFFFFFFFF), len(terms)
    for window in range(len(least_rank_from)):
        # Where no chunk from here on could win a tie, a hit must beat the floor.
        bar = (floor + least_gap * (least_rank_from[window] > floor_rank)) * SAFELY
        accumulated, limit = _accumulated(terms, rest, accumulated, bar), (window + 1) * WINDOW
        for t in range(accumulated):
            terms[t, REACHED] = add(numbers, weights, terms[t, NEXT], terms[t, END], limit, factors[t], sums)
        listed, needed = 0, max(bar - rest[accumulated], LEAST)
        for t in range(accumulated):
            listed = collect(numbers, terms[t, NEXT], terms[t, REACHED], needed, sums, found, partial, listed)
            terms[t, NEXT] = terms[t, REACHED]
        for t in range(accumulated, len(terms)):
            row, first, needed = terms[t, BITMAP], terms[t, FIRST], bar - rest[t + 1]
            listed = probe(bitmaps, row, weights, first, factors[t], needed, found, partial, listed)
        for place in range(np.uint64(listed)):
            score, rank = partial[place], tie_ranks[found[place]]
            scores[count], ranks[count] = score, rank
            count += before(score, rank, floor, floor_rank)
            if count == len(scores):
                select(scores, ranks, count, k)
                count, floor, floor_rank = k, scores[k - 1], ranks[k - 1]
    return count
