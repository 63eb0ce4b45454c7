"""What a program supplies, as documents: strings, dictionaries, data frames, and LangChain's and LlamaIndex's own."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.layout import PAGE_CHARACTERS, Layout, Origin, Page, Section
from whyrank.model import Document
from whyrank.sources.kinds import READERS
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_content
from whyrank.sources.records.fields import field_text, record_id, to_document
from whyrank.sources.records.json_values import Record, checked_text, json_value

_FILE_NAMES = ("source", "file_path", "file_name")
# As LangChain's splitters of Markdown and HTML are usually told to name them.
_HEADING_NAMES = [(f"header {level}", f"header_{level}", f"h{level}") for level in range(1, 7)]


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
        id=record_id(json_value(value.id)),
        text=checked_text(value.text),
        title=field_text(json_value(value.title), "title"),
        metadata=json_value(value.metadata),
    )


def _from_framework(value: object, options: ReadOptions) -> Document:
    if isinstance(value, bytes | bytearray):
        raise InputError('bytes need a name that tells their kind. Give whyrank.File("guide.pdf", content).')
    if (document := _framework_document(value, options)) is None:
        raise InputError(
            "expected a Document, a dictionary or a string, a Path or a File, a LangChain document "
            f"or a LlamaIndex node, not {type(value).__name__}."
        )
    return document


def _framework_document(value: Any, options: ReadOptions) -> Document | None:
    """Known by its attributes, so that neither framework is imported. The id is empty if the value has none."""
    value = getattr(value, "node", value)  # A LlamaIndex retriever's node, with its score.
    if hasattr(value, "page_content") and hasattr(value, "metadata"):
        doc_id, text = getattr(value, "id", None), value.page_content
    elif hasattr(value, "node_id") and hasattr(value, "get_content"):
        doc_id, text = value.node_id, value.get_content()
    else:
        return None
    if not isinstance(text, str):
        raise InputError(f"its text must be a string, not {type(text).__name__}.")
    text, metadata = checked_text(text), json_value(value.metadata or {})
    doc_id = metadata.get(options.id_field) if options.id_field else doc_id
    title = metadata.get(options.title_field or "title")
    file = next((name for name in map(metadata.get, _FILE_NAMES) if name and isinstance(name, str)), "")
    layout = replace(_outline(text, file, metadata), pages=_pages(metadata))
    return Document(
        "" if doc_id is None else checked_text(str(doc_id)),
        text,
        title if isinstance(title, str) else "",
        metadata,
        Origin(file, layout=layout, whole=len(text) <= PAGE_CHARACTERS or _is_cut(value, metadata)),
    )


def _is_cut(value: Any, metadata: dict[str, Any]) -> bool:
    """Whether a splitter made it. A loader gives a whole file, which LlamaIndex calls a document and not a node."""
    if hasattr(value, "node_id"):
        return not hasattr(value, "doc_id")
    return "start_index" in metadata


def _outline(text: str, file: str, metadata: dict[str, Any]) -> Layout:
    """The headings that a splitter noted, and those in the text if it may be Markdown. Its lines are not the file's."""
    layout = Layout()
    reader = READERS.get(PurePath(file).suffix.lower())
    if "#" in text and not text.startswith("\ufeff") and (reader is None or reader is READERS[".md"]):
        try:
            [read] = read_content(text, "text.md", ReadOptions())
        except ValueError:  # Then it is not read as Markdown, and is kept as plain text.
            pass
        else:
            layout = replace(read.layout, verbatim=False, body=0) if read.layout and read.text == text else layout
    above = _headings(metadata)
    if not above:
        return layout
    sections = [replace(each, headings=tuple(dict.fromkeys(above + each.headings))) for each in layout.sections]
    return replace(layout, sections=(*([] if sections and not sections[0].start else [Section(0, above)]), *sections))


def _headings(metadata: dict[str, Any]) -> tuple[str, ...]:
    fields = {name.lower(): value for name, value in metadata.items() if isinstance(value, str)}
    noted = [fields[name] for names in _HEADING_NAMES for name in names if name in fields]
    return tuple(filter(None, noted or fields.get("header_path", "").split("/")))


def _pages(metadata: dict[str, Any]) -> tuple[Page, ...]:
    """LangChain's loaders count `page` from 0. LlamaIndex's give only the printed label."""
    label, page, number = str(metadata.get("page_label") or ""), metadata.get("page"), metadata.get("page_number")
    if type(number) is not int:
        number = page + 1 if type(page) is int else int(label) if label.isdecimal() and len(label) < 7 else 0
    return (Page(0, number, "" if label == str(number) else label),) if 0 < number < 1 << 31 else ()
