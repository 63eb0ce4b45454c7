"""Exact float64 scores for a few chunks, summed in the plain path's order."""

from whyrank.scoring.kernels.jit import Array, inlined, kernel


@inlined
def _gallop(numbers: Array, start: int, end: int, wanted: int) -> int:
    """The first posting from `start` whose chunk is not below the wanted one."""
    step = 16
    while start + step < end and numbers[start + step] < wanted:
        start += step
        step *= 4
    size = min(step, end - start)
    while size > 0:
        half = size >> 1
        start += (numbers[start + half] < wanted) * (size - half)
        size = half
    return start


@kernel
def rescore(numbers: Array, weights: Array, terms: Array, factors: Array, found: Array, scores: Array) -> None:
    """`found` holds chunk numbers in ascending order."""
    scores[: len(found)] = 0.0
    for term in range(len(terms)):
        place, end = terms[term, 0], terms[term, 1]
        for candidate in range(len(found)):
            place = _gallop(numbers, place, end, found[candidate])
            if place < end and numbers[place] == found[candidate]:
                scores[candidate] += factors[term] * weights[place]
