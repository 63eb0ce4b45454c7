"""Cutting a text that is too long for a model into windows of whole sentences."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

from whyrank.layout import Span
from whyrank.text.chunkers.structure import sentences, split

_OVERLAP = 0.25  # Of a window, at most: an answer that spans two sentences is then whole in one window or the next.
_BLANK_LINE = r"\n\s*\n"
# Stored vectors depend on this, so it is not the chunkers' splitter, which may get better.
_BREAK = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n\s*")
_SPACE = re.compile(r"\s")


def sentence_spans(text: str, start: int = 0) -> list[Span]:
    return [span for paragraph in split(text, start, len(text), _BLANK_LINE) for span in sentences(text, *paragraph)]


def windows(text: str, room: int, size: Callable[[str], int]) -> Iterator[Span]:
    """Spans that cover the text, each of a `size` within `room`.

    >>> text = "Wet clay. Dry it well. Fire. Glaze it. Fire again."
    >>> [text[start:end] for start, end in windows(text, 6, lambda part: len(part.split()))]
    ['Wet clay. Dry it well. Fire.', 'Fire. Glaze it. Fire again.']
    """
    if size(text) <= room:
        yield 0, len(text)
        return
    pieces = [piece for span in sentence_spans(text) for piece in _halved(text, span, room, size)]

    def joined(first: int, last: int) -> int:
        return size(text[pieces[first][0] : pieces[last][1]])

    first = last = 0
    while last < len(pieces):
        while last + 1 < len(pieces) and joined(first, last + 1) <= room:
            last += 1
        yield pieces[first][0], pieces[last][1]
        first = last = last + 1
        while last < len(pieces) and joined(first - 1, last - 1) <= _OVERLAP * room and joined(first - 1, last) <= room:
            first -= 1


def even_parts(text: str, room: int, size: Callable[[str], int]) -> list[str]:
    r"""A few texts of about one `size`, each within `room`, that cover the text. A short first line heads them all.

    >>> even_parts("Kiln\nDry it well. Fire it. Glaze it. Fire it again.", 8, lambda part: len(part.split()))
    ['Kiln\nDry it well. Fire it.', 'Kiln\nGlaze it. Fire it again.']
    """
    if size(text) <= room:
        return [text]
    title, _, rest = text.partition("\n")
    title, text = (f"{title}\n", rest) if size(f"{title}\n") <= room // 4 else ("", text)
    room -= size(title)
    cuts = sorted({0, *(match.end() for match in _BREAK.finditer(text)), len(text)})
    pieces = [piece for span in pairwise(cuts) for piece in _halved(text, span, max(1, room // 4), size)]
    ends = list(accumulate(size(text[start:end]) for start, end in pieces))
    count = math.ceil(ends[-1] / room)
    while True:
        lasts = sorted({len(pieces) - 1, *(bisect_left(ends, ends[-1] * part / count) for part in range(1, count))})
        parts = [text[start:end] for start, end in pairwise([0, *(pieces[last][1] for last in lasts)])]
        if count > ends[-1] or all(size(part) <= room for part in parts):
            return [(title + part).strip() for part in parts]
        count += 1 + count // 16


def _halved(text: str, span: Span, room: int, size: Callable[[str], int]) -> list[Span]:
    """A sentence in pieces that fit, cut at spaces where it has any."""
    start, end = span
    if end - start < 2 or size(text[start:end]) <= room:
        return [span]
    middle = (start + end) // 2
    space = _SPACE.search(text, middle, end - 1)
    cut = space.start() if space else middle
    return _halved(text, (start, cut), room, size) + _halved(text, (cut, end), room, size)


def longest_start(text: str, room: int, size: Callable[[str], int]) -> str:
    """As much of the text as has a `size` within `room`.

    >>> longest_start("Wet clay dries", 8, len)
    'Wet clay'
    """
    if size(text) <= room:
        return text
    return text[: bisect_right(range(len(text)), room, key=lambda end: size(text[:end])) - 1]
