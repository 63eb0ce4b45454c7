"""Answers a batch of queries, choosing the cheaper algorithm for each."""

import numpy as np

from whyrank.scoring.kernels.accumulate import WINDOW, accumulate
from whyrank.scoring.kernels.jit import Array, kernel
from whyrank.scoring.kernels.rescore import rescore
from whyrank.scoring.kernels.select import sort_best
from whyrank.scoring.kernels.sweep import sweep

# Costs in nanoseconds, measured on the speed corpus. Only their ratios matter.
_ACCUMULATED_POSTING = 1.6
_SWEPT_POSTING = 0.9
_SWEPT_CHUNK = 0.06
_SWEPT_ROW_CHUNK = 0.03
_RESCORED_TERM = 40.0
# Outside this range of weights in a query, float32 could underflow or overflow.
_LEAST_FACTOR, _GREATEST_FACTOR = 1e-12, 1e12


@kernel
def _sweep_is_cheaper(terms: Array, factors: Array, chunks: int, k: int) -> bool:
    accumulating, sweeping = 0.0, _SWEPT_CHUNK * chunks + _RESCORED_TERM * k * len(terms)
    for term in range(len(terms)):
        if not _LEAST_FACTOR < factors[term] < _GREATEST_FACTOR:
            return False
        df = terms[term, 1] - terms[term, 0]
        accumulating += _ACCUMULATED_POSTING * df
        sweeping += _SWEPT_ROW_CHUNK * chunks if terms[term, 2] >= 0 else _SWEPT_POSTING * df
    return sweeping < accumulating


@kernel
def search(
    postings: tuple[Array, Array, Array, Array, Array], ties: tuple[Array, Array],
    places: Array, factors: Array, query_ends: Array, k: int,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """The best chunks and scores of all queries, end to end, and where each query's start and stop."""
    numbers, weights, rows, row_units, extents = postings
    tie_ranks, by_tie_rank = ties
    chunks = len(tie_ranks)
    best_numbers, best_scores = np.empty(len(query_ends) * k, np.uint32), np.empty(len(query_ends) * k)
    stops = np.zeros(len(query_ends) + 1, np.int64)
    sums, estimates = np.zeros(WINDOW), np.zeros(WINDOW, np.float32)
    scores, ranks, pending = np.empty(chunks + 64), np.empty(chunks + 64, np.uint32), np.empty(chunks + 64, np.int64)
    start = 0
    for query, end in enumerate(query_ends):
        terms, query_factors = extents[places[start:end]], factors[start:end]
        if _sweep_is_cheaper(terms, query_factors, chunks, k):
            count = sweep(numbers, weights, rows, row_units, terms, query_factors, k, estimates, scores, ranks)
            scores[:count] = 0.0  # With equal scores, `sort_best` sorts by number.
            sort_best(scores, ranks, count, count, pending)
            rescore(numbers, weights, terms, query_factors, ranks[:count], scores)
            for place in range(count):
                ranks[place] = tie_ranks[ranks[place]]
        else:
            count = accumulate(numbers, weights, terms, query_factors, tie_ranks, k, sums, scores, ranks)
        count = sort_best(scores, ranks, count, k, pending)
        for place in range(count):
            best_numbers[stops[query] + place] = by_tie_rank[ranks[place]]
            best_scores[stops[query] + place] = scores[place]
        stops[query + 1] = stops[query] + count
        start = end
    return best_numbers, best_scores, stops
