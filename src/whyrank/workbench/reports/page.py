"""A report as one self-contained HTML page, and as a notebook's table."""

from functools import cache
from typing import TYPE_CHECKING

from whyrank.retrieval.diagnosis.causes import CAUSES
from whyrank.text.matches import find_matches
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import ListedHit, MeasuredRun
from whyrank.workbench.reports import answers, plot, summary

if TYPE_CHECKING:
    import jinja2

_SHOWN_CHARACTERS = 1500
_SHOWN_HITS = 20


@cache
def _templates() -> "jinja2.Environment":
    import jinja2

    loader = jinja2.PackageLoader("whyrank.workbench.reports", "templates")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals.update(summary=summary, answers=answers, causes=CAUSES, pieces=_pieces, shown_hits=_SHOWN_HITS)
    return templates


def render(findings: Findings) -> str:
    most = max((count for run in findings.runs for count in run.causes.values()), default=0)
    return _templates().get_template("report.html").render(report=findings, plot=plot.plot(findings), most=most) + "\n"


def notebook_table(findings: Findings) -> str:
    return _templates().get_template("notebook.html").render(report=findings)


def _pieces(run: MeasuredRun, hit: ListedHit) -> list[tuple[str, bool]]:
    """A hit's text in pieces, each with whether it matched a term that scored."""
    text, view = hit.text[:_SHOWN_CHARACTERS], run.retriever.view
    terms = {term.term: 1.0 for term in hit.arithmetic.terms if term.tf} if hit.arithmetic else {}
    pieces, done = [], 0
    for start, end in find_matches(view.settings.analyzer, text, terms) if view and terms else ():
        pieces += [(text[done:start], False), (text[start:end], True)]
        done = end
    return [*pieces, (text[done:] + (" …" if len(text) < len(hit.text) else ""), False)]
