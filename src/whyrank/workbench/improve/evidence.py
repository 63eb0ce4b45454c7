"""What remedies are proposed from: the misses of the starting setup, and a sample of the documents."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from whyrank.evaluation.cases import Case
from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.search.selection import SearchOptions, select
from whyrank.search.suggestions import suggestions
from whyrank.text.dropped import dropped_words
from whyrank.workbench.audit.reading import Sample
from whyrank.workbench.experiments.case_result import Miss
from whyrank.workbench.improve.selection import Ids
from whyrank.workbench.improve.setups import Setup
from whyrank.workbench.improve.trials import Trials
from whyrank.workbench.retrievers.retriever import DEFAULT_K


class Evidence:
    def __init__(self, trials: Trials, start: Setup) -> None:
        self.trials, self.method, self.cases = trials, trials.method(start), trials.objective.cases
        self._start = start

    @cached_property
    def misses(self) -> Mapping[str, Sequence[Miss]]:
        return {case.id: case.misses for case in self.trials.run(self._start).cases}

    @cached_property
    def sample(self) -> Sample:
        return Sample(self.method.view)

    @cached_property
    def misspelt(self) -> Ids:
        return self._cases_where(lambda case: bool(suggestions(self.method, case.query)))

    @cached_property
    def with_dropped_words(self) -> Ids:
        return self._cases_where(lambda case: bool(dropped_words(self.method.view.settings.analyzer, case.query)))

    @cached_property
    def with_copies(self) -> Ids:
        chosen = select(self.method, [case.query for case in self.cases], DEFAULT_K, SearchOptions(collapse=True))
        return frozenset(case.id for case, hits in zip(self.cases, chosen, strict=True) if hits.copies)

    def _cases_where(self, holds: Callable[[Case], bool]) -> Ids:
        return frozenset(case.id for case in self.cases if holds(case))


class Situation(NamedTuple):
    """What a remedy may look at. Of the cases, that is `ids` alone, or the cross-validation would leak."""

    setup: Setup
    ids: Ids
    evidence: Evidence

    @property
    def view(self) -> View:
        return self.evidence.trials.method(self.setup).view

    @property
    def chunks(self) -> Sequence[Chunk]:
        return self.evidence.sample.chunks

    @property
    def causes(self) -> Counter[str]:
        return Counter(miss.cause for case_id in self.ids for miss in self.evidence.misses[case_id])

    def share(self, some: Ids) -> str:
        return f"{len(some & self.ids):,} of {len(self.ids):,} questions"
