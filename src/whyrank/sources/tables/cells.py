"""A table's cells as numbers, dates and booleans. What one cell leaves open, the rest of its column settles."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from whyrank.errors import InputError
from whyrank.sources.tables.rows import Row
from whyrank.text.values import parse_amount, parse_date, parse_number, shows_day_first, shows_decimal_comma

Column = tuple[str, str]  # Sheet and name.

_BOOLEANS = {"true": True, "false": False}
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
        if cell.lower() in _BOOLEANS:
            return _BOOLEANS[cell.lower()]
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
