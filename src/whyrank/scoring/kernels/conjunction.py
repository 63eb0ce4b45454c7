"""Scores chosen chunks, and ranks those that hold some terms and phrases and lack others.

The chunks of the rarest required term are narrowed by the other terms, and scored. A phrase is then looked for only in
a chunk that would otherwise be among the best so far.
"""

import numpy as np

from whyrank.scoring.kernels.admit import BITMAP, END, FIRST
from whyrank.scoring.kernels.blockmax import search_all
from whyrank.scoring.kernels.decode import is_set
from whyrank.scoring.kernels.instructions import equal_32, lowest_bit, pointer, popcount, prefetch
from whyrank.scoring.kernels.jit import Array, Whole, inlined, kernel, leaf, signed, step
from whyrank.scoring.kernels.plan import plan
from whyrank.scoring.kernels.select import before, select, sort_best

_ONE = np.uint64(1)
_TRIED_IN_ORDER = 20_000  # Chunks, before a phrase of stop words is sought in all the text at once.
_AHEAD = 8


@leaf
def _locate(arena: tuple[Array, ...], extent: Array, chunks: Array, postings: Array) -> None:
    """Write each chunk's posting of one term, or -1."""
    numbers, bitmaps = arena[0], arena[5]
    first, end, row = extent[FIRST], extent[END], extent[BITMAP]
    if row >= 0:
        for at in range(np.uint64(len(chunks))):
            word, bit = np.uint64(chunks[at] >> 5), signed(chunks[at] & 31)
            bits = signed(bitmaps[np.uint64(row), word, 0])
            posting = first + bitmaps[np.uint64(row), word, 1] + popcount(bits & (1 << bit) - 1)
            postings[at] = posting | (bits >> bit & 1) - 1
    else:
        search_all(numbers, first, end, chunks, 0, postings)
        for at in range(np.uint64(len(chunks))):
            postings[at] |= signed(numbers[np.uint64(postings[at])] == chunks[at]) - 1


@kernel
def score_chunks(arena: tuple[Array, ...], places: Array, weights: Array, chunks: Array) -> Array:
    terms, factors, _, _, _ = plan(arena[3], arena[4], places, weights, 1)
    sums, postings, in_chunks = np.zeros(len(chunks)), np.empty(len(chunks), np.int64), arena[1]
    for t in range(len(terms)):
        _locate(arena, terms[t], chunks, postings)
        for at in range(np.uint64(len(chunks))):
            if postings[at] >= 0:
                sums[at] += factors[t] * in_chunks[np.uint64(postings[at])]
    return sums


@step
def _narrow(arena: tuple[Array, ...], places: Array, wanted: bool, chunks: Array, skipped: int) -> Array:
    postings = np.empty(len(chunks), np.int64)
    for place in places:
        if place >= 0 and place != skipped:
            _locate(arena, arena[3][place], chunks, postings)
            kept = np.uint64(0)
            for at in range(np.uint64(len(chunks))):
                chunks[kept] = chunks[at]
                kept += np.uint64((postings[at] >= 0) == wanted)
            chunks = chunks[: signed(kept)]
    return chunks


@step
def _spell(word_numbers: Array, phrase_ends: Array) -> tuple[Array, Array]:
    """Each phrase's bytes in each segment, and their bounds. A phrase with a word that the segment lacks has none."""
    segments = len(word_numbers)
    octets, bounds = np.empty(5 * word_numbers.size, np.uint8), np.zeros(segments * len(phrase_ends) + 1, np.int64)
    size = 0
    for segment in range(segments):
        start = 0
        for phrase in range(len(phrase_ends)):
            first, known = size, True
            for number in word_numbers[segment, start : phrase_ends[phrase]]:
                known &= number > 0
                while number > 127:
                    octets[size], size, number = number & 127 | 128, size + 1, number >> 7
                octets[size], size = number, size + 1
            size, start = size if known else first, phrase_ends[phrase]
            bounds[segment * len(phrase_ends) + phrase + 1] = size
    return octets, bounds


@inlined
def _find(text: Whole, start: int, end: int, octets: Array, first: int, size: int) -> int:
    """Where a phrase's bytes first stand, or -1. Three of them are looked for at 32 places at once."""
    stop, middle = end - size + 1, size >> 1
    for base in range(start, stop if size else start, 32):
        flags = equal_32(text, base, octets[first]) & equal_32(text, base + size - 1, octets[first + size - 1])
        flags &= equal_32(text, base + middle, octets[first + middle])
        while flags:
            place, flags, same = base + lowest_bit(flags), flags & (flags - _ONE), 1
            if place < stop and (place == 0 or text[place - 1] < 128):
                while same < size and text[place + same] == octets[first + same]:
                    same += 1
                if same == size:
                    return int(place)
    return -1


@inlined
def _holds(rows: Array, segment: int, chunk: int, octets: Array, first: int, size: int) -> bool:
    text, bounds = pointer(rows[segment, 1], np.uint8), pointer(rows[segment, 2], np.uint32)
    return _find(text, signed(bounds[chunk]), signed(bounds[chunk + 1]), octets, first, size) >= 0


@leaf
def _scan(rows: Array, eligible: Array, octets: Array, bounds: Array, phrases: int, chunks: Array) -> int:
    """List the eligible chunks in which the first phrase's bytes begin. `chunks` has room for all the index's."""
    count = 0
    for segment in range(len(rows)):
        text, starts = pointer(rows[segment, 1], np.uint8), pointer(rows[segment, 2], np.uint32)
        own = (rows[segment + 1, 0] if segment + 1 < len(rows) else len(chunks)) - rows[segment, 0]
        first, size, chunk = bounds[segment * phrases], bounds[segment * phrases + 1] - bounds[segment * phrases], 0
        while chunk < own:
            place = _find(text, signed(starts[chunk]), signed(starts[own]), octets, first, size)
            if place < 0:
                break
            while starts[chunk + 1] <= place:
                chunk += 1
            chunks[count], chunk = rows[segment, 0] + chunk, chunk + 1
            count += len(eligible) == 0 or is_set(eligible, chunks[count]) != 0
    return count


@inlined
def _segment_of(rows: Array, number: int) -> int:
    segment = len(rows) - 1
    while rows[segment, 0] > number:
        segment -= 1
    return segment


@leaf
def _fetch(rows: Array, number: int) -> None:
    """Start to bring a chunk's words into the cache."""
    segment = _segment_of(rows, number)
    prefetch(pointer(rows[segment, 1], np.uint8), pointer(rows[segment, 2], np.uint32)[number - rows[segment, 0]])


@leaf
def _meets(rows: Array, number: int, octets: Array, bounds: Array, phrases: int, required: int) -> bool:
    segment = _segment_of(rows, number)
    for phrase in range(phrases):
        first, end = bounds[segment * phrases + phrase], bounds[segment * phrases + phrase + 1]
        if _holds(rows, segment, number - rows[segment, 0], octets, first, end - first) != (phrase < required):
            return False
    return True


@kernel
def conjunction(
    arena: tuple[Array, ...], ties: tuple[Array, ...], eligible: Array, places: Array, weights: Array, k: int,
    required: Array, excluded: Array, rows: Array, word_numbers: Array, phrase_ends: Array, required_phrases: int,
) -> tuple[Array, Array]:  # fmt: skip
    """The best chunks and their scores. Without a required term the query must have no other terms either.

    `word_numbers` has a row for each segment, of the words of the required phrases and then of the excluded ones.
    """
    numbers, extents, tie_ranks, by_tie_rank = arena[0], arena[3], ties[0], ties[1]
    octets, bounds = _spell(word_numbers, phrase_ends)
    scores, ranks, count = np.zeros(2 * k + 8), np.empty(2 * k + 8, np.uint32), 0
    if len(required) == 0:  # All scores are 0. For a common phrase, the first chunks in order give the best.
        for rank in range(min(len(by_tie_rank), _TRIED_IN_ORDER)):
            number = signed(by_tie_rank[rank])
            if count < k and (len(eligible) == 0 or is_set(eligible, number)):
                ranks[count] = rank
                count += _meets(rows, number, octets, bounds, len(phrase_ends), required_phrases)
        chunks = np.empty(len(tie_ranks) if count < k else 0, np.uint32)
        if count < k:
            chunks, count = chunks[: _scan(rows, eligible, octets, bounds, len(phrase_ends), chunks)], 0
    else:
        rarest = required[0]
        for place in required:
            if extents[place, END] - extents[place, FIRST] < extents[rarest, END] - extents[rarest, FIRST]:
                rarest = place
        chunks = numbers[extents[rarest, FIRST] : extents[rarest, END]].copy()
        for wanted in (True, False):
            chunks = _narrow(arena, required if wanted else excluded, wanted, chunks, rarest if wanted else -1)
    sums, floor, floor_rank = score_chunks(arena, places, weights, chunks), -1.0, np.uint32(0)
    for at in range(len(chunks)):
        number = signed(chunks[at])
        if len(phrase_ends) and at + _AHEAD < len(chunks) and sums[at + _AHEAD] >= floor:
            _fetch(rows, signed(chunks[at + _AHEAD]))
        if sums[at] >= floor and before(sums[at], tie_ranks[number], floor, floor_rank):
            scores[count], ranks[count] = sums[at], tie_ranks[number]
            count += len(phrase_ends) == 0 or _meets(rows, number, octets, bounds, len(phrase_ends), required_phrases)
            if count == len(scores):
                select(scores, ranks, count, k)
                count, floor, floor_rank = k, scores[k - 1], ranks[k - 1]
    count = sort_best(scores, ranks, count, k, np.empty(len(scores) + 1, np.int64))
    for at in range(count):
        ranks[at] = by_tie_rank[ranks[at]]
    return ranks[:count], scores[:count]
