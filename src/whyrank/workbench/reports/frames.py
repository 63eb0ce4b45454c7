"""A report as flat tables: pandas frames in PyTerrier's columns, and CSV."""

import csv
import io
from typing import Any

from whyrank.errors import InputError, import_extra
from whyrank.evaluation.groups import names_by_case
from whyrank.evaluation.model_labels import is_model_labelled
from whyrank.evaluation.ratings import guarded
from whyrank.workbench.experiments.case_result import CaseResult
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.reports import summary

Rows = tuple[list[str], list[list[Any]]]


def _means(findings: Findings) -> Rows:
    rows = [[run.label, *(run.measures[run.columns[each].name] for each in findings.columns)] for run in findings.runs]
    return ["name", *findings.columns.values()], rows


def _results(findings: Findings) -> list[tuple[MeasuredRun, CaseResult]]:
    return [(run, case) for run in findings.runs for case in run.cases]


def _cases(findings: Findings) -> Rows:
    rows = [[run.label, case.id, *pair] for run, case in _results(findings) for pair in case.measures.items()]
    return ["name", "qid", "measure", "value"], rows


def _hits(findings: Findings) -> Rows:
    """PyTerrier counts ranks from 0."""
    rows = [
        [run.label, case.id, case.query, hit.doc_id, case.retrieved.scores[place], place, hit.text]
        for run, case in _results(findings)
        for place, hit in enumerate(case.retrieved.passages(case.listed))
    ]
    return ["name", "qid", "query", "docno", "score", "rank", "text"], rows


def _misses(findings: Findings) -> Rows:
    rows = [
        [run.label, case.id, case.query, miss.doc_id, miss.cause, miss.evidence, miss.quote]
        for run, case in _results(findings)
        for miss in case.misses
    ]
    return ["name", "qid", "query", "docno", "cause", "evidence", "quote"], rows


_TABLES = {"means": _means, "cases": _cases, "hits": _hits, "misses": _misses}


def frame(findings: Findings, table: str) -> Any:
    if table not in _TABLES:
        raise InputError(f'A report has no table "{table}". Use one of: {", ".join(_TABLES)}.')
    columns, rows = _TABLES[table](findings)
    return import_extra("pandas", extra="pandas").DataFrame(rows, columns=columns)


def render_csv(findings: Findings) -> str:
    """A row for each run and case. The mean of a measure's column, within a run, is the report's mean."""
    shared = {"frozen": findings.frozen["summary"]} if findings.frozen else {}
    shared |= {"labelling": " ".join(lines)} if (lines := summary.labelling(findings)) else {}
    named = {f"by {key}": names_by_case(groups) for key, groups in findings.groups.items()}
    answered = {run.label: summary.answer_cells(findings, run) for run in findings.runs}
    rows = [
        _csv_row(findings, run, case)
        | answered[run.label][case.id]
        | shared
        | {column: " | ".join(names[case.id]) for column, names in named.items()}
        for run, case in _results(findings)
    ]
    text = io.StringIO()
    csv.writer(text).writerows([list(rows[0]), *(map(guarded, row.values()) for row in rows)])
    return text.getvalue()


def _csv_row(findings: Findings, run: MeasuredRun, case: CaseResult) -> dict[str, Any]:
    return {
        "run": run.label,
        "id": case.id,
        "query": case.query,
        "split": case.case.split,
        "status": case.status,
        "denominator": len(case.relevant),
        **{heading: case.measures.get(run.columns[column].name) for column, heading in findings.columns.items()},
        "hits": " | ".join(hit.id for hit in case.retrieved.passages(case.listed)),
        "misses": " | ".join(f"{miss.doc_id}: {miss.cause}" for miss in case.misses),
        "method": run.method,
        **{name: run.settings.get(name) for name in ("analyzer", "chunk", "k", "budget")},
        "policy": " and ".join(findings.policy),
        "index_version": run.retriever.view and run.retriever.view.version,
        "model_labelled": is_model_labelled(case.case),
        "leaks": " | ".join(case.leaks),
        "depths": " | ".join(str(depth or "-") for depth in case.depths),
    }
