"""JSON Lines: one record a line. Blocks of like records are mapped a column at a time."""

import codecs
import io
import json
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import IO, Any

import msgspec

from whyrank import limits
from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources import files, withheld
from whyrank.sources.files import SourceFile
from whyrank.sources.options import Omit, ReadOptions
from whyrank.sources.records.fields import choose_fields, to_document
from whyrank.sources.records.json_values import Record, checked_record, decode, within_nesting

_BLOCK_BYTES = 1 << 16  # A block's records stay in the processor's cache between the passes over them.
_decode_record = msgspec.json.Decoder(dict).decode


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    if _is_utf8(options):
        return chain.from_iterable(_read_blocks(file.path, file.name, options))
    return read_plainly(file.path, file.name, options)


def _is_utf8(options: ReadOptions) -> bool:
    return options.encoding.lower() in ("utf-8", "utf8")


def has_parts(file: SourceFile, options: ReadOptions) -> bool:
    """Whether `read_part` can read it."""
    kind = file.path.suffix.lower()
    return kind in (".jsonl", ".ndjson") and _is_utf8(options) and all(own.suffix != kind for own in options.readers)


def read_part(
    file: SourceFile, options: ReadOptions, start: int, end: int, line: int, number: int
) -> tuple[list[Document], int]:
    """The records in some whole lines, and the count of those lines. `line` and `number` are those of the first."""
    with files.open_bytes(file.path) as stream:
        stream.seek(start)
        content = stream.read(end - start)
    blocks = _blocks(io.BytesIO(content), file.path, file.name, options, line, number)
    return list(chain.from_iterable(blocks)), len(content.splitlines()) if b"\r" in content else content.count(b"\n")


def read_plainly(path: Path, name: str, options: ReadOptions) -> Iterator[Document]:
    """The plain reference for `read`."""
    for number, (line, text) in enumerate(files.read_lines(path, encoding=options.encoding), 1):
        yield _map_line(text, path, Origin(name, line), number, options)


def _map_line(text: str, path: Path, origin: Origin, number: int, options: ReadOptions) -> Document:
    try:
        # Files joined end to end keep their BOMs.
        record = checked_record(decode(withheld.without_keys(text.removeprefix(files.BOM))))
        return to_document(record, options, f"{origin.file}#{number}", origin)
    except json.JSONDecodeError as error:
        problem = f"is not JSON ({error.msg}: column {error.colno}). Write one whole record on each line."
        raise InputError(problem, file=path, line=origin.line) from error
    except InputError as error:
        raise InputError(error.problem, file=path, line=origin.line) from error


def _read_blocks(path: Path, name: str, options: ReadOptions) -> Iterator[list[Document]]:
    with files.open_bytes(path) as stream:
        yield from _blocks(stream, path, name, options, 1, 1)


def _blocks(
    stream: IO[bytes], path: Path, name: str, options: ReadOptions, line: int, number: int
) -> Iterator[list[Document]]:
    with files.decoding(path, "utf-8"):
        while block := stream.read(_BLOCK_BYTES):
            block += stream.readline(limits.RECORD_BYTES)
            if line == 1:
                block = block.removeprefix(codecs.BOM_UTF8)
            lines = block.splitlines() if b"\r" in block else io.BytesIO(block).readlines()
            if len(block) - block.rfind(b"\n", 0, -1) > limits.RECORD_BYTES:
                raise files.record_too_large(path, line + block.count(b"\n", 0, -1))
            documents = None if withheld.may_hold_key(block) else _map_columns(lines, name, line, number, options)
            if documents is None:
                documents = list(_map_lines(lines, path, name, line, number, options))
            yield documents
            line, number = line + len(lines), number + len(documents)


def _map_lines(
    lines: list[bytes], path: Path, name: str, first_line: int, number: int, options: ReadOptions
) -> Iterator[Document]:
    for line, text in enumerate(map(bytes.decode, lines), first_line):
        if text.strip():
            yield _map_line(text, path, Origin(name, line), number, options)
            number += 1


def _map_columns(lines: list[bytes], name: str, line: int, number: int, options: ReadOptions) -> list[Document] | None:
    """None where the block holds anything unusual, right or wrong, for the plain path to judge."""
    try:
        records = list(map(_decode_record, lines))
        (fields,) = {choose_fields(names, options) for names in set(map(tuple, records))}
        (text,) = fields.texts
        if fields.listed or not within_nesting(records):
            return None
        texts = _take(records, text, str)
        titles = repeat("") if fields.title is None else _take(records, fields.title, str)
        ids = (
            [f"{name}#{n}" for n in range(number, number + len(lines))]
            if fields.id is None
            else _ids(records, fields.id)
        )
        if fields.nested is not None:
            records = list(map(dict.__or__, _take(records, fields.nested, dict), records))
    except (ValueError, KeyError, RecursionError, msgspec.DecodeError):
        return None
    return list(map(Document, ids, texts, titles, records, map(Origin, repeat(name), range(line, line + len(lines)))))


def _take(records: list[Record], field: str, *kinds: type) -> list[Any]:
    """Remove a column, so that what is left of each record is its metadata."""
    column = list(map(dict.pop, records, repeat(field)))
    if not set(map(type, column)).issubset(kinds):
        raise ValueError(field)
    return column


def _ids(records: list[Record], field: str) -> list[str]:
    ids = list(map(str, _take(records, field, str, int)))
    if not all(map(str.strip, ids)):
        raise ValueError(field)
    return ids
