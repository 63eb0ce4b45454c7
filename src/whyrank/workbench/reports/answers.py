"""The tables of a report on field answers. They have no rows where no case has an `answer`."""

from typing import Any

from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.reports.layout import Table


def counts(findings: Findings) -> Table:
    columns = [_counts(figures) for figures in findings.answers.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]] if columns else []
    return Table(["figure", *findings.answers], rows, "<" + ">" * len(columns))


def _counts(figures: dict[str, Any]) -> dict[str, str]:
    return {
        "Relevant record at rank 1": "{retrieved_first} of {judged}".format_map(figures),
        "Right answers": "{right} of {answerable}".format_map(figures),
        "Rescued from a lower rank": "{rescued} of {right}".format_map(figures),
        "Wrong answers": "{wrong} of {questions}".format_map(figures),
        "Right abstentions": f"{figures['right_abstentions']} of {figures['questions'] - figures['answerable']}",
        "Wrong abstentions": "{wrong_abstentions} of {answerable}".format_map(figures),
    }


def traces(findings: Findings) -> Table:
    rows = [
        [label, trace["id"], *_cells(trace).values()]
        for label, figures in findings.answers.items()
        for trace in figures["cases"]
    ]
    return Table(["run", "case", "outcome", "expected", "answer", "citation or reason"], rows, "<" * 6)


def csv_cells(findings: Findings, run: MeasuredRun) -> dict[str, dict[str, str]]:
    """By case. Every row of a report with answers has the same columns."""
    found = {trace["id"]: trace for trace in findings.answers.get(run.label, {}).get("cases", ())}
    return {case.id: _cells(found.get(case.id, {})) if findings.answers else {} for case in findings.cases}


def _cells(trace: dict[str, Any]) -> dict[str, str]:
    cells = {"answer_outcome": trace.get("outcome"), "expected": trace.get("expected"), "answer": trace.get("answer")}
    cells["citation_or_reason"] = trace.get("citation") or trace.get("reason")
    return {name: cell or "" for name, cell in cells.items()}
