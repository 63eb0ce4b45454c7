"""Where a text can be cut: its sections, paragraphs and sentences, and the choice among such boundaries."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise, repeat
from operator import itemgetter

import regex
from msgspec.structs import replace
from sentencex import get_sentence_boundaries
from xxhash import xxh3_64_intdigest

from whyrank.layout import Layout, Section, Span, Table
from whyrank.model import Document
from whyrank.text.leads import heading_end
from whyrank.text.words import word_edges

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


# Content-defined cuts: where a stretch of text is divided depends on the words there, not on how far in they lie.

CONTEXT_WORDS = 6  # The words after a boundary that decide its turn.
LEAST_SHARE = 3  # A piece should hold a third of the limit or more.
CHARACTERS_PER_WORD = 20  # Caps text with few spaces, and leaves room for indented code and padded tables.
LONGEST_GRAPHEME = 256  # No script or emoji comes near; a longer pile of marks is cut like any other text.

# `\X` alone counts back through a row of flags at each one, which takes quadratic time.
_GRAPHEME = regex.compile(r"\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})|\X")

Boundaries = Callable[[int, int], Iterable[int]]  # The places in a range at which it might be cut.


def most_characters(words: int) -> int:
    return max(words * CHARACTERS_PER_WORD, SENTENCE_CHARACTERS)


class Division:
    """A stretch of text, cut further until no piece has too many words or characters.

    Boundaries take their turn in the order of a hash of the words that follow them, and one is cut if the piece
    around it is still too large. An edit therefore moves only the cuts near it, where packing from the start would
    move all that follow.
    """

    def __init__(self, text: str, start: int, end: int, *, words: int, characters: int) -> None:
        self._text = text
        self._words = words
        self._characters = characters
        self._starts, self._ends = word_edges(text, start, end)
        self._cuts = [start, end]
        self._oversized = [] if self.fits(start, end) else [(start, end)]

    def allow(self, words: int) -> None:
        """From now on, a piece may have so many words."""
        self._words, self._characters = words, most_characters(words)
        self._oversized = [piece for piece in self._oversized if not self.fits(*piece)]

    @property
    def is_done(self) -> bool:
        return not self._oversized

    def fits(self, start: int, end: int) -> bool:
        return end - start <= self._characters and self._count(start, end) <= self._words

    def word_starts(self, start: int, end: int) -> list[int]:
        return self._starts[bisect_left(self._starts, start) : bisect_left(self._starts, end)]

    def cut(
        self, boundaries: Boundaries, *, after: int = 0, small: bool = False, only: Callable[[int], bool] = bool
    ) -> None:
        """Cut oversized pieces at the boundaries found in them, leaving no small piece unless that is allowed.

        `only` has the last word on each cut.
        """
        if self._oversized:
            pieces, self._oversized = self._oversized, []
            for start, end in pieces:
                first = max(start, after)
                self._cut_piece(start, end, [cut for cut in boundaries(start, end) if first < cut < end], small, only)

    def spans(self) -> list[Span]:
        """The pieces. One that has no boundary left and is still too long is cut between graphemes."""
        pieces = between(self._text, sorted(self._cuts))
        if self.is_done:
            return pieces
        return [span for start, end in pieces for span in slices(self._text, start, end, size=self._characters)]

    def _cut_piece(self, start: int, end: int, boundaries: list[int], small: bool, only: Callable[[int], bool]) -> None:
        cuts, oversized = [start, end], {start}  # The latter by their starts.
        for boundary in sorted(boundaries, key=self._turn) if len(boundaries) > 1 else boundaries:
            position = bisect_right(cuts, boundary)
            left, right = cuts[position - 1], cuts[position]
            if left == boundary or left not in oversized:
                continue
            if (small or (self._ample(left, boundary) and self._ample(boundary, right))) and only(boundary):
                cuts.insert(position, boundary)
                if self.fits(left, boundary):
                    oversized.remove(left)
                if not self.fits(boundary, right):
                    oversized.add(boundary)
        self._cuts += cuts[1:-1]
        self._oversized += [piece for piece in pairwise(cuts) if piece[0] in oversized]

    def _count(self, start: int, end: int) -> int:
        return bisect_left(self._starts, end) - bisect_right(self._ends, start)

    def _ample(self, start: int, end: int) -> bool:
        return self._count(start, end) * LEAST_SHARE >= self._words or (end - start) * LEAST_SHARE >= self._characters

    def _turn(self, boundary: int) -> tuple[int, int]:
        last = min(bisect_right(self._ends, boundary) + CONTEXT_WORDS, len(self._ends)) - 1
        context = self._text[boundary : min(self._ends[last], boundary + self._characters)]
        return xxh3_64_intdigest(" ".join(context.split()).encode(errors="surrogatepass")), boundary


def slices(text: str, start: int, end: int, *, size: int) -> list[Span]:
    """Trimmed pieces of at most `size` code points. A grapheme longer than that is a piece by itself."""
    spans = []
    start, end = trim(text, start, end)
    while start < end:
        stop = end if end - start <= size else start + _fitting(text, start, end, size)
        spans.append(trim(text, start, stop))
        start, end = trim(text, stop, end)
    return spans


def _fitting(text: str, start: int, end: int, size: int) -> int:
    """The length of the whole graphemes that fit."""
    window = text[start : start + size + 1]
    if window.isascii():
        return size
    last = _GRAPHEME.findall(window)[-1]
    if len(last) < len(window):
        return len(window) - len(last)
    first = _GRAPHEME.match(text[start : min(start + max(size, LONGEST_GRAPHEME), end)])
    return first.end() if first else size
