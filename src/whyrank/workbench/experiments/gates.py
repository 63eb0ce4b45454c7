"""Gates for a user's CI. One that cannot be judged is an error, never a pass."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import msgspec

from whyrank.errors import InputError
from whyrank.evaluation.measures import parse_measure
from whyrank.evaluation.significance import TIE
from whyrank.sources.files import read_text
from whyrank.text.values import parse_number
from whyrank.workbench.experiments.findings import FORMAT, Findings, Gate
from whyrank.workbench.experiments.measured_run import MeasuredRun

_REMEDY = "Make the baseline again with `whyrank eval … --report FILE.json`."


class _Versioned(msgspec.Struct):
    format: int


class _SavedCase(msgspec.Struct):
    id: str
    measures: dict[str, float]


class _SavedRun(msgspec.Struct):
    label: str
    k: int | None
    measures: dict[str, float | None]
    cases: list[_SavedCase]


class _Saved(msgspec.Struct):
    cases_hash: str
    runs: list[_SavedRun]


class Baseline:
    """A saved JSON report."""

    def __init__(self, path: Path) -> None:
        self._path, text = path, read_text(path)
        try:
            if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
                raise self._refusal(f"is of format {version}, and this whyrank reads {FORMAT}.", "Upgrade whyrank.")
            self._saved = msgspec.json.decode(text, type=_Saved)
        except (msgspec.DecodeError, RecursionError) as error:
            raise self._refusal(f"is not a JSON report of whyrank ({error}).") from None
        if not self._saved.runs:
            raise self._refusal("holds no run.")

    def measures(self, k: int | None) -> list[str]:
        """Those to gate on if the user names none. Under another k they would hide the change."""
        first = self._saved.runs[0]
        if k not in (None, first.k):
            raise self._refusal(f"was made with another k than {k}.", "Use the same k, or name each --measure.")
        return list(first.measures)

    def gates(self, findings: Findings, names: Sequence[str], max_drop: float) -> list[Gate]:
        """One for each run and each named measure on which more is better."""
        if not 0 <= max_drop < math.inf:
            raise InputError(f"The largest drop must be 0 or more, such as 0.01, not {max_drop}.")
        if self._saved.cases_hash != findings.cases_hash:
            raise self._refusal("was measured on other cases or labels, so the figures cannot be compared.")
        gates = [
            self._gate(run, run.columns[name].name, max_drop)
            for run in findings.runs
            for name in names
            if run.columns[name].family.higher_is_better
        ]
        if not gates:
            raise InputError("Words cannot be a gate, since more is not better. Add a measure such as SpanRecall@10.")
        return gates

    def _gate(self, run: MeasuredRun, name: str, max_drop: float) -> Gate:
        runs = self._saved.runs
        saved = next((each for each in runs if len(runs) == 1 or each.label == run.label), None)
        if saved is None:
            raise self._refusal(f'holds several runs, and none is "{run.label}".')
        before, now = saved.measures.get(name), _mean(run, name)
        earlier = {case.id: case.measures[name] for case in saved.cases if name in case.measures}
        if before is None or earlier.keys() != run.values[name].keys():
            raise self._refusal(f"has no {name} for these cases; it has {', '.join(saved.measures)}.")
        passed = before - now <= max_drop + TIE
        summary = f"{name} went from {before:.4f} to {now:.4f}; it may drop by {max_drop:g}."
        return Gate(run.label, name, passed, summary, _short_of(earlier, run.values[name]))

    def _refusal(self, problem: str, remedy: str = _REMEDY) -> InputError:
        return InputError(f"{problem} {remedy}", file=self._path)


def parse_minimum(text: str) -> tuple[str, float]:
    """
    >>> parse_minimum("P(rel=2)@5=0.4")
    ('P(rel=2)@5', 0.4)
    >>> parse_minimum("AP>=0.4")
    ('AP', 0.4)
    """
    name, _, value = text.rpartition("=")
    name, least = name.rstrip("> "), parse_number(value)
    if not name or least is None:
        raise InputError(f'"{text}" is not MEASURE=NUMBER. Write, for example, nDCG@10=0.5.')
    if not parse_measure(name.partition("@")[0]).family.higher_is_better:
        raise InputError(f"{name} cannot be a gate, since more is not better.")
    if least > 1:
        raise InputError(f"{name} is at most 1, so it can never reach {least:g}. For 60%, write {name}=0.6.")
    return name, least


def minimum_gates(findings: Findings, minimums: Sequence[tuple[str, float]]) -> list[Gate]:
    return [_minimum(run, run.columns[name].name, least) for run in findings.runs for name, least in minimums]


def _minimum(run: MeasuredRun, name: str, least: float) -> Gate:
    mean, values = _mean(run, name), run.values[name]
    summary = f"{name} is {mean:.4f}; the minimum is {least:g}."
    return Gate(run.label, name, mean >= least - TIE, summary, _short_of(dict.fromkeys(values, least), values))


def _mean(run: MeasuredRun, name: str) -> float:
    if (mean := run.measures[name]) is None:
        raise InputError(f"No case has a value for {name}, so its gate cannot be judged. Label the cases.")
    return mean


def _short_of(wanted: Mapping[str, float], values: Mapping[str, float]) -> list[str]:
    gaps = {case_id: wanted[case_id] - value for case_id, value in values.items()}
    return sorted((case_id for case_id in gaps if gaps[case_id] > TIE), key=lambda case_id: -gaps[case_id])
