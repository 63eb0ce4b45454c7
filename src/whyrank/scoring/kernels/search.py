"""Answers a batch of queries."""

import numpy as np

from whyrank.scoring.kernels.accumulate import WINDOW
from whyrank.scoring.kernels.blockmax import MOST_HITS, MOST_TERMS, blockmax, new_scratch
from whyrank.scoring.kernels.jit import Array, kernel
from whyrank.scoring.kernels.maxscore import maxscore
from whyrank.scoring.kernels.plan import plan
from whyrank.scoring.kernels.select import sort_best

_SCORED_SHARE = 24  # Where one block in so many must be scored, MaxScore is faster.


@kernel
def search(
    arena: tuple[Array, ...], ties: tuple[Array, ...],
    places: Array, weights: Array, query_ends: Array, k: int, least_gap: float,
    best_numbers: Array, best_scores: Array,
) -> None:  # fmt: skip
    """Write the best chunks and scores of all queries, end to end, and in `query_ends` where each query's end.

    To return an array would take as long as a search of a small index.
    """
    extents, bounds, blocks, by_tie_rank = arena[3], arena[4], arena[6].shape[1], ties[1]
    room = 2 * k + 8
    scores, ranks, pending = np.empty(room), np.empty(room, np.uint32), np.empty(room + 1, np.int64)
    scratch, sums, start = new_scratch(blocks), np.empty(0), 0
    found = 0
    for query, end in enumerate(query_ends):
        planned = plan(extents, bounds, places[start:end], weights[start:end], k)
        count, floor, most = -1, planned[4], planned[3][0]
        # Where scores are whole numbers, too many blocks tie for their ceilings to help.
        if k <= MOST_HITS and len(planned[0]) <= MOST_TERMS and 1e-200 < most < 1e200 and not least_gap:
            count, floor = blockmax(arena, ties[0], planned, k, blocks // _SCORED_SHARE + 4 * k, scratch, scores, ranks)
        if count < 0:
            sums = sums if len(sums) else np.zeros(WINDOW)
            count = maxscore(arena, ties, planned, floor, k, least_gap, sums, scores, ranks)
        count = sort_best(scores, ranks, count, k, pending)
        for place in range(count):
            best_numbers[found + place] = by_tie_rank[ranks[place]]
            best_scores[found + place] = scores[place]
        start, found = end, found + count
        query_ends[query] = found
