"""Turns a stream of tokens into postings, by counting sort, and into the sequences of words that phrases need.

Values with bounds are rows of any length: line n has the tokens `tokens[line_bounds[n]:line_bounds[n + 1]]`.
"""

import numpy as np

from whyrank.scoring.kernels.jit import Array, Whole, inlined, kernel

_ONE, _SEVEN = np.uint64(1), np.uint64(7)
_CRC32_POLYNOMIAL = 0xEDB88320


@kernel
def count_terms(
    tokens: Array, line_bounds: Array, lines: Array, owners: Array, token_terms: Array, term_bounds: Array,
    terms: int, chunks: int,
) -> tuple[Array, Array]:  # fmt: skip
    """Each term's df, and each chunk's length, in some lines. `owners` are their chunks, in ascending order."""
    tallies = np.zeros((terms, 2), np.uint32)  # The df, and the last chunk counted, from 1.
    lengths = np.zeros(chunks, np.int64)
    for at in range(len(lines)):
        chunk, length = owners[at], 0
        for token in tokens[line_bounds[lines[at]] : line_bounds[lines[at] + 1]]:
            for place in range(term_bounds[token], term_bounds[token + _ONE]):
                term = token_terms[np.uint64(place)]
                tallies[term, 0] += tallies[term, 1] != chunk + 1
                tallies[term, 1] = chunk + 1
                length += 1
        lengths[chunk] += length
    return tallies, lengths


@kernel
def fill_postings(
    tokens: Array, line_bounds: Array, lines: Array, owners: Array, token_terms: Array, term_bounds: Array,
    cursors: Array, postings: Array,
) -> None:  # fmt: skip
    """Write (chunk, tf) rows. A row of `cursors` holds a term's next free row, and zero."""
    for at in range(len(lines)):
        chunk = owners[at]
        for token in tokens[line_bounds[lines[at]] : line_bounds[lines[at] + 1]]:
            for place in range(term_bounds[token], term_bounds[token + _ONE]):
                term = token_terms[np.uint64(place)]
                cursors[term, 0] += cursors[term, 1] != chunk + 1
                cursors[term, 1] = chunk + 1
                row = np.uint64(cursors[term, 0] - 1)
                postings[row, 0] = chunk
                postings[row, 1] += 1


@inlined
def _write_unary(bits: Array, place: Whole, number: Whole) -> np.uint64:
    """Write so many zeros and a one, and return the next place."""
    last = place + np.uint64(number)
    bits[last >> np.uint64(3)] |= np.uint8(_ONE << (last & _SEVEN))
    return np.uint64(last + _ONE)


@kernel
def pack_lists(bounds: Array, postings: Array, longest_short: int) -> tuple[Array, Array, Array, Array]:
    """What `pack_postings` makes: low bytes, high parts, bits, and the bounds of the bits."""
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
def count_numbers(numbers: Array, limit: int) -> tuple[Array, Array]:
    """The distinct numbers in the order first seen, and each number's count."""
    counts, seen, found = np.zeros(limit, np.uint32), np.empty(limit + 1, np.uint32), np.uint64(0)
    for number in numbers:
        seen[found] = number
        found += np.uint64(counts[number] == 0)
        counts[number] += 1
    return seen[:found], counts


@kernel
def running_sizes(row_bounds: Array, tokens: Array, line_bounds: Array) -> Array:
    """The lines' bounds, once each token is replaced by its row."""
    bounds, size = np.zeros(len(line_bounds), np.int64), 0
    for line in range(1, len(line_bounds)):
        for token in tokens[line_bounds[line - 1] : line_bounds[line]]:
            size += row_bounds[token + _ONE] - row_bounds[token]
        bounds[line] = size
    return bounds


@kernel
def gather(octets: Array, bounds: Array, chosen: Array) -> Array:
    """The chosen rows, end to end."""
    size = 0
    for row in chosen:
        size += bounds[row + _ONE] - bounds[row]
    gathered, padded, size = np.empty(size + 2, np.uint8), np.append(octets, np.zeros(2, np.uint8)), 0
    for row in chosen:
        start, end = bounds[row], bounds[row + _ONE]
        # Most rows have one byte or two, which are copied without a branch to mispredict.
        gathered[np.uint64(size)], gathered[np.uint64(size + 1)] = (
            padded[np.uint64(start)],
            padded[np.uint64(start + 1)],
        )
        for offset in range(2, end - start):
            gathered[np.uint64(size + offset)] = padded[np.uint64(start + offset)]
        size += end - start
    return gathered[:size]


@kernel
def crc32(spellings: Array, bounds: Array) -> Array:
    """The twin of `zlib.crc32`, for each string and less the NUL that ends it."""
    table = np.arange(256)
    for _ in range(8):
        for byte in range(256):
            table[byte] = (table[byte] >> 1) ^ (_CRC32_POLYNOMIAL * (table[byte] & 1))
    hashes = np.empty(len(bounds) - 1, np.uint32)
    for string in range(len(hashes)):
        crc = 0xFFFFFFFF
        for place in range(bounds[string], bounds[string + 1] - 1):
            crc = table[(crc ^ spellings[place]) & 0xFF] ^ (crc >> 8)
        hashes[string] = crc ^ 0xFFFFFFFF
    return hashes
