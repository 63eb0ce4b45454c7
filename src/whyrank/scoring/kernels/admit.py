"""Prepares a term for searching: bounds on its weights, and for a common term a bitmap."""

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
    counts = np.zeros(_BINS + 1, np.int32)
    scale = _BINS / greatest
    for weight in weights:
        counts[np.uint64(weight * scale)] += 1
    bounds[:] = 0.0
    bounds[0] = greatest
    reached, level = 0, 1
    for bin_ in range(_BINS, -1, -1):
        reached += counts[bin_]
        while level < LEVELS and reached >= 4 ** (level - 1):
            bounds[level] = bin_ / scale * (1 - 1e-9)  # Lowered, so that rounding never lifts it past a weight.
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
def admit(arena: tuple[Array, ...], first_place: int, end_place: int) -> None:
    """These terms' postings and extents are already in the arena."""
    numbers, weights, extents, bounds, bitmaps = arena
    for place in range(first_place, end_place):
        first, end = extents[place, FIRST], extents[place, END]
        _bound_weights(weights[first:end], bounds[place])
        if extents[place, BITMAP] >= 0:
            _draw_bitmap(numbers[first:end], bitmaps[extents[place, BITMAP]])
