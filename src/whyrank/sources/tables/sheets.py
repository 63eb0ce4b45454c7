"""A workbook's sheet as its reader finds it: only the cells that hold something."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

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
