"""Excel's .xlsx: the cells with their formats and merges. Time and memory follow the cells, not the sheet's extent."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from lxml import etree

from whyrank.sources import superscripts
from whyrank.sources.packages import Element, Package, attribute, opened, tag
from whyrank.sources.tables.number_formats import BUILT_IN, formatted
from whyrank.sources.tables.workbooks import Sheet

_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f]|005[Ff])_")


def read_sheets(path: Path) -> Iterator[Sheet]:
    with opened(path, "a workbook") as package:
        book = _Workbook(package)
        links = package.links(book.name)
        for entry in book.root.iter("{*}sheet"):
            if (key := attribute(entry, "id")) and (link := links[key]).kind == "worksheet":
                yield book.sheet(entry.get("name", ""), link.part)


class _Workbook:
    def __init__(self, package: Package) -> None:
        self._package, self.name = package, package.linked("", "officeDocument")[0]
        self.root = package.xml(self.name)
        self._from_1904 = attribute(self.root.find("{*}workbookPr"), "date1904") in ("1", "true")
        self._is_stale = attribute(self.root.find("{*}calcPr"), "fullCalcOnLoad") in ("1", "true")
        parts = package.linked(self.name, "sharedStrings")
        self._strings = [_rich_text(entry) for part in parts for entry in self._elements(part, "si")]
        self._codes: dict[str, str] = {}  # By the number of a cell's style.
        for styles in map(package.xml, package.linked(self.name, "styles")):
            own = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in styles.iterfind("{*}numFmts/*")}
            for place, style in enumerate(styles.iterfind("{*}cellXfs/*")):
                key = style.get("numFmtId", "0")
                self._codes[str(place)] = own.get(key) or BUILT_IN.get(int(key), "")

    def sheet(self, name: str, part: str) -> Sheet:
        sheet, row = Sheet(name), -1
        zeros: list[tuple[int, int]] = []  # Programs that cannot calculate save 0 for every formula.
        calculated = not self._is_stale
        for element in self._elements(part, "row", "mergeCell"):
            if tag(element) == "mergeCell":
                corners = re.findall(r"([A-Z]+)\$?(\d+)", element.get("ref", ""))
                (left, top), (right, bottom) = corners[0], corners[-1]
                sheet.merges.append((int(top) - 1, int(bottom) - 1, _column(left), _column(right)))
                continue
            row, column = int(element.get("r") or row + 2) - 1, -1
            for cell in element:
                column = _column(place.rstrip("0123456789")) if (place := cell.get("r")) else column + 1
                children = {tag(child): child for child in cell}
                saved = children["v"].text if "v" in children else None
                if "is" in children:
                    sheet.put(row, column, _rich_text(children["is"]))
                elif cell.get("t") == "e" or ("f" in children and saved is None and cell.get("t") != "str"):
                    sheet.unknown.append((row, column))
                elif saved is not None:
                    sheet.put(row, column, *self._value(saved, cell))
                    if "f" in children and not calculated:
                        zeros.append((row, column))
                        calculated = saved != "0"
        for row, column in () if calculated else zeros:
            del sheet.cells[row][column]
            sheet.unknown.append((row, column))
        return sheet

    def _value(self, saved: str, cell: Element) -> tuple[str, str]:
        kind = cell.get("t", "n")
        if kind == "n":
            return formatted(float(saved), self._codes.get(cell.get("s", "0"), ""), from_1904=self._from_1904)
        if kind == "s":
            return self._strings[int(saved)], ""
        if kind == "b":
            return "false" if saved in ("0", "false") else "true", ""
        return re.sub(r"T00:00:00(\.0+)?Z?$", "", saved) if kind == "d" else saved, ""

    def _elements(self, part: str, *names: str) -> Iterator[Element]:
        """Each is forgotten once it has been given."""
        with self._package.stream(part) as stream:
            for _, element in etree.iterparse(stream, tag=["{*}" + name for name in names], resolve_entities=False):
                yield element
                element.clear()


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
