"""The one grid that tables of every format become, in which each value keeps its row and its column."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from whyrank import limits
from whyrank.errors import InputError

EMPTY_COLUMNS = 50  # A wider gap, as before a stray cell at a sheet's edge, is narrowed to this.
HEADER_ROWS = 4

Cells = list[str]  # A cell with nothing more to tell is a plain string.

_FIGURE = re.compile(r"[-+−(<>~ ]*[$€£¥]? ?[.,]?\d[-\d.,:/' \xa0\u202fTeE+]*[%$€£¥)*]*")
_YEAR = re.compile(r"(?:1[89]|2[01])\d\d(?:[-/](?:\d\d)?\d\d)?")
_UNIT = re.compile(
    r"(?!(?i:n/?a|n\.a\.?|nan|null|none|tb[acd])$)(?:[(\[].{1,20}[)\]]|\S{1,4}|\S*[%°/$€£²³]\S*|[a-z]{1,10})"
)
_NO_UNIT = re.compile(r"[-–—]*|[(\[]?(?:units?|-)[)\]:]?", re.IGNORECASE)
_RULE = re.compile(r"\s*[-=_*`~+:|][-=_*`~+:| ]{2,}")


class Cell(str):
    """A value as plain text, such as 0.15, for a cell that has more to tell."""

    __slots__ = ("across", "comment", "down", "from_above", "from_left", "is_header", "shown")
    shown: str  # As a sheet shows it, such as 15%.
    down: int  # How many rows it spans.
    across: int
    is_header: bool  # As its file marks it. In a sheet, by bold type.
    from_above: bool  # Of a copy, which stands in a place that a merged cell covers.
    from_left: bool
    comment: str

    def __new__(cls, value: str, shown: str = "", *, down: int = 1, across: int = 1, is_header: bool = False) -> "Cell":
        cell = super().__new__(cls, value)
        cell.shown, cell.down, cell.across, cell.is_header = shown or value, max(down, 1), max(across, 1), is_header
        cell.from_above, cell.from_left, cell.comment = False, False, ""
        return cell

    @classmethod
    def like(cls, cell: str, *, from_above: bool = False, from_left: bool = False) -> "Cell":
        copy = cls(cell, shown(cell), is_header=getattr(cell, "is_header", False))
        copy.from_above, copy.from_left = from_above, from_left
        return copy


def shown(cell: str) -> str:
    return cell.shown if isinstance(cell, Cell) else cell


def is_copy(cell: str) -> bool:
    return isinstance(cell, Cell) and (cell.from_above or cell.from_left)


def is_amount(cell: str) -> bool:
    """Whether a cell is a figure or a date, which seldom names a column. A year often does.

    >>> [is_amount(cell) for cell in ("£1,200.50", "7%", "2024-03-05", "2024", "Q1")]
    [True, True, True, False, False]
    """
    return len(cell) < 40 and bool(_FIGURE.fullmatch(cell)) and not _YEAR.fullmatch(cell)


def is_figure(cell: str) -> bool:
    return len(cell) < 40 and bool(_FIGURE.fullmatch(cell))


def is_marked(cells: Cells) -> bool:
    """Whether the file marks a row as a header."""
    return all(getattr(cell, "is_header", False) for cell in cells if cell) and any(cells)


def is_rule(cells: Cells) -> bool:
    """Whether a row is only a typed line."""
    return not cells[0][:1].isalnum() and all(map(_RULE.fullmatch, filter(None, cells))) and any(cells)


def units(cells: Cells, body: Sequence[Cells]) -> Cells | None:
    """A row without its dashes and label, if all that it holds besides are units above columns of figures.

    >>> units(["Unit", "kg", "-"], [["Ball", "20", "red"]]), units(["Ball", "n/a", "red"], [["China", "21", "red"]])
    (['', 'kg', ''], None)
    """
    own = ["" if _NO_UNIT.fullmatch(cell) else cell for cell in cells]
    for place, cell in enumerate(own):
        below = [row[place] for row in body[:3] if place < len(row) and row[place]] if cell else []
        if cell and (is_figure(cell) or not (_UNIT.fullmatch(cell) and below and all(map(is_figure, below)))):
            return None
    return own if any(own) else None


def filled(cells: Cells) -> int:
    return len(cells) - cells.count("")


class Grid:
    """Only the cells that hold something. Rows and columns count from 0."""

    def __init__(self) -> None:
        self.cells: defaultdict[int, dict[int, str]] = defaultdict(dict)  # By row and column.
        self.merges: list[tuple[int, int, int, int]] = []  # First and last row, and column.

    @classmethod
    def of(cls, rows: Iterable[Iterable[str]]) -> "Grid":
        """Each cell takes the next place in its row that no merged cell covers, as in HTML."""
        grid, skipped = cls(), 0
        covered: dict[int, tuple[int, int]] = {}  # By the first column of a merged cell: its last row and column.
        for row, cells in enumerate(rows):
            column = 0
            for cell in cells:
                while column in covered and covered[column][0] >= row:
                    column, skipped = covered[column][1] + 1, skipped + 1
                grid.put(row, column, cell)
                if isinstance(cell, Cell) and cell.down * cell.across > 1:
                    covered[column] = last = row + cell.down - 1, column + cell.across - 1
                    grid.merges.append((row, last[0], column, last[1]))
                    column = last[1]
                column += 1
            check_cells(skipped)
        return grid

    def put(self, row: int, column: int, cell: str) -> None:
        if cell and not cell.isspace():
            self.cells[row][column] = cell

    def rows(self, without: Collection[int] = ()) -> Iterator[tuple[int, Cells]]:
        """The rows that hold something, numbered from 1, all of one width, and without those columns.

        A merged value is in each of its places. A title that is merged across the table stays one cell.
        """
        numbers, used = sorted(self.cells), self.columns()
        columns = used[:1]
        for column in used[1:]:
            columns += range(max(columns[-1] + 1, column - EMPTY_COLUMNS), column + 1)
        check_cells(len(numbers) * len(columns), limits.TABLE_PLACES)
        self._fill_merges(numbers, used)
        columns = [column for column in columns if column not in without]
        for number in numbers:
            row = self.cells[number]
            cells = [row.get(column, "") for column in columns]
            yield number + 1, as_title(cells) if self.merges else cells

    def columns(self) -> list[int]:
        return sorted(set().union(*self.cells.values()))

    def _fill_merges(self, rows: list[int], columns: list[int]) -> None:
        places = characters = 0
        for top, bottom, left, right in self.merges:
            if value := self.cells.get(top, {}).get(left):
                beside = columns[bisect_right(columns, left) : bisect_right(columns, right)]
                below = rows[bisect_left(rows, top + 1) : bisect_right(rows, bottom)]
                places += (copies := (len(beside) + 1) * (len(below) + 1) - 1)
                characters += copies * len(value)
                check_cells(max(places, characters // 10))
                self.cells[top] |= dict.fromkeys(beside, Cell.like(value, from_left=True))
                covered = dict.fromkeys(beside, Cell.like(value, from_above=True, from_left=True))
                covered[left] = Cell.like(value, from_above=True)
                for row in below:
                    self.cells[row] |= covered


def check_cells(count: int, limit: int = 0) -> None:
    if count > (limit := limit or limits.TABLE_CELLS):
        raise InputError(f"has a table of more than the limit of {limit:,} cells. Split it.")


def as_title(cells: Cells) -> Cells:
    """A row without its copies, if all that it holds is a first cell that is merged across."""
    if len(cells) > 1 and is_copy(cells[1]) and all(cell == cells[0] and is_copy(cell) for cell in cells[1:] if cell):
        title = Cell.like(cells[0]) if is_copy(cells[0]) or not isinstance(cells[0], Cell) else cells[0]
        title.across = filled(cells)
        return [title, *[""] * (len(cells) - 1)]
    return cells


def merged_down(rows: Iterable[Iterable[Cell]]) -> Iterator[list[Cell]]:
    """For `Grid.of`, from a file that has a cell in every row, and marks those that only go on `from_above`."""
    above: dict[int, Cell] = {}
    table = []
    for cells in rows:
        column, own, starts = 0, [], {}
        for cell in cells:
            starts[column] = above[column] if cell.from_above and column in above else cell
            if starts[column] is cell:
                cell.from_above = False
                own.append(cell)
            else:
                starts[column].down += 1
            column += cell.across
        above = starts
        table.append(own)
    return iter(table)


def header_depth(rows: Sequence[Cells]) -> int:
    """How many of these rows, all of one width, are the header that the first of them starts."""
    depth = 1
    while depth < min(HEADER_ROWS, len(rows) - 1) and _is_lower_tier(rows[depth - 1], rows[depth], rows[depth + 1 :]):
        depth += 1
    return depth


def _is_lower_tier(upper: Cells, lower: Cells, body: Sequence[Cells]) -> bool:
    if (
        (named := units(lower, body))
        and all(above for above, unit in zip(upper, named, strict=True) if unit)
        and filled(upper) > 1
    ):
        return True
    own = [place for place, cell in enumerate(lower) if cell and not is_copy(cell)]
    if not any(own) or (len(own) < 2 and not any(map(is_copy, lower))):
        return False
    marked = is_marked(upper) and is_marked(lower) and not is_marked(body[0])
    spread = _spread(upper, lower)
    spanned = {
        at for place, cell in enumerate(spread) if getattr(cell, "from_left", False) for at in (place - 1, place)
    }
    only_divides = bool(spanned) and all(place in spanned or not upper[place] for place in own)
    if any(is_amount(lower[place]) for place in own):
        return marked and only_divides
    over_figures = any(not is_figure(lower[at]) and any(is_figure(row[at]) for row in body[:3]) for at in own)
    repeats = len({lower[place] for place in own}) < len(own) - 1
    is_sure = any(map(is_copy, upper)) or not lower[0] or is_copy(lower[0]) or (repeats and bool(spanned))
    under_gaps = is_sure or (bool(spanned) and not upper[0])
    if not only_divides and any(is_figure(lower[place]) for place in own):
        return marked and under_gaps
    return marked or (only_divides and is_sure) or (under_gaps and over_figures and len(own) > 1)


def _spread(upper: Cells, lower: Cells) -> Cells:
    """A CSV file has no merged cells, so a name that stands over several columns is followed by empty ones."""
    if any(getattr(cell, "from_left", False) for cell in upper):
        return upper
    spread, repeated = upper[:1], {name for name, count in Counter(lower).items() if name and count > 1}
    for cell, (left, below) in zip(upper[1:], pairwise(lower), strict=True):
        is_like = {left, below} <= repeated if len(repeated) > 1 else left and below and len(spread) > 1
        goes_on = not cell and spread[-1] and is_like
        spread.append(Cell.like(spread[-1], from_left=True) if goes_on else cell)
    return spread


def joined_names(header: Sequence[Cells]) -> Cells:
    """Each column's name, from the top down: "Price" over "min" is "Price min"."""
    tiers = [header[-1]]
    if len(header) > 1 and header[0][0] and _NO_UNIT.fullmatch(header[-1][0]):  # The label of a row of units.
        tiers = [["", *header[-1][1:]]]
    for upper in reversed(header[:-1]):
        tiers.insert(0, _spread(upper, tiers[0]))
    names = (
        (" ".join(shown(cell).split()) for cell in column if cell.strip("-–")) for column in zip(*tiers, strict=True)
    )
    return [" ".join(dict.fromkeys(parts)) for parts in names]


class TableText(NamedTuple):
    """A row to a line, so that a long table is cut between rows."""

    text: str
    header: int  # The length of the lines at its start that name the rest: any title, and the header. Or 0.


def table_texts(rows: Iterable[Iterable[str]]) -> list[TableText]:
    """A document's table as text: several, where it starts again under a new header.

    >>> header = [[Cell("Crop", down=2), Cell("2024", across=2)], ["Spring", "Autumn"]]
    >>> print(table_texts([*header, [Cell("Leeks", down=2), "", "7"], ["4", "9"]])[0].text)
    Crop | 2024 Spring | 2024 Autumn
    Leeks |  | 7
    Leeks | 4 | 9
    """
    grid = Grid.of(rows)
    # A column that only merged cells reach into is one of the layout's.
    used = grid.columns() if grid.merges else []
    covered = {at for left, right in pairwise(used) for at in range(max(left + 1, right - EMPTY_COLUMNS), right)}
    full = [cells for _, cells in grid.rows(without=covered)]
    starts = [0]
    for row in range(2, len(full) - 1):
        if is_marked(full[row]) and filled(full[row]) > 1 and not any(map(is_amount, full[row])):
            start = row - (filled(full[row - 1]) == 1 and is_marked(full[row - 1]))
            if start > starts[-1] + 1 and not is_marked(full[start - 1]):
                starts.append(start)
    return [_text(full[start:end]) for start, end in pairwise([*starts, len(full)]) if full]


def _text(rows: list[Cells]) -> TableText:
    titled = len(rows) > 2 and bool(rows[0][0]) and filled(rows[0]) == 1 < filled(rows[1])
    head, rows = [row_line(cells) for cells in rows[:titled]], rows[titled:]
    if len(rows) > 1 and _starts_with_header(rows[0]):
        depth = header_depth(rows[: HEADER_ROWS + 3])
        head.append(row_line(joined_names(rows[:depth])))
        rows = rows[depth:]
    return TableText("\n".join([*head, *map(row_line, rows)]), len("\n".join(head)))


def _starts_with_header(first: Cells) -> bool:
    """Where only the first column is marked, each row is a name and its values."""
    if is_marked(first) or len(first) == 1:
        return is_marked(first)
    return not first[0] or not (is_marked(first[:1]) or any(map(is_amount, first)))


def row_line(cells: Cells) -> str:
    """An empty cell keeps its place."""
    tidy = [" ".join(shown(cell).split()) for cell in cells]
    return " | ".join([cell.replace(" | ", r" \| ") for cell in tidy]).strip() if any(tidy[1:]) else tidy[0]
