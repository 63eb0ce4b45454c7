"""Hits in the terminal, and the warnings that go with a search."""

import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, zip_longest
from typing import Any

import click

from whyrank.cli.output.terminal import is_terminal, note, one_line, print_table, safe, say, warn, width
from whyrank.layout import Span
from whyrank.model import Chunk
from whyrank.search.pipeline.method import REASONS, Method
from whyrank.search.results import Hit, Ranking
from whyrank.search.suggestions import word_warnings
from whyrank.text.citation import cite
from whyrank.text.leads import lead_parts
from whyrank.text.rendering import Block, Run, blocks_of, typed_words

INDENT = "   "
_SHOWN_CHARACTERS = 2400
_SHOWN_VALUES = 20
_WIDEST = 110  # Columns. Longer lines are hard to read.
_LAST_DIGIT = 1e-4  # Of a printed score.


def warn_of_search(method: Method, query: str, *, hits: bool = True, unknown_told: bool = False) -> None:
    rewritten = method.rewritten(query)
    for line in method.warnings():
        warn(line)
    if rewritten.corrections:
        note(one_line(f"Searched instead: {_arrows(dict(rewritten.corrections))}"))
    for line in word_warnings(method, query, hits=hits, unknown_told=unknown_told):
        warn(line)


def _arrows(corrections: dict[str, str]) -> str:
    return ", ".join(f"{typed} → {meant}" for typed, meant in corrections.items())


def print_ranking(ranking: Ranking, method: Method, context: int) -> None:
    if ranking.reason:
        say(("" if ranking else "No hits. ") + REASONS[ranking.reason])
    elif ranking.support.weak:
        say(one_line(f"The documents may have no answer (weak support): {ranking.support.why}.") + "\n", fg="yellow")
    asked = method.rewritten(ranking.query).text
    for hit in ranking:
        _print_hit(hit, context, typed_words(method.view.settings.analyzer, [asked, hit.text[:_SHOWN_CHARACTERS]]))


def _print_hit(hit: Hit, context: int, words: Mapping[str, str]) -> None:
    if hit.rank > 1:
        say()
    names = [] if hit.citation.startswith(hit.doc_id) else [hit.doc_id]
    names += [hit.title] if hit.title and hit.title not in hit.citation else []
    say(one_line(f"{hit.rank}. {' · '.join([*names, hit.citation])}"), bold=True)
    before, after = hit.context(context) if context else ([], [])
    for chunk in before:
        print_passage(chunk, indent=f"{INDENT}↑ ", dim=True)
    print_passage(hit.chunk, hit.matches, indent=INDENT)
    for chunk in after:
        print_passage(chunk, indent=f"{INDENT}↓ ", dim=True)
    terms = ", ".join(f"{words.get(term.term, term.term)} {term.score:.4f}" for term in hit.terms)
    if terms and abs(hit.score - sum(term.score for term in hit.terms)) >= _LAST_DIGIT:
        terms += ", …"
    say(f"{INDENT}score {hit.score:.4f}" + (f" from {terms}" if terms else ""), fg="cyan")
    for copy in hit.twins:
        say(INDENT + one_line(f"copy: {copy.id} · {cite(copy.document, copy.start, copy.end)}"), dim=True)


def print_passage(chunk: Chunk, matches: Sequence[Span] = (), *, indent: str = "", dim: bool = False) -> None:
    """As its document looks. A long chunk is shown from just before its first match."""
    document, start = chunk.document, chunk.start
    if matches:
        start = max(start, min(matches[0][0] - 100, chunk.end - _SHOWN_CHARACTERS))
    end = min(chunk.end, start + _SHOWN_CHARACTERS)
    lines = ["…"] * (start > chunk.start)
    lines += _lines(blocks_of(document, start, end), matches, len(indent))
    if header := not any(" │ " in line for line in lines) and chunk.lead and lead_parts(document, start, end).header:
        lines.insert(0, click.style(one_line(header), dim=True))
    for line in [*lines, *["…"] * (end < chunk.end)]:
        click.secho((indent + line).rstrip(), dim=dim or None)


def _lines(blocks: Sequence[Block], matches: Sequence[Span], margin: int) -> Iterator[str]:
    def marked(runs: Sequence[Run], bold: bool = False) -> str:
        return "".join(_marked(run, matches, bold) for run in runs)

    for is_table, group in groupby(blocks, lambda block: block.kind in ("header", "row")):
        if is_table:
            rows = [[" ".join(marked(cell, row.kind == "header").split()) for cell in row.cells] for row in group]
            widths = [
                max(map(_shown_width, column)) for column in zip_longest(*(r for r in rows if r[1:]), fillvalue="")
            ]
            for row in rows:
                yield " │ ".join(
                    cell + " " * (w - _shown_width(cell)) for cell, w in zip(row, widths or [0], strict=False)
                )
            continue
        for block in group:
            if block.kind == "code":
                yield from (marked(line).expandtabs(4) for line in block.cells)
            else:
                first = {"item": f"{block.marker} ", "quote": "│ "}.get(block.kind, "")
                yield from _wrapped(marked(block.cells[0], block.kind in ("heading", "term")), first, margin)


def _marked(run: Run, matches: Sequence[Span], bold: bool) -> str:
    """Matches are in colour on a terminal, and between «» elsewhere."""
    style: dict[str, Any] = {"bold": bold or run.style == "strong" or None, "italic": run.style == "em" or None}
    pieces, done = [], 0
    for start, end in matches if run.start >= 0 else ():
        first, last = max(start - run.start, done), min(end - run.start, len(run.text))
        if first < last:
            match = safe(run.text[first:last])
            pieces.append(click.style(safe(run.text[done:first]), **style))
            pieces.append(click.style(match, "yellow", bold=True) if is_terminal() else f"«{match}»")
            done = last
    line = "".join([*pieces, click.style(safe(run.text[done:]), **style)])
    return line if is_terminal() else click.unstyle(line)


def _shown_width(styled: str) -> int:
    return width(click.unstyle(styled))


def _wrapped(styled: str, first: str, margin: int) -> Iterator[str]:
    """Only for a terminal. Elsewhere a paragraph is one line, which a pager or grep can handle."""
    room = min(shutil.get_terminal_size().columns, _WIDEST) - margin - len(first) if is_terminal() else math.inf
    line, used = list[str](), -1
    for word in styled.split():
        if line and used + 1 + _shown_width(word) > room:
            yield first + " ".join(line)
            line, used, first = [], -1, first if first.startswith("│") else " " * len(first)
        line.append(word)
        used += 1 + _shown_width(word)
    yield first + " ".join(line)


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
