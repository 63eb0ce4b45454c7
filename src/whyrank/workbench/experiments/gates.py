"""Gates for a user's CI. One that cannot be judged is an error, never a pass."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple, Self

import msgspec

from whyrank.errors import InputError, WhyrankError
from whyrank.evaluation.cases import FORBIDDEN, WHERE, forbidden, hash_cases, hash_labels, is_guarded, written
from whyrank.evaluation.measures import Measure, parse_measure, words
from whyrank.evaluation.queries import is_log, read_questions
from whyrank.evaluation.significance import TIE
from whyrank.sources.files import read_text
from whyrank.text.values import parse_number
from whyrank.text.words import some
from whyrank.workbench.experiments.findings import FORMAT, Change, Findings, Gate
from whyrank.workbench.experiments.freezing import frozen_gates
from whyrank.workbench.experiments.label_checks import MISSING, UNREADABLE, UNUSABLE, misplaced_guard
from whyrank.workbench.experiments.measured_run import MeasuredRun

_REMEDY = "Make the baseline again with `whyrank eval … --report FILE.json`."


class GateError(WhyrankError, AssertionError):
    """A gate of `evaluate` failed. `report` is the whole report, with all its `gates`."""

    def __init__(self, message: str, report: Any = None) -> None:
        super().__init__(message)
        self.report = report


Bounds = Mapping[str, float] | Iterable[str] | str | None


class Bound(NamedTuple):
    measure: str
    value: float
    sign: int  # 1 for a minimum, and -1 for a maximum.


@dataclass(frozen=True)
class Gates:
    """Those that were asked for, alike on the command line and in Python. The gate on leaks needs no asking."""

    baseline: "Baseline | None"
    max_drop: float | None
    bounds: Sequence[Bound]
    lock: Path | None

    @classmethod
    def asked(
        cls,
        baseline: str | PathLike[str] | None,
        max_drop: float | None,
        least: Bounds,
        most: Bounds,
        lock: Path | None,
    ) -> Self:
        if max_drop is not None and baseline is None:
            raise InputError("--max-drop needs --baseline REPORT.json.")
        if max_drop is not None and not 0 <= max_drop < 1:  # No measure can fall by more than 1.
            raise InputError(f"The largest drop must be 0 or more, and under 1, not {max_drop}. For 1%, write 0.01.")
        saved = None if baseline is None else Baseline(Path(baseline))
        return cls(saved, max_drop, [*parse_bounds(least, 1), *parse_bounds(most, -1)], lock)

    def measures(self, named: Sequence[str], k: int | None) -> Sequence[str]:
        return named or (self.baseline.measures(k) if self.baseline else ())

    def judged(self, findings: Findings, measures: Sequence[str]) -> Findings:
        baseline = self.baseline
        # Without labels on either side, nothing can be better or worse.
        labelled = baseline and (baseline.has_values or findings.runs[0].queries or self.max_drop is not None)
        forbidding = any(written(case, FORBIDDEN) or misplaced_guard(case) for case in findings.cases)
        if forbidding or labelled or self.bounds or self.lock:
            _require_judged(findings)
        gates = [
            *(frozen_gates(self.lock, findings) if self.lock else ()),
            *(baseline.gates(findings, measures, self.max_drop or 0.0) if baseline and labelled else ()),
            *(_bound_gate(run, bound) for run in findings.runs for bound in self.bounds),
            *(gate for run in findings.runs for gate in _leak_gate(run)),
        ]
        findings = replace(findings, gates=gates, before=baseline.values(findings) if baseline and labelled else {})
        return baseline.with_changes(findings) if baseline else findings


def leaks_in_other_splits(findings: Findings) -> list[Gate]:
    """For a report that does not list these cases."""
    _require_judged(findings)
    failed = (gate for run in findings.runs for gate in _leak_gate(run) if not gate.passed)
    summary = "{} That is in cases of other splits: {}."
    return [Gate(gate.run, gate.measure, False, summary.format(gate.summary, some(gate.cases)), []) for gate in failed]


class _Versioned(msgspec.Struct):
    format: int


class _SavedHit(msgspec.Struct):
    doc_id: str


class _SavedCase(msgspec.Struct):
    id: str
    measures: dict[str, float]
    labels_hash: str | None = None  # The first release saved none.
    query: str = ""
    hits: list[_SavedHit] = []
    failure: str | None = None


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
    """A saved JSON report or, for the first hits alone, a query log."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._depths: dict[str, int | None] = {}  # Each logged search had its own k.
        if is_log(path):
            asked = read_questions(path)
            cases = [_SavedCase(each.id, {}, None, each.query, list(map(_SavedHit, each.hits))) for each in asked]
            self._saved = _Saved("", [_SavedRun("", None, {}, cases)])
            self._depths = {each.id: each.k for each in asked}
            return
        text = read_text(path)
        try:
            if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
                raise self._refusal(f"is of format {version}, and this whyrank reads {FORMAT}.", "Upgrade whyrank.")
            self._saved = msgspec.json.decode(text, type=_Saved)
        except (msgspec.DecodeError, RecursionError) as error:
            raise self._refusal(f"is not a JSON report of whyrank ({error}).") from None
        if not self._saved.runs:
            raise self._refusal("holds no run.")

    @property
    def has_values(self) -> bool:
        return any(value is not None for run in self._saved.runs for value in run.measures.values())

    def with_changes(self, findings: Findings) -> Findings:
        """Of the cases without labels, those whose first hits are from other documents, or in another order."""
        counts, compared, changed = {each.id: each.count for each in findings.questions}, set(), []
        for run in findings.runs:
            then = {case.id: case for case in self._partner(run).cases if not case.failure}
            for case in run.cases:
                saved = then.get(case.id)
                if (
                    case.labelled
                    or case.failure
                    or not saved
                    or saved.query.lower().split() != case.query.lower().split()
                ):
                    continue
                compared.add(case.id)
                first = min(case.first, self._depths.get(case.id) or self._partner(run).k or case.first)
                before, after = (
                    [hit.doc_id for hit in saved.hits[:first]],
                    case.retrieved.doc_ids[: case.listed][:first],
                )
                if before != list(after):
                    changed.append(Change(run.label, case.id, case.query, counts.get(case.id, 1), before, list(after)))
        if not (compared or self.has_values):
            raise self._refusal("has none of these questions.")
        return replace(findings, compared=len(compared), changed=sorted(changed, key=lambda change: -change.count))

    def measures(self, k: int | None) -> list[str]:
        """Those to gate on if the user names none. Under another k they would hide the change."""
        first = self._saved.runs[0]
        if not self.has_values:
            return []
        if k not in (None, first.k):
            raise self._refusal(f"was made with another k than {k}.", "Use the same k, or name each --measure.")
        return list(first.measures)

    def gates(self, findings: Findings, names: Sequence[str], max_drop: float) -> list[Gate]:
        """One for each run and each named measure but Words, of which neither more nor less is better."""
        if not self.has_values:
            raise self._refusal("has no measures, since its questions had no labels.")
        shared, note = self._shared(findings)
        gates = [
            self._gate(run, run.columns[name], max_drop, shared, note)
            for run in findings.runs
            for name in names
            if run.columns[name].family.higher_is_better or run.columns[name].of_support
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

    def _gate(self, run: MeasuredRun, measure: Measure, max_drop: float, shared: set[str], note: str) -> Gate:
        name, sign = measure.name, 1 if measure.family.higher_is_better else -1
        _mean(run, name)
        saved, earlier = self._partner(run), self._earlier(run, name, shared)
        values = {case_id: value for case_id, value in run.values[name].items() if case_id in shared}
        if not earlier or earlier.keys() != values.keys():
            raise self._refusal(f"has no {name} for these cases; it has {', '.join(saved.measures)}.")
        before, now = fmean(earlier.values()), fmean(values.values())
        worsen = "drop" if sign > 0 else "rise"
        summary = f"{name} went from {before:.4f} to {now:.4f}; it may {worsen} by {max_drop:g}.{note}"
        if (saved.budget, saved.context) != (run.budget, run.cutoffs.context):
            summary += " The baseline had another budget or context."
        return Gate(run.label, name, sign * (before - now) <= max_drop + TIE, summary, _short_of(earlier, values, sign))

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


def parse_bound(text: str, sign: int = 1) -> Bound:
    """
    >>> parse_bound("P(rel=2)@5=0.4")[:2], parse_bound("FalseAlarms<=0.1", -1)[:2]
    (('P(rel=2)@5', 0.4), ('FalseAlarms', 0.1))
    """
    name, _, number = text.rpartition("=")
    name, value = name.rstrip("> " if sign > 0 else "< "), parse_number(number)
    if not name or value is None:
        raise InputError(f'"{text}" is not MEASURE=NUMBER. Write, for example, nDCG@10=0.5.')
    family = parse_measure(name.partition("@")[0]).family
    if family.higher_is_better != (sign > 0):
        raise InputError(f"{name} cannot be a gate this way round. Use {'--max' if sign > 0 else '--min'}.")
    if value > 1 and family.compute is not words:
        raise InputError(f"{name} is at most 1, so it can never reach {value:g}. For 60%, write {name}=0.6.")
    return Bound(name, value, sign)


def parse_bounds(given: Bounds, sign: int) -> list[Bound]:
    if isinstance(given, Mapping):
        return [parse_bound(f"{name}={value}", sign) for name, value in given.items()]
    listed = [] if given is None else given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [parse_bound(str(text), sign) for text in listed]


def _leak_gate(run: MeasuredRun) -> Iterator[Gate]:
    """If any case forbids a document, or was given one outside its own policy."""
    if leaking := [case for case in run.cases if case.leaks]:
        documents = some(dict.fromkeys(doc_id for case in leaking for doc_id in case.leaks))
        yield Gate(
            run.label, "leaks", False, f"Forbidden documents leaked: {documents}.", [case.id for case in leaking]
        )
    elif guarded := sum(bool(forbidden(case.case)) for case in run.cases):
        cases = "the case that names any" if guarded == 1 else f"the {guarded:,} cases that name any"
        yield Gate(run.label, "leaks", True, f"No forbidden document was returned for {cases}.", [])


def _require_judged(findings: Findings) -> None:
    for case_id, evidence in _unjudged(findings):
        because = f', because of case "{case_id}"' if case_id else ""
        raise InputError(f"The gates cannot be judged{because}. {evidence}")


def _unjudged(findings: Findings) -> Iterator[tuple[str, str]]:
    """Whatever was given and not measured, or not checked for leaks, could let any gate pass."""
    for each in findings.label_problems:
        if each.problem in (UNUSABLE, UNREADABLE, MISSING):
            yield each.case, each.evidence
    for run in findings.runs:
        for case_id, failure in run.failed.items():
            yield case_id, f"Calls to {run.label} that failed: {len(run.failed):,}. The first: {failure}"
        for case in () if any(case.leaks for case in run.cases) else findings.cases:  # A leak fails it anyway.
            if case.id in run.retriever.absent and is_guarded(case):
                yield case.id, f"{run.label} lacks it, so it was not checked for leaks. Save the run again."
            if untraced := run.retriever.untraced(case):
                yield case.id, f"{run.label} returned hits of no known document, which may be leaks: {some(untraced)}."
            if written(case, WHERE) and not (run.retriever.has_text() or forbidden(case)):
                yield case.id, 'Only the documents can show whether its "where" was obeyed. Give them too.'


def _bound_gate(run: MeasuredRun, bound: Bound) -> Gate:
    name = run.columns[bound.measure].name
    mean, values = _mean(run, name), run.values[name]
    summary = f"{name} is {mean:.4f}; the {'minimum' if bound.sign > 0 else 'maximum'} is {bound.value:g}."
    short = _short_of(dict.fromkeys(values, bound.value), values, bound.sign)
    return Gate(run.label, name, bound.sign * (bound.value - mean) <= TIE, summary, short)


def _mean(run: MeasuredRun, name: str) -> float:
    if (mean := run.measures[name]) is None:
        raise InputError(f"No case has a value for {name}, so its gate cannot be judged. Label the cases.")
    return mean


def _short_of(wanted: Mapping[str, float], values: Mapping[str, float], sign: int) -> list[str]:
    gaps = {case_id: sign * (wanted[case_id] - value) for case_id, value in values.items()}
    return sorted((case_id for case_id in gaps if gaps[case_id] > TIE), key=lambda case_id: -gaps[case_id])
