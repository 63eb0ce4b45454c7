"""`search` and `explain`."""

import os
from typing import Any

import click

from whyrank.cli.options import flags
from whyrank.cli.options.indexing import index_flags
from whyrank.cli.options.target import open_target
from whyrank.cli.output.terminal import marked, one_line, print_json, print_table, say, warn
from whyrank.cluster.address import is_url
from whyrank.errors import InputError
from whyrank.model import Explanation
from whyrank.retrieval.index import Index, bind
from whyrank.retrieval.method import REASONS
from whyrank.retrieval.ranking import Hit
from whyrank.text.citation import cite

_SHOWN_CHARACTERS = 1200
_LAST_DIGIT = 1e-4  # Of a printed score.
_INDENT = "   "


@click.command()
@flags.target_argument()
@click.argument("query")
@flags.k_flag()
@flags.method_flag
@flags.where_flag
@flags.budget_flag
@flags.collapse_flag
@click.option("--context", type=flags.Whole(0), default=0, metavar="N", help="Show N chunks before and after a hit.")
@index_flags
@flags.json_flag
def search(
    target: str,
    query: str,
    k: int,
    method: str,
    where: list[str],
    budget: int | None,
    collapse: bool,
    context: int,
    as_json: bool,
    **given: Any,
) -> None:
    """Rank passages for a query, with the terms that made each score."""
    _refuse_swapped(target, query)
    index = open_target(target, given)
    ranking = index.search(query, k, method=method, where=where, budget=budget, collapse=collapse)
    _warn_of_method(index, method, where)
    if ranking.reason not in ("empty_index", "no_eligible_documents"):  # There, no word is at fault.
        _warn_of_unknown(ranking.unknown_terms, where, hits=bool(ranking))
    if as_json:
        print_json(ranking.to_dict(context=context))
        return
    if ranking.reason:
        say(("" if ranking else "No hits. ") + REASONS[ranking.reason])
    for hit in ranking:
        _print_hit(hit, context)


def _warn_of_method(index: Index, method: str, where: list[str]) -> None:
    for line in bind(index, method, where).warnings():
        warn(line)


def _refuse_swapped(target: str, query: str) -> None:
    # Path.exists raises for a name that is too long, as a query may be.
    if not is_url(target) and not os.path.exists(target) and os.path.exists(query):  # noqa: PTH110
        raise InputError(f"no such file or folder. Put the target, {query}, before the query.", file=target)


def _warn_of_unknown(words: list[str], where: list[str], *, hits: bool = True) -> None:
    if words:
        shown = ", ".join(words[:20]) + (", …" if len(words) > 20 else "")
        scope = "every eligible document" if where else "the index"
        advice = "A hit may lack the very thing that you asked for." if hits else "Check the spelling, or reword it."
        warn(f"unknown to {scope}: {shown}. {advice}")


def _print_hit(hit: Hit, context: int) -> None:
    if hit.rank > 1:
        say()
    names = [] if hit.citation.startswith(hit.doc_id) else [hit.doc_id]
    names += [hit.title] if hit.title and hit.title not in hit.citation else []
    say(one_line(f"{hit.rank}. {' · '.join([*names, hit.citation])}"), bold=True)
    before, after = hit.context(context) if context else ([], [])
    for chunk in before:
        say(f"{_INDENT}↑ {one_line(chunk.text)}", dim=True)
    click.echo(_INDENT + _excerpt(hit.text, [(start - hit.start, end - hit.start) for start, end in hit.matches]))
    for chunk in after:
        say(f"{_INDENT}↓ {one_line(chunk.text)}", dim=True)
    terms = ", ".join(f"{term.term} {term.score:.4f}" for term in hit.terms)
    if terms and abs(hit.score - sum(term.score for term in hit.terms)) >= _LAST_DIGIT:
        terms += ", …"
    say(f"{_INDENT}score {hit.score:.4f}" + (f" from {terms}" if terms else ""), fg="cyan")
    for twin in hit.twins:
        say(_INDENT + one_line(f"twin: {twin.id} · {cite(twin.document, twin.start, twin.end)}"), dim=True)


def _excerpt(text: str, matches: list[tuple[int, int]]) -> str:
    """A long chunk is shown from just before its first match."""
    start = max(0, min(matches[0][0] - 100, len(text) - _SHOWN_CHARACTERS)) if matches else 0
    end = start + _SHOWN_CHARACTERS
    shown = marked(text[start:end], [(first - start, last - start) for first, last in matches if last <= end])
    return ("… " if start else "") + shown + (" …" if end < len(text) else "")


@click.command()
@flags.target_argument()
@click.argument("query")
@click.option("--doc", metavar="ID", help="A document or chunk, returned or not. By default, the best hit.")
@flags.k_flag()
@flags.method_flag
@flags.where_flag
@index_flags
@flags.json_flag
def explain(
    target: str, query: str, doc: str | None, k: int, method: str, where: list[str], as_json: bool, **given: Any
) -> None:
    """Write out a score's arithmetic, and say why a document was not returned."""
    _refuse_swapped(target, query)
    index = open_target(target, given)
    explanation = index.explain(query, doc, k=k, method=method, where=where)
    _warn_of_method(index, method, where)
    _warn_of_unknown(list(explanation.unknown_terms), where)
    if as_json:
        print_json(explanation)
    else:
        _print_explanation(explanation)


def _print_explanation(explanation: Explanation) -> None:
    if explanation.doc_id is None:
        say(f"No hits. {explanation.why}")
        return
    verdict = f"not returned ({explanation.cause})" if explanation.cause else f"rank {explanation.rank}"
    say(one_line(f"{explanation.id or explanation.doc_id}: {verdict}, by {explanation.method}"), bold=True)
    if explanation.why:
        say(explanation.why)
    if explanation.id is None:
        return
    say(_INDENT + one_line(explanation.citation), dim=True)
    click.echo(_INDENT + _excerpt(explanation.text, []) + "\n")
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
