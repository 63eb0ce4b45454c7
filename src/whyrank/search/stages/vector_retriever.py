"""A retriever that compares one vector for the query with one for each chunk."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np

from whyrank.index.views.feedback import rank_weights
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import AllScores, Flags, Floats, Integers, Scored
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.stage import Retriever
from whyrank.vectors.exact import batches, unit
from whyrank.vectors.scan import ChunkVectors
from whyrank.vectors.top_k import TopK

_BATCH_ESTIMATES = 32_000_000  # 128 MB of float32.


class VectorIndex(Protocol):
    """The vectors of a view's chunks: scanned, searched approximately, or on a cluster."""

    width: int

    @property
    def empty(self) -> bool: ...

    def top_k(self, queries: Floats) -> Iterator[TopK]: ...

    def rows(self, numbers: Integers) -> Floats: ...

    def scores_of(self, query: Floats, numbers: Integers) -> Floats: ...

    def cut(self, numbers: Integers) -> Flags:
        """Which of these chunks the model did not read to the end."""

    def cut_short(self) -> tuple[int, int]:
        """How many such chunks there are, and the number of the first."""


def top_k_batches(queries: Sequence[Query], view: View) -> Iterator[Sequence[Query]]:
    return batches(queries, _BATCH_ESTIMATES // max(1, view.size))


class VectorRetriever(Retriever):
    """Ranks by the dot product of two vectors. A query or chunk whose vector is all zeros takes no part."""

    lexical = False
    label = "vectors"  # What explanations call this side.
    formula = "the cosine of the query's vector and the chunk's"
    by_distance = False  # Then a query's length matters.

    @property
    @abstractmethod
    def vectors(self) -> VectorIndex: ...

    @abstractmethod
    def query_vectors(self, queries: Sequence[str]) -> Floats:
        """One row for each query, which must not depend on the other queries."""

    def prepare(self) -> None:
        """Do now what the first search would wait for."""
        _ = self.vectors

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
        rows, share = self.vectors.rows(np.array(query.feedback, np.int64)), query.vector_share
        moved = (1 - share) * np.asarray(vector, np.float64)
        for row, weight in zip(rows, rank_weights(len(rows)), strict=True):
            moved += share * weight * row.astype(np.float64)
        return moved if self.by_distance else unit(moved)

    def all_scores(self, queries: Sequence[Query]) -> Iterator[AllScores]:
        vectors = self.vectors
        return (
            vectors.all_scores(self.asked(queries))
            if isinstance(vectors, ChunkVectors)
            else super().all_scores(queries)
        )

    def top_k(self, queries: Sequence[Query]) -> Iterator[TopK]:
        return self.vectors.top_k(self.asked(queries))

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        return [found.top(k) for batch in top_k_batches(queries, self.view) for found in self.top_k(batch)]

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        asked, share = self.asked([query])[0], query.vector_share
        score = float(self.vectors.scores_of(asked, np.array([number]))[0])
        working = "−distance" if self.by_distance else "Σ query × chunk"
        part = TermScore(self.part_name, score, working=f"{working}, over {len(asked)} coordinates")
        moved = f"feedback: query's vector = {1 - share:g} × its own + {share:g} × the best chunks', by 1 / rank"
        steps = (*([moved] if share else []), f"score = {self.formula}", *self.steps(query.text, number))
        return Arithmetic(score, (part,), steps, {"dimensions": len(asked)})

    def marked_terms(self, query: Query) -> Mapping[str, float]:
        return query.own_terms(self.terms(query))

    @property
    def part_name(self) -> str:
        """In brackets, which no analyzer leaves in a term."""
        return f"[{self.label}]"
