"""SQuAD files: paragraphs as documents, and questions with their answers' offsets."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from whyrank.errors import InputError
from whyrank.layout import Origin, Span
from whyrank.model import Document
from whyrank.sources.files import suffix
from whyrank.sources.records.json_values import load


class Question(Struct, frozen=True):
    id: str
    text: str
    doc_id: str
    answers: list[Span]  # Alternatives, without repeats. An unanswerable question has none.


class _Answer(Struct):
    text: str
    answer_start: int


class _Asked(Struct):
    id: str | int
    question: str
    answers: list[_Answer] = []


class _Paragraph(Struct):
    context: str
    qas: list[_Asked] = []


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
        yield Document(doc_id, paragraph.context, title, {}, Origin(name, row=row))


def read_questions(path: Path, *, encoding: str = "utf-8") -> list[Question]:
    content = load(path, encoding)
    if not has_squad_shape(content):
        raise InputError('is not a SQuAD file: it needs "data", with "paragraphs" in each article.', file=path)
    return [
        Question(str(asked.id), asked.question, doc_id, _spans(asked, paragraph.context, path))
        for doc_id, _, paragraph in _numbered(content, path)
        for asked in paragraph.qas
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


def _spans(asked: _Asked, context: str, path: Path) -> list[Span]:
    for answer in asked.answers:
        if answer.answer_start < 0 or not context.startswith(answer.text, answer.answer_start):
            raise InputError(
                f'question {asked.id}: the answer "{answer.text}" is not at offset {answer.answer_start} '
                "of its paragraph. Correct answer_start, which counts characters from 0.",
                file=path,
            )
    return sorted({(answer.answer_start, answer.answer_start + len(answer.text)) for answer in asked.answers})
