"""`passage:N` and `sentence`, which heed sections and blocks alone. Saved indexes rely on exactly these cuts."""

from collections.abc import Iterator
from functools import cache, partial

from whyrank.layout import Layout, Span
from whyrank.model import Document
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.chunkers.structure import (
    BLANK_LINE,
    SENTENCE_CHARACTERS,
    Division,
    between,
    most_characters,
    paragraphs,
    sections,
    sentences,
    split,
    trim,
    with_plain_newlines,
)
from whyrank.text.words import count_words


def by_passage(document: Document, chunker: Chunker) -> list[Span]:
    """A section, or where that has more than N words, parts of it cut at the strongest boundaries."""
    return with_plain_newlines(document.text, _marked(document), partial(_passages, words=chunker.size))


def by_sentence(document: Document, chunker: Chunker) -> list[Span]:
    """Each sentence, each heading, and each line of a code block or table."""
    return with_plain_newlines(document.text, _marked(document), _sentences)


def _marked(document: Document) -> Layout:
    """The structure that markup gives. That of plain text and of records is a guess."""
    layout = document.layout or Layout()
    return Layout(body=layout.body) if layout.kind in ("text", "record") else layout


def _passages(text: str, layout: Layout, *, words: int) -> list[Span]:
    characters = most_characters(words)
    spans = []
    for start, opening, end in _headed_stretches(text, layout):
        if end - start <= characters and count_words(text[start:end]) <= words:
            spans.append((start, end))
        else:
            spans += _divide(Division(text, start, end, words=words, characters=characters), text, layout, opening)
    return spans


def _headed_stretches(text: str, layout: Layout) -> Iterator[tuple[int, int, int]]:
    """Each section's start, first text and end. A heading with no text of its own joins the next, except on a slide."""
    start = layout.body
    for _, heading_end, end in sections(text, layout):
        opening, last = trim(text, heading_end, end)
        first = trim(text, start, end)[0]
        if opening < last or (layout.unit == "slide" and first < end):
            yield first, opening if opening < last else first, trim(text, first, end)[1]
            start = end
    start, end = trim(text, start, len(text))
    if start < end:
        yield start, start, end


def _divide(division: Division, text: str, layout: Layout, opening: int) -> list[Span]:
    """No cut comes at or before `opening`, the first text under the heading, until nothing else will do."""

    def paragraph_starts(start: int, end: int) -> list[int]:
        return [first for (first, _), _ in paragraphs(text, layout, start, end)]

    @cache
    def sentence_starts(start: int, end: int) -> list[int]:
        prose = (span for span, is_block in paragraphs(text, layout, start, end) if not is_block)
        return [first for span in prose for first, _ in sentences(text, *span)]

    def starts_in_large_blocks(separator: str, start: int, end: int) -> list[int]:
        blocks = (span for span, is_block in paragraphs(text, layout, start, end) if is_block)
        return [first for span in blocks if not division.fits(*span) for first, _ in split(text, *span, separator)]

    def line_starts(start: int, end: int) -> list[int]:
        return [first for first, _ in split(text, start, end, "\n")]

    division.cut(paragraph_starts, after=opening)
    division.cut(sentence_starts, after=opening)
    division.cut(partial(starts_in_large_blocks, BLANK_LINE), after=opening)
    division.cut(partial(starts_in_large_blocks, "\n"), after=opening)
    # A small passage is better than a cut through a sentence, or through a block that would fit.
    division.cut(paragraph_starts, after=opening, small=True)
    division.cut(sentence_starts, after=opening, small=True)
    division.cut(line_starts, after=opening)
    division.cut(division.word_starts, after=opening)
    division.cut(division.word_starts, after=opening, small=True)
    division.cut(division.word_starts, small=True)
    return division.spans()


def _sentences(text: str, layout: Layout) -> list[Span]:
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
