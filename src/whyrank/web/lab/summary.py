"""The list of cases and its means, set against a baseline: which cases won, which lost, and whether by chance."""

import statistics
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from whyrank import limits
from whyrank.evaluation import significance
from whyrank.evaluation.cases import Case
from whyrank.evaluation.model_labels import is_model_labelled
from whyrank.web.lab.setups import Setup, Setups
from whyrank.workbench.experiments.case_result import CaseResult
from whyrank.workbench.experiments.experiment import experiment
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.labelling.pooling import hints_of
from whyrank.workbench.retrievers.retriever import Cutoffs

# How each case fares under a setup. Results are kept, so that a new label measures one case and not all of them.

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


_FAMILIES = ("SpanRecall", "R", "nDCG", "RR", "Words")
_DECIDING = ("SpanRecall", "R", "nDCG")  # The first of these that differs says whether a case won.
_MIXED = "These means include test cases. Choose the split dev while you try settings, or the test is no longer fair."


def summary(
    scores: Scores, cases: Sequence[Case], setup: Setup, baseline: Setup | None = None, split: str = ""
) -> dict[str, Any]:
    """Every case is listed. With a `split`, the means and the comparison are of its cases alone."""
    measured = cases[: limits.LAB_CASES]
    now, warnings = scores.of(measured, setup)
    before = scores.of(measured, baseline)[0] if baseline else []
    rows = [row_of(*pair) for pair in zip(now, before, strict=True)] if before else list(map(row_of, now))
    cut = f"Only the first {limits.LAB_CASES:,} of {len(cases):,} cases are measured. `whyrank eval` measures them all."
    now, before = ([score for score in side if split in ("", score.case.split)] for side in (now, before))
    splits = {score.case.split for score in now}
    warnings = [*warnings, *([_MIXED] if "test" in splits and len(splits) > 1 else [])]
    names = {name.partition("@")[0]: name for name in set[str]().union(*(score.measures for score in now))}
    return {
        "cases": rows + [heading_of(case) | {"outcome": "unmeasured", "causes": []} for case in cases[len(measured) :]],
        "measures": [_mean(names[family], family, now, before) for family in _FAMILIES if family in names],
        "comparison": _comparison(names, now, before),
        "warnings": [*warnings, *([cut] if len(cases) > len(measured) else [])],
    }


def row_of(score: CaseResult, before: CaseResult | None = None) -> dict[str, Any]:
    values = [value for family in _DECIDING if (value := score.values.get(family)) is not None]
    row = heading_of(score.case) | _fate(score) | {"words": score.words}
    row["score"] = statistics.fmean(values) if values else None  # It only orders the list.
    return row | {"before": _fate(before)} | _change(before, score) if before else row


def heading_of(case: Case) -> dict[str, Any]:
    asked, _, down = hints_of(case)
    fields = {"id": case.id, "query": case.query, "split": case.split, "asked": asked, "down": down}
    return fields | {"to_review": is_model_labelled(case)}


def _fate(score: CaseResult) -> dict[str, Any]:
    return {name: getattr(score, name) for name in ("outcome", "causes", "rank", "unsupported_hit", "leaks")}


def _change(before: CaseResult, now: CaseResult) -> dict[str, Any]:
    for family in _DECIDING:
        old, new = before.values.get(family), now.values.get(family)
        if old is not None and new is not None and abs(new - old) > significance.TIE:
            return {"gain": new - old, "decided_by": {"measure": family, "before": old, "now": new}}
    return {"gain": 0.0}


def _values(family: str, scores: Sequence[CaseResult]) -> dict[str, float]:
    return {score.case.id: value for score in scores if (value := score.values.get(family)) is not None}


def _mean(name: str, family: str, now: Sequence[CaseResult], before: Sequence[CaseResult]) -> dict[str, Any]:
    new, old = _values(family, now).values(), _values(family, before).values()
    return {
        "name": name,
        "mean": statistics.fmean(new),
        "cases": len(new),
        "before": statistics.fmean(old) if old else None,
    }


def _comparison(
    names: dict[str, str], now: Sequence[CaseResult], before: Sequence[CaseResult]
) -> dict[str, Any] | None:
    """On spans where at least half the cases have them. Otherwise on nDCG, unless the two cutoffs differ."""
    same_cutoff = any(names.get("nDCG") in score.measures for score in before)
    spans = 2 * len(_values("SpanRecall", now)) >= len(_values("R", now))
    family = "SpanRecall" if spans else "nDCG" if same_cutoff else "R"
    if not (old := _values(family, before)):
        return None
    (outcome,) = significance.compare(old, [_values(family, now)])
    return {"measure": names[family]} | {name: getattr(outcome, name) for name in ("difference", "interval", "verdict")}
