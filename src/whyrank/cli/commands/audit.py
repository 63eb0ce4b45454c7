"""`audit`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags, labels
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.output.terminal import counted, note, one_line, print_json, say, warn
from whyrank.evaluation.queries import together
from whyrank.saving import replacing, write_text
from whyrank.workbench.audit import auditing
from whyrank.workbench.audit.checks import times
from whyrank.workbench.audit.findings import shortened
from whyrank.workbench.audit.gaps import read_log
from whyrank.workbench.reports.layout import render_page

_SHOWN_GAPS, _SHOWN_EXAMPLES, _SHOWN_WORDS, _SHOWN_CHARACTERS = 10, 3, 10, 100


@click.command()
@flags.target_argument()
@click.option(
    "--queries",
    type=labels.FILE,
    multiple=True,
    metavar="FILE",
    help="The log of --log, or a table or list of questions. Repeatable.",
)
@click.option(
    "--max-tokens", type=flags.Whole(1), default=auditing.MAX_TOKENS, metavar="N", help="Your encoder's limit (256)."
)
@flags.method_flag
@flags.where_flag
@flags.page_flag
@index_flags
@flags.json_flag
def audit(target: str, queries: Sequence[Path], report: Path | None, as_json: bool, **given: Any) -> None:
    """Find copies, lost or garbled text and, from a query log, the subjects that go unanswered. It needs no labels."""
    asked = together(read_log(file, warn, labels.encoding_of(given)) for file in queries)
    labels.warn_if_indexed(target, given, queries)
    index = labels.open_labelled_target(target, given)
    if report:
        labels.refuse_overwriting(report, [*queries], index)
    result = auditing.audit(index, asked, method=given["method"], max_tokens=given["max_tokens"])
    findings, passed = result["findings"], ", ".join(result["passed"])
    read = f"{counted(result['documents'], 'document')} in {counted(result['chunks'], 'passage')}"
    summary = f"Read {read}: {counted(len(findings), 'finding')}." + f" Checks passed: {passed}." * bool(passed)
    if report:
        with replacing(report) as draft:
            write_text(draft, [render_page("audit.html", summary=summary, served=_served(result), **result)])
        note(f"Wrote {report}.")
    if as_json:
        print_json(result)
        return
    if asked:
        say(f"{_served(result)}\n")
    for gap in result["gaps"][:_SHOWN_GAPS]:
        _print_gap(gap)
    for finding in findings:
        _print_finding(finding)
    say(summary)


def _served(result: dict[str, Any]) -> str:
    failing = f"{result['failing']:,} of {counted(result['queries'], 'question')} seem to have gone unanswered."
    return failing + " Their subjects, most asked first:" * bool(result["gaps"])


def _print_gap(gap: dict[str, Any]) -> None:
    thumbs = f", {counted(gap['down'], 'thumb')} down" if gap["down"] else ""
    say(f"{one_line(gap['subject'])}: {times(gap['count'])}{thumbs}", bold=True)
    for example in gap["examples"][:_SHOWN_EXAMPLES]:
        say(f"   {one_line(shortened(example['query'], _SHOWN_CHARACTERS))} ({example['count']:,})")
    say(f"   {one_line(gap['summary'])}\n", fg="cyan")


def _print_finding(finding: dict[str, Any]) -> None:
    say(f"{finding['finding']}: {finding['summary']}", bold=True)
    for example in finding["examples"][: _SHOWN_WORDS if finding["finding"] == "unknown_words" else _SHOWN_EXAMPLES]:
        text = shortened(example["text"], _SHOWN_CHARACTERS)
        say("   " + one_line(f"{example['citation'] or text} ({example['note']})"))
        if example["citation"] and text:
            say(f"      {one_line(text)}", dim=True)
    say(f"   To mend it: {one_line(finding['remedy'])}\n", fg="cyan")
