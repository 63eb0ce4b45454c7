"""Rows of named cells, from CSV, TSV and workbooks as people really save them, and the values of those cells."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from whyrank.errors import InputError
from whyrank.sources.files import suffix
from whyrank.sources.tables import delimited, workbooks
from whyrank.sources.tables.grid import Cell, Cells, is_copy, joined_names, shown
from whyrank.sources.tables.headers import SAMPLE_ROWS, column_names, extent, find_header, lacks_header
from whyrank.text.values import parse_amount, parse_date, parse_number, shows_day_first, shows_decimal_comma


class Row(Struct, frozen=True):
    line: int  # Where a person finds it: the line of a text file, or the row of a sheet.
    sheet: str  # Empty in a text file.
    cells: dict[str, str]  # Every column, under its name as typed. Names and cells are stripped of outer spaces.
    separator: str = ""  # Empty in a workbook.
    special: dict[str, Cell] = {}  # The cells of a workbook that are formatted or merged.

    @classmethod
    def of(cls, line: int, sheet: str, names: list[str], cells: Cells, separator: str) -> "Row":
        cells = cells + [""] * (len(names) - len(cells))
        pairs = zip(names, cells, strict=False) if sheet else ()
        special = {name: cell for name, cell in pairs if isinstance(cell, Cell)}
        return cls(line, sheet, dict(zip(names, map(str.strip, cells), strict=False)), separator, special)

    def shown(self, name: str) -> str:
        return self.special[name].shown.strip() if name in self.special else self.cells[name]


class Records(NamedTuple):
    names: list[str]
    rows: Iterator[tuple[int, Cells]]
    above: Sequence[tuple[int, Cells]] = ()  # The rows above the header.


def read_rows(path: Path, *, encoding: str = "utf-8", expected: Collection[str] = ()) -> Iterator[Row]:
    """The rows below the header, of every sheet, hidden or not.

    `expected` holds lower-case column names, which help to find the separator and the header.
    """
    if suffix(path) in workbooks.SUFFIXES:
        separator, sheets = "", workbooks.read_sheets(path)
    else:
        separator, rows = delimited.read_cells(path, encoding, expected)
        sheets = iter([("", rows)])
    for sheet, rows in sheets:
        yield from named_rows(path, sheet, separator, below_header(rows, expected, widen=bool(sheet)))


def named_rows(path: Path, sheet: str, separator: str, records: Records) -> Iterator[Row]:
    names = records.names
    for line, cells in records.rows:
        if len(cells) > len(names) and extent(cells) > len(names):
            raise InputError(
                f"this row has {extent(cells)} cells, but the table has {len(names)} columns "
                f"({', '.join(names)}). Put quotation marks around a cell that holds the separator.",
                file=path,
                line=line,
            )
        yield Row.of(line, sheet, names, cells, separator)


def below_header(
    rows: Iterable[tuple[int, Cells]], expected: Collection[str], headerless: Sequence[str] = (), *, widen: bool
) -> Records:
    """`headerless` names the columns of a table of just that width whose first row is already a record."""
    filled = (row for row in rows if any(map(str.strip, row[1])))
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        return Records([], filled)
    own = [["" if is_copy(cell) else shown(cell) for cell in cells] for _, cells in sample]
    position = find_header(own, expected)
    above = sample[:position]
    header, position = _tiered(sample, own, position) if widen else (own[position], position)
    if extent(header) == len(headerless) and lacks_header(header[: len(headerless)], expected):
        # Above the first full row, an id with an empty text is a record; anything else is a title.
        bare = [row for row in sample[:position] if len(row[1]) > 1 and len(row[1][0].split()) == 1]
        return Records(list(headerless), chain(bare, sample[position:], filled))
    # A column without a name is kept if it holds anything. In a sheet, it may do so far below the sample.
    used = max(extent(cells) for _, cells in sample[position:])
    names = column_names(header if widen else header[:used])
    return Records(names, chain(sample[position + 1 :], filled), above)


def _tiered(sample: list[tuple[int, Cells]], own: list[Cells], position: int) -> tuple[Cells, int]:
    """The header's names and its last row. Cells that are merged downwards give it a second row: "Price" over "min"."""
    upper, lower = sample[position][1], sample[position + 1][1] if sample[position + 1 :] else []
    if not any(is_copy(cell) and cell == above for above, cell in zip(own[position], lower, strict=False)):
        return own[position], position
    return joined_names([upper, lower]), position + 1


# A table's cells as numbers, dates and booleans. What one cell leaves open, the rest of its column settles.

Column = tuple[str, str]  # Sheet and name.

_BOOLEANS = {"true": True, "false": False}
_DIGIT = re.compile(r"\d")
_YEAR_LAST = re.compile(r"\d\d?[-/.]\d\d?[-/.]\d\d")
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\dT")
_LARGEST_INTEGER = 2**53  # A longer number is a code, and JavaScript clients would round it.
# Codes and telephone numbers only look like numbers: 007, +4930, 12E3, 555 123 456.
_CODE = re.compile(r"-?0\d.*|\+\d[\d\s]*|\d+[eE]\d+|\d+(?: \d+){2,}|\(\d{1,3}\)")
_EITHER_MARK = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,])")
_VERSION_NAME = re.compile("version|release", re.IGNORECASE)
_VERSION = re.compile(r"\d+\.\d\d?\.\d\d?")


class CellReader:
    """`rows` reads the table afresh. That second reading is made only if a cell needs it."""

    def __init__(self, rows: Callable[[], Iterable[Row]]) -> None:
        self._rows = rows

    def value(self, row: Row, name: str) -> str | int | float | bool:
        cell = row.cells[name]
        if not _DIGIT.search(cell):
            return _BOOLEANS.get(cell.lower(), cell)
        if cell.isascii() and cell.isdigit() and cell[0] != "0" and len(cell) < 16:
            return int(cell)
        with suppress(InputError):  # What stays ambiguous stays as typed, and a policy that meets it says so.
            if (number := self._number(row, name)) is not None:
                return number
            day_first = _agreed(self._habits.day_first[row.sheet, name]) if _YEAR_LAST.match(cell) else None
            if not _ISO_TIME.match(cell) and (moment := parse_date(cell, day_first=day_first)):
                return moment.isoformat().removesuffix("T00:00:00")
        return cell

    def _number(self, row: Row, name: str) -> int | float | None:
        cell, column = row.cells[name], (row.sheet, name)
        comma = None
        # Between commas, a plain 1.234 is just that. Elsewhere the point may group thousands.
        if _EITHER_MARK.search(cell) and (row.separator != "," or str(parse_number(cell)) != cell):
            in_table = set() if row.sheet else self._habits.table_decimal_comma  # A sheet's numbers have no format.
            comma = _agreed(self._habits.decimal_comma[column] or in_table)
        number = parse_amount(cell, decimal_comma=comma)
        if number is None or abs(number) > _LARGEST_INTEGER:
            return None
        if str(number) == cell:
            return number
        if _CODE.fullmatch(cell) or _VERSION_NAME.search(name) or column in self._habits.not_numbers:
            return None
        return int(number) if number == int(number) else number

    @cached_property
    def _habits(self) -> "_Habits":
        return _Habits(self._rows())


class _Habits:
    """What the unambiguous cells of each column show."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self.day_first: defaultdict[Column, set[bool]] = defaultdict(set)
        self.decimal_comma: defaultdict[Column, set[bool]] = defaultdict(set)
        self.not_numbers: set[Column] = set()  # Beside 3.11.7, 3.10 is a version; beside 1,2,3, 1,2 is a list.
        for row in rows:
            for name, cell in row.cells.items():
                if (order := shows_day_first(cell)) is not None:
                    self.day_first[row.sheet, name].add(order)
                elif (comma := shows_decimal_comma(cell)) is not None:
                    self.decimal_comma[row.sheet, name].add(comma)
                elif _VERSION.fullmatch(cell.replace(",", ".")):
                    self.not_numbers.add((row.sheet, name))
        self.table_decimal_comma = {comma for shown in self.decimal_comma.values() for comma in shown}


def _agreed(shown: set[bool]) -> bool | None:
    return next(iter(shown)) if len(shown) == 1 else None
