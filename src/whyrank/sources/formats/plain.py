"""Plain text, whose structure is guessed from the habits of AsciiDoc, manual pages, Org, TeX and typed notes."""

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from whyrank.model import Document
from whyrank.sources.files import SourceFile, suffix
from whyrank.sources.formats import rst
from whyrank.sources.formats.outline import Outline
from whyrank.sources.formats.verbatim import (
    BLANK,
    BULLET,
    Lines,
    add_indented_terms,
    add_lists,
    next_text,
    read_marked_up,
)
from whyrank.sources.options import Omit, ReadOptions

TITLE_CHARACTERS = 100

_UNDERLINES = "=-~^+*"  # Outermost first, as in AsciiDoc.
_TEX_LEVELS = ("part", "chapter", "section", "subsection", "subsubsection", "paragraph")
_TEX = re.compile(rf"\s*\\({'|'.join(_TEX_LEVELS)})\*?(?:\[[^\]]*\])?\{{(.*?)\}}\s*(?:\\label.*)?")
_MARKED = re.compile(r"(={1,6}|#{1,6}) +(\S.*?)(?: +\1)?\s*")
_ORG = re.compile(r"(\*{1,6}) +(\S.*)")
_CAPITALS = re.compile(r"[A-Z][A-Z0-9 &/'-]{2,}[A-Z]:?\s*")
_ATTRIBUTE = re.compile(r"\[.*\]\s*|(?:ifn?def|endif|include)::.*|//.*")  # A line that AsciiDoc does not show.
_FENCE = re.compile(r"(-{4,}|\.{4,}|\|={3,}|`{3,}|~{3,}(?=\w))\w*\s*|(?i:#\+begin_(?:src|example)).*")
_TERM = re.compile(r"\s*(?:\[\[[^\]]*\]\])?(\S.*?)(?<![:;])(:{2,4}|;;)(?:\s+(?=\S)|\s*$)")
_PIPE_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*(?:[|+]\s*:?-+:?\s*)+\|?\s*")
_LINK = re.compile(r"(?:linkgit|link|xref):")


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    if file.path.name.lower().removesuffix(".gz").endswith(".rst.txt"):  # How Sphinx publishes its sources.
        yield from rst.read(file, options, omit)
    else:
        yield read_marked_up(file.path, file.name, options.encoding, partial(scan, kind=suffix(file.path)), "text")


def scan(lines: Lines, kind: str = ".txt") -> Outline:
    outline, taken, headings = Outline(), set[int](), set[int]()
    unclosed: set[str] = set()
    number = 0
    while number < len(lines.texts):
        stop = number + 1
        if lines.indents[number] == BLANK:
            pass
        elif heading := _heading(lines, number, kind, taken):
            level, title, stop = heading
            first = number - (number > 0 and lines.texts[number - 1].startswith("[["))
            outline.open(lines.starts[first], level, title.replace("`", ""))
            headings.add(first)
            taken.update(range(first, stop))
        elif end := _add_block(lines, number, outline, unclosed):
            taken.update(range(number, stop := end))
        number = stop
    add_lists(lines, outline, taken)
    if not _add_marked_terms(lines, outline, taken, headings):
        add_indented_terms(lines, outline, taken)
    return outline


def _heading(lines: Lines, number: int, kind: str, taken: set[int]) -> tuple[int, str, int] | None:
    """The level and the text of a heading that starts here, and the line after it."""
    line, indents = lines.texts[number], lines.indents
    if kind in (".org", ".tex"):
        found = (_ORG if kind == ".org" else _TEX).fullmatch(line)
        level = found and (len(found[1]) if kind == ".org" else _TEX_LEVELS.index(found[1]) + 1)
        return (level, found[2], number + 1) if found and level else None
    if len(line) > TITLE_CHARACTERS or indents[number]:
        return None
    if indents[number - 1] != BLANK and number - 1 not in taken and not _ATTRIBUTE.fullmatch(lines.texts[number - 1]):
        return None
    title, under, third = (text.rstrip() for text in [*lines.texts[number : number + 3], "", ""][:3])
    if _is_rule(title) and title == third and under.strip() and 0 <= len(title) - len(under) <= 8 and title[0] in "=*":
        return 0, under, number + 3
    if _is_rule(under) and any(map(str.isalnum, title)) and not _ATTRIBUTE.fullmatch(title):
        is_like = abs(len(under) - len(title)) <= 2
        if is_like or (under[0] == "=" and len(under) > 4 and title[-1] not in ".:"):
            return _UNDERLINES.index(under[0]) + 1, title, number + 2
    if (found := _MARKED.fullmatch(line)) and (line[0] == "=" or not under.startswith("#")):
        return len(found[1]), found[2], number + 1
    if _CAPITALS.fullmatch(line) and indents[number + 1] != 0 and next_text(lines, number + 1) < len(lines.texts):
        return 2, title.rstrip(":"), number + 1
    return None


def _is_rule(line: str) -> bool:
    return len(line) > 2 and line[0] in _UNDERLINES and not line.strip(line[0])


def _add_block(lines: Lines, number: int, outline: Outline, unclosed: set[str]) -> int:
    """Add the listing or table that starts here, and give the line after it. 0 if there is none."""
    texts, line = lines.texts, lines.texts[number]
    if "|" in line and number + 1 < len(texts) and _PIPE_RULE.fullmatch(texts[number + 1]):
        stop = next((row for row in range(number + 2, len(texts)) if "|" not in texts[row]), len(texts))
        outline.tables.append(lines.table(number, stop, line))
    elif line.lstrip().startswith(("+--", "+==")) and lines.indents[number + 1] != BLANK:
        stop = lines.indents.index(BLANK, number)
        outline.tables.append(rst.ruled_table(lines, number, stop))
    elif fence := _FENCE.fullmatch(line):
        close = fence[1] or line.split()[0].lower().replace("begin", "end")
        if close in unclosed or (close[0] == "-" and lines.indents[number + 1] == BLANK):
            return 0  # A rule between paragraphs.
        stop = next((row + 1 for row in range(number + 1, len(texts)) if texts[row].rstrip().lower() == close), 0)
        if not stop:
            unclosed.add(close)
            return 0
        if close[0] == "|":
            _add_asciidoc_table(lines, number, stop, outline)
    else:
        return 0
    outline.blocks.append(lines.span(number, stop))
    return stop


def _add_asciidoc_table(lines: Lines, first: int, stop: int, outline: Outline) -> None:
    """Its first line of cells is the header, and a row is as many cells, on however many lines."""
    header, *rest = [row for row in range(first + 1, stop - 1) if "|" in lines.texts[row]] or [first]
    columns, cells, rows = max(lines.texts[header].count("|"), 1), 0, []
    for row in rest:
        is_first = lines.indents[row - 1] == BLANK if columns == 1 else cells % columns == 0
        rows += [row] * is_first
        cells += lines.texts[row].count("|")
    names = lines.texts[header : rows[0] if columns == 1 and rows else header + 1]
    outline.tables.append(lines.table(first, stop, " ".join(names), rows))


def _add_marked_terms(lines: Lines, outline: Outline, taken: set[int], headings: set[int]) -> bool:
    """AsciiDoc's `term::`, which another mark nests. Whether there are any."""
    marks: list[tuple[str, int, int, list[str]]] = []  # Of the open terms: the mark, first line, body and names.
    count, indents, in_block = len(outline.entries), lines.indents, False
    last = -1  # The last line that is shown.

    def close(depth: int) -> None:
        while len(marks) > depth:
            _, first, body, names = marks.pop()
            entry = lines.entry(first, first, last + 1, ", ".join(names))
            if _LINK.match(entry.name):
                joins = outline.links and not lines.text[outline.links[-1][1] : entry.start].strip()
                outline.links.append((outline.links.pop()[0] if joins else entry.start, entry.end))
            elif body < entry.end:
                outline.entries.append(replace(entry, body=body))

    for number, line in enumerate(lines.texts):
        if indents[number] == BLANK or (number not in headings and _ATTRIBUTE.fullmatch(line)):
            continue
        is_bare = bool(marks) and marks[-1][2] >= lines.starts[last] + len(lines.texts[last])  # No definition yet.
        term = _TERM.match(line) if ("::" in line or ";;" in line) and number not in taken else None
        if term and len(term[1]) < 3 * TITLE_CHARACTERS and not BULLET.match(line) and not line.startswith(".. "):
            name, body = _shown(term[1]), lines.starts[number] + term.end()
            if is_bare and marks[-1][0] == term[2]:
                marks[-1][3].append(name)
                marks[-1] = (term[2], marks[-1][1], body, marks[-1][3])
            else:
                close(next((depth for depth, mark in enumerate(marks) if mark[0] == term[2]), len(marks)))
                marks.append(
                    (term[2], number - (number > 0 and lines.texts[number - 1].startswith("[[")), body, [name])
                )
        elif number in headings:
            close(0)
            in_block = False
        elif line.rstrip() == "--":  # An open block, in which no paragraph needs a `+`.
            in_block = not in_block
        elif not (indents[number] or is_bare or in_block or number in taken) and _starts_anew(lines, number, last):
            close(0)
        last = number
    close(0)
    return len(outline.entries) > count or bool(outline.links)


def _starts_anew(lines: Lines, number: int, last: int) -> bool:
    """Whether a paragraph starts here that neither a `+` nor a bullet joins to the one that ends on line `last`."""
    line = lines.texts[number]
    return (
        lines.indents[number - 1] == BLANK
        and "+" not in (line[0], lines.texts[last].strip())
        and not BULLET.match(line)
    )


def _shown(term: str) -> str:
    r"""
    >>> _shown("`--force`"), _shown(r"'\--'")
    ('--force', '--')
    """
    return re.sub(r"`|\\(?=\W)|(?<!\w)'|'(?!\w)|^\*+(?=\w)|(?<=\w)\*+$", "", term)
