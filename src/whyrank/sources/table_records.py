"""The rows of CSV, TSV and workbooks as documents, with numbers and dates in their metadata."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.model import Document, Origin
from whyrank.sources.fields import choose_fields, expected_names
from whyrank.sources.files import suffix
from whyrank.sources.json_values import checked_record, decode
from whyrank.sources.options import ReadOptions
from whyrank.sources.records import Record, to_document
from whyrank.sources.tables import Row, read_rows
from whyrank.text.values import parse_date, parse_number, shows_day_first

DayFirst = dict[tuple[str, str], bool]  # By sheet and column.

_BOOLEANS = {"true": True, "false": False}
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT")
_LARGEST_INTEGER = 2**53  # A longer number is a code, and JavaScript clients would round it.


def read(path: Path, name: str, options: ReadOptions) -> Iterator[Document]:
    headerless = ("id", "text") if suffix(path) == ".tsv" else ()
    rows = partial(read_rows, path, encoding=options.encoding, expected=expected_names(options), headerless=headerless)
    day_first = cache(lambda: _settle_dates(rows()))  # A second reading, made only if a date needs it.
    for row in rows():
        origin = Origin(name, row=row.line, sheet=row.sheet) if row.sheet else Origin(name, line=row.line)
        try:
            yield to_document(_record(row, options, day_first), options, f"{name}#{row.number}", origin)
        except InputError as error:
            if row.sheet:
                raise InputError(f'sheet "{row.sheet}", row {row.line}: {error.problem}', file=path) from error
            raise InputError(error.problem, file=path, line=row.line) from error


def _record(row: Row, options: ReadOptions, day_first: Callable[[], DayFirst]) -> Record:
    fields = choose_fields(tuple(row.cells), options)
    record: Record = dict(row.cells)
    for column in fields.others:
        if cell := row.cells[column]:
            order = day_first().get((row.sheet, column)) if _YEAR_LAST.match(cell) else None
            record[column] = cell_value(cell, day_first=order, decimal_comma=row.separator == ";")
        else:
            del record[column]
    if fields.nested is not None:
        record[fields.nested] = _nested(row.cells[fields.nested])
    return record


def cell_value(cell: str, *, day_first: bool | None = None, decimal_comma: bool = False) -> str | int | float | bool:
    """A number only where that loses nothing, and a date in ISO form where it is clear.

    >>> [cell_value(cell) for cell in ("42", "007", "3.5", "3.10", "TRUE", "3 March 2021", "01/02/2024")]
    [42, '007', 3.5, '3.10', True, '2021-03-03', '01/02/2024']
    """
    if decimal_comma and _DECIMAL_COMMA.fullmatch(cell):
        cell = cell.replace(",", ".")
    if (number := parse_number(cell)) is not None:
        return number if str(number) == cell and abs(number) <= _LARGEST_INTEGER else cell
    if cell.lower() in _BOOLEANS:
        return _BOOLEANS[cell.lower()]
    with suppress(InputError):
        if not _ISO_TIME.match(cell) and (moment := parse_date(cell, day_first=day_first)):
            return moment.isoformat().removesuffix("T00:00:00")
    return cell


def _nested(cell: str) -> Any:
    """Data frames write a column of dictionaries as JSON."""
    with suppress(ValueError):
        return checked_record(decode(cell))
    return cell or None


def _settle_dates(rows: Iterable[Row]) -> DayFirst:
    """The order of day and month in each column whose unambiguous dates all agree."""
    shown: dict[tuple[str, str], set[bool]] = {}
    for row in rows:
        for column, cell in row.cells.items():
            if (order := shows_day_first(cell)) is not None:
                shown.setdefault((row.sheet, column), set()).add(order)
    return {column: orders.pop() for column, orders in shown.items() if len(orders) == 1}
