"""`audit`."""

from pathlib import Path
from typing import Any

import click

from whyrank.cli.options import flags, labels
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.output.terminal import counted, note, one_line, print_json, say, warn
from whyrank.evaluation.queries import read_queries
from whyrank.saving import replacing, write_text
from whyrank.workbench.audit import auditing
from whyrank.workbench.audit.findings import shortened
from whyrank.workbench.reports.layout import render_page

_SHOWN_EXAMPLES, _SHOWN_WORDS, _SHOWN_CHARACTERS = 3, 10, 100


@click.command()
@flags.target_argument()
@click.option("--queries", type=labels.FILE, metavar="FILE", help="A query log: one a line, a table or JSON lines.")
@click.option(
    "--max-tokens", type=flags.Whole(1), default=auditing.MAX_TOKENS, metavar="N", help="Your encoder's limit (256)."
)
@flags.method_flag
@flags.where_flag
@flags.page_flag
@index_flags
@flags.json_flag
def audit(target: str, queries: Path | None, report: Path | None, as_json: bool, **given: Any) -> None:
    """Find copies, boilerplate, lost or garbled text and passages that no search finds. It needs no labels."""
    asked = read_queries(queries, encoding=labels.encoding_of(given), warn=warn).values() if queries else ()
    index = labels.open_labelled_target(target, given | {"queries": queries})
    result = auditing.audit(index, asked, method=given["method"], where=given["where"], max_tokens=given["max_tokens"])
    findings, passed = result["findings"], ", ".join(result["passed"])
    read = f"{counted(result['documents'], 'document')} in {counted(result['chunks'], 'passage')}"
    summary = f"Read {read}: {counted(len(findings), 'finding')}." + f" Checks passed: {passed}." * bool(passed)
    if report:
        with replacing(report) as draft:
            write_text(draft, [render_page("audit.html", summary=summary, findings=findings)])
        note(f"Wrote {report}.")
        labels.warn_if_indexed(target, given, [report])
    if as_json:
        print_json(result)
        return
    for finding in findings:
        say(f"{finding['finding']}: {finding['summary']}", bold=True)
        for example in finding["examples"][
            : _SHOWN_WORDS if finding["finding"] == "unknown_words" else _SHOWN_EXAMPLES
        ]:
            text = shortened(example["text"], _SHOWN_CHARACTERS)
            say("   " + one_line(f"{example['citation'] or text} ({example['note']})"))
            if example["citation"] and text:
                say(f"      {one_line(text)}", dim=True)
        say(f"   To mend it: {one_line(finding['remedy'])}\n", fg="cyan")
    say(summary)
