"""The plain path: add up every posting with NumPy. The compiled path must agree with it bit for bit."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from whyrank.scoring.arrays import Flags, Floats, Integers, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.weightings import Weighting

if TYPE_CHECKING:
    from whyrank.scoring.segments import SegmentTable


class WeightedPostings(NamedTuple):
    """The eligible chunks that hold one term, in ascending order, and the term's weight in each."""

    idf: float
    numbers: Integers
    weights: Floats


class Corpus(Protocol):
    """What both paths score: the eligible chunks of an index."""

    slots: int  # Chunk numbers lie below this.
    size: int  # N.

    @property
    def average_length(self) -> float: ...

    @property
    def lengths(self) -> Integers | Floats:
        """Each chunk's count of terms, which weights on fields may make a fraction, as they may a term's count."""

    def norms(self) -> Floats:
        """Each chunk's tf × idf vector length."""

    def postings(self, terms: Sequence[str]) -> tuple[list[int], Integers, Integers | Floats]:
        """The terms' bounds, then end to end each term's eligible chunks, ascending, and its counts there."""

    def marks(self, terms: Sequence[str], bounds: Sequence[int], numbers: Integers) -> Integers:
        """The mark of each of those postings."""

    def meeting(self, condition: Condition) -> Flags:
        """Which chunks are eligible and meet the condition."""

    def tie_ranks(self, numbers: Integers) -> Integers:
        """Numbers that put these chunks in order of document id and start."""

    @property
    def bits(self) -> Integers | None:
        """For the kernels: a bit for each chunk, set if it is eligible. None if all are."""

    @property
    def table(self) -> "SegmentTable | None":
        """The segments as the kernels read them, once enough queries have come to repay the compiled path."""

    def count_queries(self, queries: int) -> None: ...


def weighted_postings(
    corpus: Corpus, terms: Sequence[str], weighting: Weighting, lengths: Floats | Integers
) -> list[WeightedPostings]:
    """`lengths` are those that the weighting measures, of all the chunks."""
    bounds, numbers, counts = corpus.postings(terms)
    dfs = [end - start for start, end in pairwise(bounds)]
    idfs = [weighting.idf(df, corpus.size) for df in dfs]
    own_lengths = lengths.take(numbers).astype(float)
    marks = corpus.marks(terms, bounds, numbers) if weighting.bonuses else None
    tfs, own_idfs = counts.astype(float), np.array(idfs).repeat(dfs)
    weights = weighting.in_chunks(tfs, own_idfs, own_lengths, corpus.average_length, marks)
    parts = (slice(start, end) for start, end in pairwise(bounds))
    return [WeightedPostings(idf, numbers[part], weights[part]) for idf, part in zip(idfs, parts, strict=True)]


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
