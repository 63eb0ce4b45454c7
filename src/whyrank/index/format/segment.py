"""An immutable part of an index: some documents, their chunks and their postings. docs/formats.md lists the arrays."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any
from weakref import proxy

import msgspec
import numpy as np
import zstandard

from whyrank.errors import StorageError
from whyrank.index.format import document_blocks
from whyrank.index.format.container import Arrays, Buffer, Strings, all_strings
from whyrank.index.format.posting_lists import PackedLists, RawLists
from whyrank.index.format.postings import WordSequences
from whyrank.index.format.sequences import Words
from whyrank.index.settings import Settings
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.arrays import Integers
from whyrank.text.phrases import tokens_in_order

# These are read in place, or do not shrink.
RAW_ARRAYS = frozenset(
    "terms term_hashes posting_lows posting_highs posting_bits fingerprints metadata sources text".split()  # noqa: SIM905
)
SELF_CHECKED = ("words", "sequences", "text")  # They come last, and zstd verifies them when they are read.

_DECODED_LISTS = 64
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
        self._words: Words | None = None
        with self.reading():
            self.arrays = arrays = Arrays(buffer)
            self.stores_words = "words" in arrays  # From format 2 on.
            self.documents, self.chunks = arrays.entries["id_order"].count, arrays.entries["chunk_lengths"].count
            self.text_offset = arrays.offset("words" if self.stores_words else "text")
            self.lists = (PackedLists if self.stores_words else RawLists)(arrays, self.chunks)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report arrays that make no sense as damage to this file."""
        try:
            yield
        except (ValueError, LookupError, RecursionError, msgspec.MsgspecError, zstandard.ZstdError) as error:
            raise damaged(self.file, error) from error

    @cached_property
    def ids(self) -> Strings:
        return Strings(self.arrays, "ids")

    @cached_property
    def terms(self) -> Strings:
        return Strings(self.arrays, "terms")

    @cached_property
    def chunk_bounds(self) -> Integers:
        return self.arrays["chunk_bounds"]

    @property
    def lengths(self) -> Integers:
        return self.arrays["chunk_lengths"]

    @property
    def posting_bounds(self) -> Integers:
        return self.arrays["posting_bounds"]

    def term_place(self, term: str, hashed: int) -> int | None:
        hashes = self._hashes
        place = bisect_left(hashes, hashed)
        while place < len(hashes) and hashes[place] == hashed:
            if self.terms[place] == term:
                return place
            place += 1
        return None

    @cached_property
    def _hashes(self) -> memoryview:
        return self.arrays["term_hashes"].data

    def df(self, term: str, hashed: int) -> int:
        """Deleted documents count too."""
        place, bounds = self.term_place(term, hashed), self.posting_bounds
        return 0 if place is None else bounds.item(place + 1) - bounds.item(place)

    def postings(self, term: str, hashed: int) -> tuple[Integers, Integers] | None:
        """The chunks that hold a term, ascending, and its counts there."""
        place = self.term_place(term, hashed)
        if place is None:
            return None
        with self.reading():
            return self.lists.of(place)

    def all_postings(self) -> tuple[Integers, Integers]:
        """Every term's chunks and counts, which `posting_bounds` divides. They are decoded at each call."""
        with self.reading():
            return self.lists.all()

    def count(self, term: str, hashed: int, chunk: int) -> int:
        chunks, counts = self._list(term, hashed)
        place = bisect_left(chunks, chunk)
        return counts[place] if place < len(chunks) and chunks[place] == chunk else 0

    @cached_property
    def _list(self) -> Callable[[str, int], tuple[Sequence[int], Sequence[int]]]:
        """Explaining a ranking asks for the same few terms at every hit."""
        own = proxy(self)

        def decoded(term: str, hashed: int) -> tuple[Sequence[int], Sequence[int]]:
            found = own.postings(term, hashed)
            return (found[0].astype(np.uint32).data, found[1].astype(np.uint32).data) if found else ((), ())

        return lru_cache(_DECODED_LISTS)(decoded)

    def words(self, settings: Settings) -> Words:
        """Format 1 stores none, so there the first call reads all the text."""
        if self._words is None:
            with self.reading():
                read = self.arrays.read if self.stores_words else self._derive_words(settings).__getitem__
                self._words = Words(read("words"), read("sequences"), read("sequence_bounds"), self.chunks)
        return self._words

    @property
    def words_at_hand(self) -> bool:
        return self.stores_words or self._words is not None

    def spelt_words(self, settings: Settings) -> bytes:
        """The words alone, with NUL after each, which takes less time than `words`."""
        with self.reading():
            return (self.arrays.read("words") if self.stores_words else self.words(settings).spellings).tobytes()

    def _derive_words(self, settings: Settings) -> dict[str, Any]:
        analyzer = settings.analyzer
        sequences = WordSequences(analyzer)
        for number in range(self.documents):
            document = self.document(number)
            title = tokens_in_order(analyzer, document.title) if settings.title_weight else []
            for start, end in self.spans(number):
                sequences.add(title, tokens_in_order(analyzer, document.text[start:end]))
        return sequences.arrays()

    def find(self, doc_ids: Collection[str]) -> dict[str, int]:
        """The numbers of those documents that are here, deleted or not."""
        if len(doc_ids) >= _SCAN_FROM:
            wanted = doc_ids if isinstance(doc_ids, set | dict) else set(doc_ids)
            return {doc_id: number for number, doc_id in enumerate(self.ids.all()) if doc_id in wanted}
        order, spell = self.arrays["id_order"].data, self.ids.__getitem__
        places = {doc_id: bisect_left(order, doc_id, key=spell) for doc_id in doc_ids}
        return {doc_id: order[at] for doc_id, at in places.items() if at < len(order) and spell(order[at]) == doc_id}

    @cached_property
    def id_objects(self) -> Any:
        """The ids as an array of strings, for taking many at once."""
        return np.array(self.ids.all(), object)

    def id_hashes(self) -> Any:
        """They differ from one process to the next, and are never stored."""
        return np.fromiter(map(hash, all_strings(self.arrays.read("ids"))), np.int64, self.documents)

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
        with self.reading():
            firsts = self.arrays["block_documents"].data
            block = bisect_right(firsts, number) - 1
            return self._block(block).document(number - firsts[block])

    @cached_property
    def _block(self) -> Callable[[int], document_blocks.Block]:
        bounds, text = self.arrays["block_bounds"].data, self.arrays["text"].data
        return lru_cache(maxsize=8)(lambda block: document_blocks.Block(text[bounds[block] : bounds[block + 1]]))

    @cached_property
    def metadata(self) -> list[dict[str, Any]]:
        """Each distinct set of metadata. The array `metadata_codes` gives each document's place here."""
        with self.reading():
            sets = msgspec.json.decode(
                document_blocks.decompress(self.arrays["metadata"].data), type=list[dict[str, Any]]
            )
            if int(self.arrays["metadata_codes"].max(initial=0)) >= len(sets):
                raise ValueError("a document's metadata is missing")
            return sets

    @cached_property
    def sources(self) -> list[str]:
        """Each source file's path, or "" for none. The array `source_codes` gives each document's place here."""
        with self.reading():
            return msgspec.json.decode(document_blocks.decompress(self.arrays["sources"].data), type=list[str])

    @cached_property
    def chunks_per_document(self) -> Any:
        return np.diff(self.chunk_bounds.astype(np.int64))

    def of_chunks(self, of_documents: Any) -> Any:
        """Each document's value, once for each of its chunks."""
        return of_documents if self._whole else of_documents.repeat(self.chunks_per_document)

    @cached_property
    def _whole(self) -> bool:
        return bool((np.diff(self.chunk_bounds) == 1).all())
