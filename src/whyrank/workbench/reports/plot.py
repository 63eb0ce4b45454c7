"""Recall by depth, and against words read: the points of each run, and their places in the drawing."""

import math
from itertools import accumulate
from statistics import fmean
from typing import NamedTuple

from whyrank.evaluation.measures import Outcome, recall, span_recall
from whyrank.text.words import count_words
from whyrank.workbench.experiments.case_result import CaseResult
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import MeasuredRun

_MOST_POINTS = 20
_TICKS = 5


class Point(NamedTuple):
    hits: int
    words: float  # The mean over the cases.
    recall: float


class Dot(NamedTuple):
    x: float  # From 0 to 1, as y is.
    y: float
    caption: str


class Plot(NamedTuple):
    title: str
    x_label: str
    ticks: list[tuple[float, str]]
    curves: list[list[Dot]]  # One for each run.


def by_depth(findings: Findings) -> Plot:
    """On a logarithmic scale, so that rank 7 and rank 2,000 both show."""
    decades = max(1, *(math.ceil(math.log10(max(run.recall_by_depth, default=1))) for run in findings.runs))
    curves = [
        [
            Dot(math.log10(depth) / decades, share, f"to rank {depth:,}: recall {share:.4f}")
            for depth, share in _levelled(run.recall_by_depth, 10**decades).items()
        ]
        for run in findings.runs
    ]
    ticks = [(power / decades, f"{10**power:,}") for power in range(decades + 1)]
    return Plot("Recall by depth", "hits read", ticks, curves)


def _levelled(by_depth: dict[int, float], deepest: int) -> dict[int, float]:
    """Recall stays level past its last depth, so the curve runs on to the edge of the drawing.

    >>> _levelled({1: 0.4}, 10)
    {1: 0.4, 10: 0.4}
    """
    return by_depth | {deepest: by_depth[max(by_depth)]} if by_depth else {}


def by_words(findings: Findings) -> Plot:
    spans = findings.view is not None and any(case.spans for case in findings.cases)
    curves = [curve(run, spans=spans) for run in findings.runs]
    ticks = _ticks(max((point.words for points in curves for point in points), default=1))
    dots = [
        [
            Dot(words / ticks[-1], share, f"to rank {hits}: recall {share:.4f}, {words:.1f} words")
            for hits, words, share in points
        ]
        for points in curves
    ]
    title = f"{'Span recall' if spans else 'Recall'} against words read"
    return Plot(title, "mean words read", [(tick / ticks[-1], f"{tick:,}") for tick in ticks], dots)


def curve(run: MeasuredRun, *, spans: bool) -> list[Point]:
    """A point for each number of the listed hits, or for an even choice of them."""
    cases = [case for case in run.cases if case.case.counted and not case.failure and (case.case.spans or not spans)]
    deepest = max((case.listed for case in cases), default=0)
    depths = sorted({min(1, deepest), *(math.ceil(deepest * n / _MOST_POINTS) for n in range(_MOST_POINTS + 1))} - {0})
    read = [[0, *accumulate(_sizes(case))] for case in cases]
    return [
        Point(
            depth,
            fmean(totals[min(depth, len(totals) - 1)] for totals in read),
            fmean(_recall(run, case, min(depth, case.listed), spans=spans) for case in cases),
        )
        for depth in depths
    ]


def _sizes(case: CaseResult) -> list[int]:
    return [count_words(case.retrieved.text(place)) for place in range(case.listed)]


def _recall(run: MeasuredRun, case: CaseResult, depth: int, *, spans: bool) -> float:
    outcome = Outcome(case.case, case.retrieved.first(depth), run.retriever.text_of)
    return (span_recall if spans else recall)(outcome, None, run.rel) or 0.0


def _ticks(widest: float) -> list[int]:
    """
    >>> _ticks(430)
    [0, 100, 200, 300, 400, 500]
    """
    least = max(1, widest / _TICKS)
    step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** int(math.log10(least))) >= least)
    return [step * n for n in range(max(1, math.ceil(widest / step)) + 1)]
