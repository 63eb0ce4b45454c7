"""What an experiment needs of anything that ranks: one of our methods, a user's function or a saved run."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from whyrank import limits
from whyrank.errors import InputError
from whyrank.evaluation.cases import WHERE, Case, own_policy, written
from whyrank.evaluation.measures import Measure, parse_measure
from whyrank.index.policy import Policy
from whyrank.index.views.view import View
from whyrank.search.diagnosis.names import Skipped
from whyrank.search.diagnosis.outside import Outside
from whyrank.search.passages import Retrieved
from whyrank.search.pipeline.method import Method
from whyrank.search.selection import DEFAULT_K as DEFAULT_K
from whyrank.search.selection import NO_OPTIONS, SearchOptions
from whyrank.text.quotes import respelt_place

# How far down a ranking is read: what k, a budget of words and the measures each ask for.

FULL_DEPTH = 1000  # The documents that a measure without a cutoff sees, as in a TREC run.
_AT_K = re.compile(r"@\s*k\s*$", re.IGNORECASE)


@dataclass(frozen=True)
class Cutoffs:
    """`k` is None only beside a budget, which then alone decides how many hits are read."""

    k: int | None
    options: SearchOptions = NO_OPTIONS
    context: int | None = None  # If given, the prompt's context is measured: k hits, with so many neighbours.
    count: Callable[[str], Any] | None = None  # The user's tokenizer, by which a context meets its budget.
    # Whether a query's own document, which has its id, is taken from its hits. None: if the queries are documents.
    ignore_identical_ids: bool | None = None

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
        if measure.of_support:
            return 1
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


_KEPT_TEXTS = 256
_SAMPLED_CASES = 200


class Scope(NamedTuple):
    """What one policy lets a case see."""

    view: View | None  # None where there is no index to look documents up in.
    method: Method | None = None  # None where only the results can be seen.


Narrow = Callable[[Policy], Scope]  # The scope under a case's own policy, on top of the experiment's.


class Retriever(ABC):
    unbounded_depth = False  # Whether it ranks as deep as it is asked, so that a measure needs some cutoff.
    knows_its_chunks = False  # Whether the chunks of somebody else's store were given.

    def __init__(self, name: str, scope: Scope, narrow: Narrow | None = None) -> None:
        self.name, self.view, self.method = name, scope.view, scope.method
        self.unusable: dict[str, str] = {}  # By case id, why its own policy could not be applied.
        self.failed: dict[str, str] = {}  # By case id, why it could not be asked. Such a case is not measured.
        self.absent: set[str] = set()  # The ids of the cases that a saved run was never asked.
        self.skipped: Callable[[str], Skipped | None] | None = None  # Why a labelled file is no document.
        self.is_left_out: Callable[[str], bool] = lambda name: False  # Whether it is a source's file, but no document.
        self.text_of = lru_cache(_KEPT_TEXTS)(self._text_of)
        self._scope, self._narrow = scope, narrow
        self._scopes: dict[Policy, Scope] = {}

    def scope(self, case: Case) -> Scope:
        if not written(case, WHERE):
            return self._scope
        try:
            if (policy := own_policy(case)) not in self._scopes:
                if self._narrow is None and self.view:
                    raise InputError("Only eval and compare apply a case's own policy.")
                self._scopes[policy] = self._narrow(policy) if self._narrow else self._scope
        except InputError as error:
            self.unusable[case.id] = str(error)
            return self._scope
        return self._scopes[policy]

    @abstractmethod
    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        """By case id, at least as deep as the cutoffs and the measures need."""

    def settled(self, cutoffs: Cutoffs, cases: Sequence[Case]) -> Cutoffs:
        """As in BEIR, queries that are documents do not find themselves. An equal id alone may be a coincidence."""
        if cutoffs.ignore_identical_ids is not None:
            return cutoffs
        named = [(case, text) for case in cases[:_SAMPLED_CASES] if (text := self.text_of(case.id)) and case.query]
        same = [
            case for case, text in named if _is_copy(case.query, text) and (case.relevant or {}).get(case.id, 0) < 1
        ]
        return replace(cutoffs, ignore_identical_ids=2 * len(same) > len(named))

    def has_passages(self) -> bool:
        """Whether it is known what text its hits hold."""
        return self.has_text()

    def has_text(self) -> bool:
        return self.view is not None

    def _text_of(self, doc_id: str) -> str | None:
        document = self.view.document(doc_id) if self.view else None
        return document.text if document else None

    def outside(self, case: Case, hits: Retrieved, cutoffs: Cutoffs, k: int, has_passages: bool) -> Outside | None:
        """How a retriever that is not ours can be looked into, for one case."""
        return None

    def expect_misses(self, missed: Sequence[tuple[Case, Outside]]) -> None:
        """It is told of all the cases that are about to be diagnosed."""
        return

    def withheld(self, case: Case) -> Sequence[str]:
        """The documents that it returned, and that were dropped because the policy excludes them."""
        return ()

    def untraced(self, case: Case) -> Sequence[str]:
        """The hits that it returned, and that belong to no known document."""
        return ()

    def returned(self, retrieved: Retrieved, listed: int) -> Sequence[str]:
        """The documents that would reach the user."""
        return retrieved.doc_ids[:listed]

    def provenance(self) -> dict[str, Any]:
        return {}

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        return []


def without_document(retrieved: Retrieved, doc_id: str) -> Retrieved:
    return retrieved.keeping(lambda other: other != doc_id) if doc_id in retrieved.doc_ids else retrieved


def _is_copy(query: str, text: str) -> bool:
    """A query may have the document's title before its text."""
    shorter, longer = sorted([query, text], key=len)
    return 2 * len(shorter) > len(longer) and respelt_place(shorter, longer) is not None
