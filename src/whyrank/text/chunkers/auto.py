"""`auto:N`: passages that stand alone. Each section and each entry starts one, and what belongs together stays so."""

import re
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice, pairwise
from operator import attrgetter, itemgetter
from typing import TypeVar

from whyrank.layout import Layout, Span, Table, span_around
from whyrank.model import Document
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.chunkers.structure import (
    BLANK_LINE,
    LIST_ITEM,
    Boundaries,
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
from whyrank.text.leads import LONG_LINKS
from whyrank.text.words import count_words

# How many times N words each of these may have.
CODE = 2  # A function, or a block of code with its lead-in.
ROW = 5
LINKS = 5  # Long chunks weigh each term less, so that a list of links ranks below the pages that it points to.

LABEL_CHARACTERS = 24
WINDOW_CHARACTERS = 1_000_000

_LABEL = re.compile(r"(\S)\n\n[*_]*[^\W\d_][\w ]*[*_]*\Z")
_DECORATES = re.compile(r"[ \t]*(?:@|#\[|\w)")  # Or gives the type, on a line of its own.
_COLONS = (":", "：")
_WORDY = re.compile(r"[^\W_]")
_RULE = re.compile(r"[-=+|: \t]*$", re.MULTILINE)
_START, _FIRST = attrgetter("start"), itemgetter(0)

Part = TypeVar("Part", Span, Table)


def by_structure(document: Document, chunker: Chunker) -> list[Span]:
    return with_plain_newlines(document.text, document.layout or Layout(), partial(_passages, words=chunker.size))


def _passages(text: str, layout: Layout, *, words: int) -> list[Span]:
    links = [trim(text, *run) for run in layout.links if run[1] - run[0] > LONG_LINKS]
    words *= CODE if layout.kind == "code" else 1
    spans = []
    for start, opening, end in _Edges(text, layout, words).stretches(links):
        most = words * LINKS if span_around(links, end - 1) else words
        if _fits(text, start, end, most):
            spans.append((start, end))
        else:
            spans += _Stretch(text, layout, start, opening, end, most).divided()
    return spans


def _fits(text: str, start: int, end: int, words: int) -> bool:
    return end - start <= words or (end - start <= most_characters(words) and count_words(text[start:end]) <= words)


class _Edges:
    """The places that no chunk runs past: where a section starts, and where an entry starts and ends."""

    def __init__(self, text: str, layout: Layout, words: int) -> None:
        self._text, self._layout, self._words = text, layout, words
        self._edges: list[int] = []  # Ascending.
        self._ends: set[int] = set()  # Of entries.
        self._openings: dict[int, int] = {}  # From the start of a heading or a term to the first text under it.
        for start, heading_end, end in sections(text, layout):
            self._edges.append(start)
            self._note_opening(start, heading_end, end)
        is_short = cache(lambda start, end: _fits(text, start, end, words))
        apart: list[bool] = []
        for entry in layout.entries:
            parent = layout.entries[entry.parent] if entry.parent >= 0 else None
            around = (parent.start, parent.end) if parent and entry.local else span_around(layout.lists, entry.start)
            apart.append((parent is None or apart[entry.parent]) and not (around and is_short(*around)))
            if apart[-1]:
                self._add_entry(entry.start, entry.start if layout.kind == "code" else entry.body, entry.end)

    def stretches(self, links: list[Span]) -> list[tuple[int, int, int]]:
        """The start of each, the first text under its headings and terms, and its end."""
        text, layout = self._text, self._layout
        edges = {edge for edge in self._edges if not _inside(layout.links, edge)}
        edges |= {layout.body, len(text), *(edge for run in links for edge in run)}
        edges |= {edge for span in pairwise(sorted(edges)) for edge in _windows(text, *span)}
        is_slide = layout.unit == "slide"
        stretches: list[tuple[int, int, int]] = []
        waiting = None  # The start of any headings that have no text yet.
        for start, end in between(text, sorted(edges)):
            opening = self._openings.get(start, start)
            if waiting is None and stretches and not is_slide and not _WORDY.search(text, start, end):
                stretches[-1] = (*stretches[-1][:2], end)  # A closing brace, or a rule.
            elif opening < end or is_slide:
                stretches.append((start if waiting is None else waiting, opening if opening < end else start, end))
                waiting = None
            elif waiting is None:
                waiting = start
        return stretches if waiting is None else [*stretches, (waiting, waiting, trim(text, waiting, len(text))[1])]

    def _note_opening(self, start: int, opening: int, end: int) -> None:
        start, opening = trim(self._text, start, end)[0], trim(self._text, opening, end)[0]
        self._openings[start] = max(opening, self._openings.get(start, 0))

    def _add_entry(self, start: int, body: int, end: int) -> None:
        first = self._lead_in(start)
        if first < start:  # A term with an anchor has started a section too.
            del self._edges[bisect_left(self._edges, start) : bisect_right(self._edges, start)]
        self._note_opening(first, body, end)
        insort(self._edges, first)
        insort(self._edges, end)
        self._ends.add(end)

    def _lead_in(self, entry: int) -> int:
        """Where the sentence starts that leads to the first entry of a list. Without one, where the entry does."""
        text, end = self._text, trim(self._text, self._layout.body, entry)[1]
        if end == self._layout.body or text[end - 1] not in _COLONS or not self._ends.isdisjoint(range(end, entry + 1)):
            return entry
        edge = trim(text, self._edges[bisect_left(self._edges, end) - 1], end)[0]
        if self._layout.kind == "code":  # Such as `public:`.
            line = max(text.rfind("\n", edge, end), edge)
            return line if len(text[line:end].split()) == 1 else entry
        *_, (paragraph, is_block) = paragraphs(text, self._layout, edge, end)
        if is_block:
            return entry
        start = paragraph[0] if _fits(text, *paragraph, self._words // 3) else sentences(text, *paragraph)[-1][0]
        return edge if start <= self._openings.get(edge, edge) else start


class _Stretch:
    """Text between two edges that is too long for one chunk."""

    def __init__(self, text: str, layout: Layout, start: int, opening: int, end: int, words: int) -> None:
        self._text, self._layout, self._start, self._opening, self._words = text, layout, start, opening, words
        self._division = Division(text, start, end, words=words, characters=most_characters(words))
        self._lists = [trim(text, *span) for span in _reaching(layout.lists, start, end, _FIRST)]
        kept = _past_comments(text, layout, start, end) if layout.kind == "code" else self._lists
        self._whole = [span for span in kept if span[0] >= start and self._division.fits(*span)]
        self._tables = _reaching(layout.tables, start, end, _START)
        self._table_spans = [trim(text, table.start, table.end) for table in self._tables]
        self._led = {*map(_FIRST, self._lists), *map(_FIRST, self._table_spans)}
        self._parts: dict[Span, list[tuple[Span, bool]]] = {}
        self._sentences: dict[Span, list[int]] = {}

    def divided(self) -> list[Span]:
        division, cut, is_code = self._division, self._cut, self._layout.kind == "code"
        lines = partial(_starts, self._text, "\n")
        cut(self._paragraph_starts)
        cut(self._sentence_starts)
        if division.is_done:
            return division.spans()
        division.cut(self._row_starts, after=self._opening)
        cut(partial(self._in_long_blocks, BLANK_LINE))
        cut(partial(self._in_long_blocks, "\n"))
        # A small passage is better than a cut through a sentence, or through a block that would fit.
        cut(self._paragraph_starts, small=True)
        cut(self._sentence_starts, small=True)
        division.cut(self._row_starts, after=self._opening, small=True)
        cut(partial(self._in_long_sentences, lines))
        cut(partial(self._in_long_sentences, division.word_starts))
        # And a long one is better than a cut that parts a term or a lead-in from what follows, or a row from itself.
        division.allow(self._words * (1 if is_code else CODE))
        cut(lines)
        cut(lines, small=is_code)
        cut(division.word_starts)
        division.allow(self._words * (1 if is_code else ROW if self._tables else CODE))
        division.cut(lambda start, end: map(_FIRST, sentences(self._text, start, end)), after=self._opening)
        division.cut(division.word_starts, after=self._opening)
        division.cut(division.word_starts, small=True)
        return division.spans()

    def _cut(self, boundaries: Boundaries, *, small: bool = False) -> None:
        self._division.cut(boundaries, after=self._opening, small=small, only=self._is_free)

    def _is_free(self, cut: int) -> bool:
        """Not just after a lead-in or a label, and not in a table, a short list or a short function."""
        last = trim(self._text, self._start, cut)[1] - 1 if self._text[cut - 1].isspace() else cut - 1
        if self._text[last] in _COLONS or (cut in self._led and not span_around(self._layout.blocks, last)):
            return False
        if self._is_label(last) or self._parts_sentence(last, cut):
            return False
        return not (_inside(self._whole, cut) or _inside(self._table_spans, cut))

    def _is_label(self, last: int) -> bool:
        """Whether a paragraph such as "Note" ends here, after a sentence or a listing."""
        label = _LABEL.search(self._text, max(last - LABEL_CHARACTERS, 0), last + 1)
        if label is None or label[1] in ".!?)":
            return bool(label)
        return bool(span_around(self._layout.blocks, label.start())) and not span_around(self._layout.blocks, last)

    def _parts_sentence(self, last: int, cut: int) -> bool:
        """A sentence may run into a listing, and go on after it. `last` is the place of the sign before the cut."""
        before, after = (span_around(self._layout.blocks, offset) for offset in (last, cut))
        if before and not after:
            return self._text[cut].islower()
        return bool(after and not before) and (self._text[last].isalpha() or self._text[last] == ",")

    def _paragraphs(self, start: int, end: int) -> list[tuple[Span, bool]]:
        if (start, end) not in self._parts:
            self._parts[start, end] = list(paragraphs(self._text, self._layout, start, end))
        return self._parts[start, end]

    def _paragraph_starts(self, start: int, end: int) -> Iterator[int]:
        for span, is_block in self._paragraphs(start, end):
            yield from _starts(self._text, LIST_ITEM, *span) if self._lists and not is_block else span[:1]

    def _sentence_starts(self, start: int, end: int) -> Iterator[int]:
        for span, is_block in self._paragraphs(start, end):
            if not is_block and self._layout.kind != "code":
                if span not in self._sentences:
                    self._sentences[span] = [first for first, _ in sentences(self._text, *span)]
                yield from self._sentences[span]

    def _in_long_blocks(self, separator: str, start: int, end: int) -> Iterator[int]:
        for span, is_block in self._paragraphs(start, end):
            if is_block and not self._division.fits(*span):
                yield from _starts(self._text, separator, *span)

    def _in_long_sentences(self, boundaries: Boundaries, start: int, end: int) -> Iterator[int]:
        for span, is_block in self._paragraphs(start, end):
            if not is_block and not span_around(self._table_spans, span[0]) and not self._division.fits(*span):
                yield from boundaries(*span)

    def _row_starts(self, start: int, end: int) -> Iterator[int]:
        """In long tables, of the rows after the first, which stays under the header."""
        for table in _reaching(self._tables, start, end, _START):
            if self._division.fits(table.start, table.end):
                continue
            if table.rows:
                rows = table.rows[max(bisect_left(table.rows, start), 1) : bisect_left(table.rows, end)]
                yield from (trim(self._text, row, end)[0] for row in rows)
            else:
                lines = _starts(self._text, "\n", max(start, table.start), min(end, table.end))
                head = len(table.header.splitlines()) + 1 if start <= trim(self._text, table.start, end)[0] else 0
                yield from [line for line in lines if not _RULE.match(self._text, line)][head:]


def _windows(text: str, start: int, end: int) -> Iterator[int]:
    """Edges in a very long stretch, so that the places of all its words are never held at once."""
    for near in range(start + WINDOW_CHARACTERS, end - WINDOW_CHARACTERS, WINDOW_CHARACTERS):
        found = (text.find(separator, near, near + WINDOW_CHARACTERS // 2) for separator in ("\n\n", "\n", ". ", " "))
        yield from islice((edge + 1 for edge in found if edge >= 0), 1)


def _past_comments(text: str, layout: Layout, start: int, end: int) -> list[Span]:
    """The definition that a stretch of code opens with, from its decorators on."""
    place = bisect_left(layout.entries, text.rfind("\n", 0, start) + 1, key=_START)
    for entry in layout.entries[place : place + 1]:
        if start <= entry.body < end:
            first = text.rfind("\n", 0, entry.body) + 1
            while first > start and _DECORATES.match(text, above := text.rfind("\n", 0, first - 1) + 1):
                first = above
            return [trim(text, max(first, start), end)]
    return []


def _starts(text: str, separator: str, start: int, end: int) -> list[int]:
    return [first for first, _ in split(text, start, end, separator)]


def _inside(spans: Sequence[Span], cut: int) -> bool:
    return bool(spans) and (around := span_around(spans, cut)) is not None and around[0] < cut


def _reaching(parts: Sequence[Part], start: int, end: int, key: Callable[[Part], int]) -> Sequence[Part]:
    """The lists or tables that lie in a range, wholly or in part."""
    first = bisect_right(parts, start, key=key)
    before = parts[first - 1] if first else None
    reaches = before is not None and (before.end if isinstance(before, Table) else before[1]) > start
    return parts[first - reaches : bisect_left(parts, end, key=key)]
