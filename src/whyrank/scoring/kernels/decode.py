"""Finds terms in segments and unpacks their postings, which `index/format/postings.py` describes."""

import numpy as np

from whyrank.scoring.kernels.instructions import copy_8, pointer, popcount, prefetch
from whyrank.scoring.kernels.jit import Array, Whole, inlined, kernel, leaf, signed, step

# The columns of a segment's row: addresses, and then sizes.
LOWS, HIGHS, BITS, BOUNDS, HIGH_BOUNDS, BIT_BOUNDS, HASHES, SPELLINGS, SPELLING_BOUNDS = range(9)
HIGH_WIDTH, TERMS, FIRST_TERM, CHUNKS, BASE, SHORT, COLUMNS = range(9, 16)

# For each value of a byte, the places of its ones.
_ONES = np.array([([at for at in range(8) if octet >> at & 1] + [0] * 8)[:8] for octet in range(256)], np.int32).ravel()
_ONE = np.uint64(1)


@inlined
def scratch_for(rows: Array) -> tuple[Array, Array, Array]:
    """Room for one list: its ones, its chunks and its counts."""
    longest = 0
    for segment in range(len(rows)):
        longest = max(longest, rows[segment, CHUNKS])
    return np.empty(2 * longest + 16, np.int32), np.empty(longest, np.uint32), np.empty(longest, np.int32)


@inlined
def same_bytes(one: Whole, start: Whole, other: Whole, other_start: Whole) -> bool:
    """Of two strings that end with NUL."""
    offset = 0
    while one[start + offset] == other[other_start + offset]:
        if one[start + offset] == 0:
            return True
        offset += 1
    return False


@inlined
def _find(rows: Array, segment: int, hashed: int, place: int) -> int:
    """The first of a segment's terms whose hash is not below this one, from a place near it."""
    hashes, terms = pointer(rows[segment, HASHES], np.uint32), rows[segment, TERMS]
    while place > 0 and hashes[place - 1] >= hashed:
        place -= 1
    while place < terms and hashes[place] < hashed:
        place += 1
    return place


@inlined
def _list_ones(bits: Whole, first: int, last: int, ones: Array, most: int) -> int:
    """Write the places of the ones from `first` to `last`, a byte at a time, and count them."""
    count, offset, final = 0, -(first & 7), (last - 1) >> 3
    octet = signed(bits[first >> 3]) >> -offset << -offset
    for place in range((first >> 3) + 1, final + 1):
        copy_8(ones, count, _ONES, 8 * octet, offset)
        count, offset, octet = min(count + popcount(octet), most + 1), offset + 8, signed(bits[place])
    octet &= (1 << last - 8 * final) - 1
    copy_8(ones, count, _ONES, 8 * octet, offset)
    return int(count + popcount(octet))


@inlined
def unpack_short(rows: Array, segment: int, term: int, end: int, ones: Array, chunks: Array, counts: Array) -> Whole:
    """As `unpack`, for the short lists from `term` to `end`, end to end. Their order is not checked."""
    bounds, bit_bounds = pointer(rows[segment, BOUNDS], np.uint32), pointer(rows[segment, BIT_BOUNDS], np.uint32)
    size, first, last = signed(bounds[end]) - signed(bounds[term]), signed(bit_bounds[term]), signed(bit_bounds[end])
    if first == last or not 0 < size <= rows[segment, CHUNKS]:
        return -1
    if _list_ones(pointer(rows[segment, BITS], np.uint8), first, last, ones, size) != size:
        return -1
    width, lows = rows[segment, HIGH_WIDTH], pointer(rows[segment, LOWS] + signed(bounds[term]), np.uint8)
    highs = pointer(
        rows[segment, HIGHS] + width * signed(pointer(rows[segment, HIGH_BOUNDS], np.uint32)[term]), np.uint8
    )
    previous, greatest = -1, 0
    for place in range(size):
        chunk = signed(lows[place])
        for octet in range(width):
            chunk |= signed(highs[place * width + octet]) << 8 * (octet + 1)
        chunks[np.uint64(place)], counts[np.uint64(place)] = chunk, ones[np.uint64(place)] - previous
        previous, greatest = ones[np.uint64(place)], max(greatest, chunk)
    return size if greatest < rows[segment, CHUNKS] else -1


@leaf
def unpack(rows: Array, segment: int, term: int, ones: Array, chunks: Array, counts: Array) -> Whole:
    """Write one list's chunks, numbered within the segment, and counts. Returns its length, or -1 if it is damaged."""
    bounds, bit_bounds = pointer(rows[segment, BOUNDS], np.uint32), pointer(rows[segment, BIT_BOUNDS], np.uint32)
    start = signed(bounds[term])
    df, lows = signed(bounds[term + 1]) - start, pointer(rows[segment, LOWS] + start, np.uint8)
    if df <= rows[segment, SHORT]:
        sound = unpack_short(rows, segment, term, term + 1, ones, chunks, counts) > 0
        return df if sound and _ascending(chunks, df) else -1
    bits, first, last = pointer(rows[segment, BITS], np.uint8), signed(bit_bounds[term]), signed(bit_bounds[term + 1])
    if first == last or df > rows[segment, CHUNKS] or _list_ones(bits, first, last, ones, 2 * df) != 2 * df:
        return -1
    for at in range(np.uint64(df)):
        chunks[at] = np.uint32(np.uint32(ones[at] - np.int32(at)) << 8 | lows[at])
    for at in range(np.uint64(df)):
        counts[at] = ones[at + np.uint64(df)] - ones[at + np.uint64(df - 1)]
    return df if chunks[df - 1] < rows[segment, CHUNKS] and _ascending(chunks, df) else -1


@inlined
def _ascending(chunks: Array, count: int) -> bool:
    faults = np.uint32(0)
    for at in range(np.uint64(count - 1)):
        faults = np.uint32(faults | np.uint32(chunks[at] >= chunks[at + _ONE]))
    return bool(faults == 0)


@inlined
def is_set(bits: Array, number: Whole) -> np.uint64:
    return np.uint64(bits[np.uint64(number) >> np.uint64(3)] >> (number & 7) & 1)


@leaf
def eligible_df(
    rows: Array, segment: int, term: int, eligible: Array, ones: Array, chunks: Array, counts: Array
) -> int:
    """-1 if the list is damaged."""
    if len(eligible) == 0:
        bounds = pointer(rows[segment, BOUNDS], np.uint32)
        return int(signed(bounds[term + 1]) - signed(bounds[term]))
    size, df = unpack(rows, segment, term, ones, chunks, counts), 0
    for at in range(np.uint64(max(size, 0))):
        df += int(signed(is_set(eligible, chunks[at] + rows[segment, BASE])))
    return df if size >= 0 else -1


@leaf
def _append(chunks: Array, counts: Array, df: int, base: int, eligible: Array, numbers: Array, tfs: Array) -> int:
    if len(eligible) == 0:
        for at in range(np.uint64(df)):
            numbers[at], tfs[at] = chunks[at] + np.uint32(base), counts[at]
        return df
    kept = np.uint64(0)
    for at in range(np.uint64(df)):
        numbers[kept], tfs[kept] = chunks[at] + base, counts[at]
        kept += is_set(eligible, chunks[at] + base)
    return int(signed(kept))


@leaf
def _find_in(rows: Array, segment: int, hashes: Array, spellings: Array, starts: Array, places: Array) -> None:
    """Write each term's place in one segment, or -1.

    Hashes are spread evenly, so one tells roughly where it stands. Each step is taken for all the terms before the
    next, so that their cache misses overlap.
    """
    own, terms = pointer(rows[segment, HASHES], np.uint32), rows[segment, TERMS]
    spelled, bounds = pointer(rows[segment, SPELLINGS], np.uint8), pointer(rows[segment, SPELLING_BOUNDS], np.uint32)
    for term in range(len(hashes)):
        places[term] = hashes[term] * terms >> 32
    for _ in range(2 if terms else 0):
        for term in range(len(hashes)):
            guess = places[term] + ((hashes[term] - signed(own[places[term]])) * terms >> 32)
            places[term] = min(max(guess, 0), terms - 1)
            prefetch(own, places[term])
    for term in range(len(hashes)):
        places[term] = _find(rows, segment, hashes[term], places[term])
        for column in (BOUNDS, HIGH_BOUNDS, BIT_BOUNDS, SPELLING_BOUNDS):
            prefetch(pointer(rows[segment, column], np.uint32), places[term])
    for term in range(len(hashes)):
        prefetch(spelled, bounds[places[term]])
    for term in range(len(hashes)):
        place, places[term] = places[term], -1
        while place < terms and own[place] == hashes[term]:
            if same_bytes(spelled, signed(bounds[place]), spellings, starts[term]):
                places[term] = place
                prefetch(pointer(rows[segment, LOWS], np.uint8), pointer(rows[segment, BOUNDS], np.uint32)[place])
                prefetch(
                    pointer(rows[segment, BITS], np.uint8), pointer(rows[segment, BIT_BOUNDS], np.uint32)[place] >> 3
                )
                prefetch(pointer(rows[segment, HIGHS], np.uint8), pointer(rows[segment, HIGH_BOUNDS], np.uint32)[place])
            place += 1


@step
def _find_all(rows: Array, hashes: Array, spellings: Array) -> Array:
    """A row for each segment, of each term's place in it."""
    places, starts, start = np.empty((len(rows), len(hashes)), np.int64), np.empty(len(hashes), np.int64), 0
    for term in range(len(hashes)):
        starts[term] = start
        while spellings[start]:
            start += 1
        start += 1
    for segment in range(len(rows)):
        _find_in(rows, segment, hashes, spellings, starts, places[segment])
    return places


@leaf
def _all_repeats(rows: Array, segment: int, term: int, df: int) -> int:
    """With no unpacking: a count above 1 is a one after a zero, among the list's last `df` unary numbers."""
    bits, bit_bounds = pointer(rows[segment, BITS], np.uint8), pointer(rows[segment, BIT_BOUNDS], np.uint32)
    place, last, steps = signed(bit_bounds[term]), signed(bit_bounds[term + 1]), df * (df > rows[segment, SHORT])
    while steps and place < last:
        width = 8 if steps > 8 and not place & 7 else 1
        steps -= popcount(signed(bits[place >> 3]) >> (place & 7) & (1 << width) - 1)
        place += width
    repeats, before = 0, 1
    while place < last:
        width = min(8 - (place & 7), last - place)
        octet = signed(bits[place >> 3]) >> (place & 7) & (1 << width) - 1
        repeats += popcount(octet & ~(octet << 1 | before))
        place, before = place + width, octet >> width - 1
    return repeats


@kernel
def count_postings(rows: Array, hashes: Array, spellings: Array, eligible: Array, found: Array) -> int:
    """Write the dfs of the terms that `read_postings` would read, and in a second row their repeats."""
    ones, chunks, counts = scratch_for(rows[: len(rows) if len(eligible) else 0])
    places = _find_all(rows, hashes, spellings)
    for term in range(len(hashes)):
        for segment in range(len(rows)):
            if places[segment, term] < 0:
                continue
            df, repeats = eligible_df(rows, segment, places[segment, term], eligible, ones, chunks, counts), 0
            if df < 0:
                return segment + 1
            found[0, term] += df
            if len(eligible):
                for at in range(eligible_df(rows, segment, places[segment, term], eligible[:0], ones, chunks, counts)):
                    repeats += int(signed(is_set(eligible, chunks[at] + rows[segment, BASE]))) & (counts[at] > 1)
                found[1, term] += repeats
            else:
                found[1, term] += _all_repeats(rows, segment, places[segment, term], df)
    return 0


@kernel
def read_postings(
    rows: Array, hashes: Array, spellings: Array, eligible: Array, numbers: Array, tfs: Array, bounds: Array
) -> int:
    """Write some terms' eligible postings from `bounds[0]` on, and the other bounds. Each spelling ends with NUL.

    `eligible` is empty if every chunk is. Returns 0, or the place from 1 of a damaged segment.
    """
    ones, chunks, counts = scratch_for(rows)
    places = _find_all(rows, hashes, spellings)
    for term in range(len(hashes)):
        end = bounds[term]
        for segment in range(len(rows)):
            if places[segment, term] >= 0:
                df = unpack(rows, segment, places[segment, term], ones, chunks, counts)
                if df < 0 or end + df > len(numbers):
                    return segment + 1
                end += _append(chunks, counts, df, rows[segment, BASE], eligible, numbers[end:], tfs[end:])
        bounds[term + 1] = end
    return 0


@leaf
def _mark(chunks: Array, df: int, base: int, numbers: Array, marks: Array, mark: int) -> None:
    """Mark those of some postings that are for these chunks. Each is sought by steps that double, then halve."""
    place = 0
    for at in range(df):
        wanted, stride = chunks[at] + base, 1
        while place + stride <= len(numbers) and numbers[place + stride - 1] < wanted:
            place, stride = place + stride, 2 * stride
        while stride > 1:
            stride >>= 1
            place += stride * (place + stride <= len(numbers) and numbers[place + stride - 1] < wanted)
        if place < len(numbers) and numbers[place] == wanted:
            marks[place] = mark


@kernel
def mark_postings(
    fields: Array, field_marks: Array, hashes: Array, spellings: Array, numbers: Array, bounds: Array, marks: Array
) -> int:
    """Write the marks of the postings that `read_postings` read. `fields` has the rows of each field of the leads."""
    for at in range(bounds[0], bounds[-1]):
        marks[at] = 0
    for field in range(len(fields)):
        rows = fields[field]
        ones, chunks, counts = scratch_for(rows)
        places = _find_all(rows, hashes, spellings)
        for term in range(len(hashes)):
            first, end = bounds[term], bounds[term + 1]
            for segment in range(len(rows)):
                if places[segment, term] >= 0:
                    df = unpack(rows, segment, places[segment, term], ones, chunks, counts)
                    if df < 0:
                        return segment + 1
                    _mark(chunks, df, rows[segment, BASE], numbers[first:end], marks[first:end], field_marks[field])
    return 0
