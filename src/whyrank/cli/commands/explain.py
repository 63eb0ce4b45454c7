"""`explain`."""

from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target, refuse_swapped
from whyrank.cli.output.hits import INDENT, print_passage, warn_of_search
from whyrank.cli.output.terminal import one_line, print_json, print_table, say
from whyrank.model import Attempt, Chunk, Document, Explanation, StageRank
from whyrank.search.index import bind


@click.command()
@flags.target_argument()
@click.argument("query")
@click.option("--doc", metavar="ID", help="A document or chunk, returned or not. By default, the best hit.")
@click.option("--against", metavar="ID", help="A second document or chunk, to set beside it term by term.")
@flags.history_flag
@flags.k_flag()
@flags.method_flag
@flags.where_flag
@index_flags
@flags.json_flag
def explain(target: str, query: str, doc: str | None, against: str | None, as_json: bool, **given: Any) -> None:
    """Write out a score's arithmetic, and say why a document was not returned."""
    refuse_swapped(target, query)
    index = open_target(target, given)
    explanation = index.explain(query, doc, against=against, history=given["history"] or None)
    if as_json:
        print_json(explanation)
    elif explanation.doc_id is None:
        say(f"No hits. {explanation.why}")
    elif explanation.against:
        _print_side_by_side(explanation, explanation.against)
    else:
        _print_passage(explanation)
        _print_arithmetic(explanation)
        if explanation.terms and explanation.remedies:
            say()
        _print_remedies(explanation.remedies)
    warn_of_search(bind(index), explanation.query)


def _print_passage(explanation: Explanation) -> None:
    verdict = f"not returned ({explanation.cause})" if explanation.cause else f"rank {explanation.rank}"
    say(one_line(f"{explanation.id or explanation.doc_id}: {verdict}, by {explanation.method}"), bold=True)
    if explanation.why:
        say(explanation.why)
    if explanation.id is None:
        return
    if explanation.stages[1:] or explanation.stages[0].sides:
        say("Rank by stage: " + _way(explanation.stages))
    say(INDENT + one_line(explanation.citation), dim=True)
    print_passage(Chunk("", Document("", explanation.text), 0, len(explanation.text)), indent=INDENT)
    say()


def _way(stages: tuple[StageRank, ...]) -> str:
    def placed(stage: StageRank) -> str:
        return f"{stage.stage} {stage.rank or 'none'}" + (
            f" ({', '.join(map(placed, stage.sides))})" if stage.sides else ""
        )

    typed = [f"as typed {stages[0].rank_before}"] if stages[0].rank_before else []
    return " → ".join([*typed, *map(placed, stages)])


def _print_side_by_side(one: Explanation, other: Explanation) -> None:
    _print_passage(one)
    _print_passage(other)
    if one.gap is None:
        return
    rows = [
        [
            term.term,
            term.tf or "",
            f"{term.score:.6f}",
            term.other_tf or "",
            f"{term.other_score:.6f}",
            f"{term.gap:+.6f}",
        ]
        for term in one.gap.terms
    ]
    total = ["score", "", f"{one.score:.6f}", "", f"{other.score:.6f}", f"{one.gap.score:+.6f}"]
    print_table(["term", "tf", str(one.id), "tf", str(other.id), "gap"], [*rows, total], align="<>>>>>")
    say("\n" + one.gap.why)


def _print_remedies(tried: tuple[Attempt, ...]) -> None:
    if not tried:
        return
    say(
        "What would have found it:" if tried[0].found else f"None of {len(tried)} quick remedies finds it.",
        bold=True,
    )
    for each in (each for each in tried if each.found == tried[0].found and each.rank):
        say(one_line(f"rank {each.rank} with {each.change}"))
    say("One question proves little: `whyrank improve` tries remedies on all your cases.", dim=True)


def _print_arithmetic(explanation: Explanation) -> None:
    if not explanation.terms:
        return
    for step in explanation.steps:
        say(step)
    say()
    rows: list[list[object]] = [
        [
            term.term + ("" if term.source == "query" else f" (+{term.source})"),
            *((term.tf, term.df, f"{term.idf:.6f}") if term.df else ("", "", "")),
            term.working,
            f"{term.score:.6f}",
        ]
        for term in explanation.terms
    ]
    total = ["score", "", "", "", "", f"{explanation.score:.6f}"]
    print_table(["term", "tf", "df", "idf", "product", "part"], [*rows, total], align="<>>><>")
