"""`explain`."""

from collections.abc import Mapping
from typing import Any

import click

from whyrank.checks import checked_query
from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target, refuse_swapped
from whyrank.cli.output.changes import SEARCH_LOOKS_AT
from whyrank.cli.output.hits import INDENT, print_passage, warn_of_search
from whyrank.cli.output.terminal import one_line, print_json, print_table, say
from whyrank.model import Attempt, Explanation, StageRank
from whyrank.search.diagnosis.explain import explain as explained
from whyrank.search.diagnosis.explain import label_of
from whyrank.search.index import bind, setup_of, store_of
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked, as_query, asked_after
from whyrank.search.selection import DEFAULT_K
from whyrank.text.matches import find_matches
from whyrank.text.rendering import typed_words

_ALL_STAGES = 4  # Of a longer method, only those that changed the rank are shown.


@click.command()
@flags.target_argument()
@click.argument("query")
@click.option("--doc", metavar="ID", help="A document or chunk, returned or not. By default, the best hit.")
@click.option("--against", metavar="ID", help="A second document or chunk, to set beside it term by term.")
@flags.history_flag
@flags.k_flag()
@flags.method_flag
@flags.where_flag
@flags.search_flags
@index_flags
@flags.json_flag
def explain(target: str, query: str, doc: str | None, against: str | None, as_json: bool, **given: Any) -> None:
    """Write out a score's arithmetic, and say why a document was not returned."""
    refuse_swapped(target, query)
    index = open_target(target, given, looks_at=SEARCH_LOOKS_AT)
    method, setup, asked = bind(index), setup_of(index), asked_after(query, given["history"] or None)
    wanted, other = (None if each is None else checked_query(each) for each in (doc, against))
    k = setup.get("k", default=DEFAULT_K)
    explanation = explained(method, asked, wanted, k, other, setup.options, store_of(index), withheld=True)
    texts = [explanation.query, *(turn.content for turn in as_query(asked).history), explanation.text]
    words = typed_words(method.view.settings.analyzer, texts)
    if as_json:
        print_json(explanation)
    elif explanation.doc_id is None:
        say(f"No hits. {explanation.why}")
    elif explanation.against:
        for each in (explanation, explanation.against):
            _print_passage(each, method, asked)
        _print_side_by_side(explanation, explanation.against, words)
    else:
        _print_passage(explanation, method, asked)
        _print_arithmetic(explanation, words)
        if explanation.terms and explanation.remedies:
            say()
        _print_remedies(explanation.remedies)
        if explanation.cause == "lexical_mismatch" and not any(each.found for each in explanation.remedies):
            say("To match other words, list them in a file of synonyms, or run `whyrank index --models`.")
    warn_of_search(method, explanation.query)


def _print_passage(explanation: Explanation, method: Method, asked: Asked) -> None:
    verdict = f"not returned ({explanation.cause})" if explanation.cause else f"rank {explanation.rank}"
    say(one_line(f"{explanation.id or explanation.doc_id}: {verdict}, by {label_of(explanation.method)}"), bold=True)
    if explanation.why:
        say(explanation.why)
    chunks = map(method.view.chunk, method.view.chunks_of(explanation.doc_id or "") if explanation.id else ())
    if (chunk := next((chunk for chunk in chunks if chunk.id == explanation.id), None)) is None:
        return
    stages = explanation.stages
    if len(stages) > _ALL_STAGES:
        stages = tuple(stage for stage in stages if stage.sides or stage.rank != stage.rank_before)
    if stages[1:] or (stages and stages[0].sides):
        say("Rank by stage: " + _way(stages))
    say(INDENT + one_line(explanation.citation), dim=True)
    matches = find_matches(method.view.settings.analyzer, chunk.text, method.query_terms(asked))
    print_passage(chunk, [(chunk.start + start, chunk.start + end) for start, end in matches], indent=INDENT)
    say()


def _way(stages: tuple[StageRank, ...]) -> str:
    def placed(stage: StageRank) -> str:
        return f"{stage.stage} {stage.rank or 'none'}" + (
            f" ({', '.join(map(placed, stage.sides))})" if stage.sides else ""
        )

    typed = [f"as typed {stages[0].rank_before}"] if stages[0].rank_before else []
    return " → ".join([*typed, *map(placed, stages)])


def _print_side_by_side(one: Explanation, other: Explanation, words: Mapping[str, str]) -> None:
    if one.gap is None:
        return
    rows = [
        [
            words.get(term.term, term.term),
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


def _print_arithmetic(explanation: Explanation, words: Mapping[str, str]) -> None:
    if not explanation.terms:
        return
    for step in explanation.steps:
        say(step)
    say()
    rows: list[list[object]] = [
        [
            words.get(term.term, term.term) + ("" if term.source == "query" else f" (+{term.source})"),
            *((term.tf, term.df, f"{term.idf:.6f}") if term.df else ("", "", "")),
            term.working,
            f"{term.score:.6f}",
        ]
        for term in explanation.terms
    ]
    total = ["score", "", "", "", "", f"{explanation.score:.6f}"]
    print_table(["term", "tf", "df", "idf", "product", "part"], [*rows, total], align="<>>><>")
