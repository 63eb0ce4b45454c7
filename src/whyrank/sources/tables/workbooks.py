"""The sheets of Excel and OpenDocument workbooks."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from whyrank.errors import InputError
from whyrank.sources.files import open_bytes, suffix
from whyrank.sources.options import UNHIDE, Nest, Omit, counted
from whyrank.sources.tables.grid import Cell, Cells, Grid

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


class Sheet(Grid):
    def __init__(self, name: str, *, is_hidden: bool = False) -> None:
        super().__init__()
        self.name, self.is_hidden = name, is_hidden
        self.hidden_rows: list[range] = []
        self.hidden_columns: list[range] = []
        self.blanked: list[tuple[int, int]] = []  # Cells whose format shows nothing.
        self.unknown: list[tuple[int, int]] = []  # Errors, and formulas with no saved result.
        self.comments: list[tuple[int, int, str]] = []
        self.commented: list[Cell] = []
        self.labels: list[tuple[int, str]] = []  # Text boxes, charts and the like, each with its row or -1.

    def write(self, row: int, column: int, value: str, shown: str = "", *, is_bold: bool = False) -> None:
        if text := value.strip():
            is_plain = not is_bold and shown in ("", value)
            self.cells[row][column] = text if is_plain else Cell(text, shown.strip(), is_header=is_bold)

    def seen(self, omit: Omit) -> list[tuple[int, Cells | None]]:
        """As `rows`, with None for a hidden row, and each comment on its cell. Other comments join the labels."""
        for row, column in self.blanked:
            self.cells[row].pop(column, None)
            if not self.cells[row]:
                del self.cells[row]
        places = {*self.cells, *(entry[0] for entry in self.comments), *(row for row, _ in self.labels)}
        rows = _within(self.hidden_rows, places)
        columns = _within(self.hidden_columns, {*self.columns(), *(column for _, column, _ in self.comments)})
        self.labels = [(row, text) for row, text in self.labels if row not in rows]
        for row, column, text in self.comments:
            if row not in rows and column not in columns and text.strip():
                self._add_comment(row, column, text.strip(), columns)
        of_sheet = f'of sheet "{self.name}"'
        if hidden := sorted(rows & self.cells.keys()):
            omit(f"hidden rows {of_sheet}: {counted([str(row + 1) for row in hidden])}. {UNHIDE}")
        if hidden := sorted(columns.intersection(self.columns())):
            omit(f"hidden columns {of_sheet}: {counted(list(map(_letters, hidden)))}. {UNHIDE}")
        if self.blanked:
            omit(f"hidden cells {of_sheet}: {counted([address(*place) for place in self.blanked])}. {UNHIDE}")
        if unknown := sorted(place for place in self.unknown if place[0] not in rows and place[1] not in columns):
            omit(
                f"cells {of_sheet} with an error, or a formula whose result was not saved: "
                f"{counted([address(*place) for place in unknown])}. Open the file in a spreadsheet and save it again."
            )
        return [(number, None if number - 1 in rows else cells) for number, cells in self.rows(without=columns)]

    def _add_comment(self, row: int, column: int, text: str, hidden: set[int]) -> None:
        """One on an empty cell stays with its row, so that it is shown to nobody who may not see the row."""
        cells = self.cells.get(row, {})
        column = column if column in cells else min(cells.keys() - hidden, default=-1)
        if column < 0:
            self.labels.append((row, f"Comment: {text}"))
            return
        cell = cells[column]
        cells[column] = cell = cell if isinstance(cell, Cell) else Cell(cell)
        self.commented += [] if cell.comment else [cell]
        cell.comment = f"{cell.comment}\n{text}".lstrip()


def _within(ranges: list[range], places: Iterable[int]) -> set[int]:
    ordered, done = sorted(places) if ranges else [], 0
    found: set[int] = set()
    for each in sorted(ranges, key=lambda each: each.start):
        start, done = max(done, bisect_left(ordered, each.start)), max(done, bisect_right(ordered, each.stop - 1))
        found.update(ordered[start:done])
    return found


def sheets_of(path: Path, nest: Nest | None = None) -> Iterator[Sheet]:
    kind = suffix(path)[1:].replace("xlsm", "xlsx")
    with open_bytes(path) as stream:
        kind = "xlsx" if kind == "xls" and stream.read(2) == b"PK" else kind
    try:
        yield from import_module(f"{__package__}.{kind}").read_sheets(path, nest or Nest(path))
    except ArithmeticError as error:
        raise InputError("has a number too large for its time format. Format it as a number.", file=path) from error


def read_sheets(path: Path) -> Iterator[tuple[str, Iterator[tuple[int, Cells]]]]:
    """Each sheet's name, and its rows under the numbers that a spreadsheet shows.

    These are for tables of labels and metadata, so hidden rows count: a filter that was left on must lift no rule.
    """
    return ((sheet.name, sheet.rows()) for sheet in sheets_of(path))


def address(row: int, column: int) -> str:
    """
    >>> address(0, 0), address(9, 27)
    ('A1', 'AB10')
    """
    return f"{_letters(column)}{row + 1}"


def _letters(column: int) -> str:
    return _letters(column // 26 - 1) + chr(ord("A") + column % 26) if column >= 0 else ""
