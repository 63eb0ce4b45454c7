"""What an experiment found, and its form as a dict. `report.py` adds the ways to show and save it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from whyrank.answering.figures import answer_figures
from whyrank.answering.grammar import GrammarName
from whyrank.evaluation import significance
from whyrank.evaluation.cases import SPLITS, Case, hash_cases
from whyrank.evaluation.spans import locate
from whyrank.index.view import View
from whyrank.text.lists import some
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.experiments.misses import described, nearest_quote
from whyrank.workbench.retrievers.builtin import Builtin

FORMAT = 1


class LabelProblem(msgspec.Struct, frozen=True):
    case: str
    doc_id: str
    problem: str  # `stale` or `ambiguous`.
    evidence: str


class Gate(msgspec.Struct, frozen=True):
    run: str
    measure: str
    passed: bool
    summary: str
    cases: list[str]  # Those that got worse, or lie under the minimum; the worst first.


class Contrast(NamedTuple):
    """One run against the first, on one column."""

    run: MeasuredRun
    column: str
    outcome: significance.Comparison


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    view: View | None
    cases: Sequence[Case]
    runs: Sequence[MeasuredRun]
    frozen: Mapping[str, Any] | None = None  # Whether settings and test cases still match their lock file.
    gates: Sequence[Gate] = ()
    grammar: GrammarName | None = None

    @cached_property
    def answers(self) -> dict[str, dict[str, Any]]:
        """The figures of field answers, by the label of each run that has any."""
        own = {run.label: run.retriever.method for run in self.runs if isinstance(run.retriever, Builtin)}
        figures = {label: answer_figures(method, self.cases, self.grammar) for label, method in own.items()}
        return {label: found for label, found in figures.items() if found}

    @property
    def index_version(self) -> str | None:
        return self.view.version if self.view else None

    @property
    def policy(self) -> list[str]:
        return self.view.policy.rules() if self.view else []

    @property
    def split(self) -> str:
        """Such as `test`, or `dev+test` for a mixture."""
        present = {case.split for case in self.cases}
        return "+".join(split for split in SPLITS if split in present)

    @cached_property
    def cases_hash(self) -> str:
        return hash_cases(self.cases)

    @cached_property
    def columns(self) -> dict[str, str]:
        """For each measure as it was asked for, a heading that is true of every run."""
        headings: dict[str, str] = {}
        for column in self.runs[0].columns:
            names = list(dict.fromkeys(run.columns[column].name for run in self.runs))
            headings.setdefault(names[0] if len(names) == 1 else names[0].partition("@")[0] + "@k", column)
        return {column: heading for heading, column in headings.items()}

    @property
    def formulas(self) -> dict[str, str]:
        return {measure.family.name: measure.family.formula for measure in self.runs[0].columns.values()}

    @cached_property
    def comparisons(self) -> list[Contrast]:
        baseline, *others = self.runs
        contrasts: list[Contrast] = []
        for column in self.columns:
            first, *rest = (run.values[run.columns[column].name] for run in self.runs)
            if first and others and baseline.columns[column].family.higher_is_better:
                contrasts += map(Contrast, others, [column] * len(others), significance.compare(first, rest))
        return contrasts

    @cached_property
    def label_problems(self) -> list[LabelProblem]:
        problems = []
        for case in self.cases if self.view else ():
            for label in case.labels:
                found = locate(label, text := self.runs[0].retriever.text_of(label.doc_id))
                if found.status == "stale":
                    evidence = f"{described(label)} is gone from {label.doc_id}, so it never counts as found."
                    evidence += nearest_quote(label, text)
                elif found.status == "ambiguous":
                    evidence = f"{described(label)} occurs {len(found.places)} times in {label.doc_id}; any counts."
                else:
                    continue
                problems.append(LabelProblem(case.id, label.doc_id, found.status, evidence))
        return problems

    @property
    def warnings(self) -> list[str]:
        lines = list(dict.fromkeys(line for run in self.runs for line in run.warnings))
        if not self.runs[0].queries:
            lines.append("No case has a relevant document, so there is nothing to average.")
        textless = [case.id for case in self.cases if not case.query]
        if textless and len(textless) < len(self.cases):
            lines.append(f"Some judged queries are not in the queries file, and count as 0: {some(textless)}.")
        lines += _doubtful_labels(self.cases)
        for kind in ("stale", "ambiguous"):
            if faults := [problem for problem in self.label_problems if problem.problem == kind]:
                others = f" So too in: {some(fault.case for fault in faults[1:])}." if faults[1:] else ""
                lines.append(f'Case "{faults[0].case}" has a label that is {kind}: {faults[0].evidence}{others}')
        return lines

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "index_version": self.index_version,
            "policy": self.policy,
            "split": self.split,
            "cases_hash": self.cases_hash,
            "rel": self.runs[0].rel,
            "formulas": self.formulas,
            "frozen": None if self.frozen is None else dict(self.frozen),
            "warnings": self.warnings,
            "label_problems": msgspec.to_builtins(self.label_problems),
            "gates": msgspec.to_builtins(list(self.gates)),
            "comparisons": [self._contrast_to_dict(contrast) for contrast in self.comparisons],
            "runs": [self._run_to_dict(run) for run in self.runs],
        }

    def _run_to_dict(self, run: MeasuredRun) -> dict[str, Any]:
        return run.to_dict() | ({"answers": self.answers[run.label]} if run.label in self.answers else {})

    def _contrast_to_dict(self, contrast: Contrast) -> dict[str, Any]:
        names = {"run": contrast.run.label, "baseline": self.runs[0].label, "measure": self.columns[contrast.column]}
        fields = asdict(contrast.outcome).items()
        return names | {name: list(value) if isinstance(value, tuple) else value for name, value in fields}


def _doubtful_labels(cases: Sequence[Case]) -> Iterator[str]:
    """Labels that are valid, and seldom what was meant."""
    ungraded = [case.id for case in cases if any((case.relevant or {}).get(at.doc_id, 0) < 1 for at in case.labels)]
    if ungraded:
        yield f"Some cases need a span of a document that they do not grade as relevant: {some(ungraded)}."
    first: dict[str, Case] = {}
    for case in cases:
        if case.answerable and not case.from_qrels:
            other = first.setdefault(" ".join(case.query.casefold().split()), case)
            if (other.relevant or {}).keys().isdisjoint(case.relevant or ()):
                yield (
                    f'Cases "{other.id}" and "{case.id}" ask the same question of different documents, and each '
                    "counts the other's as wrong. If they are one case, merge them."
                )
                return
