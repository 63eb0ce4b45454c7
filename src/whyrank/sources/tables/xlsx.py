"""Excel's .xlsx: the cells with their formats and merges. Time and memory follow the cells, not the sheet's extent."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from whyrank.errors import InputError
from whyrank.sources import superscripts
from whyrank.sources.options import Nest
from whyrank.sources.packages import Element, Package, attribute, opened, tag
from whyrank.sources.tables import drawings
from whyrank.sources.tables.grid import check_cells
from whyrank.sources.tables.number_formats import BUILT_IN, formatted, shows_nothing
from whyrank.sources.tables.workbooks import Sheet

_ROWS = 1 << 20
_TRUE = ("1", "true")
_MARGINS = [f"{pages}{edge}" for pages in ("odd", "even", "first") for edge in ("Header", "Footer")]
_PAGE_NUMBER = re.compile(r"page &P(?: of &N)?", re.IGNORECASE)
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K.{6}|\d+|[^&])')
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")


def read_sheets(path: Path, nest: Nest) -> Iterator[Sheet]:
    with opened(path, "a workbook", nest) as package:
        book = _Workbook(package)
        links = package.links(book.name)
        for entry in book.root.iter("{*}sheet"):
            if (key := attribute(entry, "id")) and (link := links[key]).kind in ("worksheet", "chartsheet"):
                sheet = Sheet(entry.get("name", ""), is_hidden=entry.get("state", "visible") != "visible")
                book.add_cells(sheet, link.part)
                book.add_labels(sheet, link.part)
                yield sheet


class _Workbook:
    def __init__(self, package: Package) -> None:
        self._package, self.name = package, package.linked("", "officeDocument")[0]
        self.root = package.xml(self.name)
        self._from_1904 = attribute(self.root.find("{*}workbookPr"), "date1904") in _TRUE
        self._is_stale = attribute(self.root.find("{*}calcPr"), "fullCalcOnLoad") in _TRUE
        self._shown = {
            each.get("name") for each in self.root.iter("{*}sheet") if each.get("state", "visible") == "visible"
        }
        self._strings: list[str] = []
        for part in package.linked(self.name, "sharedStrings"):
            for entry in package.elements(part, "si"):
                self._strings.append(_rich_text(entry))
                check_cells(len(self._strings))
        self._styles: dict[str | None, tuple[str, bool]] = {}  # By number: the format's code, and whether it is bold.
        for part in package.linked(self.name, "styles"):
            styles = package.xml(part, kept=False)
            own = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in styles.iterfind("{*}numFmts/*")}
            weights = enumerate(font.find("{*}b") for font in styles.iterfind("{*}fonts/*"))
            bold = {str(place) for place, mark in weights if mark is not None and mark.get("val", "1") in _TRUE}
            for place, style in enumerate(styles.iterfind("{*}cellXfs/*")):
                key = style.get("numFmtId", "0")
                self._styles[str(place)] = own.get(key) or BUILT_IN.get(int(key), ""), style.get("fontId") in bold

    def add_cells(self, sheet: Sheet, part: str) -> None:
        row, count = -1, 0
        results: dict[tuple[int, int], str] = {}  # Of formulas. Programs that cannot calculate save 0 for all.
        for element in self._package.elements(part, "row", "mergeCell", "col", *_MARGINS):
            if (name := tag(element)) == "row":
                row, count = int(element.get("r") or row + 2) - 1, count + 1
                if row >= _ROWS:
                    raise InputError(f"has a sheet of more than Excel's limit of {_ROWS:,} rows. Split it.")
                if element.get("hidden") in _TRUE or float(element.get("ht") or 1) == 0:
                    sheet.hidden_rows.append(range(row, row + 1))
                self._add_row(sheet, row, element, results)
                check_cells(count := count + len(sheet.cells.get(row, ())))
            elif name == "mergeCell":
                corners = element.get("ref", "").split(":")
                (top, left), (bottom, right) = _place(corners[0]), _place(corners[-1])
                sheet.merges.append((top, bottom, left, right))
            elif name in _MARGINS:
                text = _MARGIN_CODE.sub(" ", _PAGE_NUMBER.sub("", element.text or "").replace("&&", "\0"))
                sheet.labels.append((-1, " ".join(text.replace("\0", "&").split())))
            elif element.get("hidden") in _TRUE or float(element.get("width") or 1) == 0:
                sheet.hidden_columns.append(range(int(element.get("min", 1)) - 1, int(element.get("max", 0))))
        for row, column in results if set(results.values()) == {"0"} else ():
            del sheet.cells[row][column]
            sheet.unknown.append((row, column))

    def _add_row(self, sheet: Sheet, row: int, cells: Element, results: dict[tuple[int, int], str]) -> None:
        column = -1
        for cell in cells:
            column = _column(place.rstrip("0123456789")) if (place := cell.get("r")) else column + 1
            if not len(cell):
                continue
            children, kind = {tag(child): child for child in cell}, cell.get("t", "n")
            code, is_bold = self._styles.get(cell.get("s", "0"), ("", False))
            saved = children["v"].text if "v" in children else None
            if "is" in children:
                sheet.write(row, column, _rich_text(children["is"]), is_bold=is_bold)
            elif kind == "e" or ("f" in children and saved is None and kind != "str"):
                sheet.unknown.append((row, column))
            elif saved is not None:
                sheet.write(row, column, *self._value(saved, kind, code), is_bold=is_bold)
                if "f" in children and self._is_stale:
                    results[row, column] = saved
            if code and shows_nothing(code):
                sheet.blanked.append((row, column))

    def _value(self, saved: str, kind: str, code: str) -> tuple[str, str]:
        if kind == "n":
            return formatted(float(saved), code, from_1904=self._from_1904)
        if kind == "s":
            return self._strings[int(saved)], ""
        if kind == "b":
            return "false" if saved in ("0", "false") else "true", ""
        return re.sub(r"T00:00:00(\.0+)?Z?$", "", saved) if kind == "d" else saved, ""

    def add_labels(self, sheet: Sheet, part: str) -> None:
        """A thread of comments is stored a second time as a plain comment, for older versions."""
        package, threads = self._package, set()
        for name in package.linked(part, "threadedComment"):
            for reply in package.elements(name, "threadedComment"):
                sheet.comments.append((*_place(reply.get("ref", "")), reply.findtext("{*}text", "")))
                threads.add(reply.get("ref"))
        for name in package.linked(part, "comments"):
            for comment in package.elements(name, "comment"):
                if comment.get("ref") not in threads:
                    sheet.comments.append((*_place(comment.get("ref", "")), "".join(map(_rich_text, comment))))
        for name in package.linked(part, "drawing"):
            links = {key: link.part for key, link in package.links(name).items()}
            hidden = {rows.start for rows in sheet.hidden_rows}
            for anchor in package.xml(name, kept=False):
                first, last = (int(anchor.findtext(f"{{*}}{end}/{{*}}row") or -1) for end in ("from", "to"))
                is_hidden = first >= 0 and all(row in hidden for row in range(first, max(last, first + 1)))
                if not is_hidden:
                    sheet.labels.append((-1, "\n".join(self._drawn(anchor, links))))

    def _drawn(self, shape: Element, links: dict[str, str]) -> Iterator[str]:
        name = tag(shape)
        if name == "txBody":
            yield from drawings.paragraphs(shape)
        elif name == "relIds" and (part := links.get(attribute(shape, "dm"))):
            yield from drawings.paragraphs(self._package.xml(part, kept=False))
        elif name == "chart" and (part := links.get(attribute(shape, "id"))):
            chart = self._package.xml(part, kept=False)
            for formula in list(chart.iter("{*}f")):  # Those cells are read where they stand, unless they are hidden.
                if (formula.text or "").partition("!")[0].strip("('").replace("''", "'") in self._shown:
                    formula.getparent().clear()  # type: ignore[union-attr]
            yield drawings.chart_text(self._package, part, chart)
        elif name != "Fallback" and not drawings.is_hidden(shape):
            for child in shape:
                yield from self._drawn(child, links)


def _place(address: str) -> tuple[int, int]:
    letters, digits = re.findall(r"([A-Za-z]+)\$?(\d+)", address)[0]
    return int(digits) - 1, _column(letters)


@lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    if len(letters) > 3:
        raise ValueError("no sheet has such a column")
    return sum((ord(letter) - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper()))) - 1


def _rich_text(entry: Element) -> str:
    parts = []
    for child in entry:
        if tag(child) == "t":
            parts.append(child.text or "")
        elif tag(child) == "r":
            is_raised = attribute(child.find("{*}rPr/{*}vertAlign"), "val") == "superscript"
            parts.append(superscripts.marked(child.findtext("{*}t", "")) if is_raised else child.findtext("{*}t", ""))
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), superscripts.spelt("".join(parts)))
