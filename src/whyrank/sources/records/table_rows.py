"""The rows of CSV, TSV and workbooks as documents, with numbers and dates in their metadata."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile, suffix
from whyrank.sources.options import Omit, ReadOptions
from whyrank.sources.records.fields import Fields, choose_fields, expected_names, to_document
from whyrank.sources.records.json_values import Record, checked_record, decode
from whyrank.sources.tables.rows import CellReader, Row, read_rows

_ROWS_NAMED = 5


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    """Left out are rows with no text, such as totals, and sheets that lack the columns, if another has them."""
    headerless = ("id", "text") if suffix(file.path) == ".tsv" else ()
    rows = partial(
        read_rows, file.path, encoding=options.encoding, expected=expected_names(options), headerless=headerless
    )
    cells, number = CellReader(rows), 0
    unfit: dict[str, InputError] = {}
    textless: list[str] = []
    for row in rows(omit=omit):
        try:
            fields = choose_fields(tuple(row.cells), options)
        except InputError as error:
            if not row.sheet:
                raise _placed(error, row, file.path) from error
            unfit.setdefault(row.sheet, _placed(error, row, file.path))
            continue
        number += 1
        if not fields.listed and not any(row.cells[column] for column in (*fields.texts, fields.title) if column):
            textless.append(_place(row))
            continue
        try:
            record = _record(row, fields, cells)
            yield to_document(record, options, f"{file.name}#{number}", _origin(file.name, row, fields, record))
        except InputError as error:
            raise _placed(error, row, file.path) from error
    if unfit and not number:
        raise InputError(" In ".join(error.problem for error in unfit.values()), file=file.path)
    for refusal in unfit.values():
        omit(refusal.problem)
    if textless:
        more = "; …" if len(textless) > _ROWS_NAMED else ""
        omit(f"rows with no text: {len(textless):,} ({'; '.join(textless[:_ROWS_NAMED])}{more}).")


def _place(row: Row) -> str:
    return f'sheet "{row.sheet}", row {row.line}' if row.sheet else f"line {row.line}"


def _placed(error: InputError, row: Row, path: Path) -> InputError:
    if row.sheet:
        return InputError(f"{_place(row)}: {error.problem}", file=path)
    return InputError(error.problem, file=path, line=row.line)


def _origin(name: str, row: Row, fields: Fields, record: Record) -> Origin:
    cells = ((column, row.shown(column)) for column in fields.others if column in record)
    written = tuple((column, cell) for column, cell in cells if str(record[column]) != cell)
    if row.sheet:
        return Origin(name, row=row.line, sheet=row.sheet, written=written)
    return Origin(name, line=row.line, written=written)


def _record(row: Row, fields: Fields, cells: CellReader) -> Record:
    record: Record = dict(row.cells)
    for column, cell in row.special.items():
        if column != fields.id:
            record[column] = row.shown(column)
        elif cell.merged:  # Rows under one merged id need ids of their own.
            record[column] += f"#{row.line}"
    for column in fields.others:
        if row.cells[column]:
            record[column] = cells.value(row, column)
        else:
            del record[column]
    if fields.nested is not None:
        record[fields.nested] = _nested(row.cells[fields.nested])
    return record


def _nested(cell: str) -> Any:
    """Data frames write a column of dictionaries as JSON."""
    with suppress(ValueError):
        return checked_record(decode(cell))
    return cell or None
