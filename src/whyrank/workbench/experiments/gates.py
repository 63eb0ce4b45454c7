"""Gates for a user's CI. One that cannot be judged is an error, never a pass."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, Self, TypeVar

import msgspec

from whyrank.errors import InputError, WhyrankError
from whyrank.evaluation.cases import FORBIDDEN, forbidden, hash_cases, hash_labels
from whyrank.evaluation.measures import parse_measure
from whyrank.evaluation.significance import TIE
from whyrank.sources.files import read_text
from whyrank.text.lists import some
from whyrank.text.values import parse_number
from whyrank.workbench.experiments.findings import FORMAT, Findings, Gate
from whyrank.workbench.experiments.freezing import frozen_gates
from whyrank.workbench.experiments.label_checks import UNUSABLE, misplaced_guard
from whyrank.workbench.experiments.measured_run import MeasuredRun

F = TypeVar("F", bound=Findings)

_REMEDY = "Make the baseline again with `whyrank eval … --report FILE.json`."


class GateError(WhyrankError, AssertionError):
    """A gate of `evaluate` failed. `report` is the whole report, with all its `gates`."""

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


@dataclass(frozen=True)
class Gates:
    """Those that were asked for, alike on the command line and in Python. The gate on leaks needs no asking."""

    baseline: "Baseline | None"
    max_drop: float
    minimums: Sequence[tuple[str, float]]
    lock: Path | None

    @classmethod
    def asked(
        cls,
        baseline: str | PathLike[str] | None,
        max_drop: float | None,
        minimums: Mapping[str, float] | Iterable[str] | str | None,
        lock: Path | None,
    ) -> Self:
        if max_drop is not None and baseline is None:
            raise InputError("--max-drop needs --baseline REPORT.json.")
        saved = None if baseline is None else Baseline(Path(baseline))
        return cls(saved, max_drop or 0.0, parse_minimums(minimums), lock)

    def measures(self, named: Sequence[str], k: int | None) -> Sequence[str]:
        return named or (self.baseline.measures(k) if self.baseline else ())

    @property
    def also(self) -> list[str]:
        """The measures that the minimums need."""
        return [name for name, _ in self.minimums]

    def judged(self, findings: F, measures: Sequence[str]) -> F:
        forbidding = any(FORBIDDEN in case.extra or misplaced_guard(case) for case in findings.cases)
        if forbidding or self.baseline or self.minimums or self.lock:
            _require_usable_rules(findings)
        gates = [
            *(frozen_gates(self.lock, findings) if self.lock else ()),
            *(self.baseline.gates(findings, measures, self.max_drop) if self.baseline else ()),
            *(_minimum(run, run.columns[name].name, least) for run in findings.runs for name, least in self.minimums),
            *_leak_gates(findings),
        ]
        return replace(findings, gates=gates, before=self.baseline.values(findings) if self.baseline else {})


class _Versioned(msgspec.Struct):
    format: int


class _SavedCase(msgspec.Struct):
    id: str
    measures: dict[str, float]
    labels_hash: str | None = None  # The first release saved none.


class _SavedRun(msgspec.Struct):
    label: str
    k: int | None
    measures: dict[str, float | None]
    cases: list[_SavedCase]
    budget: int | None = None
    context: int | None = None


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
        shared, note = self._shared(findings)
        gates = [
            self._gate(run, run.columns[name].name, max_drop, shared, note)
            for run in findings.runs
            for name in names
            if run.columns[name].family.higher_is_better
        ]
        if not gates:
            raise InputError("Words cannot be a gate, since more is not better. Add a measure such as SpanRecall@10.")
        return gates

    def _shared(self, findings: Findings) -> tuple[set[str], str]:
        """The ids of the cases that are as they were, and a sentence on the others."""
        then = {case.id: case.labels_hash for case in self._saved.runs[0].cases}
        kept = [case for case in findings.cases if case.id in then]
        all_alike = hash_cases(kept) == self._saved.cases_hash
        shared = {case.id for case in kept if all_alike or then[case.id] == hash_labels(case)}
        if 2 * len(shared) <= len(then):
            problem = f"was measured on other cases or labels: {len(shared):,} of its {len(then):,} are as they were."
            raise self._refusal(problem)
        now = {case.id for case in findings.cases}
        others = {
            "added": [case.id for case in findings.cases if case.id not in then],
            "removed": [case_id for case_id in then if case_id not in now],
            "relabelled": [case.id for case in kept if case.id not in shared],
        }
        left_out = "; ".join(f"{len(ids):,} {how} ({some(ids)})" for how, ids in others.items() if ids)
        note = f" That is on the {len(shared):,} cases shared with the baseline, and leaves out {left_out}."
        return shared, note if left_out else ""

    def _gate(self, run: MeasuredRun, name: str, max_drop: float, shared: set[str], note: str) -> Gate:
        _mean(run, name)
        saved, earlier = self._partner(run), self._earlier(run, name, shared)
        values = {case_id: value for case_id, value in run.values[name].items() if case_id in shared}
        if not earlier or earlier.keys() != values.keys():
            raise self._refusal(f"has no {name} for these cases; it has {', '.join(saved.measures)}.")
        before, now = fmean(earlier.values()), fmean(values.values())
        summary = f"{name} went from {before:.4f} to {now:.4f}; it may drop by {max_drop:g}.{note}"
        if (saved.budget, saved.context) != (run.budget, run.cutoffs.context):
            summary += " The baseline had another budget or context."
        return Gate(run.label, name, before - now <= max_drop + TIE, summary, _short_of(earlier, values))

    def values(self, findings: Findings) -> dict[str, dict[str, float]]:
        """By run, what each shared case had on the report's leading measure."""
        shared, _ = self._shared(findings)
        return {run.label: self._earlier(run, run.columns[findings.lead].name, shared) for run in findings.runs}

    def _earlier(self, run: MeasuredRun, name: str, shared: set[str]) -> dict[str, float]:
        cases = self._partner(run).cases
        return {case.id: case.measures[name] for case in cases if name in case.measures and case.id in shared}

    def _partner(self, run: MeasuredRun) -> _SavedRun:
        runs = self._saved.runs
        saved = next((each for each in runs if len(runs) == 1 or each.label == run.label), None)
        if saved is None:
            raise self._refusal(f'holds several runs, and none is "{run.label}".')
        return saved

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


def parse_minimums(given: Mapping[str, float] | Iterable[str] | str | None) -> list[tuple[str, float]]:
    if isinstance(given, Mapping):
        return [parse_minimum(f"{name}={least}") for name, least in given.items()]
    listed = [] if given is None else given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [parse_minimum(str(text)) for text in listed]


def _leak_gates(findings: Findings) -> list[Gate]:
    """One for each run, if any case forbids a document or was given one outside its own policy."""
    guarded = [case for case in findings.cases if forbidden(case)]
    absent = {(each.case, each.doc_id) for each in findings.label_problems if each.problem == "missing"}
    if guarded and all((case.id, doc_id) in absent for case in guarded for doc_id in forbidden(case)):
        ids = some(dict.fromkeys(doc_id for case in guarded for doc_id in forbidden(case)))
        raise InputError(f"No document has any of the forbidden ids ({ids}), so no leak could show. Correct them.")
    return [gate for run in findings.runs for gate in _leak_gate(run, len(guarded))]


def _leak_gate(run: MeasuredRun, guarded: int) -> Iterator[Gate]:
    if leaking := [case for case in run.cases if case.leaks]:
        documents = some(dict.fromkeys(doc_id for case in leaking for doc_id in case.leaks))
        yield Gate(
            run.label, "leaks", False, f"Forbidden documents leaked: {documents}.", [case.id for case in leaking]
        )
    elif guarded:
        cases = "the case that names any" if guarded == 1 else f"the {guarded:,} cases that name any"
        yield Gate(run.label, "leaks", True, f"No forbidden document was returned for {cases}.", [])


def _require_usable_rules(findings: Findings) -> None:
    """A case that was searched without its policy, or not checked for leaks, could let any gate pass."""
    for each in findings.label_problems:
        if each.problem == UNUSABLE:
            raise InputError(f'The gates cannot be judged, because of case "{each.case}". {each.evidence}')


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
