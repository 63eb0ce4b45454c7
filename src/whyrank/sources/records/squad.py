"""SQuAD files: paragraphs as documents, and the questions on each."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.files import suffix
from whyrank.sources.records.json_values import load


class _Paragraph(Struct):
    context: str
    qas: list[Any] | None = None  # Left unchecked, since a bad question must not cost the documents.


class _Article(Struct):
    paragraphs: list[_Paragraph]
    title: str = ""


def is_squad(path: Path, *, encoding: str = "utf-8") -> bool:
    try:
        return suffix(path) == ".json" and path.is_file() and has_squad_shape(load(path, encoding))
    except InputError:
        return False


def has_squad_shape(content: Any) -> bool:
    match content:
        case {"data": [{"paragraphs": [] | [{"context": _}, *_]}, *_]}:
            return True
    return False


def paragraphs(content: Any, path: Path, name: str) -> Iterator[Document]:
    for row, (doc_id, title, paragraph) in enumerate(_numbered(content, path), 1):
        yield Document(doc_id, paragraph.context, title, {}, Origin(name, row=row, whole=True))


def read_questions(path: Path, *, encoding: str = "utf-8") -> list[tuple[str, str, Any]]:
    """Each as it stands in the file, after its paragraph's id and text."""
    content = load(path, encoding)
    if not has_squad_shape(content):
        raise InputError('is not a SQuAD file: it needs "data", with "paragraphs" in each article.', file=path)
    return [
        (doc_id, paragraph.context, asked)
        for doc_id, _, paragraph in _numbered(content, path)
        for asked in paragraph.qas or ()
    ]


def _numbered(content: Any, path: Path) -> Iterator[tuple[str, str, _Paragraph]]:
    try:
        articles = msgspec.convert(content["data"], list[_Article], strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f'is not valid SQuAD. Mend this in "data": {error}.', file=path) from error
    seen: dict[str, int] = {}  # Articles that share a title go on counting, so that ids stay distinct.
    for article in articles:
        for paragraph in article.paragraphs:
            number = seen[article.title] = seen.get(article.title, -1) + 1
            yield f"{article.title}#{number}", article.title, paragraph
