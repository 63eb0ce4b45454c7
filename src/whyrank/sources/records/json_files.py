"""JSON files: a list of records, an object that wraps one, a single record, or SQuAD."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.options import Omit, ReadOptions
from whyrank.sources.records import jsonl, squad
from whyrank.sources.records.fields import TEXT_NAMES, to_document
from whyrank.sources.records.json_values import checked_record, load


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    try:
        content = load(file.path, options.encoding)
    except InputError as error:
        if not _is_json_lines(error.__cause__):
            raise
        return jsonl.read(file, options, omit)
    if squad.has_squad_shape(content):
        return squad.paragraphs(content, file.path, file.name)
    return _documents(_records(content, file.path, options), file.path, file.name, options)


def _is_json_lines(cause: BaseException | None) -> bool:
    """Spark and others write JSON Lines under .json: a whole value on the first line, and more after it."""
    return (
        isinstance(cause, json.JSONDecodeError)
        and cause.msg == "Extra data"
        and "\n" not in cause.doc[: cause.pos].strip()
    )


def _records(content: Any, path: Path, options: ReadOptions) -> list[Any]:
    if content == [] or _is_record_list(content):
        return list(content)
    if not isinstance(content, dict):
        raise InputError('holds no records. Write a list such as [{"id": "a", "text": "..."}].', file=path)
    text_names = {text.lower() for text in options.text_field or TEXT_NAMES}
    lists = {key: value for key, value in content.items() if _is_record_list(value)}
    if not lists or any(key.lower() in text_names for key in content.keys() - lists.keys()):
        return [content]
    if len(lists) > 1:
        raise InputError(f"holds several lists of records ({', '.join(lists)}). Save one list a file.", file=path)
    return list(*lists.values())


def _is_record_list(value: object) -> bool:
    return isinstance(value, list) and any(isinstance(member, dict) for member in value)


def _documents(records: list[Any], path: Path, name: str, options: ReadOptions) -> Iterator[Document]:
    for row, record in enumerate(records, 1):
        try:
            yield to_document(checked_record(record), options, f"{name}#{row}", Origin(name, row=row))
        except InputError as error:
            raise InputError(f"record {row}: {error.problem}", file=path) from error
