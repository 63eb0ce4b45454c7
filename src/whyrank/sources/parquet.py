"""Parquet files, a batch of rows at a time."""

from collections.abc import Iterator
from pathlib import Path

from whyrank.errors import InputError, MissingExtraError, import_extra
from whyrank.model import Document, Origin
from whyrank.sources.fields import choose_fields
from whyrank.sources.files import open_bytes
from whyrank.sources.metadata import json_value
from whyrank.sources.options import ReadOptions
from whyrank.sources.records import Record, to_document

_BATCH_ROWS = 1024


def read(path: Path, name: str, options: ReadOptions) -> Iterator[Document]:
    for row, record in enumerate(_records(path), 1):
        try:
            others = choose_fields(tuple(record), options).others
            values = json_value(record)
            for column in others:
                if values[column] is None:
                    del values[column]
            yield to_document(values, options, f"{name}#{row}", Origin(name, row=row))
        except InputError as error:
            raise InputError(f"row {row}: {error.problem}", file=path) from error


def _records(path: Path) -> Iterator[Record]:
    try:
        arrow, parquet = (import_extra(module, extra="parquet") for module in ("pyarrow", "pyarrow.parquet"))
    except MissingExtraError as error:  # One such file must not stop the reading of a folder.
        raise InputError(str(error), file=path) from error
    with open_bytes(path) as stream:
        try:
            for batch in parquet.ParquetFile(stream).iter_batches(_BATCH_ROWS):
                yield from batch.to_pylist()
        except (arrow.ArrowException, ValueError, OverflowError) as error:
            raise InputError(f"cannot be read as Parquet ({error}). Export it again.", file=path) from error
