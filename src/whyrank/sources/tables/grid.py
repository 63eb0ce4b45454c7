"""The one grid that tables of every format become, in which each value keeps its row and its column."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from whyrank import limits
from whyrank.errors import InputError

EMPTY_COLUMNS = 50  # A wider gap, as before a stray cell at a sheet's edge, is narrowed to this.
HEADER_ROWS = 4

Cells = list[str]  # A cell with nothing more to tell is a plain string.


class Cell(str):
    """A value as plain text, such as 0.15, for a cell that has more to tell."""

    shown: str  # As a sheet shows it, such as 15%.
    down: int  # How many rows it spans.
    across: int
    is_header: bool  # As its file marks it.
    from_above = from_left = False  # Of a copy, which stands in a place that a merged cell covers.

    def __new__(cls, value: str, shown: str = "", *, down: int = 1, across: int = 1, is_header: bool = False) -> "Cell":
        cell = super().__new__(cls, value)
        cell.shown, cell.down, cell.across, cell.is_header = shown or value, max(down, 1), max(across, 1), is_header
        return cell


def shown(cell: str) -> str:
    return cell.shown if isinstance(cell, Cell) else cell


def is_copy(cell: str) -> bool:
    return isinstance(cell, Cell) and (cell.from_above or cell.from_left)


class Grid:
    """Only the cells that hold something. Rows and columns count from 0."""

    def __init__(self) -> None:
        self.cells: defaultdict[int, dict[int, str]] = defaultdict(dict)  # By row and column.
        self.merges: list[tuple[int, int, int, int]] = []  # First and last row, and column.

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]]) -> "Grid":
        """Each cell takes the next place in its row that no merged cell covers, as in HTML."""
        grid = cls()
        covered: dict[int, tuple[int, int]] = {}  # By the first column of a merged cell: its last row and column.
        for row, cells in enumerate(rows):
            column = 0
            for cell in cells:
                while column in covered and covered[column][0] >= row:
                    column = covered[column][1] + 1
                grid.put(row, column, cell)
                if isinstance(cell, Cell) and cell.down * cell.across > 1:
                    covered[column] = last = row + cell.down - 1, column + cell.across - 1
                    grid.merges.append((row, last[0], column, last[1]))
                    column = last[1]
                column += 1
        return grid

    def put(self, row: int, column: int, cell: str) -> None:
        if cell and not cell.isspace():
            self.cells[row][column] = cell

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """The rows that hold something, numbered from 1, all of one width. A merged value is in each of its places."""
        numbers = sorted(self.cells)
        used = sorted(set().union(*self.cells.values()))
        columns = used[:1]
        for column in used[1:]:
            columns += range(max(columns[-1] + 1, column - EMPTY_COLUMNS), column + 1)
        if len(numbers) * len(columns) > limits.TABLE_PLACES:
            raise InputError(f"has a table of more than the limit of {limits.TABLE_PLACES:,} cells. Split it.")
        self._fill_merges(numbers, used)
        for number in numbers:
            cells = self.cells[number]
            yield number + 1, [cells.get(column, "") for column in columns]

    def _fill_merges(self, rows: list[int], columns: list[int]) -> None:
        """A title that is merged across the table, with nothing beside it, stays one cell."""
        for top, bottom, left, right in self.merges:
            if value := self.cells.get(top, {}).get(left):
                covered = columns[bisect_left(columns, left) + 1 : bisect_right(columns, right)]
                if len(self.cells[top]) > 1:
                    self.cells[top] |= dict.fromkeys(covered, _copy(value, from_left=True))
                below = dict.fromkeys(covered, _copy(value, from_above=True, from_left=True))
                below[left] = _copy(value, from_above=True)
                for row in rows[bisect_right(rows, top) : bisect_right(rows, bottom)]:
                    self.cells[row] |= below


def _copy(cell: str, *, from_above: bool = False, from_left: bool = False) -> Cell:
    copy = Cell(cell, shown(cell), is_header=getattr(cell, "is_header", False))
    copy.from_above, copy.from_left = from_above, from_left
    return copy


class TableText(NamedTuple):
    """A row to a line, so that a long table is cut between rows."""

    text: str
    header: int  # The length of the lines at its start that name the rest: any title, and the header. Or 0.


def table_texts(rows: Iterable[Iterable[str]]) -> list[TableText]:
    r"""A document's table as text: several, where it starts again under a new header.

    >>> header = [[Cell("Crop", down=2), Cell("2024", across=2)], ["Spring", "Autumn"]]
    >>> print(table_texts([*header, [Cell("Leeks", down=2), "", "7"], ["4", "9"]])[0].text)
    Crop | 2024 Spring | 2024 Autumn
    Leeks |  | 7
    Leeks | 4 | 9
    """
    full = [cells for _, cells in Grid.of(rows).rows()]
    marked = [_is_marked(cells) for cells in full]
    starts = [row for row in range(1, len(full) - 1) if marked[row] and not marked[row - 1]] if not all(marked) else []
    starts = [row - (_filled(full[row - 1]) == 1 and _is_header(full[row - 1])) for row in starts]
    starts = [row for row in starts if row > 1 or (row and _filled(full[0]) > 1)]
    return [_text(full[start:end]) for start, end in zip([0, *starts], [*starts, len(full)], strict=True) if full]


def _text(rows: list[Cells]) -> TableText:
    titled = len(rows) > 2 and _filled(rows[0]) == 1 < _filled(rows[1]) and len(rows[0]) > 1 and bool(rows[0][0])
    head, rows = [_line(rows[0][:1])] if titled else [], rows[titled:]
    if len(rows) > 1 and len(rows[0]) > 1 and _is_header_row(rows):
        depth = header_depth(rows)
        head.append(_line(joined_names(rows[:depth])))
        rows = rows[depth:]
    return TableText("\n".join([*head, *map(_line, rows)]), len("\n".join(head)))


def _line(cells: Cells) -> str:
    tidy = [" ".join(shown(cell).split()).replace(" | ", r" \| ") for cell in cells]
    return tidy[0] if not any(tidy[1:]) else " | ".join(tidy).strip()


def _filled(cells: Cells) -> int:
    return len(cells) - cells.count("")


def _is_header(cells: Cells) -> bool:
    return all(getattr(cell, "is_header", False) for cell in cells if cell)


def _is_marked(cells: Cells) -> bool:
    return _is_header(cells) and _filled(cells) > 1


def _is_header_row(rows: Sequence[Cells]) -> bool:
    """Where only the first column is marked, each row is a name and its values."""
    return _is_marked(rows[0]) or not (getattr(rows[0][0], "is_header", False) or any(map(is_amount, rows[0])))


def is_amount(cell: str) -> bool:
    """Whether a cell is a figure, which names no column. A year may.

    >>> [is_amount(cell) for cell in ("£1,200.50", "7%", "2024", "Q1")]
    [True, True, False, False]
    """
    figure = cell.strip(" ()+-−%$€£¥")
    is_year = len(cell) == 4 and "1800" <= cell <= "2200" and cell.isdigit()
    return figure.replace(",", "").replace(".", "").replace(" ", "").isdigit() and not is_year


def header_depth(rows: Sequence[Cells]) -> int:
    """How many of the rows are the header that the first of them starts."""
    depth = 1
    while depth < min(HEADER_ROWS, len(rows) - 1) and _goes_on(rows[depth - 1], rows[depth], rows[-1]):
        depth += 1
    return depth


def _goes_on(upper: Cells, lower: Cells, last: Cells) -> bool:
    if _is_marked(upper) and not _is_marked(last):
        return _is_marked(lower)
    divided = any(
        getattr(above, "from_left", False) and not is_copy(below)
        for above, below in zip(upper, lower, strict=True)
        if below
    )
    return divided and not any(map(is_amount, lower))


def joined_names(header: Sequence[Cells]) -> Cells:
    """Each column's name, from the top down: "Price" over "min" is "Price min"."""
    columns = zip(*header, strict=True)
    return [" ".join(dict.fromkeys(filter(None, (shown(cell).strip() for cell in cells)))) for cells in columns]
