"""A document's names and values: its columns, and its `Name: value` lines."""

import re
from typing import NamedTuple

from whyrank.answering.spelling import as_text, name_key
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.sources.formats.verbatim import Lines
from whyrank.sources.records.fields import as_written

_ENTRY = re.compile(r"(?:[-*+] )?(\*\*)?([^:：.!?,;。！？，；*]{1,60})(?:\*\*)?\s?[:：](?(1)(?:\*\*)?)(.*)")
_BREAK = re.compile(r"|#{1,6} .*|[-=*_]{3,}")  # A blank line, a heading or a rule.
_NAME_WORDS = 5


class Entry(NamedTuple):
    name: str
    value: str
    span: Span | None = None  # Of its line. A column has none.


class Prose(NamedTuple):
    """A text's first line that is no entry, counted from 1."""

    line: int


def columns(document: Document) -> list[Entry]:
    """A row's columns or a file's front matter, with those of an object named `fields`."""
    pairs = [("id", document.id), ("title", document.title), *as_written(document.metadata, document.origin).items()]
    for name, value in document.metadata.items():
        if isinstance(value, dict) and name_key(name) == "fields":
            pairs += value.items()
    return [Entry(name_key(name), text) for name, value in pairs if (text := as_text(value))]


def paragraphs(document: Document) -> list[list[Entry]] | Prose:
    """The runs of `Name: value` lines, if the text holds nothing else."""
    body = document.layout.body if document.layout else 0
    lines = Lines(document.text, body)
    found: list[list[Entry]] = [[]]
    for number, line in enumerate(map(str.strip, lines.texts)):
        if _BREAK.fullmatch(line):
            found.append([])
        elif (match := _ENTRY.fullmatch(line)) and len(match[2].split()) <= _NAME_WORDS:
            found[-1].append(Entry(name_key(match[2]), match[3].strip(), lines.span(number, number + 1)))
        else:
            return Prose(document.text.count("\n", 0, body) + number + 1)
    return [paragraph for paragraph in found if paragraph]
