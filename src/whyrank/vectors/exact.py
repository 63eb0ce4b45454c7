"""Vector arithmetic that gives the same bits everywhere.

BLAS adds products in an order that depends on a row's place, the batch, the threads and the processor, and so rounds
differently. Here every vector is first rounded to a grid on which no product or partial sum needs more than the 53
bits of a float64. Nothing is then rounded, and every order of addition gives the same bits.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whyrank import progress
from whyrank.index.views.view import LocalView
from whyrank.scoring.arrays import AllScores, Flags, Floats, Integers, Scored
from whyrank.scoring.plain import best
from whyrank.scoring.scorer import Q

Vectors: TypeAlias = NDArray[np.floating[Any]]  # One in each row.

_BATCH_QUERIES = 64
_BATCH_SCORES = 8_000_000


def on_grid(vectors: Floats) -> Floats:
    """Each row rounded to about seven digits of its largest coordinate. The result fits a float32 exactly.

    >>> on_grid(np.array([[0.5, 1.0, 1e-9]])).tolist()
    [[0.5, 1.0, 0.0]]
    """
    vectors = np.asarray(vectors, np.float64)
    bits = min(24, (53 - vectors.shape[-1].bit_length()) // 2)
    _, exponents = np.frexp(np.abs(vectors).max(axis=-1, keepdims=True, initial=0.0))
    rounded: Floats = np.ldexp(np.rint(np.ldexp(vectors, bits - exponents)), exponents - bits)
    return rounded


def divisors(vectors: Vectors) -> Vectors:
    """What brings each row to length 1, as a column; 1 for a row of zeros. No row's value depends on another row."""
    lengths = np.sqrt(np.square(vectors, order="C").sum(axis=-1, keepdims=True))
    return np.where(lengths == 0, 1, lengths)


def unit(vectors: Vectors) -> Floats:
    """Each row at length 1; a row of zeros stays so.

    >>> unit(np.array([[3.0, 4.0], [0.0, 0.0]])).tolist()
    [[0.6, 0.8], [0.0, 0.0]]
    """
    vectors = np.asarray(vectors, np.float64)
    return np.asarray(vectors / divisors(vectors))


class ChunkRows:
    """One row for each of `view.numbers`. Rows are thus in order of document id and start, which breaks ties."""

    def __init__(self, view: LocalView) -> None:
        self.numbers = view.numbers

    def row_of(self, number: int) -> int:
        return int(self.rows_of(np.array([number]))[0])

    def rows_of(self, numbers: Integers) -> Integers:
        return self._by_number[np.searchsorted(self.numbers, numbers, sorter=self._by_number)]

    @cached_property
    def _by_number(self) -> Integers:
        return np.argsort(self.numbers)

    def top(self, scores: Floats, k: int, among: Flags | None = None) -> Scored:
        """The k best chunks, given a score for each row."""
        rows = np.arange(len(scores)) if among is None else np.flatnonzero(among)
        chosen = best(rows, scores[rows], k, lambda rows: rows)
        return Scored(self.numbers[chosen.numbers], chosen.scores)

    def batches(self, queries: Sequence[Q]) -> Iterator[Sequence[Q]]:
        return batches(queries, _BATCH_SCORES // max(1, len(self.numbers)))


class EveryScore:
    """A `TopK` from a score for each row."""

    def __init__(self, rows: ChunkRows, found: AllScores) -> None:
        self._rows, self._found = rows, found

    def top(self, k: int) -> Scored:
        return self._rows.top(self._found.scores, k, self._found.hits)

    def lowest(self, floor: float = 0.0) -> float:
        return float(self._found.scores.min(initial=floor))

    def scores(self, numbers: Integers) -> Floats:
        return self._found.scores[self._rows.rows_of(numbers)]


def batches(queries: Sequence[Q], most: int) -> Iterator[Sequence[Q]]:
    """As many queries at a time as keeps their scores small in memory."""
    size = max(1, min(_BATCH_QUERIES, most))
    with progress.task("Searching", len(queries)) as advance:
        for start in range(0, len(queries), size):
            batch = queries[start : start + size]
            yield batch
            advance(len(batch))
