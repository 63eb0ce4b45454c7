"""Whether a difference between runs, measured on the same cases, is more than chance."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from whyrank.errors import InputError

TIE = 1e-12  # Values this close differ only by rounding.
EXACT_CASES = 20  # Up to here all 2^n sign patterns are summed: 8 MB.
RESAMPLES = 20_000  # The standard error of a p-value near 0.05 is then 0.0015.
BATCH_SIGNS = 1 << 20

Verdict = Literal["higher", "lower", "unclear", "too_few"]


@dataclass(frozen=True, slots=True)
class Comparison:
    """A run against the baseline. A win is a higher value; `wins`, `losses` and `ties` hold case ids."""

    difference: float  # The mean of run minus baseline.
    interval: tuple[float, float] | None  # None for fewer than two cases. Not corrected for several comparisons.
    p_value: float
    adjusted_p_value: float
    wins: tuple[str, ...]  # The largest first.
    losses: tuple[str, ...]  # The largest first.
    ties: tuple[str, ...]
    verdict: Verdict


def confidence_interval(differences: Sequence[float], *, alpha: float = 0.05) -> tuple[float, float] | None:
    """Student's t interval for the mean of paired differences."""
    count = len(differences)
    if count < 2:
        return None
    from scipy.special import stdtrit

    mean = float(np.mean(differences))
    margin = float(stdtrit(count - 1, 1 - alpha / 2) * np.std(differences, ddof=1) / math.sqrt(count))
    return mean - margin, mean + margin


def randomisation_test(differences: Sequence[float], *, seed: int = 0) -> float:
    """Two-sided: the share of sign patterns whose sum is at least as far from 0 as the one observed.

    >>> randomisation_test([0.5, 0.25, 1.0, 0.0])  # Of 8 patterns, only +++ and ---.
    0.25
    """
    # Sorted, so that the order of the cases cannot change a sampled result.
    changes = np.array(sorted(difference for difference in differences if abs(difference) > TIE), dtype=np.float64)
    observed = abs(changes.sum()) - TIE * np.abs(changes).sum()
    if len(changes) <= EXACT_CASES:
        return float(np.mean(np.abs(_all_sums(changes)) >= observed))
    # The observed pattern counts as one of the sample, so that p is never 0.
    return (int(np.sum(np.abs(_sampled_sums(changes, seed)) >= observed)) + 1) / (RESAMPLES + 1)


def _all_sums(changes: NDArray[np.float64]) -> NDArray[np.float64]:
    sums: NDArray[np.float64] = np.zeros(1)
    for change in changes:
        sums = np.concatenate([sums + change, sums - change])
    return sums


def _sampled_sums(changes: NDArray[np.float64], seed: int) -> NDArray[np.float64]:
    random = np.random.default_rng(seed)
    rows = max(1, BATCH_SIGNS // len(changes))
    shapes = [(min(rows, RESAMPLES - done), len(changes)) for done in range(0, RESAMPLES, rows)]
    kept = np.concatenate([random.integers(2, size=shape, dtype=np.bool_) @ changes for shape in shapes])
    return np.asarray(2 * kept - changes.sum(), dtype=np.float64)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given.

    >>> holm([0.04, 0.01, 0.03])
    [0.06, 0.03, 0.06]
    """
    adjusted, highest = [1.0] * len(p_values), 0.0
    for step, position in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - step) * p_values[position])
        adjusted[position] = min(1.0, highest)
    return adjusted


def cases_needed(comparisons: int = 1, *, alpha: float = 0.05) -> int:
    """The fewest differing cases that could show a difference: n of them give p = 2 / 2^n at best.

    >>> cases_needed(), cases_needed(5)
    (6, 8)
    """
    return math.ceil(math.log2(2 * comparisons / alpha))


def compare(
    baseline: Mapping[str, float], runs: Sequence[Mapping[str, float]], *, alpha: float = 0.05, seed: int = 0
) -> list[Comparison]:
    """Compare runs with a baseline on one measure, each given as `Results.values[name]`, under Holm's correction."""
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Use a number between 0 and 1, such as 0.05.")
    paired = [_differences(baseline, run) for run in runs]
    p_values = [randomisation_test(list(differences.values()), seed=seed) for differences in paired]
    return [
        _comparison(differences, p_value, adjusted, alpha=alpha, needed=cases_needed(len(runs), alpha=alpha))
        for differences, p_value, adjusted in zip(paired, p_values, holm(p_values), strict=True)
    ]


def _differences(baseline: Mapping[str, float], run: Mapping[str, float]) -> dict[str, float]:
    if unpaired := baseline.keys() ^ run.keys():
        raise InputError(f'the case "{min(unpaired)}" is in only one of two runs. Compare runs on the same cases.')
    return {case_id: run[case_id] - baseline[case_id] for case_id in sorted(baseline)}


def _comparison(changes: dict[str, float], p_value: float, adjusted: float, *, alpha: float, needed: int) -> Comparison:
    by_size = sorted(changes, key=lambda case_id: -abs(changes[case_id]))
    wins = tuple(case_id for case_id in by_size if changes[case_id] > TIE)
    losses = tuple(case_id for case_id in by_size if changes[case_id] < -TIE)
    ties = tuple(case_id for case_id in changes if abs(changes[case_id]) <= TIE)
    difference = math.fsum(changes.values()) / max(1, len(changes))
    verdict: Verdict
    if adjusted <= alpha:
        verdict = "higher" if difference > 0 else "lower"
    else:
        verdict = "too_few" if len(wins) + len(losses) < needed else "unclear"
    interval = confidence_interval(list(changes.values()), alpha=alpha)
    return Comparison(difference, interval, p_value, adjusted, wins, losses, ties, verdict)
