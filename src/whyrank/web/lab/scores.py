"""How each case fares under a setup. Results are kept, so that a new label measures one case and not all of them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from whyrank.evaluation.cases import Case
from whyrank.web.lab.setups import Setup, Setups
from whyrank.workbench.experiments.case_result import CaseResult
from whyrank.workbench.experiments.experiment import experiment
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.retrievers.retriever import Cutoffs

_KEPT_SETUPS = 8


@dataclass
class _Sheet:
    scores: dict[str, CaseResult] = field(default_factory=dict)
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

    def of(self, cases: Sequence[Case], setup: Setup) -> tuple[list[CaseResult], list[str]]:
        """A score for each case, and the warnings."""
        method = self._setups.method(setup)
        sheet: _Sheet = self._sheet(method, self._setups.k(setup), setup.options)
        with sheet.lock:
            changed = [case for case in cases if not sheet.holds(case)]
            if changed:
                report = measure(self._setups, setup, changed)
                for result in report.runs[0].cases:
                    _ = result.standings  # Diagnosed under the lock, since other requests share it.
                    sheet.scores[result.id] = result
                # What is said of a few cases may be untrue of all, and what was said of all may have been mended.
                whole = len(changed) == len(cases)
                sheet.warnings = [line for line in report.warnings if whole or line in sheet.warnings]
            return [sheet.scores[case.id] for case in cases], sheet.warnings


def measure(setups: Setups, setup: Setup, cases: Sequence[Case]) -> Findings:
    k, spans = setups.k(setup), ["SpanRecall@k"] if any(case.spans for case in cases) else []
    measures = [*spans, "R@k", *(["nDCG@k", "RR@k"] if k else []), "Words@k"]
    methods, cutoffs = [(setup.method or None, setups.spec(setup))], [Cutoffs(k, setup.options)]
    return experiment(setups.index(setup), cases, methods, all_cutoffs=cutoffs, measures=measures, where=setup.where)
