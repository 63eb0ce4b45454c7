"""Adds a common term to a few chunks' sums, finding each posting through the term's bitmap."""

import numpy as np

from whyrank.scoring.kernels.instructions import popcount
from whyrank.scoring.kernels.jit import Array, inlined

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
