"""Rich Text Format. striprtf gives the characters; marks put in beforehand carry headings and raised text through."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterator
from itertools import chain, pairwise, repeat

from striprtf.striprtf import rtf_to_text

from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources import superscripts
from whyrank.sources.files import SourceFile, read_bytes
from whyrank.sources.formats.outline import Composer
from whyrank.sources.options import UNHIDE, Omit, ReadOptions
from whyrank.sources.tables.grid import Cell, merged_down

# Noncharacters, which no text holds.
_LEVELS = "".join(map(chr, range(0xFDE0, 0xFDEA)))
_CELL, _ROW, _IN_TABLE, _LINE, _ASIDES, _CONTENTS, _ITEM = map(chr, range(0xFDD2, 0xFDD9))
_SIGNS = {
    "cell": _CELL,
    "nestcell": " ",
    "row": _ROW,
    "intbl": _IN_TABLE,
    "line": _LINE,
    "ls": _ITEM,
    "pnlvlblt": _ITEM,
}
_TOKEN = re.compile(r"\\([a-z]+)(-?\d{1,10})? ?|\\.|[{}]|[^\\{}]+", re.DOTALL)
_STYLE = re.compile(r"\\s(\d+)[^;]*?\b(heading [1-9]|title|toc \d|contents \d)\s*;", re.IGNORECASE)
_DROPPED = (
    "pict",
    "fldinst",
    "objdata",
    "stylesheet",
    "listtable",
    "listoverridetable",
    "info",
    "shprslt",
    "sp",
    "nesttableprops",
)
_NOTES = ("footnote", "annotation", "shptxt")  # They follow their paragraph.
_HEIGHTS = ("super", "nosupersub", "plain", "sub", "up", "dn")
_SHAPE_WORDS = ("trowd", "cellx", "trhdr", "clvmrg", "clmrg")
_SAME_EDGE = 30  # In twentieths of a point.
_MARGIN = re.compile("(?:header|footer)[lrf]?")


class _Shapes:
    """The shapes of the tables' rows: where each cell ends, and the words that say how it is merged."""

    def __init__(self) -> None:
        self._rows: list[list[tuple[int, set[str]]]] = []
        self._row: list[tuple[int, set[str]]] = []
        self._words: set[str] = set()

    def note(self, word: str, number: str | None) -> None:
        if word == "trowd":
            self._row, self._words = [], set()
        elif word == "cellx":
            self._row.append((int(number or 0), self._words))
            self._words = self._words & {"trhdr"}
        else:
            self._words.add(word)

    def end_row(self) -> str:
        """Its number, which stands after its last cell."""
        self._rows.append(self._row)
        return f"{{ {len(self._rows) - 1}}}"

    def cells(self, rows: list[str]) -> Iterator[list[Cell]]:
        """A cell spans as many columns as the rows of its table have edges within it."""
        texts = [[_plain(cell) for cell in row.split(_CELL)] for row in rows]
        shapes = [self._rows[int(number[0])] if (number := re.search(r"\d+$", row.pop())) else [] for row in texts]
        edges = sorted({edge for shape in shapes for edge, _ in shape})
        edges = [edge for edge, following in pairwise([*edges, sys.maxsize]) if following - edge > _SAME_EDGE]
        table: list[list[Cell]] = []
        for row, shape in zip(texts, shapes, strict=True):
            cells: list[Cell] = []
            column = 0
            for text, (edge, words) in zip(row, chain(shape, repeat((0, set()))), strict=False):
                across = max(bisect_left(edges, edge) + 1 - column, 1)
                column += across
                if "clmrg" in words and cells and not text:
                    cells[-1].across += across
                else:
                    cells.append(Cell(text, across=across, is_header="trhdr" in words))
                    cells[-1].from_above = "clvmrg" in words and not text
            table.append(cells)
        return merged_down(table)


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    source = read_bytes(file.path).decode("latin-1").removeprefix("ï»¿").lstrip()
    shapes = _Shapes()
    try:
        if not source.startswith("{\\rtf"):
            raise ValueError("it does not start with {\\rtf")
        text = rtf_to_text(_marked(source, shapes, omit), errors="replace")  # type: ignore[no-untyped-call]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"is damaged, or not an RTF file ({error}). Save it again.", file=file.path) from error
    body, _, margins = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").partition(_ASIDES)
    composer, rows, row = Composer(), [], ""
    for paragraph in body.replace(_ROW, _ROW + "\n").split("\n"):
        if _IN_TABLE in paragraph or _CELL in paragraph or _ROW in paragraph or row:
            row += " " + paragraph
            if _ROW in paragraph:
                rows.append(row)
                row = ""
        elif _plain(paragraph) and _CONTENTS not in paragraph:
            composer.add_table(shapes.cells(rows))
            rows = []
            if levels := [_LEVELS.index(sign) for sign in paragraph if sign in _LEVELS]:
                composer.add_heading(_plain(paragraph), levels[-1])
            else:
                composer.add(_plain(paragraph), item=_ITEM in paragraph)
    composer.add_table(shapes.cells(rows))
    composer.add(_plain(row))
    title = composer.outline.first_heading
    composer.add_part("Header and footer", map(_plain, margins.split("\n")))
    yield composer.document(file.name, title, omit)


def _plain(text: str) -> str:
    return re.sub(
        "[\ue000-\uf8ff\ufdd3-\ufdef]", "", text.replace(_LINE, "\n").replace(_CELL, " ").replace("‑", "-")
    ).strip()


def _sign(character: str) -> str:
    return f"{{\\uc0\\u{ord(character)} }}"


def _marked(source: str, shapes: _Shapes, omit: Omit) -> str:
    """The file with those marks, and with its notes and margins moved out of the groups that striprtf ignores."""
    styles = {number: name.lower() for number, name in _STYLE.findall(source.partition("\\pard")[0])}
    body: list[str] = []
    notes: list[str] = []
    margins: list[str] = []
    groups: list[tuple[list[str], bool, bool]] = []  # Around each open group: where text goes, if raised, if hidden.
    is_hidden, hidden = False, 0
    out, is_raised, position = body, False, 0
    while position < len(source) and (token := _TOKEN.match(source, position)):
        word, number, position = token[1], token[2], token.end()
        is_hidden = number != "0" if word == "v" else is_hidden and word != "plain"
        hidden += word == "v" and is_hidden
        if token[0] == "{":
            groups.append((out, is_raised, is_hidden))
            opening = re.compile(r"(?:\\\*\s*)?(?:\\chftn ?)?\\([a-z]+)").match(source, position)
            kind = opening[1] if opening else ""
            if opening and (kind in (*_DROPPED, *_NOTES) or _MARGIN.fullmatch(kind)):
                out = [] if kind in _DROPPED else notes if kind in _NOTES else margins
                is_raised, position = False, opening.end()
                out.append("\\par ")
                if kind == "objdata":
                    omit("an embedded object.")
            out.append("{")
        elif token[0] == "}":
            if len(groups) == 1:
                if hidden:
                    omit(f"hidden runs of text: {hidden:,}. {UNHIDE}")
                return "".join([*body, *notes, _sign(_ASIDES), *margins, "}"])
            out.append(_sign(superscripts.END) + "}" if is_raised and not groups[-1][1] else "}")
            out, is_raised, is_hidden = groups.pop()
        elif word == "bin":
            position += max(int(number or 0), 0)
        elif word in _HEIGHTS and is_raised != _raises(word, number):
            is_raised = not is_raised
            out.append(_sign(superscripts.START if is_raised else superscripts.END))
        elif word in _SHAPE_WORDS and out is body:
            shapes.note(word, number)
        elif word == "row" and out is body:
            out += [shapes.end_row(), _sign(_ROW)]
        elif word in _SIGNS:
            out.append(_sign(_SIGNS[word]))
        elif word == "outlinelevel" and number in tuple("012345678"):
            out.append(_sign(_LEVELS[int(number) + 1]))
        elif word == "s" and (style := styles.get(number)):
            out.append(
                _sign(_LEVELS[0] if style == "title" else _LEVELS[int(style[-1])] if style[0] == "h" else _CONTENTS)
            )
        elif word == "par" and out is body:
            out += [*notes, "\\par "]
            notes.clear()
        elif not is_hidden or word not in (None, "u"):
            out.append(token[0] if token[0].isascii() else re.sub("[\x80-\xff]", _escaped, token[0]))
    raise ValueError("it ends too soon")


def _raises(word: str, number: str | None) -> bool:
    return word == "super" or (word == "up" and (number is None or int(number) >= superscripts.LEAST_RISE))


def _escaped(byte: re.Match[str]) -> str:
    return f"\\'{ord(byte[0]):02x}"
