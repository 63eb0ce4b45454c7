"""How each case fares under a setup. Results are kept, so that a new label measures one case and not all of them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

from whyrank.evaluation.cases import Case
from whyrank.evaluation.spans import locate
from whyrank.search.pipeline.method import Method
from whyrank.text.words import count_words
from whyrank.web.lab.setups import Setup, Setups
from whyrank.workbench.experiments.case_result import CaseResult
from whyrank.workbench.experiments.experiment import experiment
from whyrank.workbench.reports.report import Report
from whyrank.workbench.retrievers.retriever import Cutoffs

_KEPT_SETUPS = 8


class Standing(NamedTuple):
    """Where a relevant document, or its span, came."""

    rank: int | None
    cause: str | None  # None if it was found.


@dataclass(frozen=True)
class Score:
    case: Case
    measures: dict[str, float]
    standings: dict[str, Standing]  # By document id.
    causes: list[str]
    words: int
    unsupported_hit: bool
    leaks: list[str]  # The forbidden documents that it was given.

    @cached_property
    def rank(self) -> int | None:
        return min((standing.rank for standing in self.standings.values() if standing.rank), default=None)

    @cached_property
    def outcome(self) -> str:
        if self.case.answerable:
            return "missed" if self.causes else "found"
        return "unanswerable" if self.case.labelled else "unlabelled"

    @cached_property
    def values(self) -> dict[str, float]:
        """The measures by their names without the cutoff."""
        return {name.partition("@")[0]: value for name, value in self.measures.items()}


@dataclass
class _Sheet:
    scores: dict[str, Score] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def holds(self, case: Case) -> bool:
        score = self.scores.get(case.id)
        return score is not None and (score.case is case or score.case == case)


class Scores:
    def __init__(self, setups: Setups) -> None:
        self._setups = setups
        # A method stands for its index's version, its policy and its files too.
        self._sheet = lru_cache(_KEPT_SETUPS)(lambda method, k, options: _Sheet())

    def of(self, cases: Sequence[Case], setup: Setup) -> tuple[list[Score], list[str]]:
        """A score for each case, and the warnings."""
        method = self._setups.method(setup)
        sheet: _Sheet = self._sheet(method, self._setups.k(setup), setup.options)
        with sheet.lock:
            changed = [case for case in cases if not sheet.holds(case)]
            if changed:
                report = measure(self._setups, setup, changed)
                sheet.scores |= {result.id: score_of(result, method) for result in report.runs[0].cases}
                # What is said of a few cases may be untrue of all, and what was said of all may have been mended.
                whole = len(changed) == len(cases)
                sheet.warnings = [line for line in report.warnings if whole or line in sheet.warnings]
            return [sheet.scores[case.id] for case in cases], sheet.warnings


def measure(setups: Setups, setup: Setup, cases: Sequence[Case]) -> Report:
    k, spans = setups.k(setup), ["SpanRecall@k"] if any(case.spans for case in cases) else []
    measures = [*spans, "R@k", *(["nDCG@k", "RR@k"] if k else []), "Words@k"]
    methods, cutoffs = [(setup.method or None, setups.spec(setup))], [Cutoffs(k, setup.options)]
    return experiment(setups.index(setup), cases, methods, all_cutoffs=cutoffs, measures=measures, where=setup.where)


def score_of(result: CaseResult, method: Method) -> Score:
    hits, standings = result.retrieved.passages(result.listed), dict[str, Standing]()
    for doc_id in result.relevant:
        document = method.view.document(doc_id) if result.case.spans else None
        labels = [label for label in result.case.labels if label.doc_id == doc_id]
        places = [place for label in labels for place in locate(label, document.text if document else None).places]
        for rank, hit in enumerate(hits, 1):
            if hit.doc_id == doc_id and (not places or any(hit.start < end and at < hit.end for at, end in places)):
                standings.setdefault(doc_id, Standing(rank, None))
    standings |= {miss.doc_id: Standing(miss.rank, miss.cause) for miss in reversed(result.misses)}
    causes = list(dict.fromkeys(miss.cause for miss in result.misses))
    words = sum(count_words(hit.text) for hit in hits)
    return Score(result.case, result.measures, standings, causes, words, result.unsupported_hit, result.leaks)
