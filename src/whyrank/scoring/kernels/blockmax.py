"""Skipping by block maxima (after Mallia, Suel and Tonellotto, 2024), for the first few hits of a query.

The terms' maxima are added up, on vectors of 16-bit numbers, into a ceiling for each block of 16 chunks. The few blocks
with the highest ceilings are scored exactly, which gives a floor; then those whose ceiling reaches that floor.
"""

import numpy as np

from whyrank.scoring.kernels.admit import BITMAP, BLOCK, BLOCK_BITS, END, FIRST
from whyrank.scoring.kernels.instructions import at_least_16, at_least_64, lowest_bit, popcount, prefetch
from whyrank.scoring.kernels.jit import Array, Whole, inlined, step
from whyrank.scoring.kernels.plan import SAFELY, Plan
from whyrank.scoring.kernels.select import before, select

LANES = 64  # A row of maxima is a multiple of this long.
MOST_TERMS = 128
MOST_HITS = 128
_RANGE = 65535 - MOST_TERMS * (BLOCK + 2)  # What rounding up can add to a ceiling is left free.
_GROUP = 128  # Blocks scored at a time, so that their sums stay in the nearest cache.
_WINDOW = 8192  # Ceilings added at a time, for the same reason.
_ONE = np.uint64(1)


@inlined
def new_scratch(blocks: int) -> tuple[Array, ...]:
    ceilings, peaks = np.empty(blocks, np.uint16), np.empty(4 * MOST_HITS, np.uint16)
    return ceilings, peaks, np.empty(blocks, np.uint32), np.empty((_GROUP, 2), np.int64), np.zeros(_GROUP * BLOCK)


@step
def _add_maxima(ceilings: Array, maxima: Array, multiplier: np.uint16) -> None:
    for at in range(np.uint64(len(ceilings))):
        grade = np.uint16(np.uint16(maxima[at]) << 8)
        ceilings[at] += np.uint16(np.uint32(np.uint32(grade) * np.uint32(multiplier)) >> 16)


@step
def _add_ceilings(arena: tuple[Array, ...], terms: Array, most: Array, scale: float, ceilings: Array) -> None:
    """Each is at least `scale` times any score in its block, less one for each term."""
    numbers, _, lifts, _, _, _, maxima = arena
    for start in range(0, len(ceilings), _WINDOW):
        window = ceilings[start : start + _WINDOW]
        for at in range(np.uint64(len(window))):
            window[at] = 0
        for t in range(len(terms)):
            if terms[t, BITMAP] >= 0:
                _add_maxima(window, maxima[terms[t, BITMAP], start:], np.uint16(most[t] * scale * 256 / 255 + 1))
    for t in range(len(terms)):
        if terms[t, BITMAP] < 0:
            multiplier = np.uint64(most[t] * scale * 256 / 255 + 1)
            for at in range(np.uint64(terms[t, FIRST]), np.uint64(terms[t, END])):
                lift = (lifts[at] * multiplier + np.uint64(255)) >> np.uint64(8)
                ceilings[np.uint64(numbers[at]) >> np.uint64(BLOCK_BITS)] += lift


@step
def _first_bar(ceilings: Array, peaks: Array, wanted: int) -> int:
    """A ceiling that at least so many blocks reach, and not many more; or 1."""
    width = LANES * (1 + wanted // 40)
    for lane in range(np.uint64(width)):
        peaks[lane] = 0
    for start in range(0, len(ceilings) - width + 1, width):
        row = ceilings[start : start + width]
        for lane in range(np.uint64(width)):
            peaks[lane] = max(peaks[lane], row[lane])
    bar = 0
    for bit in range(15, -1, -1):
        reaching = 0
        for start in range(0, width, LANES):
            reaching += popcount(at_least_64(peaks, start, bar | 1 << bit))
        bar |= (reaching >= wanted) << bit
    return bar


@step
def _list_blocks(ceilings: Array, low: int, high: int, blocks: Array) -> int:
    """Those whose ceiling is at least `low`, and below `high`."""
    count = np.uint64(0)
    for start in range(0, len(ceilings), LANES):
        flags = at_least_64(ceilings, start, low)
        while flags:
            block = np.uint64(start + lowest_bit(flags))
            blocks[count] = block
            count, flags = count + np.uint64(ceilings[block] < high), flags & (flags - _ONE)
    return int(np.int64(count))


@inlined
def lower_bound(numbers: Array, first: Whole, end: Whole, number: Whole) -> np.uint64:
    """The first of some postings whose chunk is not below `number`, by a binary search without a branch."""
    low, size = np.uint64(first), np.uint64(end - first)
    while size > _ONE:
        half = size >> _ONE
        low += half & (np.uint64(0) - np.uint64(numbers[low + half - _ONE] < number))
        size -= half
    return np.uint64(low + np.uint64(numbers[low] < number))


@step
def _score_blocks(
    arena: tuple[Array, ...], terms: Array, factors: Array, blocks: Array, found: Array, sums: Array
) -> None:
    """Each term's postings are first found for all the blocks, so that their cache misses overlap."""
    numbers, weights, _, _, _, bitmaps, _ = arena
    for t in range(len(terms)):
        row, first, end, factor = terms[t, BITMAP], terms[t, FIRST], terms[t, END], factors[t]
        held = np.uint64(0)
        if row >= 0:
            for slot in range(np.uint64(len(blocks))):
                word, shift = np.uint64(blocks[slot] >> 1), BLOCK * np.int64(blocks[slot] & 1)
                bits = np.int64(bitmaps[np.uint64(row), word, 0])
                start = first + bitmaps[np.uint64(row), word, 1] + popcount(bits & (1 << shift) - 1)
                bits = bits >> shift & 0xFFFF
                prefetch(weights, start)
                found[held, 0], found[held, 1] = start, np.int64(slot) << 16 | bits
                held += np.uint64(bits != 0)
            for at in range(held):
                posting, flags = np.uint64(found[at, 0]), np.uint64(found[at, 1] & 0xFFFF)
                base = (found[at, 1] >> 16) * BLOCK
                while flags:
                    sums[np.uint64(base + lowest_bit(flags))] += factor * weights[posting]
                    posting, flags = posting + _ONE, flags & (flags - _ONE)
        else:
            for slot in range(np.uint64(len(blocks))):
                posting = min(lower_bound(numbers, first, end, blocks[slot] << BLOCK_BITS), np.uint64(end - 1))
                prefetch(weights, posting)
                found[held, 0], found[held, 1] = posting, slot
                held += np.uint64(numbers[posting] >> BLOCK_BITS == blocks[slot])
            for at in range(held):
                posting, block = np.uint64(found[at, 0]), blocks[np.uint64(found[at, 1])]
                while posting < np.uint64(end) and numbers[posting] >> BLOCK_BITS == block:
                    sums[np.uint64(found[at, 1] * BLOCK + (numbers[posting] & BLOCK - 1))] += factor * weights[posting]
                    posting += _ONE


@step
def blockmax(
    arena: tuple[Array, ...], tie_ranks: Array, plan: Plan, k: int, most_blocks: int,
    scratch: tuple[Array, ...], scores: Array, ranks: Array,
) -> tuple[int, float]:  # fmt: skip
    """Leave candidates that include the best k in `scores` and `ranks`, and give their count and a floor.

    The count is -1 if more than `most_blocks` would have to be scored.
    """
    terms, factors, most, rest, floor = plan
    ceilings, peaks, blocks, found, sums = scratch
    scale = _RANGE * (255 / 256) / rest[0]
    _add_ceilings(arena, terms, most, scale, ceilings)
    count, floor_rank, high = 0, np.uint32(0xFFFFFFFF), 1 << 16
    low = max(_first_bar(ceilings, peaks, k + k // 2), int(floor * SAFELY * scale) - len(terms), 0)
    while low < high:
        listed = _list_blocks(ceilings, low, high, blocks)
        if listed > most_blocks:
            return -1, floor
        for start in range(0, listed, _GROUP):
            group = blocks[start : min(start + _GROUP, listed)]
            _score_blocks(arena, terms, factors, group, found, sums)
            for slot in range(len(group)):
                flags = at_least_16(sums, slot * BLOCK, floor)
                while flags:
                    lane, flags = lowest_bit(flags), flags & (flags - _ONE)
                    score, rank = sums[np.uint64(slot * BLOCK + lane)], tie_ranks[np.uint64(group[slot] * BLOCK + lane)]
                    scores[count], ranks[count] = score, rank
                    count += before(score, rank, floor, floor_rank)
                    if count == len(scores):
                        select(scores, ranks, count, k)
                        count, floor, floor_rank = k, scores[k - 1], ranks[k - 1]
            for at in range(np.uint64(len(group) * BLOCK)):
                sums[at] = 0.0
        if count >= k and high == 1 << 16:
            select(scores, ranks, count, k)
            count, floor, floor_rank = k, scores[k - 1], ranks[k - 1]
        low, high = max(int(floor * SAFELY * scale) - len(terms), 0), low
    return count, floor
