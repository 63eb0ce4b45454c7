"""Exact search over one vector for each chunk.

BLAS adds products in an order that depends on a row's place, the batch, the threads and the processor, and so rounds
differently. Here every vector is first rounded to a grid on which no product or partial sum needs more than the 53
bits of a float64. Nothing is then rounded, and every order of addition gives the same bits.
"""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from whyrank import progress
from whyrank.index.local import LocalView
from whyrank.model import Arithmetic, TermScore
from whyrank.retrieval.pipeline.parts import AllScores, Retriever
from whyrank.retrieval.pipeline.query import Query
from whyrank.retrieval.rewriters.feedback import rank_weights
from whyrank.scoring.arrays import Flags, Floats, Integers, Scored
from whyrank.scoring.plain import best

Vectors: TypeAlias = NDArray[np.floating[Any]]  # One in each row.

_BLOCK_ROWS = 1024  # Rows are kept as float32, and widened a block at a time.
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
        return int(self._by_number[np.searchsorted(self.numbers, number, sorter=self._by_number)])

    @cached_property
    def _by_number(self) -> Integers:
        return np.argsort(self.numbers)

    def top(self, scores: Floats, k: int, among: Flags | None = None) -> Scored:
        """The k best chunks, given a score for each row."""
        rows = np.arange(len(scores)) if among is None else np.flatnonzero(among)
        chosen = best(rows, scores[rows], k, lambda rows: rows)
        return Scored(self.numbers[chosen.numbers], chosen.scores)

    def batches(self, queries: Sequence[Query]) -> Iterator[Sequence[Query]]:
        """As many queries at a time as keeps their scores small in memory."""
        size = max(1, min(_BATCH_QUERIES, _BATCH_SCORES // max(1, len(self.numbers))))
        with progress.task("Searching", len(queries)) as advance:
            for start in range(0, len(queries), size):
                batch = queries[start : start + size]
                yield batch
                advance(len(batch))


class ChunkVectors(ChunkRows):
    """Each row holds its chunk's vector, on the grid."""

    def __init__(self, view: LocalView, vectors: Vectors) -> None:
        super().__init__(view)
        self.rows = np.empty(vectors.shape, np.float32)
        for block in self._blocks():
            self.rows[block] = on_grid(vectors[block])
        self.present: Flags = np.count_nonzero(self.rows, axis=1) > 0  # A row of zeros says nothing of its chunk.

    def _blocks(self) -> Iterator[slice]:
        return (slice(start, start + _BLOCK_ROWS) for start in range(0, len(self.rows), _BLOCK_ROWS))

    def scores(self, queries: Floats) -> Floats:
        """For each query vector, its dot product with every row."""
        rounded, scores = on_grid(queries), np.zeros((len(queries), len(self.rows)))
        for block in self._blocks():
            scores[:, block] += rounded @ self.rows[block].astype(np.float64).T  # Added to 0, so that none is -0.
        return scores

    def score(self, query: Floats, row: int) -> float:
        """One entry of `scores`."""
        return float(on_grid(query) @ self.rows[row].astype(np.float64)) + 0.0


class VectorRetriever(Retriever):
    """Ranks by the dot product of two vectors. A query or chunk whose vector is all zeros takes no part."""

    lexical = False
    label = "vectors"  # What explanations call this side.
    formula = "the cosine of the query's vector and the chunk's"

    @property
    @abstractmethod
    def vectors(self) -> ChunkVectors: ...

    @abstractmethod
    def query_vectors(self, queries: Sequence[str]) -> Floats:
        """One row for each query, which must not depend on the other queries."""

    def steps(self, query: str, number: int) -> tuple[str, ...]:
        """Lines for an explanation: where the two vectors came from."""
        return ()

    def asked(self, queries: Sequence[Query]) -> Floats:
        """The queries' vectors, after any feedback."""
        return np.array(list(map(self._moved, queries, self.query_vectors([query.text for query in queries]))))

    def _moved(self, query: Query, vector: Floats) -> Floats:
        """Rocchio's feedback: the query's vector, moved towards those of the best chunks."""
        if query.feedback is None:
            return vector
        vectors, share = self.vectors, query.vector_share
        moved = (1 - share) * np.asarray(vector, np.float64)
        for number, weight in zip(query.feedback, rank_weights(len(query.feedback)), strict=True):
            moved += share * weight * vectors.rows[vectors.row_of(number)].astype(np.float64)
        return unit(moved)

    def all_scores(self, queries: Sequence[Query]) -> Iterator[AllScores]:
        asked = self.asked(queries)
        for query, scores in zip(asked, self.vectors.scores(asked), strict=True):
            yield AllScores(scores, self.vectors.present & query.any())

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        vectors = self.vectors
        return [
            vectors.top(scores, k, hits)
            for batch in vectors.batches(queries)
            for scores, hits in self.all_scores(batch)
        ]

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        asked, share = self.asked([query])[0], query.vector_share
        score = self.vectors.score(asked, self.vectors.row_of(number))
        part = TermScore(self.part_name, score, working=f"Σ query × chunk, over {len(asked)} coordinates")
        moved = f"feedback: query's vector = {1 - share:g} × its own + {share:g} × the best chunks', by 1 / rank"
        steps = (*([moved] if share else []), f"score = {self.formula}", *self.steps(query.text, number))
        return Arithmetic(score, (part,), steps, {"dimensions": len(asked)})

    def marked_terms(self, query: Query) -> Mapping[str, float]:
        return query.own_terms(self.terms(query))

    @property
    def part_name(self) -> str:
        """In brackets, which no analyzer leaves in a term."""
        return f"[{self.label}]"
