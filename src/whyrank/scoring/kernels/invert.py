"""Turns a stream of tokens into postings, by counting sort, and into the sequences of words that phrases need.

`token_counts` has two entries for each chunk: the tokens of its title, and those of its text.
"""

import numpy as np

from whyrank.scoring.kernels.jit import Array, Whole, inlined, kernel

_ONE, _SEVEN = np.uint64(1), np.uint64(7)


@kernel
def count_terms(
    tokens: Array, token_counts: Array, title_weight: int, term_bounds: Array, token_terms: Array, terms: int
) -> tuple[Array, Array]:
    """Each term's df, and each chunk's length. Token t gives `token_terms[term_bounds[t]:term_bounds[t + 1]]`."""
    tallies = np.zeros((terms, 2), np.uint32)  # The df, and the last chunk counted, from 1.
    lengths = np.zeros(len(token_counts) // 2, np.int64)
    first = 0
    for part in range(len(token_counts)):
        chunk, length = part >> 1, 0
        for token in tokens[first : first + token_counts[part]]:
            for place in range(term_bounds[token], term_bounds[token + _ONE]):
                term = token_terms[np.uint64(place)]
                tallies[term, 0] += tallies[term, 1] != chunk + 1
                tallies[term, 1] = chunk + 1
                length += 1
        lengths[chunk] += length * (1 if part & 1 else title_weight)
        first += token_counts[part]
    return tallies, lengths


@kernel
def fill_postings(
    tokens: Array, token_counts: Array, title_weight: int, term_bounds: Array, token_terms: Array,
    cursors: Array, postings: Array,
) -> None:  # fmt: skip
    """Write (chunk, tf) rows. A row of `cursors` holds a term's next free row, and zero."""
    first = 0
    for part in range(len(token_counts)):
        chunk, weight = part >> 1, 1 if part & 1 else title_weight
        for token in tokens[first : first + token_counts[part]]:
            for place in range(term_bounds[token], term_bounds[token + _ONE]):
                term = token_terms[np.uint64(place)]
                cursors[term, 0] += cursors[term, 1] != chunk + 1
                cursors[term, 1] = chunk + 1
                row = np.uint64(cursors[term, 0] - 1)
                postings[row, 0] = chunk
                postings[row, 1] += weight
        first += token_counts[part]


@inlined
def _write_unary(bits: Array, place: Whole, number: Whole) -> np.uint64:
    """Write so many zeros and a one, and return the next place."""
    last = place + np.uint64(number)
    bits[last >> np.uint64(3)] |= np.uint8(_ONE << (last & _SEVEN))
    return np.uint64(last + _ONE)


@kernel
def pack_lists(bounds: Array, postings: Array, longest_short: int) -> tuple[Array, Array, Array, Array]:
    """What `index.posting_lists.pack_postings` makes: low bytes, high parts, bits, and the bounds of the bits."""
    bit_bounds, shorts = np.zeros(len(bounds), np.int64), 0
    for term in range(len(bounds) - 1):
        start, end = bounds[term], bounds[term + 1]
        size = 0 if end - start <= longest_short else end - start + (postings[end - 1, 0] >> 8)
        shorts += 0 if size else end - start
        for row in range(np.uint64(start), np.uint64(end)):
            size += postings[row, 1]
        bit_bounds[term + 1] = bit_bounds[term] + size
    lows, highs = np.empty(len(postings), np.uint8), np.empty(shorts, np.uint32)
    bits, place, shorts = np.zeros((bit_bounds[-1] + 7) >> 3, np.uint8), np.uint64(0), 0
    for term in range(len(bounds) - 1):
        start, end, previous = bounds[term], bounds[term + 1], 0
        for row in range(np.uint64(start), np.uint64(end)):
            lows[row], high = postings[row, 0] & 255, postings[row, 0] >> 8
            if end - start <= longest_short:
                highs[shorts] = high
                shorts += 1
            else:
                place, previous = _write_unary(bits, place, high - previous), high
        for row in range(np.uint64(start), np.uint64(end)):
            place = _write_unary(bits, place, postings[row, 1] - 1)
    return lows, highs, bits, bit_bounds


@kernel
def count_words(tokens: Array, words: int) -> tuple[Array, Array]:
    """The distinct tokens in the order first seen, and each token's count."""
    counts, seen, found = np.zeros(words, np.uint32), np.empty(words + 1, np.uint32), np.uint64(0)
    for token in tokens:
        seen[found] = token
        found += np.uint64(counts[token] == 0)
        counts[token] += 1
    return seen[:found], counts


@kernel
def write_sequences(tokens: Array, token_counts: Array, numbers: Array) -> tuple[Array, Array]:
    """Each token's number in LEB128, with 0 after a title; and the bounds of each chunk's bytes."""
    octets = np.empty(5 * len(tokens) + len(token_counts), np.uint8)  # Only the pages that are written cost memory.
    bounds, first, size = np.zeros(len(token_counts) // 2 + 1, np.int64), 0, np.uint64(0)
    for part in range(len(token_counts)):
        for token in tokens[first : first + token_counts[part]]:
            number = np.uint64(numbers[token])
            while number >> np.uint64(14):
                octets[size], size, number = number | np.uint64(128), size + _ONE, number >> _SEVEN
            more = np.uint64(number > np.uint64(127))  # One byte or two, without a branch to mispredict.
            octets[size], octets[size + _ONE] = number | more << _SEVEN, number >> _SEVEN
            size += _ONE + more
        if token_counts[part] and not part & 1:
            octets[size], size = 0, size + _ONE
        first += token_counts[part]
        bounds[(part >> 1) + 1] = size
    return octets[:size], bounds
