"""What an audit reads, and what it reports: a kind of fault, how often it occurs, examples, and what mends it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
from msgspec import Struct

from whyrank.index.format.source_record import SourceRecord
from whyrank.index.store import LocalStore
from whyrank.index.views.view import LocalView, Store
from whyrank.model import Chunk, Document
from whyrank.search.copies import CopyFinder
from whyrank.text.citation import cite

EXAMPLES = 10
_SHOWN_CHARACTERS = 300
_COMPARISONS = 32  # Of each chunk with others, so that the time grows as the input.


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


def remedy(offers: Mapping[str, object], otherwise: str = "") -> str:
    """Those of the sentences that would mend this finding.

    >>> remedy({"Glue it.": False, "Tape it.": True}, "Buy another.")
    'Tape it.'
    """
    return " ".join(sentence for sentence, mends in offers.items() if mends) or otherwise


def example(chunk: Chunk, note: str = "", text: str | None = None) -> Example:
    shown = shortened(chunk.text if text is None else text, _SHOWN_CHARACTERS)
    citation = cite(chunk.document, chunk.start, chunk.end)
    return Example(id=chunk.id, doc_id=chunk.document.id, citation=citation, text=shown, note=note)


class Corpus:
    """The eligible documents that an audit reads. `chunks` holds each chunk by its number, in order of document id."""

    def __init__(self, view: LocalView, store: Store, *, max_tokens: int, collapsed: bool) -> None:
        self.view, self.store, self.max_tokens, self.collapsed = view, store, max_tokens, collapsed
        self.sources = store.source_record if isinstance(store, LocalStore) else SourceRecord()
        read = {number: view.chunk(number) for number in np.sort(view.numbers).tolist()}  # As they are stored.
        self.chunks = {number: read[number] for number in view.numbers.tolist()}

    @cached_property
    def copies(self) -> dict[int, list[int]]:
        """By the number of their original."""
        numbers = self.view.numbers
        return CopyFinder(self.view, numbers).originals(numbers, len(numbers), _COMPARISONS)[1]

    def documents(self) -> Iterator[tuple[Document, list[Chunk]]]:
        for _, run in groupby(self.chunks.values(), lambda chunk: chunk.document.id):
            chunks = list(run)
            yield chunks[0].document, chunks
