"""The sheets of Excel and OpenDocument workbooks."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from whyrank.errors import InputError
from whyrank.sources.files import open_bytes, suffix
from whyrank.sources.options import Omit
from whyrank.sources.tables.headers import Cells

EMPTY_COLUMNS = 50  # A wider gap, as before a stray cell at the sheet's edge, is narrowed to this.


class Cell(str):
    """A value as plain text, such as 0.15, for a cell that has more to tell."""

    shown: str  # As the sheet shows it, such as 15%.
    merged: bool  # The value is that of a merged cell which covers this one.

    def __new__(cls, value: str, shown: str, *, merged: bool = False) -> "Cell":
        cell = super().__new__(cls, value)
        cell.shown, cell.merged = shown, merged
        return cell


def is_merged(cell: str) -> bool:
    return isinstance(cell, Cell) and cell.merged


@dataclass
class Sheet:
    """Rows and columns count from 0."""

    name: str
    cells: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))  # By row and column.
    merges: list[tuple[int, int, int, int]] = field(default_factory=list)  # First and last row, and column.
    unknown: list[tuple[int, int]] = field(default_factory=list)  # Errors, and formulas with no saved result.

    def put(self, row: int, column: int, value: str, shown: str = "") -> None:
        if value.strip():
            self.cells[row][column] = Cell(value, shown) if shown and shown != value else value

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """Under the numbers that a spreadsheet shows, from the first column that is used."""
        numbers = sorted(self.cells)
        used = sorted({column for cells in self.cells.values() for column in cells})
        self._fill_merges(numbers, used)
        columns = used[:1]
        for column in used[1:]:
            columns += range(max(columns[-1] + 1, column - EMPTY_COLUMNS), column + 1)
        for number in numbers:
            cells = self.cells[number]
            yield number + 1, [cells.get(column, "") for column in columns]

    def _fill_merges(self, rows: list[int], columns: list[int]) -> None:
        """A title that is merged across the table, with nothing beside it, stays one cell."""
        for top, bottom, left, right in self.merges:
            if value := self.cells.get(top, {}).get(left):
                copy = Cell(value, getattr(value, "shown", value), merged=True)
                covered = columns[bisect_left(columns, left) : bisect_right(columns, right)]
                for row in rows[bisect_left(rows, top) : bisect_right(rows, bottom)]:
                    if row > top or len(self.cells[row]) > 1:
                        self.cells[row] |= {at: copy for at in covered if (row, at) != (top, left)}


def address(row: int, column: int) -> str:
    """
    >>> address(0, 0), address(9, 27)
    ('A1', 'AB10')
    """
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


# The cells of Excel and OpenDocument workbooks, as text.

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheets(path: Path, omit: Omit = lambda part: None) -> Iterator[tuple[str, Iterator[tuple[int, Cells]]]]:
    """Each sheet's name, and its rows under the numbers that a spreadsheet shows."""
    kind = suffix(path)[1:].replace("xlsm", "xlsx")
    with open_bytes(path) as stream:
        kind = "xlsx" if kind == "xls" and stream.read(2) == b"PK" else kind
    try:
        for sheet in import_module(f"{__package__}.{kind}").read_sheets(path):
            if unknown := sorted(sheet.unknown):
                some = ", ".join(address(*place) for place in unknown[:5]) + (", …" if unknown[5:] else "")
                omit(
                    f'cells of sheet "{sheet.name}" with an error, or a formula whose result was not saved: '
                    f"{len(unknown):,} ({some}). Open the file in a spreadsheet and save it again."
                )
            yield sheet.name, sheet.rows()
    except ArithmeticError as error:
        raise InputError("has a number too large for its time format. Format it as a number.", file=path) from error
