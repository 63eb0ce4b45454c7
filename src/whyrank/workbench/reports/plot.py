"""Recall against words read: the points of each run, and their places in the drawing."""

import math
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from whyrank.evaluation.measures import Outcome, recall, span_recall
from whyrank.text.words import count_words
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import CaseResult, MeasuredRun, ranking_of

_MOST_POINTS = 20
_TICKS = 5


class Point(NamedTuple):
    hits: int
    words: float  # The mean over the cases; the number of hits where there is no text.
    recall: float


class Plot(NamedTuple):
    x_label: str
    y_label: str
    ticks: list[int]  # From 0 to the right edge.
    curves: list[list[Point]]  # One for each run.


def plot(findings: Findings) -> Plot:
    has_text = findings.view is not None
    spans = has_text and any(case.spans for case in findings.cases)
    curves = [curve(run, spans=spans) for run in findings.runs]
    widest = max((point.words for points in curves for point in points), default=1)
    x_label = "words read" if has_text else "documents read"
    return Plot(x_label, "span recall" if spans else "recall", _ticks(widest), curves)


def curve(run: MeasuredRun, *, spans: bool) -> list[Point]:
    """A point for each number of the listed hits, or for an even choice of them."""
    cases = [case for case in run.cases if case.case.counted and (case.case.spans or not spans)]
    deepest = max((case.listed for case in cases), default=0)
    depths = sorted({min(1, deepest), *(math.ceil(deepest * n / _MOST_POINTS) for n in range(_MOST_POINTS + 1))} - {0})
    read = [[0, *accumulate(_sizes(run, case))] for case in cases]
    return [
        Point(
            depth,
            fmean(totals[min(depth, len(totals) - 1)] for totals in read),
            fmean(_recall(run, case, min(depth, case.listed), spans=spans) for case in cases),
        )
        for depth in depths
    ]


def _sizes(run: MeasuredRun, case: CaseResult) -> list[int]:
    return [count_words(hit.text) if run.retriever.has_text() else 1 for hit in case.retrieved.passages(case.listed)]


def _recall(run: MeasuredRun, case: CaseResult, depth: int, *, spans: bool) -> float:
    outcome = Outcome(case.case, ranking_of(case.retrieved, depth), run.retriever.text_of)
    return (span_recall if spans else recall)(outcome, None, run.rel) or 0.0


def _ticks(widest: float) -> list[int]:
    """
    >>> _ticks(430)
    [0, 100, 200, 300, 400, 500]
    """
    least = max(1, widest / _TICKS)
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** int(math.log10(least))) >= least)
    return [step * n for n in range(max(1, math.ceil(widest / step)) + 1)]
