"""OpenDocument's .ods, which stores each cell both as a value and as it is shown."""

import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from whyrank.errors import InputError
from whyrank.sources import superscripts
from whyrank.sources.packages import Element, attribute, opened, tag
from whyrank.sources.tables.number_formats import is_code, plain_text
from whyrank.sources.tables.workbooks import Sheet

REPEATED_CELLS = 5_000_000  # A few bytes can say that a value fills the whole sheet.

_SIGNS = {"s": " ", "tab": "\t", "line-break": "\n"}


def read_sheets(path: Path) -> Iterator[Sheet]:
    with opened(path, "a workbook") as package:
        root, repeated = package.xml("content.xml"), 0
        positions = (
            (style, attribute(style.find("{*}text-properties"), "text-position")) for style in root.iter("{*}style")
        )
        raising = {attribute(style, "name") for style, position in positions if re.match("super|[1-9]", position)}
        for table in root.iterfind("{*}body/*/{*}table"):
            sheet = Sheet(attribute(table, "name"))
            for rows, columns, cell in _cells(table):
                repeated += len(rows) * len(columns) - 1
                if repeated > REPEATED_CELLS:
                    raise InputError(f"repeats values in more than {REPEATED_CELLS:,} cells. Clear them.", file=path)
                value, shown = _value(cell, raising)
                for row, column in product(rows, columns):
                    if value is None:
                        sheet.unknown.append((row, column))
                    else:
                        sheet.put(row, column, value, shown)
                down, across = (int(attribute(cell, f"number-{way}-spanned", "1")) for way in ("rows", "columns"))
                if down * across > 1:
                    sheet.merges.append((rows[0], rows[0] + down - 1, columns[0], columns[0] + across - 1))
            yield sheet


def _cells(table: Element) -> Iterator[tuple[range, range, Element]]:
    """Each cell that holds something, with the rows and columns in which it is repeated."""
    rows = range(0)
    for row in table.iter("{*}table-row"):
        rows, columns = range(rows.stop, rows.stop + int(attribute(row, "number-rows-repeated", "1"))), range(0)
        for cell in row:
            columns = range(columns.stop, columns.stop + int(attribute(cell, "number-columns-repeated", "1")))
            if tag(cell) == "table-cell" and (len(cell) or attribute(cell, "value-type") or attribute(cell, "formula")):
                yield rows, columns, cell


def _value(cell: Element, raising: set[str]) -> tuple[str | None, str]:
    """None for an error, and for a formula with no saved result."""
    shown = superscripts.spelt("\n".join(_text(paragraph, raising) for paragraph in cell.iterfind("{*}p")))
    kinds = [kind for name, kind in cell.items() if name.endswith("}value-type")]
    if "error" in kinds or not (kinds or len(cell)):
        return None, ""
    if number := attribute(cell, "value"):
        return shown if is_code(shown) else plain_text(float(number)), shown
    if clock := re.fullmatch(r"PT(\d+)H(\d+)M(\d+)(?:\.\d+)?S", attribute(cell, "time-value")):
        return ":".join(part.zfill(2) for part in clock.groups()), shown
    return attribute(cell, "date-value").removesuffix("T00:00:00") or attribute(cell, "boolean-value") or shown, shown


def _text(element: Element, raising: set[str]) -> str:
    parts = [_SIGNS.get(tag(element)) or element.text or ""]
    text = "".join([*parts, *(_text(child, raising) + (child.tail or "") for child in element)])
    return superscripts.marked(text) if attribute(element, "style-name") in raising else text
