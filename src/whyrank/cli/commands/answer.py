"""`answer`."""

from pathlib import Path
from typing import Any

import click

from whyrank.answering import answers
from whyrank.answering.grammar import FILE, grammar_beside
from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import is_source, open_target
from whyrank.cli.output.changes import SEARCH_LOOKS_AT
from whyrank.cli.output.terminal import note, one_line, print_json, print_table, say
from whyrank.search.setup import source_layer
from whyrank.sources.records.fields import EVERY_COLUMN

_SHOWN_TERMS = 3

grammar_flag = click.option(
    "--grammar", metavar="en|zh|FILE", help=f"Question patterns and fields. By default {FILE}, or else en and zh."
)


def chosen_grammar(given: str | None, target: str) -> str | Path | None:
    if given is None and (found := grammar_beside(target)):
        note(f"Grammar from {found}")
        return found
    return given


@click.command()
@flags.target_argument()
@click.argument("question")
@grammar_flag
@flags.method_flag
@flags.where_flag
@index_flags
@flags.json_flag
def answer(
    target: str, question: str, grammar: str | None, method: str | None, where: list[str], as_json: bool, **given: Any
) -> None:
    """Answer from a record's field, with its citation, or say why not.

    A record is a row, or a file of `Name: value` lines, with a subject (or product, item, name, 产品), a status
    (current or outdated; 现行 or 已过期) and perhaps a version. A grammar file gives other names and questions.

    \b
    whyrank answer kilns.csv "What is the price of the Cedar kiln?"
    whyrank answer kilns.csv 雪松电窑的价格是多少
    """
    if is_source(target) and not (given["text_field"] or "text_field" in source_layer([Path(target)]).values):
        given["text_field"] = (EVERY_COLUMN,)
    chosen = chosen_grammar(grammar, target)
    result = answers.answer(
        open_target(target, given, looks_at=SEARCH_LOOKS_AT), question, grammar=chosen, method=method, where=where
    )
    if as_json:
        print_json(result.to_dict())
    else:
        _print_answer(result)


def _print_answer(result: answers.Answer) -> None:
    if result.reason == "outside_grammar":
        say(f"No answer ({result.reason}).", bold=True)
        say(one_line(result.why))
        say(
            "`answer` only looks up one field of a record, such as a product's price in a table. For any other "
            "question, `whyrank search TARGET QUESTION --prompt` gives cited passages to answer from."
        )
        return
    if result.answer is None:
        say(f"No answer ({result.reason}).", bold=True)
    else:
        say(one_line(result.answer), bold=True)
        say(one_line(f"Source: {result.citation}"))
    say(one_line(result.why))
    rows = [
        [hit.rank, hit.id, f"{hit.score:.4f}", ", ".join(term.term for term in hit.terms[:_SHOWN_TERMS]), verdict]
        for hit, verdict in zip(result.candidates, result.verdicts, strict=True)
    ]
    if rows:
        say()
        print_table(["rank", "candidate", "score", "strongest terms", "verdict"], rows, align="><><<")
