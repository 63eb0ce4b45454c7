"""What BM25F scores: a view whose counts and lengths are weighted by field."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from whyrank.index.fields import FieldWeights, field_text, unweighted, weighted
from whyrank.index.view import View
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Bm25, Weighting


class ByField(NamedTuple):
    """A tf or a length: what no weighted field holds, and what each one does."""

    rest: int
    fields: list[int]


class WeightedView(ABC):
    """Its methods mean what those of `View` do. What concerns one chunk is worked out from the stored document."""

    average_length: float

    def __init__(self, view: View, weights: FieldWeights) -> None:
        self.view, self.weights, self.size = view, weights, view.size

    @abstractmethod
    def dfs(self, terms: Sequence[str]) -> list[int]:
        """How many eligible chunks have a weighted tf above 0."""

    @abstractmethod
    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]: ...

    @abstractmethod
    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats: ...

    def tfs(self, number: int, terms: Sequence[str]) -> list[float]:
        return [weighted(*counts, self.weights) for counts in self.by_field(number, terms)[1]]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        return np.array([weighted(*self.by_field(number, ())[0], self.weights) for number in numbers.tolist()], float)

    def by_field(self, number: int, terms: Sequence[str]) -> tuple[ByField, list[ByField]]:
        """One chunk's length, and each term's tf."""
        view, chunk = self.view, self.view.chunk(number)
        texts = [field_text(chunk.document, chunk.start, chunk.end, name, view.settings) for name, _ in self.weights]
        counters = [Counter(view.settings.analyzer.terms(field.text)) for field in texts]

        def divided(whole: int, counts: list[int]) -> ByField:
            return ByField(unweighted(whole, zip(counts, (field.indexed for field in texts), strict=True)), counts)

        length = divided(int(view.lengths(np.array([number]), Bm25())[0]), [counter.total() for counter in counters])
        tfs = zip(terms, view.tfs(number, terms), strict=True)
        return length, [divided(tf, [counter[term] for counter in counters]) for term, tf in tfs]
