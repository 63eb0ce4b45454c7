"""The parts of a text that chunkers respect: its body, headings, paragraphs and blocks."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, repeat
from operator import itemgetter

import regex
from msgspec.structs import replace
from sentencex import get_sentence_boundaries

from whyrank.layout import Layout, Section, Span, Table
from whyrank.model import Document
from whyrank.text.leads import heading_end

BLANK_LINE = r"\n[^\S\n]*\n"
LIST_ITEM = r"\n(?=[ \t]*(?:[-*+•]|[0-9]{1,2}[.)])[ \t])"


def body(document: Document) -> Span:
    """The text after any front matter."""
    return document.layout.body if document.layout else 0, len(document.text)


def trim(text: str, start: int, end: int) -> Span:
    while start < end and text[start].isspace():
        start += 1
    while start < end and text[end - 1].isspace():
        end -= 1
    return start, end


def between(text: str, cuts: Iterable[int]) -> list[Span]:
    """The trimmed stretches between ascending cuts, without the blank ones."""
    spans = []
    for start, end in pairwise(cuts):
        part = text[start:end].lstrip()
        if part:
            spans.append((end - len(part), end - len(part) + len(part.rstrip())))
    return spans


def sections(text: str, layout: Layout) -> Iterator[tuple[int, int, int]]:
    """The start, the heading's end and the end of each section, and of the text before the first."""
    marked = [Section(layout.body, ()), *(section for section in layout.sections if section.start >= layout.body)]
    for section, end in zip(marked, [*(section.start for section in marked[1:]), len(text)], strict=True):
        yield section.start, heading_end(text, section, end), end


def paragraphs(text: str, layout: Layout, start: int, end: int) -> Iterator[tuple[Span, bool]]:
    """Each paragraph or block in the range, and whether it is a block."""
    first = bisect_right(layout.blocks, start, key=itemgetter(1))
    last = bisect_left(layout.blocks, end, key=itemgetter(0))
    for block_start, block_end in [*layout.blocks[first:last], (end, end)]:
        block_start, block_end = max(block_start, start), min(max(block_end, start), end)
        if start < block_start:
            yield from zip(split(text, start, block_start, BLANK_LINE), repeat(False))
        if block_start < block_end:
            yield from zip(between(text, (block_start, block_end)), repeat(True))
        start = block_end


def split(text: str, start: int, end: int, separator: str) -> list[Span]:
    """The range, cut at the end of each match of a pattern."""
    return between(text, [start, *map(re.Match.end, re.compile(separator).finditer(text, start, end)), end])


def with_plain_newlines(text: str, layout: Layout, cut: Callable[[str, Layout], list[Span]]) -> list[Span]:
    """Cut the text as if its lines ended in LF, so that the way a file was saved changes no chunk."""
    if "\r" not in text:
        return cut(text, layout)
    dropped = [found.start() for found in re.finditer("\r\n", text)]
    newlines = [offset - count for count, offset in enumerate(dropped)]

    def forth(offset: int) -> int:
        return offset - bisect_left(dropped, offset)

    def back(offset: int) -> int:
        return offset + bisect_left(newlines, offset)

    def moved(spans: Iterable[Span]) -> tuple[Span, ...]:
        return tuple((forth(start), forth(end)) for start, end in spans)

    plain = Layout(
        sections=tuple(Section(forth(section.start), section.headings) for section in layout.sections),
        blocks=moved(layout.blocks),
        body=forth(layout.body),
        entries=tuple(replace(e, start=forth(e.start), body=forth(e.body), end=forth(e.end)) for e in layout.entries),
        tables=tuple(Table(forth(t.start), forth(t.end), t.header, tuple(map(forth, t.rows))) for t in layout.tables),
        lists=moved(layout.lists),
        links=moved(layout.links),
        kind=layout.kind,
    )
    return [(back(start), back(end)) for start, end in cut(text.replace("\r\n", "\n").replace("\r", "\n"), plain)]


# Where the sentences of one paragraph end.

SENTENCE_CHARACTERS = 1000
WINDOW_CHARACTERS = 8000  # What sentencex sees at once: its time grows faster than its input.

_UNSEEN = re.compile(r"[\n\ud800-\udfff]")  # Wrapped lines are no ends, and sentencex refuses lone surrogates.
_LIST_NUMBER = re.compile(r"\s*[0-9]{1,3}[.)]\s*")
_CONTINUES_GRAPHEME = regex.compile(r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]")
_PLAIN_END = r"[.!?][\"'”’)\]]?\s|[。！？][”’」』）]?"


def sentences(text: str, start: int, end: int) -> list[Span]:
    """The sentences of a paragraph, of any length. Each entry of a list starts a new one."""
    spans = []
    for entry_start, entry_end in split(text, start, end, LIST_ITEM):
        ends = (cut for cut in _ends(text, entry_start, entry_end) if not _CONTINUES_GRAPHEME.match(text, cut))
        cuts = [cut for cut in ends if not _LIST_NUMBER.fullmatch(text, entry_start, cut)]
        spans += between(text, [entry_start, *cuts, entry_end])
    return spans


def _ends(text: str, start: int, end: int) -> Iterator[int]:
    while start < end:
        stop = min(start + WINDOW_CHARACTERS, end)
        found = get_sentence_boundaries("en", _UNSEEN.sub(" ", text[start:stop]))  # Offsets are in code points.
        ends: list[int] = []
        for cut in [*(start + sentence["start_index"] for sentence in found[1:]), stop]:
            previous = ends[-1] if ends else start
            if cut - previous > SENTENCE_CHARACTERS:  # A stray quotation mark or bracket swallows sentences.
                ends += [first for first, _ in split(text, previous, cut, _PLAIN_END)[1:]]
            ends.append(cut)
        yield from ends[:-1]
        # The window's last sentence may be unfinished, so the next window takes it up again.
        start = ends[-2] if stop < end and len(ends) > 1 and ends[-2] > start else stop
