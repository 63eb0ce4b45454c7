"""For proximity: how far apart the query's terms stand in some chunks."""

import numpy as np

from whyrank.scoring.kernels.instructions import pointer, prefetch
from whyrank.scoring.kernels.jit import Array, kernel, signed


@kernel
def read_words(rows: Array, chunks: Array) -> tuple[Array, Array]:
    """The chunks' words, end to end, and the bounds of each title and each text.

    Words are numbered through all the segments.
    A row holds a segment's first chunk, the addresses of its sequences and their bounds, and its first and last word.
    """
    places, size = np.empty((len(chunks), 3), np.int64), 0
    for at in range(len(chunks)):
        segment = len(rows) - 1
        while rows[segment, 0] > chunks[at]:
            segment -= 1
        bounds, local = pointer(rows[segment, 2], np.uint32), chunks[at] - rows[segment, 0]
        places[at, 0], places[at, 1], places[at, 2] = segment, bounds[local], bounds[local + 1]
        prefetch(pointer(rows[segment, 1], np.uint8), places[at, 1])
        size += places[at, 2] - places[at, 1]
    words, ends, count = np.empty(size + 1, np.int64), np.zeros(2 * len(chunks) + 1, np.int64), 0
    for at in range(len(chunks)):
        segment, number, shift = places[at, 0], 0, 0
        text, first, last = pointer(rows[segment, 1], np.uint8), rows[segment, 3], rows[segment, 4]
        ends[2 * at + 1] = count
        for place in range(places[at, 1], places[at, 2]):
            more = signed(text[place]) >> 7
            number |= signed(text[place] & 127) << (shift & 31)
            words[np.uint64(count)] = min(first + number, last)
            count += 1 - more
            if text[place] == 0:  # The words before it were the title's.
                ends[2 * at + 1] = count
            number, shift = number * more, (shift + 7) * more
        ends[2 * at + 2] = count
    return words[:count], ends


@kernel
def measure(words: Array, ends: Array, starts: Array, terms: Array, wanted: Array) -> Array:
    """For each chunk and wanted term: its count in the title, its count in the text, and there how many words away the
    nearest other wanted term is, or infinity. Word w's terms are those from `terms[starts[w]]` to the next 0.
    """
    found, latest = np.zeros((3, len(ends) // 2, len(wanted))), np.empty(len(wanted), np.int64)
    here, sieve = np.empty(len(wanted), np.int64), np.zeros(1024, np.uint8)
    for term in wanted:
        sieve[term & 1023] = 1
    for part in range(len(ends) - 1):
        chunk, in_text = part >> 1, part & 1
        for column in range(len(wanted)):
            latest[column], here[column], found[2, chunk, column] = -1, -1, np.inf
        for place in range(ends[part], ends[part + 1]):
            at, any_here = np.uint64(starts[np.uint64(words[np.uint64(place)])]), False
            while terms[at]:
                for one in range(len(wanted) if sieve[terms[at] & 1023] else 0):
                    if wanted[one] == terms[at]:
                        found[in_text, chunk, one] += 1
                        here[one], any_here = place, True
                        for other in range(len(wanted)):
                            if other != one and latest[other] >= 0:
                                found[2, chunk, other] = min(found[2, chunk, other], place - latest[other])
                                found[2, chunk, one] = min(found[2, chunk, one], place - latest[other])
                at += np.uint64(1)
            for column in range(len(wanted) if any_here else 0):
                latest[column] = here[column]
    return found
