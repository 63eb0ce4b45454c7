"""Whether a segment's arrays agree. A checksum shows only that a file is as written, and kernels trust offsets."""

from typing import Any

import numpy as np

from whyrank.index.format.container import divides
from whyrank.index.format.earlier import RawLists
from whyrank.index.format.postings import Postings
from whyrank.index.format.segment import Segment
from whyrank.index.format.sequences import Words, decode_numbers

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
