"""Answers a batch of queries."""

import numpy as np

from whyrank.scoring.kernels.accumulate import WINDOW
from whyrank.scoring.kernels.admit import BITMAP, END, FIRST, LEVELS
from whyrank.scoring.kernels.jit import Array, kernel
from whyrank.scoring.kernels.maxscore import LEAST, NEXT, maxscore
from whyrank.scoring.kernels.select import sort_best


@kernel
def _plan(extents: Array, bounds: Array, places: Array, weights: Array, k: int) -> tuple[Array, Array, Array, float]:
    """One query's terms rarest first, with their factors, what the later ones can add at most, and a first floor."""
    count = len(places)
    rarity, order, pending = np.empty(count), np.arange(count).astype(np.uint32), np.empty(count + 1, np.int64)
    for t in range(count):
        rarity[t] = extents[places[t], FIRST] - extents[places[t], END]
    sort_best(rarity, order, count, count, pending)
    level = 1
    while 4 ** (level - 1) < k and level < LEVELS - 1:
        level += 1
    terms, factors, rest, floor = np.empty((count, 5), np.int64), np.empty(count), np.zeros(count + 1), LEAST
    for t in range(count - 1, -1, -1):
        place, factors[t] = places[order[t]], weights[order[t]]
        terms[t, FIRST] = terms[t, NEXT] = extents[place, FIRST]
        terms[t, END], terms[t, BITMAP] = extents[place, END], extents[place, BITMAP]
        rest[t] = rest[t + 1] + factors[t] * bounds[place, 0]
        floor = max(floor, factors[t] * bounds[place, level])
    return terms, factors, rest, floor


@kernel
def search(
    arena: tuple[Array, ...], ties: tuple[Array, ...],
    places: Array, weights: Array, query_ends: Array, k: int, step: float,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """The best chunks and scores of all queries, end to end, and where each query's start and stop."""
    extents, bounds, by_tie_rank = arena[2], arena[3], ties[1]
    best_numbers, best_scores = np.empty(len(query_ends) * k, np.uint32), np.empty(len(query_ends) * k)
    stops = np.zeros(len(query_ends) + 1, np.int64)
    room = 2 * k + 8
    scores, ranks, pending = np.empty(room), np.empty(room, np.uint32), np.empty(room + 1, np.int64)
    scratch = (np.zeros(WINDOW), np.empty(WINDOW + 1, np.uint32), np.empty(WINDOW + 1), scores, ranks)
    start = 0
    for query, end in enumerate(query_ends):
        plan = _plan(extents, bounds, places[start:end], weights[start:end], k)
        count = sort_best(scores, ranks, maxscore(arena, ties, plan, k, step, scratch), k, pending)
        for place in range(count):
            best_numbers[stops[query] + place] = by_tie_rank[ranks[place]]
            best_scores[stops[query] + place] = scores[place]
        stops[query + 1] = stops[query] + count
        start = end
    return best_numbers, best_scores, stops
