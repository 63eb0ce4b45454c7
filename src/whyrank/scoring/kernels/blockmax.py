"""Skipping by block maxima (after Mallia, Suel and Tonellotto, 2024), for the first few hits of a query.

The terms' maxima are added up, on vectors of 16-bit numbers, into a ceiling for each block of 16 chunks. The few blocks
with the highest ceilings are scored exactly, which gives a floor; then the next highest, until none reaches the floor.
"""

import numpy as np

from whyrank.scoring.kernels.admit import BITMAP, BLOCK, BLOCK_BITS, END, FIRST
from whyrank.scoring.kernels.instructions import at_least_16, at_least_64, lowest_bit, popcount, prefetch
from whyrank.scoring.kernels.jit import Array, inlined, leaf
from whyrank.scoring.kernels.plan import SAFELY, Plan
from whyrank.scoring.kernels.select import before, select

LANES = 512  # A row of maxima is a multiple of this long.
MOST_TERMS = 128
MOST_HITS = 60  # At k = 100, MaxScore takes a fifth less time.
_RANGE = 65535 - MOST_TERMS * (BLOCK + 2)  # What rounding up can add to a ceiling is left free.
_GROUP = 128  # Blocks scored at a time, so that their sums stay in the nearest cache.
_WINDOW = 8192  # Ceilings added at a time, for the same reason.
_ONE = np.uint64(1)


@inlined
def new_scratch(blocks: int) -> tuple[Array, ...]:
    ceilings, peaks = np.empty(blocks, np.uint16), np.empty(LANES, np.uint16)
    found, places = np.empty((_GROUP, 2), np.int64), np.empty(_GROUP, np.int64)
    return ceilings, peaks, np.empty((2, blocks + blocks // 64 + 1), np.uint32), found, places, np.zeros(_GROUP * BLOCK)


@leaf
def _add_maxima(ceilings: Array, maxima: Array, multiplier: np.uint16) -> None:
    for at in range(np.uint64(len(ceilings))):
        grade = np.uint16(np.uint16(maxima[at]) << 8)
        ceilings[at] += np.uint16(np.uint32(np.uint32(grade) * np.uint32(multiplier)) >> 16)


@leaf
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


@leaf
def _find_peaks(ceilings: Array, peaks: Array) -> None:
    """The highest ceiling in each lane."""
    for lane in range(np.uint64(LANES)):
        peaks[lane] = 0
    for start in range(0, len(ceilings), LANES):
        for lane in range(np.uint64(LANES)):
            peaks[lane] = max(peaks[lane], ceilings[np.uint64(start) + lane])


@leaf
def _reached_by(peaks: Array, wanted: int) -> int:
    """A ceiling that at least so many blocks reach, and not many more; or 0."""
    bar = 0
    for bit in range(15, 6, -1):
        reaching = 0
        for start in range(0, LANES, 64):
            reaching += popcount(at_least_64(peaks, start, bar | 1 << bit))
        bar |= (reaching >= wanted) << bit
    return bar


@leaf
def _list_blocks(ceilings: Array, low: int, high: int, blocks: Array) -> int:
    """Those whose ceiling is at least `low`, and below `high`. Most stretches have none, and cost no branch."""
    stretches, count = np.uint64(0), np.uint64(0)
    last = np.uint64(len(blocks) - 1)
    for start in range(len(ceilings) - 64, -1, -64):  # They wait at the far end of the list.
        blocks[last - stretches] = start
        stretches += np.uint64(at_least_64(ceilings, start, low) != 0)
    for at in range(last + _ONE - stretches, last + _ONE):
        first = np.int64(blocks[at])
        flags = at_least_64(ceilings, first, low)
        while flags:
            block = np.uint64(first + lowest_bit(flags))
            blocks[count] = block
            count, flags = count + np.uint64(ceilings[block] < high), flags & (flags - _ONE)
    return int(np.int64(count))


@leaf
def _take_blocks(ceilings: Array, waiting: Array, low: int, bar: int, taken: Array) -> tuple[int, int]:
    """Move those that reach `bar`, and keep waiting those that reach `low`. Returns the two counts."""
    moved, kept = np.uint64(0), np.uint64(0)
    for at in range(np.uint64(len(waiting))):
        block = waiting[at]
        taken[moved], waiting[kept], ceiling = block, block, ceilings[block]
        moved, kept = moved + np.uint64(ceiling >= bar), kept + np.uint64((ceiling >= low) & (ceiling < bar))
    return int(np.int64(moved)), int(np.int64(kept))


@leaf
def search_all(numbers: Array, first: int, end: int, wanted: Array, shift: int, places: Array) -> None:
    """For each of `wanted` times 2 ** `shift`: the first of some postings that is not below it, or else the last.

    The binary searches advance together and without a branch, so the processor overlaps them.
    """
    for at in range(np.uint64(len(wanted))):
        places[at] = first
    size = end - first
    while size > 1:
        half = size >> 1
        for at in range(np.uint64(len(wanted))):
            place = places[at]
            places[at] = place + (
                half & (np.int64(numbers[np.uint64(place + half - 1)]) - (np.int64(wanted[at]) << shift)) >> 63
            )
        size -= half


@leaf
def _score_blocks(
    arena: tuple[Array, ...], terms: Array, factors: Array, blocks: Array, found: Array, places: Array, sums: Array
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
            search_all(numbers, first, end, blocks, BLOCK_BITS, places)
            for slot in range(np.uint64(len(blocks))):
                posting = np.uint64(places[slot])
                prefetch(weights, posting)
                found[held, 0], found[held, 1] = posting, slot
                held += np.uint64(numbers[posting] >> BLOCK_BITS == blocks[slot])
            for at in range(held):
                posting, block = np.uint64(found[at, 0]), blocks[np.uint64(found[at, 1])]
                while posting < np.uint64(end) and numbers[posting] >> BLOCK_BITS == block:
                    sums[np.uint64(found[at, 1] * BLOCK + (numbers[posting] & BLOCK - 1))] += factor * weights[posting]
                    posting += _ONE


@inlined
def _least_ceiling(floor: float, scale: float, terms: int) -> int:
    """Of a block that may hold a hit."""
    return max(int(floor * SAFELY * scale) - terms, 0)


@leaf
def blockmax(
    arena: tuple[Array, ...], tie_ranks: Array, plan: Plan, k: int, most_blocks: int,
    scratch: tuple[Array, ...], scores: Array, ranks: Array,
) -> tuple[int, float]:  # fmt: skip
    """Leave candidates that include the best k in `scores` and `ranks`, and give their count and a floor.

    The count is -1 if more than `most_blocks` would have to be scored.
    """
    terms, factors, most, rest, floor = plan
    ceilings, peaks, lists, found, places, sums = scratch
    scale, blocks = _RANGE * (255 / 256) / rest[0], lists[0]
    _add_ceilings(arena, terms, most, scale, ceilings)
    _find_peaks(ceilings, peaks)
    count, floor_rank, wanted, waiting = 0, np.uint32(0xFFFFFFFF), k + k // 2, -1
    bar = max(_reached_by(peaks, wanted), _least_ceiling(floor, scale, len(terms)))
    listed = _list_blocks(ceilings, bar, 1 << 16, blocks)
    while listed <= most_blocks:
        for start in range(0, listed, _GROUP):
            group = blocks[start : min(start + _GROUP, listed)]
            _score_blocks(arena, terms, factors, group, found, places, sums)
            for slot in range(len(group)):
                prefetch(tie_ranks, group[slot] * BLOCK * (at_least_16(sums, slot * BLOCK, floor) != 0))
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
        if count >= k:
            select(scores, ranks, count, k)
            count, floor, floor_rank = k, scores[k - 1], ranks[k - 1]
        low, wanted = _least_ceiling(floor, scale, len(terms)), 3 * wanted
        if low >= bar or waiting == 0:
            return count, floor
        waiting = _list_blocks(ceilings, low, bar, lists[1]) if waiting < 0 else waiting
        bar = max(_reached_by(peaks, wanted), low) if 2 * waiting > wanted else low
        listed, waiting = _take_blocks(ceilings, lists[1, :waiting], low, bar, blocks)
    return -1, floor
