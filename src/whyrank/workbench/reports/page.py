"""A report as one self-contained HTML page, and as a notebook's table."""

from whyrank.retrieval.diagnosis.causes import CAUSES
from whyrank.text.matches import find_matches
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import ListedHit, MeasuredRun
from whyrank.workbench.reports import answers, plot, summary
from whyrank.workbench.reports.layout import render_page

_SHOWN_CHARACTERS = 1500
_SHOWN_HITS = 20


def render(findings: Findings) -> str:
    most = max((count for run in findings.runs for count in run.causes.values()), default=0)
    shared = {"summary": summary, "answers": answers, "causes": CAUSES, "pieces": _pieces, "shown_hits": _SHOWN_HITS}
    return render_page("report.html", report=findings, plot=plot.plot(findings), most=most, **shared)


def notebook_table(findings: Findings) -> str:
    return render_page("notebook.html", report=findings, summary=summary, answers=answers)


def _pieces(run: MeasuredRun, hit: ListedHit) -> list[tuple[str, bool]]:
    """A hit's text in pieces, each with whether it matched a term that scored."""
    text, view = hit.text[:_SHOWN_CHARACTERS], run.retriever.view
    terms = {term.term: 1.0 for term in hit.arithmetic.terms if term.tf} if hit.arithmetic else {}
    pieces, done = [], 0
    for start, end in find_matches(view.settings.analyzer, text, terms) if view and terms else ():
        pieces += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [*pieces, (text[done:] + (" …" if len(text) < len(hit.text) else ""), False)]
