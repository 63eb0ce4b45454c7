"""An immutable part of an index: some documents, their chunks and their postings. docs/formats.md lists the arrays."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np
import zstandard

from whyrank.errors import StorageError
from whyrank.index import stored
from whyrank.index.container import Buffer, last_offset, unpack
from whyrank.index.strings import Strings
from whyrank.layout import Span
from whyrank.model import Document

_SCAN_FROM = 300  # From this many ids, reading all of a segment's ids beats a binary search for each.


def damaged(file: object, fault: object) -> StorageError:
    return StorageError(
        f"{file} is damaged: {fault}. Restore the index from a backup, "
        "or build it again with: whyrank index SOURCE --out INDEX --rebuild"
    )


class Segment:
    def __init__(self, buffer: Buffer, *, checksum: str, tables_checksum: str, file: object = "A new segment") -> None:
        self.buffer = buffer
        self.checksum = checksum
        self.tables_checksum = tables_checksum  # Of all but the text.
        self.file = file
        with self._reading():
            self.arrays = arrays = unpack(buffer)
            self.ids, self.terms = Strings(arrays, "ids"), Strings(arrays, "terms")
            self.documents, self.chunks = len(self.ids), len(arrays["chunk_lengths"])
            self.chunk_bounds, self.lengths = arrays["chunk_bounds"], arrays["chunk_lengths"]
            self.posting_bounds = arrays["posting_bounds"]
            self.posting_chunks, self.posting_counts = arrays["posting_chunks"], arrays["posting_counts"]
            self.text_offset = last_offset(buffer, arrays["text"])
            self._hashes, self._bounds = arrays["term_hashes"].data, self.posting_bounds.data

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, LookupError, RecursionError, msgspec.MsgspecError, zstandard.ZstdError) as error:
            raise damaged(self.file, error) from error

    def posting_range(self, term: str, hashed: int) -> slice | None:
        hashes = self._hashes
        place = bisect_left(hashes, hashed)
        while place < len(hashes) and hashes[place] == hashed:
            if self.terms[place] == term:
                return slice(self._bounds[place], self._bounds[place + 1])
            place += 1
        return None

    def count(self, term: str, hashed: int, chunk: int) -> int:
        found = self.posting_range(term, hashed)
        if found is None:
            return 0
        place = bisect_left(self.posting_chunks.data, chunk, found.start, found.stop)
        return int(self.posting_counts[place]) if place < found.stop and self.posting_chunks[place] == chunk else 0

    def find(self, doc_ids: Collection[str]) -> dict[str, int]:
        """The numbers of those documents that are here, deleted or not."""
        if len(doc_ids) >= _SCAN_FROM:
            wanted = doc_ids if isinstance(doc_ids, set | dict) else set(doc_ids)
            return {doc_id: number for number, doc_id in enumerate(self.ids.all()) if doc_id in wanted}
        order, spell = self.arrays["id_order"].data, self.ids.__getitem__
        places = {doc_id: bisect_left(order, doc_id, key=spell) for doc_id in doc_ids}
        return {doc_id: order[at] for doc_id, at in places.items() if at < len(order) and spell(order[at]) == doc_id}

    def id_hashes(self) -> Any:
        """They differ from one process to the next, and are never stored."""
        return np.fromiter(map(hash, self.ids.all()), np.int64, self.documents)

    def source(self, document: int) -> str:
        return self.sources[int(self.arrays["source_codes"][document])]

    def owner(self, chunk: int) -> int:
        """The number of a chunk's document."""
        return bisect_right(self.chunk_bounds.data, chunk) - 1

    def chunks_of(self, document: int) -> range:
        return range(int(self.chunk_bounds[document]), int(self.chunk_bounds[document + 1]))

    def spans(self, document: int) -> tuple[Span, ...]:
        chunks = slice(*self.chunk_bounds[document : document + 2].tolist())
        starts, ends = self.arrays["chunk_starts"][chunks], self.arrays["chunk_ends"][chunks]
        return tuple(zip(starts.tolist(), ends.tolist(), strict=True))

    def document(self, number: int) -> Document:
        with self._reading():
            firsts = self.arrays["block_documents"].data
            block = bisect_right(firsts, number) - 1
            return self._block(block).document(number - firsts[block])

    @cached_property
    def _block(self) -> Callable[[int], stored.Block]:
        bounds, text = self.arrays["block_bounds"].data, self.arrays["text"].data
        return lru_cache(maxsize=8)(lambda block: stored.Block(text[bounds[block] : bounds[block + 1]]))

    @cached_property
    def metadata(self) -> list[dict[str, Any]]:
        """Each distinct set of metadata. The array `metadata_codes` gives each document's place here."""
        with self._reading():
            sets = msgspec.json.decode(stored.decompress(self.arrays["metadata"].data), type=list[dict[str, Any]])
            if int(self.arrays["metadata_codes"].max(initial=0)) >= len(sets):
                raise ValueError("a document's metadata is missing")
            return sets

    @cached_property
    def sources(self) -> list[str]:
        """Each source file's path, or "" for none. The array `source_codes` gives each document's place here."""
        with self._reading():
            return msgspec.json.decode(stored.decompress(self.arrays["sources"].data), type=list[str])

    @cached_property
    def chunks_per_document(self) -> Any:
        return np.diff(self.chunk_bounds.astype(np.int64))
