"""What makes a document a record. Whatever is not one is a note, and no part of a note is ever a field."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from whyrank.answering.grammar import Grammar, as_text, name_key, plain, version_key
from whyrank.layout import Span
from whyrank.model import SUCCESSOR, Chunk, Document
from whyrank.sources.formats.verbatim import Lines
from whyrank.sources.records.fields import as_written, column_lines

# A document's names and values: its columns, and its `Name: value` lines.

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


Standing = Literal["current", "past", "other"]


@dataclass(frozen=True, slots=True)
class Record:
    doc_id: str
    span: Span
    subject: str
    version: str
    status: str
    standing: Standing
    fields: Mapping[str, Sequence[Entry]] = field(compare=False)  # A field that is given twice has two entries.

    def overlaps(self, chunk: Chunk) -> bool:
        return self.span[0] <= chunk.end and chunk.start <= self.span[1]

    def has_version(self, version: str | None) -> bool:
        return version is None or version == version_key(self.version)


class NotARecord(Exception):
    """Its message says why."""


def read_records(document: Document, grammar: Grammar) -> list[Record]:
    """Raises NotARecord."""
    records = [_record(document, entries, span, grammar) for entries, span in _parts(document, grammar)]
    if order := grammar.note_phrases.search(plain(f"{document.title} {document.text} {document.metadata}")):
        raise NotARecord(f'it gives an order ("{order[0]}")')
    return records


def _parts(document: Document, grammar: Grammar) -> Iterator[tuple[list[Entry], Span]]:
    """Each record's entries, and the text that it takes up."""
    row, whole = columns(document), (0, len(document.text))
    in_row = bool(_named(row, grammar.names["subject"]))
    # The text of a row that had no text column only repeats its columns.
    repeats = document.text == column_lines(as_written(document.metadata, document.origin))
    text = [] if repeats else paragraphs(document)
    if isinstance(text, Prose):
        if not in_row:
            raise NotARecord(f"line {text.line} is not of the form Name: value")
        text = []
    lines = [entry for paragraph in text for entry in paragraph]
    if marked := next((entry.name for entry in lines if entry.name in grammar.note_names), None):
        if not in_row:
            raise NotARecord(f'it has a "{marked}" line, which is not in the grammar\'s [fields]')
        text, lines = [], []
    if in_row or len(_named(lines, grammar.names["subject"])) <= 1:
        yield row + lines, whole
        return
    for paragraph in text:
        first, last = paragraph[0].span or whole, paragraph[-1].span or whole
        yield row + paragraph, (first[0], last[1])


def _named(entries: list[Entry], names: Sequence[str]) -> list[Entry]:
    """The entries of the first of these names that has any. Columns come before lines, so text cannot overrule them."""
    for of_lines in (False, True):
        for name in names:
            if found := [one for one in entries if one.name == name and one.value and bool(one.span) == of_lines]:
                return found
    return []


def _only(entries: list[Entry], part: str, grammar: Grammar, *, required: bool) -> str:
    names = grammar.names[part]
    found = _named(entries, names)
    if len({plain(entry.value) for entry in found}) > 1:
        raise NotARecord(f"it gives its {part} twice")
    if required and names and not found:
        raise NotARecord(f'it has no {part} (a column or line such as "{names[0]}")')
    return found[0].value if found else ""


def _record(document: Document, entries: list[Entry], span: Span, grammar: Grammar) -> Record:
    for entry in entries:
        if entry.name in grammar.names["kind"] and name_key(entry.value) in grammar.note_names:
            raise NotARecord(f"its {entry.name} is {entry.value}")
    subject, status = (_only(entries, part, grammar, required=True) for part in ("subject", "status"))
    version = _only(entries, "version", grammar, required=False)
    standing = _standing(status, grammar)
    if standing == "current" and (successor := document.metadata.get(SUCCESSOR)):
        standing, status = "past", f"superseded by {successor}"
    return Record(document.id, span, subject, version, status, standing, _fields(entries, grammar))


def _standing(status: str, grammar: Grammar) -> Standing:
    if not grammar.names["status"] or name_key(status) in grammar.names["current"]:
        return "current"
    return "past" if name_key(status) in grammar.names["past"] else "other"


def _fields(entries: list[Entry], grammar: Grammar) -> dict[str, list[Entry]]:
    names, values = (_named(entries, grammar.names[part]) for part in ("field", "value"))
    if len(names) == len(values) == 1:
        entries = [*entries, values[0]._replace(name=names[0].value)]
    fields: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.value and (key := grammar.field(entry.name)):
            given = fields.setdefault(key, [])
            if not (entry.span and given and not given[0].span):  # A line never overrules a column.
                given.append(entry)
    return fields
