"""`sentence`: each sentence, each heading, and each line of a code block or table."""

from whyrank.layout import Layout, Span
from whyrank.model import Document
from whyrank.text.chunkers.divide import Division
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.chunkers.structure import (
    SENTENCE_CHARACTERS,
    between,
    paragraphs,
    sections,
    sentences,
    split,
    with_plain_newlines,
)


def cut(document: Document, chunker: Chunker) -> list[Span]:
    return with_plain_newlines(document, _cut)


def _cut(text: str, layout: Layout) -> list[Span]:
    spans = []
    for start, heading_end, end in sections(text, layout):
        spans += between(text, (start, heading_end))
        for paragraph, is_block in paragraphs(text, layout, heading_end, end):
            spans += split(text, *paragraph, "\n") if is_block else sentences(text, *paragraph)
    return [piece for span in spans for piece in _capped(text, *span)]


def _capped(text: str, start: int, end: int) -> list[Span]:
    if end - start <= SENTENCE_CHARACTERS:
        return [(start, end)]
    division = Division(text, start, end, words=SENTENCE_CHARACTERS, characters=SENTENCE_CHARACTERS)
    division.cut(lambda first, last: (line for line, _ in split(text, first, last, "\n")))
    division.cut(division.word_starts)
    division.cut(division.word_starts, small=True)
    return division.spans()
