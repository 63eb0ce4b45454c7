"""`document`: one chunk, even if it is empty."""

from whyrank.model import Document, Span
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.chunkers.structure import body


def cut(document: Document, chunker: Chunker) -> list[Span]:
    return [body(document)]
