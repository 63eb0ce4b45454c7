"""`document`: one chunk, even if it is empty."""

from whyrank.layout import Span
from whyrank.model import Document
from whyrank.text.chunkers.spec import Chunker
from whyrank.text.chunkers.structure import body


def cut(document: Document, chunker: Chunker) -> list[Span]:
    return [body(document)]
