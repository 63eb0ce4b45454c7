"""Parquet files, a batch of rows at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from whyrank.errors import InputError, MissingExtraError, import_extra
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile, open_bytes
from whyrank.sources.options import Omit, ReadOptions
from whyrank.sources.records.fields import choose_fields, to_document
from whyrank.sources.records.json_values import Record, json_value
from whyrank.sources.records.table_rows import within_expansion
from whyrank.sources.tables.headers import column_names

_BATCH_ROWS = 1024


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    """Metadata that JSON cannot hold, such as a column of pictures, is left out."""
    return within_expansion(_documents(file, options, omit), file.path)


def _documents(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    omitted: set[str] = set()
    for row, record in enumerate(records_of(file.path), 1):
        try:
            fields = choose_fields(tuple(record), options)
            values = {}
            for column, value in record.items():
                if column not in fields.others:
                    values[column] = json_value(_decoded(value, column, options.encoding))
                elif value is not None:
                    try:
                        values[column] = json_value(value)
                    except InputError as error:
                        if column not in omitted:
                            omitted.add(column)
                            omit(f'column "{column}": {error.problem}')
            yield to_document(values, options, f"{file.name}#{row}", Origin(file.name, row=row))
        except InputError as error:
            raise InputError(f"row {row}: {error.problem}", file=file.path) from error


def _decoded(value: object, column: str, encoding: str) -> object:
    """Hive and Impala store strings as plain bytes."""
    try:
        return value.decode(encoding) if isinstance(value, bytes) else value
    except (ValueError, LookupError) as error:
        raise InputError(f'"{column}" is not {encoding} text. Name another column, or its --encoding.') from error


def records_of(path: Path) -> Iterator[Record]:
    try:
        arrow, parquet = (import_extra(module, extra="parquet") for module in ("pyarrow", "pyarrow.parquet"))
    except MissingExtraError as error:  # One such file must not stop the reading of a folder.
        raise InputError(str(error), file=path) from error
    with open_bytes(path) as stream:
        try:
            for batch in parquet.ParquetFile(stream, page_checksum_verification=True).iter_batches(_BATCH_ROWS):
                columns = [_in_microseconds(column, arrow) for column in batch.columns]
                yield from arrow.record_batch(columns, column_names(batch.schema.names)).to_pylist()
        except MemoryError:
            raise
        except (arrow.ArrowException, OSError, ValueError, OverflowError) as error:  # A damaged page is an OSError.
            reason = " ".join(str(error).split())
            raise InputError(f"cannot be read as Parquet ({reason}). Export it again.", file=path) from error


def _in_microseconds(column: Any, arrow: Any) -> Any:
    """Arrow refuses to give Python nanoseconds, unless pandas happens to be installed."""
    kind = column.type
    if getattr(kind, "unit", None) != "ns":
        return column
    if arrow.types.is_timestamp(kind):
        return column.cast(arrow.timestamp("us", kind.tz), safe=False)
    return column.cast(arrow.time64("us") if arrow.types.is_time(kind) else arrow.duration("us"), safe=False)
