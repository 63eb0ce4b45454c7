"""Searching for better settings on development cases, and estimating the gain on cases that the search never saw."""

import hashlib
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, default_id
from whyrank.evaluation.significance import TIE, Comparison, compare

FOLDS = 5
PASSES = 2  # Over all the axes, as the best k1 depends on the chunking, and the reverse.

Point = tuple[str, ...]  # One value for each axis.
Values = Mapping[str, float]  # By case id.
MeasureAll = Callable[[Sequence[Point]], Mapping[Point, Values]]


@dataclass(frozen=True)
class Tuning:
    best: Point  # Chosen on all the cases.
    before: float  # The mean under the starting point.
    fitted: float  # The mean under `best`, on the cases that chose it: too hopeful.
    held_out: float  # The mean when each case gets the point that the other folds chose.
    gain: Comparison  # Of those held-out values over the starting point's.
    folds: int
    agreeing_folds: int  # Those that chose `best` too.
    tried: int


def tune(axes: Sequence[Sequence[str]], cases: Sequence[Case], measure_all: MeasureAll) -> Tuning:
    """Each axis lists its values, the present one first. `measure_all` gives every case's value at each point."""
    if any(case.split == "test" for case in cases):
        raise InputError("Test cases never take part in tuning. Give development cases.")
    folds = deal_folds(cases)
    everyone = [case.id for case in cases]
    searchers = [everyone, *(sorted(set(everyone) - set(fold)) for fold in folds)]
    values: dict[Point, Values] = {}
    best, *chosen = _ascend(axes, searchers, values, measure_all)
    before = values[tuple(axis[0] for axis in axes)]
    held_out = {case_id: values[point][case_id] for point, fold in zip(chosen, folds, strict=True) for case_id in fold}
    return Tuning(
        best=best,
        before=_mean(before, everyone),
        fitted=_mean(values[best], everyone),
        held_out=_mean(held_out, everyone),
        gain=compare(before, [held_out])[0],
        folds=len(folds),
        agreeing_folds=chosen.count(best),
        tried=len(values),
    )


def deal_folds(cases: Sequence[Case]) -> list[list[str]]:
    """Dealt by a hash of the question, so that the file's order does not count and repeats share a fold."""
    repeats: dict[bytes, list[str]] = {}
    for case in cases:
        repeats.setdefault(hashlib.sha256(default_id(case.query.casefold()).encode()).digest(), []).append(case.id)
    if len(repeats) < 2:
        raise InputError("Tuning needs at least two answerable questions, and dozens to tell a gain from chance.")
    groups = [repeats[key] for key in sorted(repeats)]
    return [[case_id for group in groups[fold::FOLDS] for case_id in group] for fold in range(min(FOLDS, len(groups)))]


def _ascend(
    axes: Sequence[Sequence[str]], searchers: Sequence[Sequence[str]], values: dict[Point, Values], measure: MeasureAll
) -> list[Point]:
    """Coordinate ascent for each set of cases. They move in step, so that no point is measured twice."""
    points = [tuple(axis[0] for axis in axes)] * len(searchers)
    for place, axis in list(enumerate(axes)) * PASSES:
        lines = [[point, *((*point[:place], value, *point[place + 1 :]) for value in axis)] for point in points]
        values |= measure(sorted({point for line in lines for point in line} - values.keys()))
        points = [_best(line, case_ids, values) for line, case_ids in zip(lines, searchers, strict=True)]
    return points


def _best(line: Sequence[Point], case_ids: Sequence[str], values: Mapping[Point, Values]) -> Point:
    """A tie goes to the earlier point, so nothing changes without a gain."""
    means = [_mean(values[point], case_ids) for point in line]
    return next(point for point, mean in zip(line, means, strict=True) if mean >= max(means) - TIE)


def _mean(values: Values, case_ids: Sequence[str]) -> float:
    return statistics.fmean(values[case_id] for case_id in case_ids)
