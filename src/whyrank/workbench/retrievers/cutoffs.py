"""How far down a ranking is read: what k, a budget of words and the measures each ask for."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from whyrank import limits
from whyrank.evaluation.measures import Measure, parse_measure
from whyrank.retrieval.selection import NO_OPTIONS, SearchOptions

DEFAULT_K = 10
FULL_DEPTH = 1000  # The documents that a measure without a cutoff sees, as in a TREC run.
_AT_K = re.compile(r"@\s*k\s*$", re.IGNORECASE)


@dataclass(frozen=True)
class Cutoffs:
    """`k` is None only beside a budget, which then alone decides how many hits are read."""

    k: int | None
    options: SearchOptions = NO_OPTIONS
    context: int | None = None  # If given, the prompt's context is measured: k hits, with so many neighbours.
    count: Callable[[str], Any] | None = None  # The user's tokenizer, by which a context meets its budget.
    ignore_identical_ids: bool = False  # Whether a query's own document, which has its id, is taken from its hits.

    @property
    def budget(self) -> int | None:
        return self.options.budget

    @property
    def of_hits(self) -> "Cutoffs":
        """For retrieving. A context is made of k hits, and only then meets the budget."""
        if self.context is None:
            return self
        return replace(self, options=replace(self.options, budget=None), context=None, count=None)

    def measure(self, name: str, rel: int) -> Measure:
        """
        >>> Cutoffs(3).measure("r@k", 1).name, Cutoffs(None, SearchOptions(budget=50)).measure("r@k", 1).name
        ('R@3', 'R')
        """
        return parse_measure(_AT_K.sub(f"@{self.k}" if self.k else "", str(name)), rel=rel)

    def default_measures(self, *, spans: bool) -> list[str]:
        ordered = "@k" if self.k else f"@{DEFAULT_K}"
        return [*(["SpanRecall@k", "Words@k"] if spans else []), f"nDCG{ordered}", f"RR{ordered}", "R@k"]

    def cutoff(self, measure: Measure) -> int:
        """Without a cutoff of its own, a measure over chunks reads the listed hits."""
        if measure.k:
            return measure.k
        if measure.family.over_chunks:
            return self.k or limits.K
        return limits.K if self.budget else FULL_DEPTH

    def depth(self, measures: Sequence[Measure]) -> tuple[int, int]:
        """The numbers of chunks and of documents to retrieve."""
        chunks = [self.cutoff(measure) for measure in measures if measure.family.over_chunks]
        documents = [self.cutoff(measure) for measure in measures if not measure.family.over_chunks]
        return max([self.k or limits.K, *chunks]), max(documents, default=1)

    def __str__(self) -> str:
        budget = f"a budget of {self.budget:,} {'tokens' if self.count else 'words'}" if self.budget else ""
        parts = {
            " and ".join(filter(None, [f"k={self.k}" if self.k else "", budget])): True,
            "however many hits fit": not self.k,
            "collapsed": self.options.collapse,
            f"as a context with {self.context} on each side of a hit": self.context is not None,
            "without each query's own document": self.ignore_identical_ids,
        }
        return ", ".join(part for part, holds in parts.items() if holds)
