"""Rows of named cells, from CSV, TSV and workbooks as people really save them."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from msgspec import Struct

from whyrank.errors import InputError
from whyrank.sources.files import suffix
from whyrank.sources.tables import delimited, workbooks
from whyrank.sources.tables.headers import SAMPLE_ROWS, Cells, column_names, extent, find_header, lacks_header


class Row(Struct, frozen=True):
    number: int  # Among the file's records, from 1. Titles, headers and empty rows do not count.
    line: int  # Where a person finds it: the line of a text file, or the row of a sheet.
    sheet: str  # Empty in a text file.
    cells: dict[str, str]  # Every column, under its name as typed. Names and cells are stripped of outer spaces.
    separator: str = ""  # Empty in a workbook.


def read_rows(
    path: Path, *, encoding: str = "utf-8", expected: Collection[str] = (), headerless: Sequence[str] = ()
) -> Iterator[Row]:
    """The rows below the header, of every sheet.

    `expected` holds lower-case column names, which help to find the separator and the header.
    `headerless` names the columns of a table of just that width whose first row is already a record.
    """
    if suffix(path) in workbooks.SUFFIXES:
        separator, sheets = "", workbooks.read_sheets(path)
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
            yield Row(number, line, sheet, dict(zip(names, map(str.strip, cells), strict=False)), separator)


def _below_header(
    rows: Iterator[tuple[int, Cells]], expected: Collection[str], headerless: Sequence[str], *, widen: bool
) -> tuple[list[str], Iterator[tuple[int, Cells]]]:
    filled = (row for row in rows if any(map(str.strip, row[1])))
    sample = list(islice(filled, SAMPLE_ROWS))
    if not sample:
        return [], filled
    position = find_header([cells for _, cells in sample], expected)
    header = sample[position][1]
    if extent(header) == len(headerless) and lacks_header(header[: len(headerless)], expected):
        # Above the first full row, an id with an empty text is a record; anything else is a title.
        bare = [row for row in sample[:position] if len(row[1]) > 1 and len(row[1][0].split()) == 1]
        return list(headerless), chain(bare, sample[position:], filled)
    # A column without a name is kept if it holds anything. In a sheet, it may do so far below the sample.
    used = max(extent(cells) for _, cells in sample[position:])
    names = column_names(header if widen else header[:used])
    return names, chain(sample[position + 1 :], filled)
