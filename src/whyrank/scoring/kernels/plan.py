"""Puts one query's terms in the order in which their weights are added."""

import numpy as np

from whyrank.scoring.kernels.admit import BITMAP, END, FIRST, LEVELS
from whyrank.scoring.kernels.jit import Array, step

LEAST = 1e-300  # The lowest floor: a sum of zero is no hit.
SAFELY = 1 - 1e-9  # Rounding, over as many terms as a query can have, never hides a true hit.
NEXT, REACHED = 3, 4  # Columns after a term's extent, for MaxScore to keep its place in.

Plan = tuple[Array, Array, Array, Array, float]


@step
def _rarest_first(extents: Array, places: Array) -> Array:
    """The known terms' places in the query. Shell's sort, of keys that keep the order between equals."""
    keys, count = np.empty(len(places), np.int64), 0
    for t in range(len(places)):
        if places[t] >= 0:
            keys[count] = (extents[places[t], END] - extents[places[t], FIRST]) << 24 | t
            count += 1
    gap = 1
    while gap < count // 4:
        gap = 3 * gap + 1
    while gap:
        for t in range(gap, count):
            key, hole = keys[t], t
            while hole >= gap and keys[hole - gap] > key:
                keys[hole], hole = keys[hole - gap], hole - gap
            keys[hole] = key
        gap //= 3
    for t in range(count):
        keys[t] &= (1 << 24) - 1
    return keys[:count]


@step
def plan(extents: Array, bounds: Array, places: Array, weights: Array, k: int) -> Plan:
    """`places` are in order of spelling, and -1 for an unknown term.

    Gives the terms' extents, rarest first; their factors; the most that each can add; the most that those from each
    onwards can add; and a floor, which is a score that k chunks are known to reach.
    """
    order, level = _rarest_first(extents, places), 1
    count = len(order)
    while 1 << 2 * (level - 1) < k and level < LEVELS - 1:
        level += 1
    terms, floats = np.empty((count, 5), np.int64), np.empty(3 * count + 1)
    factors, most, rest, floor = floats[:count], floats[count : 2 * count], floats[2 * count :], LEAST
    rest[count] = 0.0
    for t in range(count - 1, -1, -1):
        place, factors[t] = places[order[t]], weights[order[t]]
        terms[t, FIRST] = terms[t, NEXT] = extents[place, FIRST]
        terms[t, END], terms[t, BITMAP] = extents[place, END], extents[place, BITMAP]
        most[t] = factors[t] * bounds[place, 0]
        rest[t] = rest[t + 1] + most[t]
        floor = max(floor, factors[t] * bounds[place, level])
    return terms, factors, most, rest, floor
