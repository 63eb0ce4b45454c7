"""One ranking from a lexical side and a vector side, with feedback from the fused ranking to both."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.model import Arithmetic, TermScore
from whyrank.retrieval.method import Method, local_view
from whyrank.retrieval.methods.lexical import Lexical
from whyrank.retrieval.rewriters.feedback import Expansion, Feedback, check_share, expanded_arithmetic, rank_weights
from whyrank.retrieval.vectors.exact import VectorMethod, unit
from whyrank.scoring.arrays import Flags, Floats, Scored

RRF_OFFSET = 60


class Side(NamedTuple):
    """One side's scores for every chunk, and the same on a scale that both sides share."""

    raw: Floats
    scaled: Floats
    shift: float = 0.0
    spread: float = 0.0  # Where it is not 0, scaled = (raw − shift) / spread.


def _linear(raw: Floats, shift: float, spread: float) -> Side:
    return Side(raw, (raw - shift) / spread, shift, spread) if spread else Side(raw, np.zeros_like(raw))


def min_max(raw: Floats, hits: Flags) -> Side:
    """
    >>> min_max(np.array([0.0, 1.0, 4.0]), np.array([False, True, True])).scaled.tolist()
    [0.0, 0.25, 1.0]
    """
    lowest = float(raw.min(initial=0.0))
    return _linear(raw, lowest, float(raw.max(initial=0.0)) - lowest)


def z_scores(raw: Floats, hits: Flags) -> Side:
    """
    >>> z_scores(np.array([1.0, 5.0]), np.array([True, True])).scaled.tolist()
    [-1.0, 1.0]
    """
    varies = len(raw) and raw.min() < raw.max()  # The deviation of equal numbers need not round to 0.
    return _linear(raw, float(raw.mean()), float(raw.std())) if varies else _linear(raw, 0.0, 0.0)


def reciprocal_ranks(raw: Floats, hits: Flags) -> Side:
    """Equal scores share the better rank. A chunk that is no hit on this side gets nothing.

    >>> (1 / reciprocal_ranks(np.array([2.0, 1.0, 2.0]), np.array([True, True, True])).scaled).round().tolist()
    [61.0, 63.0, 61.0]
    """
    ranks = 1 + np.searchsorted(np.sort(-raw[hits]), -raw)
    return Side(raw, np.where(hits, 1 / (RRF_OFFSET + ranks), 0.0))


SCALES: dict[str, tuple[Callable[[Floats, Flags], Side], str]] = {
    "minmax": (min_max, "(score − lowest) / (highest − lowest), over the eligible chunks' scores and 0"),
    "zscore": (z_scores, "(score − mean) / standard deviation, over the eligible chunks"),
    "rrf": (reciprocal_ranks, f"1 / ({RRF_OFFSET} + rank)"),
}


class _Pass(NamedTuple):
    """One search of both sides."""

    expansion: Expansion
    lexical: Side
    vector: Side
    scores: Floats
    hits: Flags


class Fusion(Method):
    """Every eligible chunk is scored, whatever k is.

    `weight` is the vector side's; the lexical side has the rest. `vector_share` is by default the feedback's `share`.
    """

    lexical = False

    def __init__(
        self,
        lexical: Lexical,
        vector: VectorMethod,
        *,
        weight: float,
        fusion: str,
        feedback: Feedback,
        vector_share: float | None = None,
    ) -> None:
        super().__init__(lexical.view)
        if not 0 <= weight <= 1:
            raise InputError(f"weight is the vector side's share, from 0 to 1, but is {weight}.")
        if fusion.lower() not in SCALES:
            raise InputError(f'There is no fusion "{fusion}". Use one of: {", ".join(SCALES)}.')
        self._lexical, self._vector, self._weight, self._feedback = lexical, vector, weight, feedback
        self._vector_share = feedback.share if vector_share is None else vector_share
        check_share("vector_share", self._vector_share)
        self._scale, self._scale_formula = SCALES[fusion.lower()]
        self._scorer = local_view(self.view, "a fused method").scorer(lexical.weighting)
        self._last_pass = lru_cache(maxsize=4)(lambda query: self._last_passes([query])[0])

    def rank(self, queries: Sequence[str], k: int, threads: int = 1) -> list[Scored]:
        vectors, rankings = self._vector.vectors, []
        for batch in vectors.batches(queries):
            passes = [self._last_pass(batch[0])] if len(batch) == 1 else self._last_passes(batch)
            rankings += [vectors.top(done.scores, k, done.hits) for done in passes]
        return rankings

    def _last_passes(self, queries: Sequence[str]) -> list[_Pass]:
        lexical, feedback, asked = self._lexical, self._feedback, self._vector.query_vectors(queries)
        passes = self._passes([feedback.expand(lexical, query, ()) for query in queries], asked)
        if not (feedback.chunks and (feedback.share or self._vector_share)):
            return passes
        bests = [self._vector.vectors.top(done.scores, feedback.chunks, done.hits).numbers.tolist() for done in passes]
        expansions = [feedback.expand(lexical, query, best) for query, best in zip(queries, bests, strict=True)]
        return self._passes(expansions, np.array(list(map(self._moved, asked, bests))))

    def _moved(self, query: Floats, best: Sequence[int]) -> Floats:
        """Rocchio's feedback: the query's vector, moved towards those of the best chunks."""
        vectors, share = self._vector.vectors, self._vector_share
        moved = (1 - share) * np.asarray(query, np.float64)
        for number, weight in zip(best, rank_weights(len(best)), strict=True):
            moved += share * weight * vectors.rows[vectors.row_of(number)].astype(np.float64)
        return unit(moved)

    def _passes(self, expansions: Sequence[Expansion], asked: Floats) -> list[_Pass]:
        vectors, weight, passes = self._vector.vectors, self._weight, []
        for expansion, query, cosines in zip(expansions, asked, vectors.scores(asked), strict=True):
            sums = self._scorer.scores(expansion.weights)[vectors.numbers]
            matched, encoded = (sums > 0) & (weight < 1), vectors.present & (weight > 0 and query.any())
            lexical, vector = self._scale(sums, matched), self._scale(cosines, encoded)
            scores = (1 - weight) * lexical.scaled + weight * vector.scaled
            passes.append(_Pass(expansion, lexical, vector, scores, matched | encoded))
        return passes

    def arithmetic(self, query: str, number: int) -> Arithmetic:
        done, row = self._last_pass(query), self._vector.vectors.row_of(number)
        words, label = expanded_arithmetic(self._lexical, done.expansion, number), self._vector.label
        sides = {"lexical": (done.lexical, 1 - self._weight), label: (done.vector, self._weight)}
        lexical, vector = (_part(f"[{name}]", side, weight, row) for name, (side, weight) in sides.items())
        steps = (
            f"score = {1 - self._weight:g} × lexical + {self._weight:g} × {label}, each as {self._scale_formula}",
            f"lexical side: {lexical.working} = {lexical.score:.6f}",
            *(f"  {step}" for step in words.steps),
            f"{label} side: {vector.working} = {vector.score:.6f}",
            *(f"  {step}" for step in (*self._vector_steps(), *self._vector.steps(query, number))),
        )
        statistics = {
            name: {"score": float(side.raw[row]), "weight": weight, "part": weight * float(side.scaled[row])}
            for name, (side, weight) in sides.items()
        }
        parts = (*_by_term(lexical, words, done.lexical, 1 - self._weight), vector)
        return Arithmetic(float(done.scores[row]), parts, steps, {**words.statistics, "sides": statistics})

    def _vector_steps(self) -> list[str]:
        share = self._vector_share if self._feedback.chunks else 0.0
        moved = f"feedback: query's vector = {1 - share:g} × its own + {share:g} × the best chunks', by 1 / rank"
        return [*([moved] if share else []), f"score = {self._vector.formula}"]

    def query_terms(self, query: str) -> Mapping[str, float]:
        """Without the feedback terms, which would mark nearly every word of the best hits as a match."""
        return self._lexical.query_terms(query)

    def unknown_terms(self, query: str) -> list[str]:
        return self._lexical.unknown_terms(query)

    def reason(self, query: str, scored: Scored) -> str | None:
        return (self._vector if self._weight else self._lexical).reason(query, scored)

    def provenance(self) -> dict[str, Any]:
        return self._lexical.provenance() | self._vector.provenance()

    def warnings(self) -> list[str]:
        return self._lexical.warnings() + self._vector.warnings()

    def outdated(self) -> bool:
        return self._lexical.outdated() or self._vector.outdated()


def _part(name: str, side: Side, weight: float, row: int) -> TermScore:
    raw, scaled = float(side.raw[row]), float(side.scaled[row])
    if side.spread:
        working = f"{weight:g} × ({raw:.6f} {'+' if side.shift < 0 else '−'} {abs(side.shift):.6f}) / {side.spread:.6f}"
    elif scaled:
        working = f"{weight:g} × 1 / ({RRF_OFFSET} + rank {1 / scaled - RRF_OFFSET:.0f})"
    else:
        working = "nothing from this side"
    return TermScore(name, weight * scaled, working=working)


def _by_term(whole: TermScore, words: Arithmetic, side: Side, weight: float) -> list[TermScore]:
    """The lexical side's part, term by term. A rank is no sum, so its part is shared out as the side's score is."""
    factor = weight / side.spread if side.spread else whole.score / (words.score or math.inf)
    terms = [
        replace(term, score=factor * term.score, working=f"{factor:.6g} × {term.working}") if term.score else term
        for term in words.terms
    ]
    if side.shift:
        terms.append(TermScore("[lexical mean]", -factor * side.shift, working=f"−{factor:.6g} × {side.shift:.6f}"))
    return terms
