"""A sweep over every chunk in float32, with 8-bit rows for common terms. Suits long queries and common words.

The sums are estimates with a known error. The sweep keeps each chunk that could be among the best k, for `rescore`.
"""

import numpy as np

from whyrank.scoring.kernels.accumulate import WINDOW, add_window
from whyrank.scoring.kernels.jit import Array, inlined, kernel
from whyrank.scoring.kernels.select import select

_BLOCK = 64  # Sums tested against the floor at once, with vector instructions.
_FLOAT32_ERROR = 2.0**-22  # Of one rounded product and one rounded sum, relative, with room to spare.


@kernel
def _add_row(row: Array, factor: np.float32, sums: Array) -> None:
    for place in range(len(row)):
        sums[place] += factor * np.float32(row[place])


@inlined
def _reaches(sum_bits: Array, start: int, floor_bits: np.int32) -> bool:
    """Floats that are not negative order as their bits do, and only an integer maximum is vectorised."""
    highest = np.int32(0)
    for offset in range(_BLOCK):
        highest = max(highest, sum_bits[np.uint64(start + offset)])
    return bool(highest >= floor_bits)


@kernel
def _raise_floor(
    estimates: Array, found: Array, count: int, k: int, share: float, excess: float
) -> tuple[int, np.float32]:
    """Drop the candidates that are surely worse than the k-th best estimate's chunk."""
    select(estimates, found, count, k)
    floor = np.float32(max(estimates[k - 1] * share - excess, 1e-38))
    kept = k
    for place in range(k, count):
        if estimates[place] >= floor:
            estimates[kept], found[kept] = estimates[place], found[place]
            kept += 1
    return kept, floor


@kernel
def sweep(
    numbers: Array, weights: Array, rows: Array, row_units: Array, terms: Array, factors: Array, k: int,
    sums: Array, estimates: Array, found: Array,
) -> int:  # fmt: skip
    """Leave chunk numbers that include the best k in `found`, and count them. `sums` is zero before and after."""
    excess = 0.0  # The most by which the dense rows overstate a score.
    for term in range(len(terms)):
        if terms[term, 2] >= 0:
            excess += factors[term] * row_units[terms[term, 2]]
    share = 1 - 2 * (len(terms) + 2) * _FLOAT32_ERROR
    cursors = terms[:, 0].copy()
    sum_bits = sums.view(np.int32)
    count, room, floor = 0, 2 * k + 32, np.float32(1e-38)
    for first in range(0, rows.shape[1], WINDOW):
        limit = min(first + WINDOW, rows.shape[1])
        for term in range(len(terms)):
            row = terms[term, 2]
            if row >= 0:
                _add_row(rows[row, first:limit], np.float32(factors[term] * row_units[row]), sums)
            else:
                cursors[term] = add_window(numbers, weights, cursors[term], terms[term, 1], limit, factors[term], sums)
        for block in range(0, limit - first, _BLOCK):
            if _reaches(sum_bits, block, np.float32(floor).view(np.int32)):
                for place in range(block, block + _BLOCK):
                    estimates[count], found[count] = sums[place], first + place
                    count += sums[place] >= floor
                if count >= room:
                    count, floor = _raise_floor(estimates, found, count, k, share, excess)
                    room = 2 * count + 32
        sums[:] = 0
    return _raise_floor(estimates, found, count, k, share, excess)[0] if count > k else count
