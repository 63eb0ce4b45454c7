"""A report as one self-contained HTML page, and as a notebook's table."""

from whyrank.search.diagnosis.causes import CAUSES
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.reports import answers, plot, summary
from whyrank.workbench.reports.layout import render_page
from whyrank.workbench.reports.page_cases import cases_for_script

_WORST = 5
_LABEL_PROBLEMS = 300


def render(findings: Findings) -> str:
    cases = cases_for_script(findings)
    opening = cases.runs[cases.opening]
    return render_page(
        "report.html",
        script="report.js",
        report=findings,
        summary=summary,
        answers=answers,
        causes=CAUSES,
        most=max((count for run in findings.runs for count in run.causes.values()), default=0),
        by_depth=plot.by_depth(findings),
        by_words=plot.by_words(findings) if findings.view else None,
        problems=findings.label_problems[:_LABEL_PROBLEMS],
        opening=opening,
        worst=[(cases.cases[row.case], row) for row in opening.rows[:_WORST] if row.causes or (row.change or 0) < 0],
        cases=cases.to_dict(),
    )


def notebook_table(findings: Findings) -> str:
    return render_page("notebook.html", report=findings, summary=summary, answers=answers)
