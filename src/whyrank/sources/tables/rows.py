"""Rows of named cells, from CSV, TSV and workbooks as people really save them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from whyrank.errors import InputError
from whyrank.sources.files import suffix
from whyrank.sources.options import Omit
from whyrank.sources.tables import delimited, workbooks
from whyrank.sources.tables.headers import SAMPLE_ROWS, Cells, column_names, extent, find_header, lacks_header
from whyrank.sources.tables.sheets import Cell, is_merged


class Row(Struct, frozen=True):
    number: int  # Among the file's records, from 1. Titles, headers and empty rows do not count.
    line: int  # Where a person finds it: the line of a text file, or the row of a sheet.
    sheet: str  # Empty in a text file.
    cells: dict[str, str]  # Every column, under its name as typed. Names and cells are stripped of outer spaces.
    separator: str = ""  # Empty in a workbook.
    special: dict[str, Cell] = {}  # The cells of a workbook that are formatted or merged.

    def shown(self, name: str) -> str:
        return self.special[name].shown.strip() if name in self.special else self.cells[name]


def read_rows(
    path: Path,
    *,
    encoding: str = "utf-8",
    expected: Collection[str] = (),
    headerless: Sequence[str] = (),
    omit: Omit = lambda part: None,
) -> Iterator[Row]:
    """The rows below the header, of every sheet.

    `expected` holds lower-case column names, which help to find the separator and the header.
    `headerless` names the columns of a table of just that width whose first row is already a record.
    """
    if suffix(path) in workbooks.SUFFIXES:
        separator, sheets = "", workbooks.read_sheets(path, omit)
    else:
        separator, rows = delimited.read_cells(path, encoding, expected)
        sheets = iter([("", rows)])
    number = 0
    for sheet, rows in sheets:
        names, records = _below_header(rows, expected, headerless, widen=bool(sheet))
        for line, cells in records:
            if len(cells) > len(names) and extent(cells) > len(names):
                raise InputError(
                    f"this row has {extent(cells)} cells, but the table has {len(names)} columns "
                    f"({', '.join(names)}). Put quotation marks around a cell that holds the separator.",
                    file=path,
                    line=line,
                )
            number += 1
            cells += [""] * (len(names) - len(cells))
            special = (
                {name: cell for name, cell in zip(names, cells, strict=False) if isinstance(cell, Cell)}
                if sheet
                else {}
            )
            yield Row(number, line, sheet, dict(zip(names, map(str.strip, cells), strict=False)), separator, special)


def _below_header(
    rows: Iterator[tuple[int, Cells]], expected: Collection[str], headerless: Sequence[str], *, widen: bool
) -> tuple[list[str], Iterator[tuple[int, Cells]]]:
    filled = (row for row in rows if any(map(str.strip, row[1])))
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        return [], filled
    own = [["" if is_merged(cell) else getattr(cell, "shown", cell) for cell in cells] for _, cells in sample]
    position = find_header(own, expected)
    header, position = _tiered(sample, own, position) if widen else (own[position], position)
    if extent(header) == len(headerless) and lacks_header(header[: len(headerless)], expected):
        # Above the first full row, an id with an empty text is a record; anything else is a title.
        bare = [row for row in sample[:position] if len(row[1]) > 1 and len(row[1][0].split()) == 1]
        return list(headerless), chain(bare, sample[position:], filled)
    # A column without a name is kept if it holds anything. In a sheet, it may do so far below the sample.
    used = max(extent(cells) for _, cells in sample[position:])
    names = column_names(header if widen else header[:used])
    return names, chain(sample[position + 1 :], filled)


def _tiered(sample: list[tuple[int, Cells]], own: list[Cells], position: int) -> tuple[Cells, int]:
    """The header's names and its last row. Cells that are merged downwards give it a second row: "Price" over "min"."""
    upper, lower = sample[position][1], sample[position + 1][1] if sample[position + 1 :] else []
    if not any(is_merged(cell) and cell == above for above, cell in zip(own[position], lower, strict=False)):
        return own[position], position
    names = (
        f"{above} {below}" if below else name
        for above, below, name in zip(upper, own[position + 1], own[position], strict=True)
    )
    return list(names), position + 1
