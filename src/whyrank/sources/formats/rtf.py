"""Rich Text Format. striprtf gives the characters; marks put in beforehand carry headings and raised text through."""

import re
from collections.abc import Iterator

from striprtf.striprtf import rtf_to_text

from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources import superscripts
from whyrank.sources.files import SourceFile, read_bytes
from whyrank.sources.formats.outline import Composer, table_text
from whyrank.sources.options import Omit, ReadOptions

# Noncharacters, which no text holds.
_LEVELS = "".join(map(chr, range(0xFDE0, 0xFDEA)))
_CELL, _ROW, _IN_TABLE, _LINE, _ASIDES, _CONTENTS = map(chr, range(0xFDD2, 0xFDD8))
_SIGNS = {"cell": _CELL, "nestcell": " ", "row": _ROW, "intbl": _IN_TABLE, "line": _LINE}
_TOKEN = re.compile(r"\\([a-z]+)(-?\d{1,10})? ?|\\.|[{}]|[^\\{}]+", re.DOTALL)
_STYLE = re.compile(r"\\s(\d+)[^;]*?\b(heading [1-9]|title|toc \d|contents \d)\s*;", re.IGNORECASE)
_DROPPED = ("pict", "fldinst", "objdata", "stylesheet", "listtable", "listoverridetable", "info", "shprslt", "sp")
_NOTES = ("footnote", "annotation", "shptxt")  # They follow their paragraph.
_HEIGHTS = ("super", "nosupersub", "plain", "sub", "up", "dn")
_MARGIN = re.compile("(?:header|footer)[lrf]?")


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    source = read_bytes(file.path).decode("latin-1").removeprefix("ï»¿").lstrip()
    try:
        if not source.startswith("{\\rtf"):
            raise ValueError("it does not start with {\\rtf")
        text = rtf_to_text(_marked(source, omit), errors="replace")  # type: ignore[no-untyped-call]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"is damaged, or not an RTF file ({error}). Save it again.", file=file.path) from error
    body, _, margins = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").partition(_ASIDES)
    composer, rows, row = Composer(), [], ""
    for paragraph in body.replace(_ROW, _ROW + "\n").split("\n"):
        if _IN_TABLE in paragraph or _CELL in paragraph or _ROW in paragraph or row:
            row += " " + paragraph
            if _ROW in paragraph:
                rows.append([_plain(cell) for cell in row.split(_CELL)[:-1]])
                row = ""
        elif _plain(paragraph) and _CONTENTS not in paragraph:
            composer.add(table_text(rows), block=True)
            rows = []
            if levels := [_LEVELS.index(sign) for sign in paragraph if sign in _LEVELS]:
                composer.add_heading(_plain(paragraph), levels[-1])
            else:
                composer.add(_plain(paragraph))
    composer.add(table_text([*rows, [_plain(row)]]), block=True)
    title = composer.outline.first_heading
    composer.add_part("Header and footer", map(_plain, margins.split("\n")))
    yield composer.document(file.name, title, omit)


def _plain(text: str) -> str:
    return re.sub(
        "[\ue000-\uf8ff\ufdd3-\ufdef]", "", text.replace(_LINE, "\n").replace(_CELL, " ").replace("‑", "-")
    ).strip()


def _sign(character: str) -> str:
    return f"{{\\uc0\\u{ord(character)} }}"


def _marked(source: str, omit: Omit) -> str:
    """The file with those marks, and with its notes and margins moved out of the groups that striprtf ignores."""
    styles = {number: name.lower() for number, name in _STYLE.findall(source.partition("\\pard")[0])}
    body: list[str] = []
    notes: list[str] = []
    margins: list[str] = []
    groups: list[tuple[list[str], bool]] = []  # Where the text around each open group goes, and if that is raised.
    out, is_raised, position = body, False, 0
    while position < len(source) and (token := _TOKEN.match(source, position)):
        word, number, position = token[1], token[2], token.end()
        if token[0] == "{":
            groups.append((out, is_raised))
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
                return "".join([*body, *notes, _sign(_ASIDES), *margins, "}"])
            out.append(_sign(superscripts.END) + "}" if is_raised and not groups[-1][1] else "}")
            out, is_raised = groups.pop()
        elif word == "bin":
            position += max(int(number or 0), 0)
        elif word in _HEIGHTS and is_raised != _raises(word, number):
            is_raised = not is_raised
            out.append(_sign(superscripts.START if is_raised else superscripts.END))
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
        else:
            out.append(token[0] if token[0].isascii() else re.sub("[\x80-\xff]", _escaped, token[0]))
    raise ValueError("it ends too soon")


def _raises(word: str, number: str | None) -> bool:
    return word == "super" or (word == "up" and (number is None or int(number) >= superscripts.LEAST_RISE))


def _escaped(byte: re.Match[str]) -> str:
    return f"\\'{ord(byte[0]):02x}"
