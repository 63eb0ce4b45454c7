"""An immutable part of an index, and the check that its arrays agree. docs/formats.md lists them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection
from functools import cached_property, lru_cache
from typing import Any

import msgspec
import numpy as np

from whyrank.index.format import earlier
from whyrank.index.format.container import Arrays, Buffer, Strings, all_strings, decompress, divides
from whyrank.index.format.documents import Block
from whyrank.index.format.earlier import RawLists
from whyrank.index.format.postings import Postings
from whyrank.index.format.sequences import Words, decode_numbers
from whyrank.index.settings import LEAD_FIELDS, Settings
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.arrays import Integers

# These are read in place, or do not shrink.
RAW_ARRAYS = frozenset(
    "terms term_hashes posting_lows posting_highs posting_bits fingerprints metadata sources text".split()  # noqa: SIM905
)
SELF_CHECKED = ("words", "sequences", "text")  # They come last, and zstd verifies them when they are read.

_SCAN_FROM = 300  # From this many ids, reading all of a segment's ids beats a binary search for each.


class Segment(Postings):
    def __init__(self, buffer: Buffer, *, checksum: str, tables_checksum: str, file: object = "A new segment") -> None:
        self.buffer = buffer
        self.checksum = checksum
        self.tables_checksum = tables_checksum  # Of all but the text.
        self.file = file
        self._words: Words | None = None
        with self.reading():
            arrays = Arrays(buffer)
            super().__init__(arrays, file)
            self.documents = arrays.entries["id_order"].count
            self.stores_words = "words" in arrays  # From format 2 on.
            self.text_offset = arrays.offset("words" if self.stores_words else "text")
            if not self.stores_words:
                self.lists = earlier.RawLists(arrays, self.chunks)
            # Each part of the leads alone, with every occurrence counted once. An index without leads has none.
            names = LEAD_FIELDS if f"{LEAD_FIELDS[0]}.terms" in arrays else ()
            self.fields = {name: Postings(arrays.within(f"{name}."), file) for name in names}

    @cached_property
    def ids(self) -> Strings:
        return Strings(self.arrays, "ids")

    @cached_property
    def chunk_bounds(self) -> Integers:
        return self.arrays["chunk_bounds"]

    def words(self, settings: Settings) -> Words:
        """Format 1 stores none, so there the first call reads all the text."""
        if self._words is None and self.stores_words:
            with self.reading():
                read = self.arrays.read
                self._words = Words(read("words"), read("sequences"), read("sequence_bounds"), self.chunks)
        elif self._words is None:
            cut = ((self.document(number), self.spans(number)) for number in range(self.documents))
            self._words = earlier.words_from_text(cut, settings)
        return self._words

    @property
    def words_are_ready(self) -> bool:
        return self.stores_words or self._words is not None

    def spelt_words(self, settings: Settings) -> bytes:
        """The words alone, with NUL after each, which takes less time than `words`."""
        with self.reading():
            return (self.arrays.read("words") if self.stores_words else self.words(settings).spellings).tobytes()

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
    def _block(self) -> Callable[[int], Block]:
        bounds, text = self.arrays["block_bounds"].data, self.arrays["text"].data
        return lru_cache(maxsize=8)(lambda block: Block(text[bounds[block] : bounds[block + 1]]))

    @cached_property
    def metadata(self) -> list[dict[str, Any]]:
        """Each distinct set of metadata. The array `metadata_codes` gives each document's place here."""
        with self.reading():
            sets = msgspec.json.decode(decompress(self.arrays["metadata"].data), type=list[dict[str, Any]])
            if int(self.arrays["metadata_codes"].max(initial=0)) >= len(sets):
                raise ValueError("a document's metadata is missing")
            return sets

    @cached_property
    def sources(self) -> list[str]:
        """Each source file's path, or "" for none. The array `source_codes` gives each document's place here."""
        with self.reading():
            return msgspec.json.decode(decompress(self.arrays["sources"].data), type=list[str])

    @cached_property
    def chunks_per_document(self) -> Any:
        return np.diff(self.chunk_bounds.astype(np.int64))

    def of_chunks(self, of_documents: Any) -> Any:
        """Each document's value, once for each of its chunks."""
        return of_documents if self._whole else of_documents.repeat(self.chunks_per_document)

    @cached_property
    def _whole(self) -> bool:
        return bool((np.diff(self.chunk_bounds) == 1).all())


# Whether a segment's arrays agree. A checksum shows only that a file is as written, and kernels trust offsets.

_BYTES = ("ids", "metadata", "sources", "text")
_PER_DOCUMENT = ("id_order", "sizes", "fingerprints", "metadata_codes", "source_codes")
_FEW_POSTINGS = 20_000  # Checking so many takes well under a millisecond.


def check_segment(segment: Segment, *, thorough: bool) -> None:
    """Of a large segment, only `thorough` checks that the postings are in order and add up to the lengths."""
    with segment.reading():
        _check_documents(segment)
        for postings in (segment, *segment.fields.values()):
            _require(postings.chunks == segment.chunks, "chunk_lengths")
            _check_terms(postings)
            if thorough or postings.posting_bounds[-1] < _FEW_POSTINGS:
                _check_postings(postings)
        if thorough and segment.stores_words:
            _check_words(segment)


def _check_documents(segment: Segment) -> None:
    arrays, documents, chunks = segment.arrays, segment.documents, segment.chunks
    entries = arrays.entries
    blocks = entries["block_bounds"].count - 1
    for name in _BYTES:
        _require(entries[name].kind == "|u1", name)
    _require(entries["sizes"].kind != "<u8", "sizes")
    sizes = dict.fromkeys(_PER_DOCUMENT, documents) | {"chunk_starts": chunks, "chunk_ends": chunks}
    for name, size in sizes.items():
        _require(len(arrays[name]) == size, name)
    for name, count, end in (
        ("chunk_bounds", documents, chunks),
        ("block_documents", blocks, documents),
        ("block_bounds", blocks, len(arrays["text"])),
    ):
        _require(divides(arrays[name], count, end), name)
    _require(len(segment.ids) == documents and _are_strings(arrays["ids"], arrays["ids_bounds"]), "ids")
    limits = {"id_order": documents, "source_codes": len(segment.sources), "metadata_codes": documents}
    for name, limit in limits.items():
        _require(documents and int(arrays[name].max()) < limit, name)
    _require((arrays["chunk_starts"] <= arrays["chunk_ends"]).all(), "chunk_starts")


def _check_terms(postings: Postings) -> None:
    arrays, terms = postings.arrays, len(postings.terms)
    _require(arrays["terms"].itemsize == 1 and _are_strings(arrays["terms"], arrays["terms_bounds"]), "terms")
    _require(len(postings.hashes) == terms and postings.hashes.itemsize <= 4, "term_hashes")
    if isinstance(postings.lists, RawLists):
        _require(postings.lists.agree(terms), "of postings")
    else:
        lows, highs, bits, bounds, high_bounds, bit_bounds = postings.lists.packed.tables
        _require(lows.itemsize == bits.itemsize == 1 and divides(bounds, terms, len(lows)), "posting_bounds")
        _require(highs.itemsize <= 4 and high_bounds[-1] == len(highs), "posting_highs")
        _require(divides(bit_bounds, terms, bit_bounds[-1]) and (int(bit_bounds[-1]) + 7) >> 3 == len(bits), "bits")
    lengths = postings.lengths
    _require(lengths.itemsize <= 4 and (lengths.any() or not postings.posting_bounds[-1]), "chunk_lengths")


def _check_postings(postings: Postings) -> None:
    (chunks, counts), bounds = postings.lists.all(), postings.posting_bounds.astype(np.int64)
    starts_term = np.zeros(len(chunks) + 1, bool)
    starts_term[bounds] = True
    _require(starts_term[1:-1][chunks[1:] <= chunks[:-1]].all(), "of postings")
    lengths = np.bincount(chunks.astype(np.int64), counts, postings.chunks)
    _require(np.array_equal(lengths, postings.lengths), "chunk_lengths")


def _check_words(segment: Segment) -> None:
    read = segment.arrays.read
    words = Words(read("words"), read("sequences"), read("sequence_bounds"), segment.chunks)
    _require(decode_numbers(words.sequences).max(initial=0) < len(words.spelling_bounds), "sequences")


def _are_strings(spellings: Any, bounds: Any) -> bool:
    if spellings.max(initial=0) > 127:
        str(spellings.data, "utf-8")
    count = len(spellings) - int(np.count_nonzero(spellings))
    return divides(bounds, count, len(spellings)) and bool(
        (bounds[1:] > bounds[:-1]).all() and not spellings.take(bounds[1:].astype(np.int64) - 1).any()
    )


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"its array {name} does not agree with the others")
