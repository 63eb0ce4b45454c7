"""A report in the terminal: short enough to read at 300 cases, unless every case is asked for."""

from collections.abc import Sequence
from itertools import chain, zip_longest

from whyrank.cli.output.terminal import one_line, print_table, say
from whyrank.evaluation.cases import FORBIDDEN, written
from whyrank.workbench.experiments.case_result import CaseResult
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.reports import summary
from whyrank.workbench.reports.layout import Table

_CASES = 10
_MISSES_OF_A_CASE = 2
_CONTRASTS = 12
_WIDTH = 100
_MORE = "--per-case lists all"


def print_report(report: Findings, *, per_case: bool) -> None:
    for line in summary.opening(report):
        say(one_line(line), bold=True)
    if any(value is not None for value in report.runs[0].measures.values()):
        _table(summary.means(report))
        _lines(summary.averaging(report) if per_case else summary.averaging(report)[:1])
    _lines(summary.support(report))
    if any(max(run.recall_by_depth, default=0) > (run.k or 0) for run in report.runs):  # Or all lies within k.
        _print_depths(summary.depths(report))
    if report.changed:
        _print_changes(report, per_case)
    if report.gaps and not report.compared:
        _heading("Gaps, the most asked first")
        for subject, asked, _, verdict in summary.gaps(report).rows[:_CASES]:
            say(one_line(f"{subject} (asked {asked}): {verdict}"))
    for key in report.groups:
        _table(summary.groups(report, key), f"By {key}")
    if report.answers:
        _table(summary.answer_counts(report), "Field answers")
    if report.answers and per_case:
        _table(summary.answer_traces(report))
    if report.comparisons:
        _print_contrasts(report, per_case)
    if (causes := summary.causes(report)).rows:
        _table(causes, "Misses by cause")
    if (remedies := summary.remedies(report)).rows:
        _table(remedies, "Remedies tried")
    for run in report.runs:
        if per_case:
            _table(summary.case_values(run), f"Cases of {run.label}")
        if per_case or len(report.runs) == 1:
            _print_misses(run, per_case)
        if per_case or (run is report.runs[0] and not report.questions):
            _print_unanswered(run, per_case)
    if report.gates:
        say()
    for gate in report.gates:
        line = summary.gate_line(gate, len(gate.cases)) if per_case else summary.gate_line(gate)
        for part in line.splitlines() if gate.measure == "frozen" else [line]:
            say(one_line(part), fg="green" if gate.passed else "red")
    notes = [*summary.standing(report), *summary.setup(report)] if per_case else summary.notes(report)
    if notes := [*summary.calls(report), *notes]:
        say()
        _lines(notes)


def _print_changes(report: Findings, per_case: bool) -> None:
    _heading("Changed, the most asked first")
    for change in report.changed if per_case else report.changed[:_CASES]:
        times = f" (asked {change.count:,} times)" * (change.count > 1) + f", by {change.run}" * bool(report.runs[1:])
        say(one_line(_short(change.query, _WIDTH) + times), fg="cyan")
        for name, doc_ids in (("before", change.before), ("now", change.after)):
            say(f"  {name:<6} {one_line(', '.join(doc_ids)) or 'no hits'}")
    if not per_case and len(report.changed) > _CASES:
        say(f"And {len(report.changed) - _CASES:,} more; {_MORE}.", dim=True)


def _lines(lines: Sequence[str]) -> None:
    for line in lines:
        say(one_line(line))


def _heading(text: str) -> None:
    say()
    say(one_line(text), bold=True)


def _table(table: Table, heading: str = "") -> None:
    if heading:
        _heading(heading)
    else:
        say()
    print_table(table.header, table.rows, align=table.align)


def _print_depths(table: Table) -> None:
    if table.rows[1:]:
        _table(table, summary.DEPTHS_CAPTION)
    else:
        pairs = zip(table.header[1:], table.rows[0][1:], strict=True)
        say(f"{summary.DEPTHS_CAPTION}: {'; '.join(f'{float(share):.2f} in {depth}' for depth, share in pairs)}.")


def _print_contrasts(report: Findings, per_case: bool) -> None:
    every = report.comparisons
    shown = every if per_case or len(every) <= _CONTRASTS else every[: len(report.runs) - 1]
    _table(summary.contrasts(report, shown), summary.contrasts_caption(report))
    _lines(summary.won_and_lost(report, len(report.cases) if per_case else 5))
    if len(shown) < len(every):
        say(f"The other measures were compared too; {_MORE}.", dim=True)


def _print_misses(run: MeasuredRun, per_case: bool) -> None:
    missed = [case for case in run.cases if case.misses]
    shown = missed if per_case or len(missed) <= _CASES else _each_cause_in_turn(missed)[:_CASES]
    if shown:
        _heading(f"Misses of {run.label}")
    for case in shown:
        _print_query(case)
        misses = case.misses if per_case else case.misses[:_MISSES_OF_A_CASE]
        for miss in misses:
            quote = f' "{_short(miss.quote, 60)}"' if miss.quote else ""
            say(f"  {one_line(f'{miss.doc_id}{quote}: {miss.cause}. {miss.evidence}')}")
            if finding := [f"{each.change} (rank {each.rank})" for each in miss.remedies if each.found]:
                say(f"    found if you {', or '.join(finding)}", dim=True)
        if len(misses) < len(case.misses):
            say(f"  and {len(case.misses) - len(misses):,} more", dim=True)
    if len(shown) < len(missed):
        say(f"And {len(missed) - len(shown):,} more cases with misses; {_MORE}.", dim=True)


def _each_cause_in_turn(cases: Sequence[CaseResult]) -> list[CaseResult]:
    """So that a short list shows the rare causes too."""
    by_cause: dict[str, list[CaseResult]] = {}
    for case in cases:
        by_cause.setdefault(case.misses[0].cause, []).append(case)
    return [case for case in chain.from_iterable(zip_longest(*by_cause.values())) if case]


def _print_unanswered(run: MeasuredRun, per_case: bool) -> None:
    for heading, labelled in (("Unanswerable", True), ("Unlabelled", False)):
        cases = [case for case in run.cases if not case.answerable and case.labelled == labelled]
        cases = [case for case in cases if labelled or not written(case.case, FORBIDDEN)]  # Those need no label.
        if labelled and not per_case:  # One whose support is weak went as it should.
            cases = [case for case in cases if not (case.support and case.support.weak)]
        shown = cases if per_case else cases[:_CASES]
        if shown:
            _heading(f"{heading}, and what {run.label} retrieved")
        for case in shown:
            _print_query(case)
            say(f"  {one_line(summary.retrieved(case, 3))}")
        if len(shown) < len(cases):
            say(f"And {len(cases) - len(shown):,} more; {_MORE}.", dim=True)


def _print_query(case: CaseResult) -> None:
    say(one_line(f"{case.id}: {_short(case.query, _WIDTH)}" if case.query else case.id), fg="cyan")


def _short(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1].rstrip() + "…"
