"""Excel's older .xls, through xlrd."""

import io
from collections.abc import Iterator
from pathlib import Path

import xlrd

from whyrank.errors import InputError
from whyrank.sources.files import read_bytes
from whyrank.sources.tables.number_formats import BUILT_IN, formatted, plain_text
from whyrank.sources.tables.workbooks import Sheet


def read_sheets(path: Path) -> Iterator[Sheet]:
    content = read_bytes(path)
    try:
        book = xlrd.open_workbook(
            file_contents=content or b"\0", formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
    except Exception as error:  # Damage surfaces from xlrd as almost any error.
        if "encrypted" in str(error):
            raise InputError("is encrypted. Save a copy without its password.", file=path) from error
        raise InputError("is damaged, or not a workbook. Open it and save it again.", file=path) from error
    own = {key: entry.format_str or "" for key, entry in book.format_map.items()}
    codes = own | BUILT_IN
    styles = {place: codes.get(style.format_key, "") for place, style in enumerate(book.xf_list)}
    for source in book.sheets():
        merges = [(top, bottom - 1, left, right - 1) for top, bottom, left, right in source.merged_cells]
        sheet = Sheet(source.name, merges=merges)
        for row in range(source.nrows):
            for column, cell in enumerate(source.row(row)):
                if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                    code = styles.get(cell.xf_index or 0, "")
                    sheet.put(row, column, *formatted(float(cell.value), code, from_1904=bool(book.datemode)))
                elif cell.ctype == xlrd.XL_CELL_ERROR:
                    sheet.unknown.append((row, column))
                else:
                    sheet.put(
                        row, column, plain_text(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)
                    )
        yield sheet
