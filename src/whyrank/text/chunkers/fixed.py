"""Chunks that heed no structure: `document`, `words:N+OVERLAP` and `chars:N`."""

import regex

from whyrank.layout import Span
from whyrank.model import Document
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.chunkers.structure import body, trim
from whyrank.text.words import word_spans

SEPARATOR = "\x1e"  # ASCII's record separator.
LONGEST_GRAPHEME = 256  # No script or emoji comes near; a longer pile of marks is cut like any other text.

# `\X` alone counts back through a row of flags at each one, which takes quadratic time.
_GRAPHEME = regex.compile(r"\p{Regional_Indicator}{2}(?=\p{Regional_Indicator})|\X")


def whole(document: Document, chunker: Chunker) -> list[Span]:
    """One chunk, even if it is empty."""
    return [body(document)]


def by_separator(document: Document, chunker: Chunker) -> list[Span]:
    return [
        found.span()
        for found in regex.finditer(rf"[^\s{SEPARATOR}](?:[^{SEPARATOR}]*[^\s{SEPARATOR}])?", document.text)
    ]


def by_words(document: Document, chunker: Chunker) -> list[Span]:
    """Windows of N words, each repeating the last OVERLAP of the one before."""
    words = word_spans(document.text, *body(document))
    if not words:
        return []
    # A window that would start later holds nothing but overlap.
    firsts = range(0, max(len(words) - chunker.overlap, 1), chunker.size - chunker.overlap)
    return [(words[first][0], words[min(first + chunker.size, len(words)) - 1][1]) for first in firsts]


def by_characters(document: Document, chunker: Chunker) -> list[Span]:
    """As many whole graphemes as fit in N code points."""
    return slices(document.text, *body(document), size=chunker.size)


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
