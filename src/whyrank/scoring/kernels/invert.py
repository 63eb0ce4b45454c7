"""Turns a stream of tokens into postings, by counting sort."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, kernel


@kernel
def count_terms(
    tokens: Array, token_counts: Array, term_bounds: Array, token_terms: Array, terms: int
) -> tuple[Array, Array]:
    """Each term's df, and each chunk's length. Token t gives `token_terms[term_bounds[t]:term_bounds[t + 1]]`."""
    tallies = np.zeros((terms, 2), np.uint32)  # The df, and the last chunk counted, from 1.
    lengths = np.zeros(len(token_counts), np.int64)
    first = 0
    for chunk in range(len(token_counts)):
        length = 0
        for token in tokens[first : first + token_counts[chunk]]:
            for place in range(term_bounds[token], term_bounds[token + 1]):
                term = token_terms[np.uint64(place)]
                tallies[term, 0] += tallies[term, 1] != chunk + 1
                tallies[term, 1] = chunk + 1
                length += 1
        lengths[chunk] = length
        first += token_counts[chunk]
    return tallies[:, 0], lengths


@kernel
def fill_postings(
    tokens: Array, token_counts: Array, term_bounds: Array, token_terms: Array, cursors: Array, postings: Array
) -> None:
    """Write (chunk, tf) rows. A row of `cursors` holds a term's next free row, and zero."""
    first = 0
    for chunk in range(len(token_counts)):
        for token in tokens[first : first + token_counts[chunk]]:
            for place in range(term_bounds[token], term_bounds[token + 1]):
                term = token_terms[np.uint64(place)]
                cursors[term, 0] += cursors[term, 1] != chunk + 1
                cursors[term, 1] = chunk + 1
                row = np.uint64(cursors[term, 0] - 1)
                postings[row, 0] = chunk
                postings[row, 1] += 1
        first += token_counts[chunk]
