"""Reads the stored words of some chunks, and measures where a query's terms stand among them.

Words are numbered through all the segments. Row w of `lexicon` holds the number of word w's key, which is its first
term or else itself, and where its terms stand in `terms`, after their count; 0 if the key is its only term.
"""

import numpy as np

from whyrank.scoring.kernels.instructions import pointer, prefetch
from whyrank.scoring.kernels.jit import Array, Whole, kernel, leaf, signed

KEY, TERMS = range(2)
CLOSENESS, PAIRS, LEAD_MATCHES, LEAD_TERMS, MEASURES = range(5)
_SIEVE = 4096  # Most words are told from the query's by one look here.
_MASK = np.uint64(_SIEVE - 1)


@kernel
def read_words(rows: Array, chunks: Array, lexicon: Array) -> tuple[Array, Array, Array]:
    """The chunks' words, end to end; the bounds of each lead and each text; and the words that `lexicon` lacks.

    A row holds a segment's first chunk, the addresses of its sequences and their bounds, and its first and last word.
    """
    places, size = np.empty((len(chunks), 3), np.int64), 0
    for at in range(len(chunks)):
        segment = len(rows) - 1
        while rows[segment, 0] > chunks[at]:
            segment -= 1
        bounds, local = pointer(rows[segment, 2], np.uint32), chunks[at] - rows[segment, 0]
        places[at, 0], places[at, 1], places[at, 2] = segment, bounds[local], bounds[local + 1]
        size += places[at, 2] - places[at, 1]
    words, ends, count = np.empty(size + 1, np.uint32), np.zeros(2 * len(chunks) + 1, np.int64), 0
    for at in range(len(chunks)):
        ahead = min(at + 4, len(chunks) - 1)
        for line in range(0, 192, 64):
            prefetch(pointer(rows[places[ahead, 0], 1], np.uint8), places[ahead, 1] + line)
        segment, number, shift = places[at, 0], 0, 0
        text, first, last = pointer(rows[segment, 1], np.uint8), rows[segment, 3], rows[segment, 4]
        ends[2 * at + 1] = count
        for place in range(places[at, 1], places[at, 2]):
            more = signed(text[place]) >> 7
            number |= signed(text[place] & 127) << (shift & 31)
            words[np.uint64(count)] = min(first + number, last)
            count += 1 - more
            if text[place] == 0:  # The words before it were the lead's.
                ends[2 * at + 1] = count
            number, shift = number * more, (shift + 7) * more
        ends[2 * at + 2] = count
    unknown, lacking = np.empty(count + 1, np.uint32), np.uint64(0)
    for at in range(np.uint64(count)):
        unknown[lacking] = words[at]
        lacking += np.uint64(lexicon[words[at], KEY] == 0)
    return words[:count], ends, unknown[: signed(lacking)]


@leaf
def _term_count(lexicon: Array, terms: Array, word: Whole) -> int:
    return int(signed(terms[lexicon[word, TERMS]])) if lexicon[word, TERMS] else 1


@leaf
def _term(lexicon: Array, terms: Array, word: Whole, turn: int) -> Whole:
    return terms[lexicon[word, TERMS] + 1 + turn] if lexicon[word, TERMS] else lexicon[word, KEY]


@leaf
def _column(wanted: Array, term: Whole) -> int:
    for column in range(len(wanted)):
        if wanted[column] == term:
            return column
    return -1


@leaf
def _sift(words: Array, lexicon: Array, sieve: Array, places: Array) -> int:
    """List the places of the words that may matter: those that pass the sieve, or have several terms."""
    count = np.uint64(0)
    for at in range(np.uint64(len(words))):
        places[count], word = at, words[at]
        count += np.uint64((sieve[np.uint64(lexicon[word, KEY]) & _MASK] != 0) | (lexicon[word, TERMS] > 1))
    return int(signed(count))


@leaf
def _count_pairs(words: Array, places: Array, lexicon: Array, pairs: Array, met: Array) -> int:
    """`pairs` has two keys for each."""
    count = 0
    for pair in range(len(pairs) // 2):
        met[pair] = 0
    for at in range(1, len(places)):
        if places[at] == places[at - 1] + 1:
            first, second = lexicon[words[places[at - 1]], KEY], lexicon[words[places[at]], KEY]
            for pair in range(len(pairs) // 2):
                if pairs[2 * pair] == first and pairs[2 * pair + 1] == second and not met[pair]:
                    met[pair], count = 1, count + 1
    return count


@leaf
def _find_distances(
    words: Array, places: Array, text: int, lexicon: Array, terms: Array, sieve: Array, wanted: Array, scratch: Array
) -> None:
    """Row 0 of `scratch` gets how many words away each wanted term's nearest other one is from `text` on, or 0."""
    for column in range(len(wanted)):
        scratch[0, column], scratch[1, column], scratch[2, column] = 0, -1, -1  # The distance, latest place, and here.
    for place in places:
        word, any_here = words[place], False
        for turn in range(_term_count(lexicon, terms, word) if place >= text else 0):
            term = _term(lexicon, terms, word, turn)
            one = _column(wanted, term) if sieve[term & _MASK] else -1
            if one >= 0:
                scratch[2, one], any_here = place, True
                for other in range(len(wanted)):
                    if other != one and scratch[1, other] >= 0:
                        apart = place - scratch[1, other]
                        scratch[0, other] = min(scratch[0, other], apart) if scratch[0, other] else apart
                        scratch[0, one] = min(scratch[0, one], apart) if scratch[0, one] else apart
        for column in range(len(wanted) if any_here else 0):
            scratch[1, column] = scratch[2, column]


@leaf
def _tally(words: Array, lexicon: Array, terms: Array, wanted: Array, counts: Array) -> int:
    """Adds to the wanted terms' counts, and gives the number of all the terms."""
    length = 0
    for word in words:
        for turn in range(_term_count(lexicon, terms, word)):
            term = _term(lexicon, terms, word, turn)
            column, length = _column(wanted, term), length + 1
            if column >= 0:
                counts[column] += 1
    return length


@kernel
def count_terms(words: Array, ends: Array, lexicon: Array, terms: Array, wanted: Array) -> Array:
    """For each lead and each text, in turn, the counts of the wanted terms."""
    counts = np.zeros((len(ends) - 1, len(wanted)), np.int64)
    for part in range(len(counts)):
        _tally(words[ends[part] : ends[part + 1]], lexicon, terms, wanted, counts[part])
    return counts


@kernel
def measure(words: Array, ends: Array, lexicon: Array, terms: Array, asked: Array, idfs: Array, sizes: Array) -> Array:
    """A row of measures for each chunk. Its closeness is not yet divided by the sum of the idfs.

    A row of `sizes` has one query's numbers of chunks, terms and pairs. `asked` has its terms, then its pairs' keys.
    """
    found, sieve = np.zeros((len(ends) // 2, MEASURES)), np.zeros(_SIEVE, np.uint8)
    scratch, chunk, start, first_idf = np.empty((3, len(asked) + 1), np.int64), 0, 0, 0
    longest = 0
    for at in range(0, len(ends) - 1, 2):
        longest = max(longest, ends[at + 2] - ends[at])
    sifted = np.empty(longest + 1, np.int64)
    for query in range(len(sizes)):
        middle = start + sizes[query, 1]
        end = middle + 2 * sizes[query, 2]
        wanted, pairs = asked[start:middle], asked[middle:end]
        for at in range(start, end):
            sieve[asked[at] & _MASK] = 1
        for _ in range(sizes[query, 0]):
            first, text, last = ends[2 * chunk], ends[2 * chunk + 1], ends[2 * chunk + 2]
            own = words[first:last]
            places = sifted[: _sift(own, lexicon, sieve, sifted)]
            _find_distances(own, places, text - first, lexicon, terms, sieve, wanted, scratch)
            for column in range(len(wanted)):
                if scratch[0, column]:
                    found[chunk, CLOSENESS] += idfs[first_idf + column] / scratch[0, column]
                scratch[0, column] = 0
            found[chunk, LEAD_TERMS] = _tally(words[first:text], lexicon, terms, wanted, scratch[0])
            for column in range(len(wanted)):
                found[chunk, LEAD_MATCHES] += scratch[0, column]
            found[chunk, PAIRS] = _count_pairs(own, places, lexicon, pairs, scratch[0])
            chunk += 1
        for at in range(start, end):
            sieve[asked[at] & _MASK] = 0
        start, first_idf = end, first_idf + len(wanted)
    return found
