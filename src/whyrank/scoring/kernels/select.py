"""Quickselect and quicksort over (score descending, tie rank ascending). No two candidates have one rank."""

import numpy as np

from whyrank.scoring.kernels.jit import Array, Whole, inlined, kernel, leaf

_FEW = 12


@inlined
def before(score: float, rank: Whole, other_score: float, other_rank: Whole) -> bool:
    return (score > other_score) | ((score == other_score) & bool(rank < other_rank))


@inlined
def _sort_few(scores: Array, ranks: Array, low: int, high: int) -> None:
    """Insertion sort."""
    for place in range(low + 1, high):
        score, rank, gap = scores[place], ranks[place], place
        while gap > low and before(score, rank, scores[gap - 1], ranks[gap - 1]):
            scores[gap], ranks[gap] = scores[gap - 1], ranks[gap - 1]
            gap -= 1
        scores[gap], ranks[gap] = score, rank


@inlined
def _swap(scores: Array, ranks: Array, one: int, other: int) -> None:
    scores[one], scores[other] = scores[other], scores[one]
    ranks[one], ranks[other] = ranks[other], ranks[one]


@leaf
def _partition(scores: Array, ranks: Array, low: int, high: int) -> int:
    """Lomuto's scheme without a branch, which scores would mispredict half the time. Returns the pivot's place."""
    last = high - 1
    scattered = ((np.int64(ranks[last]) + high) * 40503) & 0xFFFF  # So that sorted input is no worst case.
    _swap(scores, ranks, low + int((scattered * (high - low)) >> 16), last)
    pivot_score, pivot_rank = scores[last], ranks[last]
    border = np.uint64(low)
    for place in range(np.uint64(low), np.uint64(last)):
        score, rank = scores[place], ranks[place]
        scores[place], ranks[place] = scores[border], ranks[border]
        scores[border], ranks[border] = score, rank
        border += np.uint64(before(score, rank, pivot_score, pivot_rank))
    pivot = int(np.int64(border))
    _swap(scores, ranks, pivot, last)
    return pivot


@kernel
def select(scores: Array, ranks: Array, count: int, k: int) -> None:
    """Move the best k of the first `count` to the front, with the k-th best last."""
    low, high = 0, count
    while high - low > 1:
        pivot = _partition(scores, ranks, low, high)
        if pivot == k - 1:
            return
        if pivot < k - 1:
            low = pivot + 1
        else:
            high = pivot


@kernel
def sort_best(scores: Array, ranks: Array, count: int, k: int, pending: Array) -> int:
    """Put the best k of the first `count` at the front, in order. `pending` is scratch, as long as `scores`."""
    wanted = min(count, k)
    low, depth = 0, 0
    pending[0] = count
    while low < wanted:
        if pending[depth] - low > _FEW:
            pivot = _partition(scores, ranks, low, pending[depth])
            depth += 1
            pending[depth] = pivot
        else:
            _sort_few(scores, ranks, low, pending[depth])
            low = pending[depth] + 1
            depth -= 1
    return wanted
