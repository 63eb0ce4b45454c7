"""OpenDocument's .ods, which stores each cell both as a value and as it is shown."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from lxml import etree

from whyrank import limits
from whyrank.errors import InputError
from whyrank.sources import superscripts
from whyrank.sources.options import Nest
from whyrank.sources.packages import Element, Package, attribute, opened, resolve, tag
from whyrank.sources.tables.grid import check_cells, table_texts
from whyrank.sources.tables.number_formats import is_code, plain_text
from whyrank.sources.tables.workbooks import Sheet

_SIGNS = {"s": " ", "tab": "\t", "line-break": "\n"}
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_VALUE_TYPES = (
    _OFFICE + "value-type",
    "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type",
)


def read_sheets(path: Path, nest: Nest) -> Iterator[Sheet]:
    with opened(path, "a workbook", nest) as package:
        yield from _Workbook(package).sheets("content.xml")


class _Workbook:
    def __init__(self, package: Package) -> None:
        self._package = package
        self._cells = 0  # Of this sheet.
        self._repeats = 0
        self._hiding: set[str] = set()  # Styles, by name.
        self._raising: set[str] = set()
        self._bold: set[str] = set()

    def sheets(self, part: str) -> Iterator[Sheet]:
        sheet, row, column = Sheet(""), 0, 0
        for element in self._package.elements(part, "automatic-styles", "table-column", "table-row", "shapes", "table"):
            if (name := tag(element)) == "automatic-styles":
                self._add_styles(element)
            elif name == "shapes":
                self._add_shapes(sheet, element, -1)
            elif name == "table":
                sheet.name = attribute(element, "name")
                sheet.is_hidden = attribute(element, "style-name") in self._hiding
                yield sheet
                sheet, row, column, self._cells = Sheet(""), 0, 0, 0
            elif name == "table-row":
                rows = range(row, row := row + int(element.get(_TABLE + "number-rows-repeated", 1)))
                sheet.hidden_rows += [] if _is_visible(element) else [rows]
                self._add_row(sheet, element, rows)
            else:
                columns = range(column, column := column + int(element.get(_TABLE + "number-columns-repeated", 1)))
                sheet.hidden_columns += [] if _is_visible(element) else [columns]

    def _add_styles(self, styles: Element) -> None:
        for style in styles:
            name, text = attribute(style, "name"), style.find("{*}text-properties")
            if re.match("super|[1-9]", attribute(text, "text-position")):
                self._raising.add(name)
            if attribute(text, "font-weight") == "bold":
                self._bold.add(name)
            if attribute(style.find("{*}table-properties"), "display") == "false":
                self._hiding.add(name)

    def _add_row(self, sheet: Sheet, row: Element, rows: range) -> None:
        columns = range(0)
        for cell in row:
            columns = range(columns.stop, columns.stop + int(cell.get(_TABLE + "number-columns-repeated", 1)))
            if cell.tag == _TABLE + "table-cell" and (
                len(cell) or cell.get(_VALUE_TYPES[0]) or cell.get(_TABLE + "formula")
            ):
                self._count(max(len(rows), 1) * len(columns))
                self._add_cell(sheet, cell, rows, columns)

    def _add_shapes(self, sheet: Sheet, holder: Element, row: int) -> None:
        for shape in holder:
            if tag(shape) not in ("p", "annotation"):
                lines = [self._text(paragraph) for paragraph in shape.iter("{*}p")]
                for link in shape.iter("{*}object"):
                    lines += object_labels(self._package, resolve("", attribute(link, "href")), data=False)
                sheet.labels.append((row, "\n".join(lines)))

    def _count(self, cells: int) -> None:
        """A few bytes can say that a value fills the whole sheet."""
        self._cells += cells
        self._repeats += cells - limits.REPEATS_OF_A_CELL
        if self._repeats > limits.REPEATED_CELLS:
            raise InputError(f"repeats values in more than the limit of {limits.REPEATED_CELLS:,} cells. Clear them.")
        check_cells(self._cells)

    def _add_cell(self, sheet: Sheet, cell: Element, rows: range, columns: range) -> None:
        (value, shown), is_bold = self._value(cell), cell.get(_TABLE + "style-name") in self._bold
        for row, column in product(rows, columns):
            if value is None:
                sheet.unknown.append((row, column))
            else:
                sheet.write(row, column, value, shown, is_bold=is_bold)
            if value not in (None, "", "0") and not shown.strip() and cell.find("{*}p") is not None:
                sheet.blanked.append((row, column))
        down, across = (int(cell.get(f"{_TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns"))
        if down * across > 1:
            sheet.merges.append((rows[0], rows[0] + down - 1, columns[0], columns[0] + across - 1))
        self._add_shapes(sheet, cell, rows[0])
        for comment in cell.iterchildren("{*}annotation"):
            sheet.comments.append((rows[0], columns[0], "\n".join(map(self._text, comment.iter("{*}p")))))

    def _value(self, cell: Element) -> tuple[str | None, str]:
        """None for an error, and for a formula with no saved result."""
        shown = superscripts.spelt("\n".join(map(self._text, cell.iterchildren("{*}p"))))
        kinds = list(map(cell.get, _VALUE_TYPES))
        if "error" in kinds or not (any(kinds) or len(cell)):
            return None, ""
        if number := cell.get(_OFFICE + "value"):
            return shown if is_code(shown) else plain_text(float(number)), shown
        if clock := re.fullmatch(r"PT(\d+)H(\d+)M(\d+)(?:\.\d+)?S", cell.get(_OFFICE + "time-value", "")):
            return ":".join(part.zfill(2) for part in clock.groups()), shown
        day = cell.get(_OFFICE + "date-value", "").removesuffix("T00:00:00")
        return day or cell.get(_OFFICE + "boolean-value") or shown, shown

    def _text(self, element: Element) -> str:
        parts = [_SIGNS.get(tag(element)) or element.text or ""]
        text = "".join([*parts, *(self._text(child) + (child.tail or "") for child in element)])
        return (
            superscripts.marked(text) if self._raising and attribute(element, "style-name") in self._raising else text
        )


def _is_visible(row_or_column: Element) -> bool:
    return row_or_column.get(_TABLE + "visibility", "visible") == "visible"


def object_labels(package: Package, folder: str, *, data: bool) -> list[str]:
    """The text of an embedded chart, sheet or formula. A workbook has a chart's `data` in its cells."""
    if (part := f"{folder}/content.xml") not in package:
        return []
    root = package.xml(part, kept=False)
    etree.strip_elements(root, _TABLE + "table", "{*}label-separator")
    labels = ["".join(label.itertext()) for label in root.iter("{*}p", "{*}annotation")]
    labels += [attribute(series, "label-string").strip('"') for series in root.iter("{*}series")]
    for sheet in _Workbook(package).sheets(part) if data else ():
        rows = [] if sheet.is_hidden else sheet.seen(lambda part: None)
        labels += [table.text for table in table_texts(cells for _, cells in rows if cells)]
    return [*filter(None, dict.fromkeys(labels))]
