"""Excel's older .xls, through xlrd."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path

import xlrd
from xlrd.compdoc import CompDoc

from whyrank.errors import InputError
from whyrank.sources.files import read_bytes
from whyrank.sources.options import Nest
from whyrank.sources.tables.number_formats import BUILT_IN, formatted, plain_text, shows_nothing
from whyrank.sources.tables.workbooks import Sheet

# Records, as [MS-XLS] numbers them.
_BOF, _EOF, _SHEET, _OBJECT, _TEXT_OBJECT, _CONTINUE, _CHART_TEXT = 0x809, 0xA, 0x85, 0x5D, 0x1B6, 0x3C, 0x100D
_COMMENT = b"\x19\0"  # A kind of object.


def read_sheets(path: Path, nest: Nest) -> Iterator[Sheet]:
    content = read_bytes(path)
    try:
        book = xlrd.open_workbook(
            file_contents=content or b"\0", formatting_info=True, ragged_rows=True, logfile=io.StringIO()
        )
        drawn = list(_drawn_texts(content)) if book.biff_version >= 80 else []
    except MemoryError:
        raise
    except Exception as error:  # Damage surfaces from xlrd as almost any error.
        if "encrypted" in str(error):
            raise InputError("is encrypted. Save a copy without its password.", file=path) from error
        raise InputError("is damaged, or not a workbook. Open it and save it again.", file=path) from error
    codes = {key: entry.format_str or "" for key, entry in book.format_map.items()} | BUILT_IN
    bold = {place for place, font in enumerate(book.font_list) if font.weight >= 700}
    styles = {at: (codes.get(style.format_key, ""), style.font_index in bold) for at, style in enumerate(book.xf_list)}
    sheets = {source.name: source for source in book.sheets()}
    for name, is_hidden, labels in drawn or [(name, bool(each.visibility), []) for name, each in sheets.items()]:
        sheet = Sheet(name, is_hidden=is_hidden)
        sheet.labels = [(-1, label) for label in labels]
        if name in sheets:
            _fill(sheet, sheets[name], styles, from_1904=bool(book.datemode))
        yield sheet


def _fill(sheet: Sheet, source: xlrd.sheet.Sheet, styles: dict[int, tuple[str, bool]], *, from_1904: bool) -> None:
    sheet.merges = [(top, bottom - 1, left, right - 1) for top, bottom, left, right in source.merged_cells]
    sheet.hidden_rows = [range(at, at + 1) for at, row in source.rowinfo_map.items() if row.hidden]
    sheet.hidden_columns = [
        range(at, at + 1) for at, each in source.colinfo_map.items() if each.hidden or not each.width
    ]
    sheet.comments = [(row, column, note.text) for (row, column), note in source.cell_note_map.items()]
    for row in range(source.nrows):
        for column, (kind, value) in enumerate(zip(source.row_types(row), source.row_values(row), strict=True)):
            if value == "":
                continue
            code, is_bold = styles.get(source.cell_xf_index(row, column), ("", False))
            if kind in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                sheet.write(row, column, *formatted(float(value), code, from_1904=from_1904), is_bold=is_bold)
            elif kind == xlrd.XL_CELL_ERROR:
                sheet.unknown.append((row, column))
            else:
                sheet.write(
                    row, column, plain_text(bool(value) if kind == xlrd.XL_CELL_BOOLEAN else value), is_bold=is_bold
                )
            if shows_nothing(code):
                sheet.blanked.append((row, column))


def _drawn_texts(content: bytes) -> Iterator[tuple[str, bool, list[str]]]:
    """Each sheet's name, whether it is hidden, and the text of its boxes and charts, which xlrd passes over."""
    if content.startswith(b"\xd0\xcf"):
        container = CompDoc(content, logfile=io.StringIO())
        content = container.get_named_stream("Workbook") or container.get_named_stream("Book") or b""
    for kind, entry in _records(content, 0):
        if kind == _SHEET:
            labels, is_comment, missing = [], False, 0
            for part, record in _records(content, int.from_bytes(entry[:4], "little")):
                if part == _OBJECT:
                    is_comment = record[4:6] == _COMMENT
                elif part == _TEXT_OBJECT and not is_comment:
                    labels.append("")
                    missing = int.from_bytes(record[10:12], "little")
                elif part == _CONTINUE and missing > 0:
                    labels[-1] += (text := _characters(record)[:missing])
                    missing -= len(text)
                elif part == _CHART_TEXT:
                    labels.append(_characters(record[3:]))
            yield _characters(entry[7:])[: entry[6]], bool(entry[4] & 3), labels


def _records(content: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Those of one sheet, with the charts within it."""
    depth = 0
    while at + 4 <= len(content):
        kind, size = struct.unpack_from("<HH", content, at)
        yield kind, content[at + 4 : (at := at + 4 + size)]
        if not (depth := depth + (kind == _BOF) - (kind == _EOF)):
            return


def _characters(record: bytes) -> str:
    return record[1:].decode("utf-16-le" if record[:1] == b"\1" else "latin-1", "replace")
