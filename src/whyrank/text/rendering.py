"""A passage as its document looks: headings, paragraphs, lists, tables and code, without the marks that made them.

The result is data, never markup, so nothing in a document can run or fetch anything. Each run of text keeps its offset,
so that matches can be marked in it, and a selection can become a label.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from whyrank.layout import Layout, Span
from whyrank.model import Document
from whyrank.text.analyzers import Analyzer
from whyrank.text.leads import heading_end, lead_parts

_WRAPPED = 45  # Characters. A shorter line was ended on purpose, unless the next goes on in small letters.

_MARKDOWN = re.compile(r"\.(md|markdown|mdown|mdx|qmd|rmd|ipynb)(\.gz)?$", re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_RULE = re.compile(r"\s*(?:[-=~^*_+|:#`\"'.] ?){3,}\s*|\s*\+\s*|\s*\[\[[\w.:-]+\]\]\s*|\.\. _.*:\s*")
_FENCE = re.compile(r"\s*(?:```|~~~).*\s*|\s*(?:-{4,}|\.{4,})\s*")
_ITEM = re.compile(r"([ \t]*)([-*+•]|\d{1,3}[.)])[ \t]+")
_QUOTE = re.compile(r" {0,3}(?:> ?)+")
_HEADING_MARKS = re.compile(r"\s*(?:[#=]{1,6}[ \t]+)?(.*?)(?:[ \t]+#+|[ \t]*\{#[\w-]+\})?\s*")
_CELL = re.compile(r"((?:\\\||[^|\r\n])*)(\|?)")
# A group that is named for a style holds what is shown. Without one, all of the match is hidden.
_CODE = r"``(?P<code>[^`]{1,300})``|`(?P<code_>[^`]{1,300})`"
_OF_MARKDOWN = re.compile(
    rf"""{_CODE} | \\(?P<plain>[!-/:-@\[-`{{-~]) | <!--.{{0,1000}}?-->
    | </?(?:a|b|br|code|details|div|em|i|img|kbd|p|span|strong|sub|summary|sup)\b[^<>]{{0,300}}>
    | !?\[(?P<link>(?:[^\[\]]|\[[^\[\]]{{0,100}}\]){{0,300}})\](?:\((?:[^()]|\([^()]{{0,100}}\)){{0,500}}\))
    | \*\*(?P<strong>[^\s*](?:[^*]{{0,300}}[^\s*])?)\*\*
    | (?<![\w*])\*(?P<em>[^\s*](?:[^*]{{0,300}}[^\s*])?)\*(?![\w*])""",
    re.VERBOSE | re.DOTALL,
)
_OF_OTHER_TEXT = re.compile(
    rf"""`(?P<link>[^`<]{{1,300}}?)\s*(?:<[^`>]{{1,500}}>)?`__? | (?::[\w:]{{1,20}}:)?(?:{_CODE})
    | \*\*(?P<strong>[^\s*](?:[^*]{{0,300}}[^\s*])?)\*\*""",
    re.VERBOSE,
)


class Run(NamedTuple):
    text: str
    start: int  # In the document; -1 for a table's header that stands before the passage.
    style: str = ""  # Or "code", "strong", "em" or "link".


class Block(NamedTuple):
    kind: str  # "heading", "term", "paragraph", "line", "item", "quote", "code", "header" or "row".
    cells: list[list[Run]]  # One for each line of code or cell of a table, and otherwise only one.
    marker: str = ""  # Of an item, with its indentation.


def blocks_of(document: Document, start: int, end: int) -> list[Block]:
    """
    >>> from whyrank.model import Origin
    >>> page = Document("a.md", "See [the *kiln*](k.md).\\n\\n- Hot", origin=Origin("a.md", layout=Layout()))
    >>> [(block.kind, [run.text for run in block.cells[0]]) for block in blocks_of(page, 0, 30)]
    [('paragraph', ['See ', 'the ', 'kiln', '.']), ('item', ['Hot'])]
    """
    return list(_Page(document).blocks(start, end))


class _Page:
    def __init__(self, document: Document) -> None:
        self._document, self._text, self._layout = document, document.text, document.layout or Layout()
        name = document.origin.file if document.origin else ""
        self._is_markdown = self._layout.kind == "record" or bool(_MARKDOWN.search(name) and document.layout)
        self._marks = _OF_MARKDOWN if self._is_markdown else _OF_OTHER_TEXT if self._layout.verbatim else None

    def blocks(self, start: int, end: int) -> Iterator[Block]:
        lines = [found.span() for found in _LINE.finditer(self._text, start, end)]
        if self._layout.kind == "code" or (self._document.layout is None and self._looks_like_code(lines)):
            yield from self._code(lines)
            return
        for (set_lines, _), group in groupby(lines, self._kind):
            yield from set_lines(list(group))

    def _kind(self, line: Span) -> tuple[Callable[[list[Span]], Iterator[Block]], int]:
        """The method that sets this line, and where the part of the document that it lies in starts."""
        layout, at = self._layout, line[1] - 1 - self._text.endswith("\n", line[0] + 1, line[1])
        place = bisect_right(layout.tables, at, key=lambda table: table.start)
        if place and line[0] < layout.tables[place - 1].end:
            return self._table, layout.tables[place - 1].start
        if (place := bisect_right(layout.blocks, (at, len(self._text)))) and line[0] < layout.blocks[place - 1][1]:
            return self._code, layout.blocks[place - 1][0]
        if place := bisect_right(layout.sections, at, key=lambda section: section.start):
            section = layout.sections[place - 1]
            if line[0] < heading_end(self._text, section, len(self._text)):
                return self._heading, section.start
        if place := bisect_right(layout.entries, at, key=lambda entry: entry.start):
            entry = layout.entries[place - 1]
            if at < entry.body:
                return self._term, entry.start
        return self._prose, 0

    def _looks_like_code(self, lines: list[Span]) -> bool:
        filled = [self._text[start] for start, end in lines if not self._text[start:end].isspace()]
        return len(filled) > 2 and 2 * sum(map(str.isspace, filled)) > len(filled)

    def _code(self, lines: list[Span]) -> Iterator[Block]:
        """Without its fences, and without the indentation that all its lines share."""
        text = self._text
        if self._layout.kind != "code" and self._layout.verbatim:
            ends = {lines[0], lines[-1]}
            lines = [line for line in lines if line not in ends or not _FENCE.fullmatch(text, *line)]
        if not lines:
            return
        before = text[max(0, lines[0][0] - _WRAPPED) : lines[0][0]].rpartition("\n")[2]
        lines = [(lines[0][0] - len(before) * before.isspace(), lines[0][1]), *lines[1:]]  # A chunk starts trimmed.
        written = [(start, text[start:end].rstrip()) for start, end in lines]
        shared = min((len(line) - len(line.lstrip()) for _, line in written if line), default=0)
        yield Block("code", [[Run(line[shared:], start + shared)] for start, line in written])

    def _heading(self, lines: list[Span], kind: str = "heading") -> Iterator[Block]:
        for start, end in self._unruled(lines):
            words = _HEADING_MARKS.fullmatch(self._text, start, end) if self._marks else None
            first, last = words.span(1) if words else (start, end)
            yield Block(kind, [self._runs(first, last - 2 * self._text.endswith("::", first, last))])

    def _term(self, lines: list[Span]) -> Iterator[Block]:
        return self._heading(lines, "term")

    def _unruled(self, lines: list[Span]) -> list[Span]:
        return [line for line in lines if not self._is_gap(line)]

    def _is_gap(self, line: Span) -> bool:
        return self._text[slice(*line)].isspace() or bool(self._marks and _RULE.fullmatch(self._text, *line))

    def _table(self, lines: list[Span]) -> Iterator[Block]:
        text, tables = self._text, self._layout.tables
        if not any("|" in text[start:end] for start, end in lines):  # It has one column, or is laid out with spaces.
            rows = (Block("paragraph", [self._runs(*line)]) for line in self._unruled(lines))
            yield from self._code(lines) if self._layout.verbatim else rows
            return
        table = tables[bisect_left(tables, lines[0][1], key=lambda table: table.start) - 1]
        header = lead_parts(self._document, lines[0][0], lines[-1][1]).header if table.start < lines[0][0] else ""
        for names in filter(None, header.splitlines()):
            cells = [[Run(name.strip(), -1)] for name in names.strip().strip("|").split("|")]
            yield Block("header" if cells[1:] else "line", cells)  # Or it is the caption.
        heads = 0 if table.start < lines[0][0] else len(table.header.splitlines())
        for place, line in enumerate(self._unruled(lines)):
            yield Block("header" if place < heads else "row", self._cells(*line))

    def _cells(self, start: int, end: int) -> list[list[Run]]:
        cells = []
        for cell in _CELL.finditer(self._text, start, end):
            cells.append(self._runs(*cell.span(1)))
            if not cell[2]:
                break
        if self._marks and len(cells) > 1:  # Markup may have a bar at each end.
            return cells[not cells[0] : len(cells) - (not cells[-1])]
        return cells

    def _prose(self, lines: list[Span]) -> Iterator[Block]:
        """A paragraph's lines flow together. After a line that was ended on purpose, a `line` follows."""
        text, before = self._text, ""
        found: list[tuple[str, str, int, int]] = []  # Kind, marker, start and end.
        for start, end in lines:
            written = "" if self._is_gap((start, end)) else text[start:end].strip()
            item, quote = _ITEM.match(text, start, end), self._is_markdown and _QUOTE.match(text, start, end)
            if written and item:
                found.append(
                    ("item", item[1].expandtabs(2) + (item[2] if item[2][0].isdigit() else "•"), item.end(), end)
                )
            elif quote:
                found.append(("quote", "", quote.end(), end))
            elif (
                written
                and before
                and (self._is_markdown or len(before) >= _WRAPPED or (written[0].islower() and before[-1] != ":"))
            ):
                found[-1] = (*found[-1][:3], end)
            elif written:
                found.append(("line" if before else "paragraph", "", start, end))
            before = written
        return (Block(kind, [runs], marker) for kind, marker, start, end in found if (runs := self._runs(start, end)))

    def _runs(self, start: int, end: int, style: str = "") -> list[Run]:
        """Of a stretch without the space around it."""
        written = self._text[start:end]
        return list(self._styled(end - len(written.lstrip()), start + len(written.rstrip()), style))

    def _styled(self, start: int, end: int, style: str) -> Iterator[Run]:
        for found in self._marks.finditer(self._text, start, end) if self._marks and start < end else ():
            if start < found.start():
                yield Run(self._text[start : found.start()], start, style)
            if (name := found.lastgroup) in ("code", "code_", "plain"):
                yield Run(found[name], found.start(name), style if name == "plain" else "code")
            elif name:
                yield from self._styled(*found.span(name), name)
            start = found.end()
        if start < end:
            yield Run(self._text[start:end], start, style)


def typed_words(analyzer: Analyzer, texts: Iterable[str]) -> dict[str, str]:
    """For each term, the first word of these texts that gives it and no other, to show in place of a stem.

    >>> from whyrank.text.analyzers import load_analyzer, recipe_for
    >>> typed_words(load_analyzer(recipe_for("english")), ["Two queries"])["queri"]
    'queries'
    """
    words: dict[str, str] = {}
    found = (word for text in texts for pattern in (r"[^\W_]+", "[A-Z]?[a-z]+") for word in re.findall(pattern, text))
    for word in dict.fromkeys(found):
        if len(terms := set(analyzer.terms(word.lower()))) == 1:
            words.setdefault(terms.pop(), word)
    return words
