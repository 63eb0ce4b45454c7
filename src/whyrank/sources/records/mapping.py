"""Records to documents: the one mapping that every record format and the Python API use."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate
from typing import Any

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.options import ReadOptions
from whyrank.sources.records.fields import Fields, as_written, choose_fields, column_lines
from whyrank.sources.records.metadata import checked_text, json_value

Record = dict[str, Any]

_BETWEEN = "\n\n"


def to_document(record: Record, options: ReadOptions, default_id: str, origin: Origin | None = None) -> Document:
    """`record` holds JSON values. Errors name no place: the caller, which knows it, adds it."""
    fields = choose_fields(tuple(record), options)
    metadata = _metadata(record, fields)
    listed = column_lines(as_written(metadata, origin)) if fields.listed else ""
    texts = [_text(record[name], name) for name in fields.texts]
    return Document(
        default_id if fields.id is None else _id(record[fields.id]),
        _joined([*texts, listed]),
        "" if fields.title is None else _text(record[fields.title], fields.title),
        metadata,
        origin if len(texts) < 2 else replace(origin or Origin(""), fields=_places(fields.texts, texts)),
    )


def _places(names: Iterable[str], texts: list[str]) -> tuple[tuple[str, int, int], ...]:
    """Where each field lies in the joined text.

    >>> _places(["question", "note", "answer"], ["Why?", "", "So."])
    (('question', 0, 4), ('note', 6, 6), ('answer', 6, 9))
    """
    starts = accumulate((len(text) + len(_BETWEEN) * bool(text) for text in texts), initial=0)
    end = len(_joined(texts))
    return tuple(
        (name, min(at, end), min(at + len(text), end)) for name, text, at in zip(names, texts, starts, strict=False)
    )


def to_documents(
    values: Iterable[Any],
    options: ReadOptions,
    *,
    first: int = 0,
    is_taken: Callable[[str], bool] = lambda doc_id: False,
    read: Callable[[object], Iterable[Document] | None] = lambda value: None,
) -> Iterator[Document]:
    """Check a program's values. One without an id gets its position, from `first`, or else the next free number.

    `read` is offered each value first. It gives the documents of one that is a file, and None for any other.
    """
    if hasattr(values, "columns") and hasattr(values, "notna"):  # A DataFrame would yield its columns' names.
        values = _rows(values)
    if isinstance(values, str | bytes | Mapping | Document) or not isinstance(values, Iterable):
        raise InputError(f"expected a list of documents, not one {type(values).__name__}. Put it in a list.")
    for position, value in enumerate(values):
        if (documents := read(value)) is not None:
            yield from documents
            continue
        try:
            document = _from_value(value, options)
        except InputError as error:
            raise InputError(f"document at position {position}: {error.problem}") from error
        if not document.id:
            while is_taken(str(first + position)):
                first += 1
            document = replace(document, id=str(first + position))
        yield document


def _rows(frame: Any) -> list[Record]:
    rows: list[Record] = frame.astype(object).where(frame.notna(), None).to_dict("records")
    return rows


def _from_value(value: object, options: ReadOptions) -> Document:
    """The id is empty if the value has none."""
    if isinstance(value, str):
        return Document("", checked_text(value))
    if isinstance(value, Mapping):
        return to_document(json_value(value), options, "")
    if not isinstance(value, Document):
        return _from_framework(value, options)
    if not (isinstance(value.text, str) and isinstance(value.metadata, Mapping)):
        raise InputError("a Document's text must be a string, and its metadata a dictionary.")
    return replace(
        value,
        id=_id(json_value(value.id)),
        text=checked_text(value.text),
        title=_text(json_value(value.title), "title"),
        metadata=json_value(value.metadata),
    )


def _from_framework(value: object, options: ReadOptions) -> Document:
    from whyrank.sources.frameworks import framework_document

    if isinstance(value, bytes | bytearray):
        raise InputError('bytes need a name that tells their kind. Give whyrank.File("guide.pdf", content).')
    if (document := framework_document(value, options)) is None:
        raise InputError(
            "expected a Document, a dictionary or a string, a Path or a File, a LangChain document "
            f"or a LlamaIndex node, not {type(value).__name__}."
        )
    return document


def _id(value: object) -> str:
    if isinstance(value, str) and value.strip():
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    problem = "is empty" if value is None or isinstance(value, str) else f"is {value!r:.60}"
    raise InputError(f"the id {problem}. Give each record a string or a whole number, or use another --id-field.")


def _text(value: object, name: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) in (int, float):
        return str(value)
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return _joined(value)
    raise InputError(f'"{name}" holds {value!r:.60}, which is not text. Use a string, or name another field.')


def _joined(parts: list[str]) -> str:
    return _BETWEEN.join(filter(None, parts))


def _metadata(record: Record, fields: Fields) -> Record:
    metadata = {name: record[name] for name in fields.others}
    if fields.nested is None or record[fields.nested] is None:
        return metadata
    nested = record[fields.nested]
    return (nested if isinstance(nested, dict) else {fields.nested: nested}) | metadata
