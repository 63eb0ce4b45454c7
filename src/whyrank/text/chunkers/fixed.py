"""Chunks that heed no structure: `document`, `words:N+OVERLAP` and `chars:N`."""

import regex

from whyrank.layout import Span
from whyrank.model import Document
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.chunkers.structure import body, slices
from whyrank.text.words import word_spans

SEPARATOR = "\x1e"  # ASCII's record separator.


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
