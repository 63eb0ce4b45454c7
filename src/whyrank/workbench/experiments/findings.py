"""What an experiment found, and its form as a dict. `report.py` adds the ways to show and save it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from whyrank.answering.figures import answer_figures
from whyrank.answering.grammar import GrammarName
from whyrank.evaluation import significance
from whyrank.evaluation.cases import SPLITS, Case, LabelProblem, hash_cases
from whyrank.evaluation.model_labels import Agreement, agreement, is_model_labelled
from whyrank.evaluation.queries import Question
from whyrank.index.views.view import View
from whyrank.text.words import some
from whyrank.workbench.experiments.label_checks import doubts, perhaps_answered, problem_warnings, problems_of
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.retrievers.builtin import Builtin

FORMAT = 1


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


class Change(msgspec.Struct, frozen=True):
    """A question without labels whose first hits are not those of the baseline. They go by their documents' ids."""

    run: str
    id: str
    query: str
    count: int  # How often it was asked.
    before: list[str]
    after: list[str]


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    view: View | None
    cases: Sequence[Case]
    runs: Sequence[MeasuredRun]
    frozen: Mapping[str, Any] | None = None  # Whether settings and test cases still match their lock file.
    gates: Sequence[Gate] = ()
    grammar: GrammarName | None = None
    unread: Sequence[LabelProblem] = ()  # The labels that were left out when the cases were read.
    before: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # A baseline's values, by run and case.
    groups: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)  # Case ids, by key and by value.
    questions: Sequence[Question] = ()  # The cases as people asked them, where they come from a log or a table.
    sources: Sequence[Path] = ()  # No document among them is ever saved over.
    gaps: Sequence[Mapping[str, Any]] = ()  # The subjects of those that are served badly, as `audit` gives them.
    reading: Mapping[str, Sequence[str]] = field(default_factory=dict)  # Which files are read, as a lock has it.
    compared: int = 0  # How many cases without labels a baseline has too.
    changed: Sequence[Change] = ()  # Of those. The most asked come first.

    @cached_property
    def answers(self) -> dict[str, dict[str, Any]]:
        """The figures of field answers, by the label of each run that has any."""
        own = {run.label: run.retriever.method_of for run in self.runs if isinstance(run.retriever, Builtin)}
        figures = {label: answer_figures(method_of, self.cases, self.grammar) for label, method_of in own.items()}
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
    def lead(self) -> str:
        """The column that says how well a case went: the first on which more is better."""
        measures = self.runs[0].columns
        return next((each for each in self.columns if measures[each].family.higher_is_better), next(iter(self.columns)))

    @property
    def formulas(self) -> dict[str, str]:
        return {measure.family.name: measure.family.formula for measure in self.runs[0].columns.values()}

    @cached_property
    def comparisons(self) -> list[Contrast]:
        baseline, *others = self.runs
        contrasts: list[Contrast] = []
        for column in self.columns:
            failed = {case_id for run in self.runs for case_id in run.failed}
            every = (run.values[run.columns[column].name] for run in self.runs)
            first, *rest = ({key: values[key] for key in values if key not in failed} for values in every)
            if first and others and baseline.columns[column].family.higher_is_better:
                contrasts += map(Contrast, others, [column] * len(others), significance.compare(first, rest))
        return contrasts

    @cached_property
    def label_problems(self) -> list[LabelProblem]:
        retriever = self.runs[0].retriever
        problems = (problem for case in self.cases for problem in problems_of(case, retriever))
        return [*self.unread, *problems, *filter(None, map(perhaps_answered, self.runs[0].cases))]

    @cached_property
    def model_labelled(self) -> int:
        """How many cases rest on a model's labels that no person has checked."""
        return sum(map(is_model_labelled, self.cases))

    @cached_property
    def agreement(self) -> Agreement | None:
        return agreement(self.cases, self.runs[0].rel)

    @property
    def warnings(self) -> list[str]:
        lines = list(dict.fromkeys(line for run in self.runs for line in run.warnings))
        if not (self.runs[0].queries or self.questions or self.compared or self.runs[0].failed):
            lines.append("No case has a relevant document, so there is nothing to average.")
        textless = [case.id for case in self.cases if not case.query]
        if textless and len(textless) < len(self.cases):
            lines.append(f"Some judged queries are not in the queries file, and count as 0: {some(textless)}.")
        if not any(gate.measure == "leaks" for gate in self.gates):
            leaking = {run.label: [case.id for case in run.cases if case.leaks] for run in self.runs}
            lines += [f"{label} leaked forbidden documents in: {some(ids)}." for label, ids in leaking.items() if ids]
        return [*lines, *doubts(self.cases), *problem_warnings(self.label_problems)]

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
            "model_labelled": self.model_labelled,
            "agreement": msgspec.to_builtins(self.agreement),
            "warnings": self.warnings,
            "label_problems": msgspec.to_builtins(self.label_problems),
            "gates": msgspec.to_builtins(list(self.gates)),
            "gaps": list(self.gaps),
            "changed": msgspec.to_builtins(list(self.changed)),
            "comparisons": [self._contrast_to_dict(contrast) for contrast in self.comparisons],
            "runs": [self._run_to_dict(run) for run in self.runs],
        }

    def _run_to_dict(self, run: MeasuredRun) -> dict[str, Any]:
        groups = {
            key: {name: {"cases": len(ids), "measures": run.means_of(ids)} for name, ids in groups.items()}
            for key, groups in self.groups.items()
        }
        return (
            run.to_dict()
            | {"groups": groups}
            | ({"answers": self.answers[run.label]} if run.label in self.answers else {})
        )

    def _contrast_to_dict(self, contrast: Contrast) -> dict[str, Any]:
        names = {"run": contrast.run.label, "baseline": self.runs[0].label, "measure": self.columns[contrast.column]}
        fields = asdict(contrast.outcome).items()
        return names | {name: list(value) if isinstance(value, tuple) else value for name, value in fields}
