"""Prepares a term for searching: its postings, bounds on its weights, and for a common term a bitmap."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, kernel

FIRST, END, BITMAP = range(3)  # The columns of a term's extent. BITMAP is -1 for a rare term.
LEVELS = 12  # A term's bounds: the greatest weight, then weights that at least 1, 4, 16, … chunks reach.
_BINS = 128


@kernel
def _bound_weights(weights: Array, bounds: Array) -> None:
    greatest = 0.0
    for weight in weights:
        greatest = max(greatest, weight)
    counts, least = np.zeros(_BINS + 1, np.int64), np.full(_BINS + 1, greatest)
    scale = _BINS / greatest
    for weight in weights:
        place = np.uint64(weight * scale)
        counts[place] += 1
        least[place] = min(least[place], weight)
    bounds[:] = 0.0
    bounds[0] = greatest
    reached, level = 0, 1
    for bin_ in range(_BINS, -1, -1):
        reached += counts[bin_]
        while level < LEVELS and reached >= 4 ** (level - 1):
            bounds[level] = least[bin_]
            level += 1


@kernel
def _draw_bitmap(numbers: Array, bitmap: Array) -> None:
    """For each 32 chunks: a bit for each that holds the term, and the number of postings before them."""
    bitmap[:] = 0
    for place in range(len(numbers) - 1, -1, -1):
        word = numbers[place] >> 5
        bitmap[word, 0] |= 1 << (numbers[place] & 31)
        bitmap[word, 1] = place


@kernel
def admit(arena: tuple[Array, ...], place: int, new_numbers: Array, new_weights: Array) -> None:
    """The term's extent is already set."""
    numbers, weights, extents, bounds, bitmaps = arena
    first = extents[place, FIRST]
    for posting in range(len(new_numbers)):
        numbers[first + posting], weights[first + posting] = new_numbers[posting], new_weights[posting]
    _bound_weights(new_weights, bounds[place])
    if extents[place, BITMAP] >= 0:
        _draw_bitmap(new_numbers, bitmaps[extents[place, BITMAP]])
