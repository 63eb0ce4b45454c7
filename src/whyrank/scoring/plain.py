"""The plain path: add up every posting with NumPy. The compiled path must agree with it bit for bit."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

import numpy as np

from whyrank.scoring.arrays import Floats, Integers, Scored


class WeightedPostings(NamedTuple):
    """The eligible chunks that hold one term, in ascending order, and the term's weight in each."""

    idf: float
    numbers: Integers
    weights: Floats


class PostingLists(NamedTuple):
    """Several terms' weighted postings, end to end. Term t's lie between `bounds[t]` and `bounds[t + 1]`."""

    idfs: list[float]
    bounds: list[int]
    numbers: Integers
    weights: Floats

    def split(self) -> list[WeightedPostings]:
        parts = (slice(start, end) for start, end in pairwise(self.bounds))
        return [
            WeightedPostings(idf, self.numbers[part], self.weights[part])
            for idf, part in zip(self.idfs, parts, strict=True)
        ]


class Corpus(Protocol):
    """What both paths score."""

    slots: int  # Chunk numbers lie below this.
    terms: int  # At least the number of distinct terms.
    postings: int  # At least the number of postings.

    def weighted_postings(self, terms: Sequence[str]) -> PostingLists: ...

    def tie_ranks(self, numbers: Integers) -> Integers:
        """Numbers that put these chunks in order of document id and start."""


def add_up(terms: Iterable[tuple[float, WeightedPostings]], slots: int) -> Floats:
    """Every chunk's score, from each term's weight in the query and its postings."""
    scores = np.zeros(slots)
    for query_weight, postings in terms:
        scores[postings.numbers] += query_weight * postings.weights
    return scores


def best(numbers: Integers, scores: Floats, k: int, tie_ranks: Callable[[Integers], Integers]) -> Scored:
    """The k best, by score descending and then by tie rank."""
    if len(numbers) > k:
        contenders = scores >= np.partition(scores, -k)[-k]
        numbers, scores = numbers[contenders], scores[contenders]
    order = np.lexsort((tie_ranks(numbers), -scores))[:k]
    return Scored(numbers[order], scores[order])
