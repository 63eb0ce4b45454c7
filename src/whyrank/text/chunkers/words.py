"""`words:N+OVERLAP`: windows of N words, each repeating the last OVERLAP of the one before."""

from whyrank.layout import Span
from whyrank.model import Document
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.chunkers.structure import body
from whyrank.text.words import word_spans


def cut(document: Document, chunker: Chunker) -> list[Span]:
    words = word_spans(document.text, *body(document))
    if not words:
        return []
    # A window that would start later holds nothing but overlap.
    firsts = range(0, max(len(words) - chunker.overlap, 1), chunker.size - chunker.overlap)
    return [(words[first][0], words[min(first + chunker.size, len(words)) - 1][1]) for first in firsts]
