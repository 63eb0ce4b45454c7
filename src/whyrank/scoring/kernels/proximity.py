"""Reads the stored words of some chunks, and measures where a query's terms stand among them.

Words are numbered through all the segments. Row w of `lexicon` holds the number of word w's key, which is its first
term or else itself; where its terms stand in `terms`, after their count, or 0 if the key is its only term; and, until
it is learned, how it opens.
"""

import numpy as np

from whyrank.scoring.kernels.instructions import pointer, prefetch
from whyrank.scoring.kernels.jit import Array, Whole, kernel, leaf, signed

KEY, TERMS, OPENING = range(3)
LINE_END, OTHER_WORD, FIRST_KEY = 1, 2, 3  # Keys. The last row of `lexicon` stands for any word that cannot matter.
BASE, SEQUENCES, SEQUENCE_BOUNDS, SPELLINGS, SPELLING_BOUNDS, FIRST_WORD, LAST_WORD = range(7)  # Of a segment's row.
CLOSENESS, PAIRS, LEAD = range(3)
_SIEVE = 4096  # Most words are told from the query's by one look here.
_MASK = np.uint64(_SIEVE - 1)
# An English stem of four bytes or more opens with its word's first three. A shorter one shares at least the first two,
# but that "dying" gives "die". So a word whose opening is not that of any key cannot matter, and need not be stemmed.
_OPENINGS = 1 << 15  # Five bits of each of three bytes.
_KNOWN, _IN_PARTS = 1 << 15, 1 << 16  # Flags beside a word's opening.
_STOP, _I, _Y = ord(" "), ord("i") & 31, ord("y") & 31  # A stop word's key ends with a space, whose five bits are 0.


@leaf
def _opening(spelling: Whole, place: int) -> int:
    second = signed(spelling[place + 1])
    third = signed(spelling[place + 2]) if second and second != _STOP else 0
    return int((signed(spelling[place]) & 31) << 10 | (second & 31) << 5 | third & 31)


@leaf
def _mark_openings(keys: Array, place: int, count: int, openings: Array, mark: int) -> int:
    """Mark those that a word or part with one of these keys can have. Returns where the keys end."""
    for _ in range(count):
        opening, start = _opening(keys, place), place
        while keys[place]:
            place += 1
        whole = (place - start > 3 and keys[start] < 128) or keys[place - 1] == _STOP
        free = 0 if whole else 5 if place - start > 1 else 10  # Bits.
        for other in range(1 << free):
            openings[opening >> free << free | other] = mark
        for third in range(32 if free == 5 and opening >> 5 & 31 == _I else 0):
            openings[opening >> 10 << 10 | _Y << 5 | third] = mark
        place += 1
    return place


@leaf
def _any_part_opens(spelling: Whole, place: int, openings: Array) -> int:
    """1 if the word or a part of it has a marked opening, plus 2 if it has parts."""
    opens, found = True, 0
    while spelling[place]:
        letter = spelling[place]
        found |= openings[_opening(spelling, place)] if opens else 0
        opens, place = not ((97 <= letter <= 122) | (48 <= letter <= 57)), place + 1
        found |= 2 * opens
    return found


@leaf
def _unpack(row: Array, start: int, end: int, words: Array, count: int) -> tuple[int, int]:
    """Write one chunk's words from `count` on. Returns where those of its lead end, and where all do."""
    text, first, last = pointer(row[SEQUENCES], np.uint8), row[FIRST_WORD], row[LAST_WORD]
    number, shift, lead = 0, 0, count
    for place in range(start, end):
        more = signed(text[place]) >> 7
        number |= signed(text[place] & 127) << (shift & 31)
        words[np.uint64(count)] = min(first + number, last)
        count += 1 - more
        lead = count if text[place] == 0 else lead
        number, shift = number * more, (shift + 7) * more
    return lead, count


@leaf
def _list_unknown(row: Array, words: Array, lexicon: Array, openings: Array, places: Array, unknown: Array) -> int:
    """List the words that `lexicon` lacks and that may matter. The others that it lacks become its last word."""
    spellings, bounds = pointer(row[SPELLINGS], np.uint8), pointer(row[SPELLING_BOUNDS], np.uint32)
    lacking, count = np.uint64(0), 0
    for at in range(np.uint64(len(words))):
        places[lacking] = at
        lacking += np.uint64(lexicon[words[at], KEY] == 0)
    for place in places[: signed(lacking)]:
        word = words[place]
        opening, matters = lexicon[word, OPENING], 1
        if len(openings) and opening & (_KNOWN | _IN_PARTS) == _KNOWN:
            matters = openings[opening & _OPENINGS - 1]
        elif len(openings):
            start = signed(bounds[word - row[FIRST_WORD] - 1])
            found = _any_part_opens(spellings, start, openings)
            matters, lexicon[word, OPENING] = found & 1, _opening(spellings, start) | _KNOWN | _IN_PARTS * (found >> 1)
        unknown[count], words[place] = word, word if matters else len(lexicon) - 1
        count += matters
    return count


@kernel
def read_words(rows: Array, chunks: Array, lexicon: Array, keys: Array, sizes: Array, ends: Array) -> Array:
    """The chunks' words, end to end, and after them those to be learned. Writes the bounds of each lead and text.

    `sizes` is as in `measure`. `keys` spells each query's, with NUL after each; if it is empty, every word matters.
    """
    extents, size, longest = np.empty((len(chunks), 3), np.int64), 0, 0
    for at in range(len(chunks)):
        segment = len(rows) - 1
        while rows[segment, BASE] > chunks[at]:
            segment -= 1
        bounds, local = pointer(rows[segment, SEQUENCE_BOUNDS], np.uint32), chunks[at] - rows[segment, BASE]
        extents[at, 0], extents[at, 1], extents[at, 2] = segment, bounds[local], bounds[local + 1]
        size, longest = size + extents[at, 2] - extents[at, 1], max(longest, extents[at, 2] - extents[at, 1])
    words, places = np.empty(2 * size + 2, np.uint32), np.empty(longest + 1, np.int64)
    openings, at, key_place, lacking, ends[0] = np.zeros(_OPENINGS if len(keys) else 0, np.uint8), 0, 0, size + 1, 0
    for query in range(len(sizes)):
        own_keys = sizes[query, 1] + 2 * sizes[query, 2] if len(keys) else 0
        _mark_openings(keys, key_place, own_keys, openings, 1)
        for _ in range(sizes[query, 0]):
            ahead = min(at + 4, len(chunks) - 1)
            for line in range(0, 192, 64):
                prefetch(pointer(rows[extents[ahead, 0], SEQUENCES], np.uint8), extents[ahead, 1] + line)
            row, first = rows[extents[at, 0]], ends[2 * at]
            ends[2 * at + 1], ends[2 * at + 2] = _unpack(row, extents[at, 1], extents[at, 2], words, first)
            lacking += _list_unknown(row, words[first : ends[2 * at + 2]], lexicon, openings, places, words[lacking:])
            at += 1
        key_place = _mark_openings(keys, key_place, own_keys, openings, 0)
    for place in range(lacking - size - 1):
        words[ends[-1] + place] = words[size + 1 + place]
    return words[: ends[-1] + lacking - size - 1]


@kernel
def spell_words(rows: Array, words: Array, lexicon: Array) -> tuple[Array, Array]:
    """Those of some words that `lexicon` lacks, each once, and their spellings with NUL after each."""
    seen, extents = np.zeros(2 * len(words) + 1, np.uint32), np.empty((len(words), 2), np.int64)
    count, size = 0, 0
    for word in words:
        slot = signed(word) * 2654435761 % len(seen)
        while seen[slot] and seen[slot] != word:
            slot = (slot + 1) % len(seen)
        if not (seen[slot] or lexicon[word, KEY]):
            segment = 0
            while rows[segment, LAST_WORD] < word:
                segment += 1
            bounds, own = pointer(rows[segment, SPELLING_BOUNDS], np.uint32), signed(word) - rows[segment, FIRST_WORD]
            start, end = signed(bounds[own - 1]), signed(bounds[own])
            extents[count, 0], extents[count, 1] = rows[segment, SPELLINGS] + start, end - start
            seen[slot], words[count], count, size = word, word, count + 1, size + end - start
    octets, size = np.empty(size, np.uint8), 0
    for at in range(count):
        for offset in range(extents[at, 1]):
            octets[size], size = pointer(extents[at, 0], np.uint8)[offset], size + 1
    return words[:count], octets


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
def _lead_share(words: Array, lexicon: Array, terms: Array, wanted: Array) -> float:
    matches, count = 0, 0
    for word in words:
        found = False
        for turn in range(_term_count(lexicon, terms, word)):
            found |= _column(wanted, _term(lexicon, terms, word, turn)) >= 0
        matches, count = matches + found, count + (lexicon[word, KEY] != LINE_END)
    return matches / max(count, 1)


@kernel
def count_terms(words: Array, ends: Array, lexicon: Array, terms: Array, wanted: Array, counts: Array) -> None:
    """For each lead and each text, in turn, add up the counts of the wanted terms."""
    for part in range(len(counts)):
        for word in words[ends[part] : ends[part + 1]]:
            for turn in range(_term_count(lexicon, terms, word)):
                column = _column(wanted, _term(lexicon, terms, word, turn))
                if column >= 0:
                    counts[part, column] += 1


@kernel
def measure(
    words: Array, ends: Array, lexicon: Array, terms: Array, asked: Array, idfs: Array, sizes: Array, found: Array
) -> None:
    """Write each chunk's closeness, share of pairs and share of its lead, a row for each of the three.

    A row of `sizes` has one query's numbers of chunks, terms and pairs. `asked` has its terms, then its pairs' keys.
    `idfs` has its terms' idfs, and then what their sum is to be divided by.
    """
    sieve, longest = np.zeros(_SIEVE, np.uint8), 0
    for at in range(0, len(ends) - 1, 2):
        longest = max(longest, ends[at + 2] - ends[at])
    sifted = np.empty(longest + 1, np.int64)
    scratch, chunk, start, first_idf = np.empty((3, len(asked) + 1), np.int64), 0, 0, 0
    for query in range(len(sizes)):
        middle = start + sizes[query, 1]
        end = middle + 2 * sizes[query, 2]
        wanted, pairs = asked[start:middle], asked[middle:end]
        for at in range(start, end):
            sieve[asked[at] & _MASK] = 1
        for _ in range(sizes[query, 0]):
            own, lead, near = words[ends[2 * chunk] : ends[2 * chunk + 2]], ends[2 * chunk + 1] - ends[2 * chunk], 0.0
            places = sifted[: _sift(own, lexicon, sieve, sifted)]
            _find_distances(own, places, lead, lexicon, terms, sieve, wanted, scratch)
            for column in range(len(wanted)):
                if scratch[0, column]:
                    near += idfs[first_idf + column] / scratch[0, column]
            found[CLOSENESS, chunk] = near / idfs[first_idf + len(wanted)]
            found[PAIRS, chunk] = _count_pairs(own, places, lexicon, pairs, scratch[0]) / max(sizes[query, 2], 1)
            found[LEAD, chunk] = _lead_share(own[:lead], lexicon, terms, wanted)
            chunk += 1
        for at in range(start, end):
            sieve[asked[at] & _MASK] = 0
        start, first_idf = end, first_idf + len(wanted) + 1
