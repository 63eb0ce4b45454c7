"""The eligible documents and chunks that an audit reads."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np

from whyrank.index.local import LocalView
from whyrank.model import Chunk, Document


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
