"""Ways to put the scores of different retrievers on one scale, and to write a scaled score out."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from whyrank.model import Arithmetic, TermScore
from whyrank.scoring.arrays import Flags, Floats

RRF_OFFSET = 60


class Side(NamedTuple):
    """One side's scores for every chunk, and the same on a scale that both sides share."""

    raw: Floats
    scaled: Floats
    shift: float = 0.0
    spread: float = 0.0  # Where it is not 0, scaled = (raw − shift) / spread.


def linear(raw: Floats, shift: float, spread: float) -> Side:
    return Side(raw, (raw - shift) / spread, shift, spread) if spread else Side(raw, np.zeros_like(raw))


def min_max(raw: Floats, hits: Flags) -> Side:
    """
    >>> min_max(np.array([0.0, 1.0, 4.0]), np.array([False, True, True])).scaled.tolist()
    [0.0, 0.25, 1.0]
    """
    lowest = float(raw.min(initial=0.0))
    return linear(raw, lowest, float(raw.max(initial=0.0)) - lowest)


def from_lowest(raw: Floats, lowest: float, highest: float) -> Side:
    """A chunk without a vector counts as the lowest, though its 0 may lie far below every cosine.

    >>> from_lowest(np.array([0.0, 0.625, 1.0]), 0.5, 1.0).scaled.tolist()
    [0.0, 0.25, 1.0]
    """
    return linear(np.maximum(raw, lowest) if lowest > 0 else raw, lowest, highest - lowest)


def z_scores(raw: Floats, hits: Flags) -> Side:
    """
    >>> z_scores(np.array([1.0, 5.0]), np.array([True, True])).scaled.tolist()
    [-1.0, 1.0]
    """
    varies = len(raw) and raw.min() < raw.max()  # The deviation of equal numbers need not round to 0.
    return linear(raw, float(raw.mean()), float(raw.std())) if varies else linear(raw, 0.0, 0.0)


def reciprocal_ranks(raw: Floats, hits: Flags) -> Side:
    """Equal scores share the better rank. A chunk that is no hit on this side gets nothing.

    >>> (1 / reciprocal_ranks(np.array([2.0, 1.0, 2.0]), np.array([True, True, True])).scaled).round().tolist()
    [61.0, 63.0, 61.0]
    """
    ranks = 1 + np.searchsorted(np.sort(-raw[hits]), -raw)
    return Side(raw, np.where(hits, 1 / (RRF_OFFSET + ranks), 0.0))


_MIN_MAX = "(score − lowest) / (highest − lowest), over the eligible chunks' scores and"
SCALES: dict[str, tuple[Callable[[Floats, Flags], Side], str]] = {
    "minmax": (min_max, f"{_MIN_MAX} 0"),
    "strength": (min_max, f"{_MIN_MAX} that of unrelated texts"),  # With weights that each query sets.
    "zscore": (z_scores, "(score − mean) / standard deviation, over the eligible chunks"),
    "rrf": (reciprocal_ranks, f"1 / ({RRF_OFFSET} + rank)"),
}


def weighted_part(name: str, side: Side, weight: float, row: int) -> TermScore:
    raw, scaled = float(side.raw[row]), float(side.scaled[row])
    if side.spread:
        working = f"{weight:g} × ({raw:.6f} {'+' if side.shift < 0 else '−'} {abs(side.shift):.6f}) / {side.spread:.6f}"
    elif scaled:
        working = f"{weight:g} × 1 / ({RRF_OFFSET} + rank {1 / scaled - RRF_OFFSET:.0f})"
    else:
        working = "nothing from this side"
    return TermScore(name, weight * scaled, working=working)


def by_term(whole: TermScore, words: Arithmetic, side: Side, weight: float, shift: str) -> list[TermScore]:
    """A side's part, term by term. A rank is no sum, so its part is shared out as the side's score is."""
    factor = weight / side.spread if side.spread else whole.score / (words.score or math.inf)
    terms = [
        replace(term, score=factor * term.score, working=f"{factor:.6g} × {term.working}") if term.score else term
        for term in words.terms
    ]
    if side.shift:
        terms.append(TermScore(shift, -factor * side.shift, working=f"−{factor:.6g} × {side.shift:.6f}"))
    return terms
