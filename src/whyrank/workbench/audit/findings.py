"""What an audit reads, and what it reports: a kind of fault, how often it occurs, examples, and what mends it."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
from msgspec import Struct

from whyrank.index.views.local import LocalView
from whyrank.model import Chunk, Document
from whyrank.text.citation import cite

EXAMPLES = 10
_SHOWN_CHARACTERS = 300


class Example(Struct, frozen=True, kw_only=True):
    id: str | None = None  # Of a chunk.
    doc_id: str | None = None
    citation: str = ""
    text: str = ""
    note: str = ""


class Finding(Struct, frozen=True):
    finding: str
    count: int
    summary: str
    remedy: str
    examples: Sequence[Example]


def shortened(text: str, width: int) -> str:
    """On one line, and cut between words where there are any.

    >>> shortened("Fire  the\\nkiln slowly", 12)
    'Fire the …'
    """
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else f"{line[:width].rsplit(' ', 1)[0]} …"


def example(chunk: Chunk, note: str = "", text: str | None = None) -> Example:
    shown = shortened(chunk.text if text is None else text, _SHOWN_CHARACTERS)
    citation = cite(chunk.document, chunk.start, chunk.end)
    return Example(id=chunk.id, doc_id=chunk.document.id, citation=citation, text=shown, note=note)


# The eligible documents and chunks that an audit reads.


class Corpus:
    """`chunks` holds each by its number, in order of document id."""

    def __init__(self, view: LocalView, *, max_tokens: int, unread_files: Sequence[str] = ()) -> None:
        self.view, self.max_tokens, self.unread_files = view, max_tokens, unread_files
        read = {number: view.chunk(number) for number in np.sort(view.numbers).tolist()}  # As they are stored.
        self.chunks = {number: read[number] for number in view.numbers.tolist()}

    def documents(self) -> Iterator[tuple[Document, list[Chunk]]]:
        for _, run in groupby(self.chunks.values(), lambda chunk: chunk.document.id):
            chunks = list(run)
            yield chunks[0].document, chunks
