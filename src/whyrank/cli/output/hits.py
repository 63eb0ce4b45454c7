"""Hits in the terminal, and the warnings that go with a search."""

from collections.abc import Mapping

import click

from whyrank.cli.output.terminal import marked, note, one_line, print_table, say, warn
from whyrank.search.pipeline.method import Method
from whyrank.search.results import Hit
from whyrank.search.suggestions import word_warnings
from whyrank.text.citation import cite

INDENT = "   "
_SHOWN_CHARACTERS = 1200
_LAST_DIGIT = 1e-4  # Of a printed score.


def warn_of_search(method: Method, query: str, *, hits: bool = True) -> None:
    rewritten = method.rewritten(query)
    for line in method.warnings():
        warn(line)
    if rewritten.corrections:
        note(one_line(f"Searched instead: {_arrows(dict(rewritten.corrections))}"))
    for line in word_warnings(method, query, hits=hits):
        warn(line)


def _arrows(corrections: dict[str, str]) -> str:
    return ", ".join(f"{typed} → {meant}" for typed, meant in corrections.items())


def print_hit(hit: Hit, context: int) -> None:
    if hit.rank > 1:
        say()
    names = [] if hit.citation.startswith(hit.doc_id) else [hit.doc_id]
    names += [hit.title] if hit.title and hit.title not in hit.citation else []
    say(one_line(f"{hit.rank}. {' · '.join([*names, hit.citation])}"), bold=True)
    before, after = hit.context(context) if context else ([], [])
    for chunk in before:
        say(f"{INDENT}↑ {one_line(chunk.text)}", dim=True)
    click.echo(INDENT + excerpt(hit.text, [(start - hit.start, end - hit.start) for start, end in hit.matches]))
    for chunk in after:
        say(f"{INDENT}↓ {one_line(chunk.text)}", dim=True)
    terms = ", ".join(f"{term.term} {term.score:.4f}" for term in hit.terms)
    if terms and abs(hit.score - sum(term.score for term in hit.terms)) >= _LAST_DIGIT:
        terms += ", …"
    say(f"{INDENT}score {hit.score:.4f}" + (f" from {terms}" if terms else ""), fg="cyan")
    for copy in hit.twins:
        say(INDENT + one_line(f"copy: {copy.id} · {cite(copy.document, copy.start, copy.end)}"), dim=True)


def excerpt(text: str, matches: list[tuple[int, int]]) -> str:
    """A long chunk is shown from just before its first match."""
    start = max(0, min(matches[0][0] - 100, len(text) - _SHOWN_CHARACTERS)) if matches else 0
    end = start + _SHOWN_CHARACTERS
    shown = marked(text[start:end], [(first - start, last - start) for first, last in matches if last <= end])
    return ("… " if start else "") + shown + (" …" if end < len(text) else "")


# Prints the counts of `search --facet`.

_SHOWN_VALUES = 20


def print_facets(facets: Mapping[str, Mapping[str, int]]) -> None:
    for field, counts in facets.items():
        say()
        if not counts:
            say(f"No matching document has a value for {field}.")
            continue
        rows = [[value, f"{count:,}"] for value, count in list(counts.items())[:_SHOWN_VALUES]]
        print_table([field, "documents"], rows, align="<>")
        if len(counts) > _SHOWN_VALUES:
            say(f"… and {len(counts) - _SHOWN_VALUES:,} more values, which --json gives.")
