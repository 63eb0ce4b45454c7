"""A user's own reader: a function from a file's path to Markdown text, or to documents or records."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from whyrank.errors import InputError, WhyrankError
from whyrank.layout import Layout, Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile, suffix
from whyrank.sources.options import Omit, ReadOptions
from whyrank.sources.readers import read_content
from whyrank.sources.records.fields import to_document
from whyrank.sources.records.json_values import json_value


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    reader = next(reader for reader in options.readers if reader.suffix == suffix(file.path))
    if reader.function is None:  # Not an InputError, which would skip the file and so drop its documents.
        raise WhyrankError(
            f"{file.name} must be read, and this index reads {reader.suffix} files with {reader.name}. "
            f"Give --reader {reader.suffix}={reader.name} again (in Python, readers=), or --reader '' for none."
        )
    try:
        result = reader.function(file.path)
        single = isinstance(result, str | bytes | Mapping | Document) or not isinstance(result, Iterable)
        parts = [result] if single else list(result)
    except MemoryError:
        raise
    except Exception as error:  # A parser may fail in any way, and one file must not stop the reading of a folder.
        cause = error.__cause__ if isinstance(error, InputError) and error.__cause__ else error
        raise InputError(f"{reader.name} failed on it ({type(cause).__name__}: {cause}).", file=file.path) from error
    try:
        if isinstance(result, str):
            documents = list(read_content(result, file.name, ReadOptions(), omit, kind=".md"))
        else:
            names = [file.name] if single else [f"{file.name}#{number + 1}" for number in range(len(parts))]
            documents = [_document(part, name) for part, name in zip(parts, names, strict=True)]
    except InputError as error:
        raise InputError(f"in what {reader.name} gave for it, {error.problem}", file=file.path) from error
    if not any(document.text.strip() for document in documents):
        omit(f"everything: {reader.name} gave no text for it.")
    for document in documents:
        # The text is not the file's own, so its lines cannot be cited.
        layout = replace(document.layout, verbatim=False) if document.layout else Layout()
        yield replace(document, origin=Origin(file.name, layout=layout))


def _document(part: Any, default_id: str) -> Document:
    if isinstance(part, str):
        part = {"text": part}
    elif isinstance(part, Document):
        part = {"id": part.id or default_id, "text": part.text, "title": part.title, "metadata": part.metadata}
    if not isinstance(part, Mapping):
        raise InputError(f"expected a string, a dictionary or a Document, not {type(part).__name__}.")
    return to_document(json_value(part), ReadOptions(), default_id)
