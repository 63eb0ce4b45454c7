"""A report as Markdown."""

import re
from collections.abc import Iterable, Iterator

from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.reports import summary
from whyrank.workbench.reports.layout import Table

# What could open markup inside a line, or a block at its start. An underscore inside a word cannot.
_MARKUP = re.compile(r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=](?![\d.]|$)|(?<=\d)[.)](?= )")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_CONTROLS = re.compile("[\\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")


def _text(text: str) -> str:
    r"""
    >>> print(_text("<b> | [a](b)\nsplit_span"))
    &lt;b&gt; \| \[a\](b) split_span
    """
    return _MARKUP.sub(r"\\\g<0>", _CONTROLS.sub(" ", text).strip()).translate(_ENTITIES)


def _table(table: Table) -> str:
    rule = ["---:" if side == ">" else "---" for side in table.align]
    header, *rows = ([_text(cell) for cell in row] for row in [table.header, *table.rows])
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows]) if rows else ""


def _list(lines: Iterable[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines)


def _section(heading: str, *blocks: str) -> list[str]:
    return [heading, *filter(None, blocks)] if any(blocks) else []


def brief(findings: Findings) -> str:
    """What `print(report)` shows."""
    outside = any(run.retriever.method is None for run in findings.runs)
    blocks = [
        "\n".join(summary.opening(findings)),
        _table(summary.means(findings)),
        " ".join([*summary.averaging(findings), *summary.support(findings), *summary.standing(findings)]),
        *([_table(summary.causes(findings)), _table(summary.remedies(findings))] if outside else ()),
        " ".join(summary.calls(findings)),
        *(_table(summary.groups(findings, key)) for key in findings.groups),
        *_section(summary.contrasts_caption(findings), _table(summary.contrasts(findings, findings.comparisons))),
        "\n".join([*map(summary.gate_line, findings.gates), *(f"Warning: {line}" for line in findings.warnings)]),
    ]
    return "\n\n".join(filter(None, blocks))


def render(findings: Findings) -> str:
    return "\n\n".join(filter(None, _blocks(findings))) + "\n"


def _blocks(findings: Findings) -> Iterator[str]:
    yield "<!-- Written by whyrank -->"
    yield "# Retrieval report"
    yield from map(_text, summary.opening(findings))
    yield _table(summary.means(findings))
    yield _list([*summary.averaging(findings), *summary.support(findings)])
    yield _list([*summary.standing(findings), *summary.setup(findings)])
    yield from _section("## Gaps", _table(summary.gaps(findings)))
    yield from _section("## Changed first hits", _table(summary.changes(findings)))
    for key in findings.groups:
        yield from _section(f"## By {_text(key)}", _table(summary.groups(findings, key)))
    yield from _section(f"## {summary.DEPTHS_CAPTION}", _table(summary.depths(findings)))
    yield from _section(
        "## Field answers", _table(summary.answer_counts(findings)), _table(summary.answer_traces(findings))
    )
    yield from _section("## Gates", _list(map(summary.gate_line, findings.gates)))
    yield from _section("## Warnings", _list(findings.warnings))
    yield from _section(
        f"## {_text(summary.contrasts_caption(findings))}",
        _table(summary.contrasts(findings, findings.comparisons)),
        _list(summary.won_and_lost(findings, 20)),
    )
    yield from _section("## Misses by cause", _table(summary.causes(findings)))
    yield from _section("## Remedies tried", _table(summary.remedies(findings)), _list(summary.calls(findings)))
    problems = [[each.case, each.problem, each.evidence] for each in findings.label_problems]
    yield from _section("## Labels to mend", _table(Table(["case", "problem", "evidence"], problems, "<<<")))
    for run in findings.runs:
        yield from _run_blocks(run)


def _run_blocks(run: MeasuredRun) -> Iterator[str]:
    yield f"## {_text(run.label)}"
    yield _table(summary.case_values(run))
    misses = [
        [case.id, miss.doc_id, miss.cause, miss.evidence, miss.quote or ""]
        for case in run.cases
        for miss in case.misses
    ]
    yield from _section(
        "### Misses", _table(Table(["case", "document", "cause", "evidence", "quote"], misses, "<<<<<"))
    )
    others = [
        [case.id, case.status, case.query, summary.retrieved(case, 5)] for case in run.cases if not case.answerable
    ]
    yield from _section(
        "### Without an answer", _table(Table(["case", "status", "query", "retrieved"], others, "<<<<"))
    )
