"""Prepares a term for searching: its weights, bounds on them, and for a common term a bitmap.

The arena holds, for all the terms asked for so far:

- for each posting: `numbers`, `weights` and, if the term is rare, `lifts`: by how much it raises its block's maximum;
- for each term: `extents` and `bounds`;
- for each common term: a row of `bitmaps`, and one of `maxima`, which has the greatest weight in each block of chunks.

Maxima and lifts are in 255ths of the term's greatest weight, rounded up.
"""

import numpy as np

from whyrank.scoring import weightings
from whyrank.scoring.kernels.jit import Array, inlined, kernel, leaf, signed, step

FIRST, END, BITMAP = range(3)  # The columns of a term's extent. BITMAP is -1 for a rare term.
LEVELS = 12  # A term's bounds: the greatest weight, then weights that at least 1, 4, 16, … chunks reach.
BLOCK_BITS = 4
BLOCK = 1 << BLOCK_BITS
BM25, MARKED_BM25, TFIDF, PRESENCE = range(4)
_RUN = 512  # Postings weighed at a time.

_bm25_weight, _tfidf_weight = inlined(weightings.bm25_weight), inlined(weightings.tfidf_weight)


@leaf
def _weigh(
    numbers: Array, weights: Array, marks: Array, idf: float, formula: tuple[Array, ...], run: Array, whole: Array
) -> None:
    """Turn counts into weights. Lengths are gathered first, so that the divisions run on vectors."""
    lengths, norms, parameters = formula
    kind, average, k1, b = parameters[0], parameters[1], parameters[2], parameters[3]
    for start in range(0, len(numbers), _RUN):
        own, tfs = numbers[start : start + _RUN], weights[start : start + _RUN]
        if kind == MARKED_BM25:
            for at in range(np.uint64(len(own))):
                whole[at], run[at] = lengths[own[at]], parameters[4 + marks[np.uint64(start) + at]]
            for at in range(np.uint64(len(own))):
                tfs[at] = _bm25_weight(tfs[at], idf, np.float64(whole[at]), average, k1, b, run[at])
        elif kind == BM25:
            for at in range(np.uint64(len(own))):
                whole[at] = lengths[own[at]]
            for at in range(np.uint64(len(own))):
                tfs[at] = _bm25_weight(tfs[at], idf, np.float64(whole[at]), average, k1, b, 0.0)
        elif kind == TFIDF:
            for at in range(np.uint64(len(own))):
                run[at] = norms[own[at]]
            for at in range(np.uint64(len(own))):
                tfs[at] = _tfidf_weight(tfs[at], idf, run[at])
        else:
            for at in range(np.uint64(len(own))):
                tfs[at] = 1.0


@step
def _grade(weights: Array, grades: Array, bounds: Array, tallies: Array) -> None:
    """Write each weight in 255ths of the greatest, and the term's bounds."""
    as_bits, greatest = weights.view(np.int64), np.zeros(1, np.int64)
    top = 0
    for at in range(np.uint64(len(weights))):
        top = max(top, as_bits[at])  # Positive floats are in the order of their bits, and whole numbers vectorise.
    greatest[0] = top
    bounds[0] = greatest.view(np.float64)[0]
    scale = 255 / bounds[0]
    for at in range(np.uint64(len(weights))):
        grades[at] = min(np.int32(weights[at] * scale) + np.int32(1), np.int32(255))
    for grade in range(256):
        tallies[grade] = 0
    for at in range(np.uint64(len(weights))):
        tallies[grades[at]] += 1
    reached, level = 0, 1
    for grade in range(255, 0, -1):
        reached += tallies[grade]
        while level < LEVELS and reached >= 1 << 2 * (level - 1):
            bounds[level] = (grade - 1) / scale * (1 - 1e-9)  # Lowered, so that rounding never lifts it past a weight.
            level += 1
        if reached == len(weights):
            break
    for unreached in range(level, LEVELS):
        bounds[unreached] = 0.0


@leaf
def _draw(numbers: Array, grades: Array, bitmap: Array, maxima: Array) -> None:
    """For each 32 chunks: a bit for each that holds the term, and the number of postings before them.

    The rows are zero so far.
    """
    for place in range(len(numbers) - 1, -1, -1):
        number = np.uint64(numbers[np.uint64(place)])
        word, block = number >> np.uint64(5), number >> np.uint64(BLOCK_BITS)
        bitmap[word, 0] |= np.uint32(1) << np.uint32(number & np.uint64(31))
        bitmap[word, 1] = place
        maxima[block] = max(maxima[block], grades[np.uint64(place)])


@leaf
def _to_lifts(numbers: Array, grades: Array) -> None:
    block, greatest = -1, 0
    for at in range(np.uint64(len(numbers))):
        own = signed(numbers[at]) >> BLOCK_BITS
        greatest *= own == block
        lift = max(signed(grades[at]) - greatest, 0)
        grades[at], block, greatest = lift, own, greatest + lift


@kernel
def admit(
    arena: tuple[Array, ...], formula: tuple[Array, ...], bounds_of_postings: Array, idfs: Array,
    first_place: int, first_row: int, common_df: int,
) -> int:  # fmt: skip
    """The terms' chunks and counts are in the arena, and their marks in the place of their lifts.

    Those with any postings get places and rows. Returns the next free row.
    """
    numbers, weights, lifts, extents, bounds, bitmaps, maxima = arena
    run, whole, tallies = np.empty(_RUN), np.empty(_RUN, np.uint32), np.empty(256, np.int32)
    place, row = first_place, first_row
    for term in range(len(idfs)):
        first, end = bounds_of_postings[term], bounds_of_postings[term + 1]
        if first == end:
            continue
        _weigh(numbers[first:end], weights[first:end], lifts[first:end], idfs[term], formula, run, whole)
        _grade(weights[first:end], lifts[first:end], bounds[place], tallies)
        extents[place, FIRST], extents[place, END], extents[place, BITMAP] = first, end, -1
        if end - first >= common_df:
            _draw(numbers[first:end], lifts[first:end], bitmaps[row], maxima[row])
            extents[place, BITMAP], row = row, row + 1
        else:
            _to_lifts(numbers[first:end], lifts[first:end])
        place += 1
    return row
