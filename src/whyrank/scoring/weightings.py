"""The lexical formulas.

Every lexical score is a sum, over the query's distinct terms in `summing_order`, of the term's weight in the query
times its weight in the chunk. A weighting gives those two; nothing else in the package holds a lexical formula.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from whyrank.errors import InputError
from whyrank.scoring.arrays import Floats

# A posting's mark: whether its term stands only in the chunk's text, in its lead, or there in the term that it defines.
IN_TEXT, IN_LEAD, IN_NAME = range(3)
MARKS = {"title": IN_LEAD, "context": IN_LEAD, "term": IN_NAME}  # Of a lead's fields, in their order.

MAX_K1 = 1e6  # Far past the point where saturation ends, and far short of overflow.


def bm25_idf(df: int, chunks: int) -> float:
    """A term in half the chunks weighs ln 2, not 0.

    >>> round(bm25_idf(df=1, chunks=2), 6)
    0.693147
    """
    _check_df(df, chunks)
    return math.log(1 + (chunks - df + 0.5) / (df + 0.5))


def smoothed_idf(df: int, chunks: int) -> float:
    """A term in every chunk weighs 1, not 0.

    >>> round(smoothed_idf(df=1, chunks=2), 6)
    1.405465
    """
    _check_df(df, chunks)
    return math.log((chunks + 1) / (df + 1)) + 1


def bm25_weight(tf: Any, idf: Any, length: Any, average: float, k1: float, b: float, bonus: Any = 0.0) -> Any:
    """For arrays or single numbers: the kernels compile this very function, as they do `tfidf_weight`.

    >>> bm25_weight(tf=2.0, idf=1.0, length=2.0, average=2.0, k1=1.2, b=0.75)
    1.375
    """
    return idf * (tf * (k1 + 1) / (tf + k1 * (1 - b + b * length / average)) + bonus)


def tfidf_weight(tf: Any, idf: Any, length: Any) -> Any:
    return tf * idf / length


def summing_order(dfs: Mapping[str, int]) -> list[str]:
    """The known terms: rarest first, then by code point. Floats must be added in one order to give the same bits.

    >>> summing_order({"clay": 2, "zebra": 0, "kiln": 1, "ash": 2})
    ['kiln', 'ash', 'clay']
    """
    return sorted((term for term, df in dfs.items() if df), key=lambda term: (dfs[term], term))


def _check_df(df: int, chunks: int) -> None:
    if not 0 <= df <= chunks:
        raise InputError(f"df must lie between 0 and N = {chunks}, but is {df}.")


class Weighting(ABC):
    uses_norms: ClassVar[bool] = False  # Whether a chunk's length is that of its vector, not its number of terms.
    step: ClassVar[float] = 0.0  # The least by which unequal scores differ.
    formula: ClassVar[tuple[str, ...]]

    @property
    def bonuses(self) -> tuple[float, float, float] | None:
        """What each mark adds to a posting's weight, in idfs. None if the lead counts as the text does."""
        return None

    @abstractmethod
    def idf(self, df: int, chunks: int) -> float: ...

    @abstractmethod
    def in_query(self, counts: list[float], idfs: Sequence[float]) -> list[float]:
        """The weights of a query's known terms."""

    @abstractmethod
    def in_chunks(self, tf: Floats, idf: float | Floats, lengths: Floats, average: float, marks: Any = None) -> Floats:
        """The weight of each posting. Their `marks` are needed if there are `bonuses`."""

    def inputs(self, counts: Sequence[float], idfs: Sequence[float], length: float, average: float) -> dict[str, float]:
        """What a reader needs beside N, tf and df to redo the arithmetic."""
        return {}

    @abstractmethod
    def working(self, query_weight: float, tf: float, idf: float, length: float, average: float) -> str:
        """One term's product, written out."""


@dataclass(frozen=True, kw_only=True)
class Bm25(Weighting):
    k1: float = 1.2
    b: float = 0.75
    lead_bonus: float = 0.0
    name_bonus: float = 0.0  # On top of that.

    formula = (
        "score = Σ count in query × idf × tf × (k1 + 1) / (tf + k1 × (1 − b + b × length / average length))",
        "idf = ln(1 + (N − df + 0.5) / (df + 0.5))",
    )

    def __post_init__(self) -> None:
        if not 0 <= self.k1 <= MAX_K1:
            raise InputError(f"k1 must lie between 0 and {MAX_K1:,.0f}, but is {self.k1}. The usual value is 1.2.")
        if not 0 <= self.b <= 1:
            raise InputError(f"b must lie between 0 and 1, but is {self.b}. The usual value is 0.75.")
        if not (0 <= self.lead_bonus <= MAX_K1 and 0 <= self.name_bonus <= MAX_K1):
            raise InputError(f"lead_bonus and name_bonus must lie between 0 and {MAX_K1:,.0f}.")

    @property
    def bonuses(self) -> tuple[float, float, float] | None:
        return (0.0, self.lead_bonus, both) if (both := self.lead_bonus + self.name_bonus) else None

    def idf(self, df: int, chunks: int) -> float:
        return bm25_idf(df, chunks)

    def in_query(self, counts: list[float], idfs: Sequence[float]) -> list[float]:
        return counts

    def in_chunks(self, tf: Floats, idf: float | Floats, lengths: Floats, average: float, marks: Any = None) -> Floats:
        bonus = np.take(self.bonuses, marks) if self.bonuses else 0.0
        weights: Floats = bm25_weight(tf, idf, lengths, average, self.k1, self.b, bonus)
        return weights

    def inputs(self, counts: Sequence[float], idfs: Sequence[float], length: float, average: float) -> dict[str, float]:
        return {"length": length, "average_length": average, "k1": self.k1, "b": self.b}

    def working(self, query_weight: float, tf: float, idf: float, length: float, average: float) -> str:
        saturation = f"{tf:.10g} + {self.k1:g} × ({1 - self.b:g} + {self.b:g} × {length:.10g} / {average:.7g})"
        return f"{query_weight:.7g} × {idf:.6f} × {tf:.10g} × {self.k1 + 1:g} / ({saturation})"


@dataclass(frozen=True)
class TfIdf(Weighting):
    uses_norms = True
    formula = (
        "score = Σ (count in query × idf / query length) × (tf × idf / length)",
        "idf = ln((N + 1) / (df + 1)) + 1; a length is √Σ (tf × idf)² over all the known terms of that text",
    )

    def idf(self, df: int, chunks: int) -> float:
        return smoothed_idf(df, chunks)

    def in_query(self, counts: list[float], idfs: Sequence[float]) -> list[float]:
        length = self.query_length(counts, idfs)
        return [count * idf / length for count, idf in zip(counts, idfs, strict=True)]

    @staticmethod
    def query_length(counts: Sequence[float], idfs: Sequence[float]) -> float:
        # fsum, since sum() and hypot() round differently from one Python version to the next.
        return math.sqrt(math.fsum([(count * idf) ** 2 for count, idf in zip(counts, idfs, strict=True)]))

    def in_chunks(self, tf: Floats, idf: float | Floats, lengths: Floats, average: float, marks: Any = None) -> Floats:
        weights: Floats = tfidf_weight(tf, idf, lengths)
        return weights

    def inputs(self, counts: Sequence[float], idfs: Sequence[float], length: float, average: float) -> dict[str, float]:
        return {"length": length, "query_length": self.query_length(counts, idfs)}

    def working(self, query_weight: float, tf: float, idf: float, length: float, average: float) -> str:
        return f"{query_weight:.6f} × ({tf} × {idf:.6f} / {length:.6f})"


@dataclass(frozen=True)
class Keyword(Weighting):
    step = 1.0
    formula = ("score = the number of distinct query terms in the chunk",)

    def idf(self, df: int, chunks: int) -> float:
        return 1.0

    def in_query(self, counts: list[float], idfs: Sequence[float]) -> list[float]:
        return [1.0] * len(counts)

    def in_chunks(self, tf: Floats, idf: float | Floats, lengths: Floats, average: float, marks: Any = None) -> Floats:
        return np.ones_like(tf)

    def working(self, query_weight: float, tf: float, idf: float, length: float, average: float) -> str:
        return "present"
