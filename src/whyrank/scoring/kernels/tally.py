"""Counts the terms of queries that come as they were typed, with repeats and in any order."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, inlined, kernel


@inlined
def _precedes(spellings: Array, one: int, other: int) -> bool:
    """UTF-8 keeps the order of code points, and NUL ends a term."""
    while spellings[one] == spellings[other] and spellings[one]:
        one, other = one + 1, other + 1
    return bool(spellings[one] < spellings[other])


@kernel
def tally(typed: Array, ends: Array, spellings: Array, starts: Array, places: Array, counts: Array) -> None:
    """Write each query's distinct places in order of spelling, their counts, and in `ends` where they end.

    `typed` has a place and a weight for each term, and at first `ends` count its bytes, 16 a term.
    The term at place p is spelled from `starts[p]` on.
    """
    at = end = 0
    for query in range(len(ends)):
        first = end
        while at < ends[query] >> 4:
            place, low, high = np.int64(typed[2 * at]), first, end
            while low < high:
                middle = (low + high) >> 1
                if _precedes(spellings, starts[places[middle]], starts[place]):
                    low = middle + 1
                else:
                    high = middle
            if low == end or places[low] != place:
                for later in range(end, low, -1):
                    places[later], counts[later] = places[later - 1], counts[later - 1]
                places[low], counts[low], end = place, 0.0, end + 1
            counts[low] += typed[2 * at + 1]
            at += 1
        ends[query] = end
