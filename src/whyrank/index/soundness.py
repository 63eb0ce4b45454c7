"""Whether a segment's arrays agree. A checksum shows only that a file is as written, and kernels trust offsets."""

from typing import Any

import numpy as np

from whyrank.index.segment import Segment, damaged

_BYTES = ("ids", "terms", "metadata", "sources", "text")
_PER_DOCUMENT = ("id_order", "sizes", "fingerprints", "metadata_codes", "source_codes")
_COUNTS = ("chunk_lengths", "posting_counts", "sizes")
_FEW_POSTINGS = 20_000  # Checking so many takes well under a millisecond.


def check_segment(segment: Segment, *, thorough: bool) -> None:
    """Of a large segment, only `thorough` checks that the postings are in order and add up to the lengths."""
    try:
        _check_tables(segment)
        if thorough or len(segment.posting_chunks) < _FEW_POSTINGS:
            _check_postings(segment)
    except (ValueError, LookupError) as error:
        raise damaged(segment.file, error) from error


def _check_tables(segment: Segment) -> None:
    arrays, documents, chunks = segment.arrays, segment.documents, segment.chunks
    terms, postings = len(segment.terms), len(segment.posting_chunks)
    blocks = len(arrays["block_bounds"]) - 1
    for name in _BYTES:
        _require(arrays[name].itemsize == 1, name)
    for name in _COUNTS:
        _require(arrays[name].itemsize <= 4, name)
    sizes = dict.fromkeys(_PER_DOCUMENT, documents) | {"chunk_starts": chunks, "chunk_ends": chunks}
    for name, size in (sizes | {"term_hashes": terms, "posting_counts": postings}).items():
        _require(len(arrays[name]) == size, name)
    for name, count, end in (
        ("chunk_bounds", documents, chunks),
        ("posting_bounds", terms, postings),
        ("block_documents", blocks, documents),
        ("block_bounds", blocks, len(arrays["text"])),
    ):
        _require(_divides(arrays[name], count, end), name)
    for name in ("ids", "terms"):
        _require(_are_strings(arrays[name], arrays[f"{name}_bounds"]), name)
    for name, limit in (("id_order", documents), ("posting_chunks", chunks), ("source_codes", len(segment.sources))):
        _require(not len(arrays[name]) or int(arrays[name].max()) < limit, name)
    _require(documents and int(arrays["metadata_codes"].max()) < documents, "metadata_codes")
    _require((arrays["chunk_starts"] <= arrays["chunk_ends"]).all(), "chunk_starts")
    _require(not postings or (segment.posting_counts.min() > 0 and segment.lengths.any()), "posting_counts")


def _check_postings(segment: Segment) -> None:
    chunks, bounds = segment.posting_chunks, segment.posting_bounds.astype(np.int64)
    starts_term = np.zeros(len(chunks) + 1, bool)
    starts_term[bounds] = True
    _require(starts_term[1:-1][chunks[1:] <= chunks[:-1]].all(), "posting_chunks")
    lengths = np.bincount(chunks.astype(np.int64), segment.posting_counts, segment.chunks)
    _require(np.array_equal(lengths, segment.lengths), "chunk_lengths")


def _divides(bounds: Any, count: int, end: int) -> bool:
    """Whether the bounds cut 0 to `end` into so many runs."""
    ascending = (bounds[1:] >= bounds[:-1]).all()
    return bool(len(bounds) == count + 1 > 0 and bounds[0] == 0 and bounds[-1] == end and ascending)


def _are_strings(spellings: Any, bounds: Any) -> bool:
    str(spellings.data, "utf-8")
    count = len(spellings) - int(np.count_nonzero(spellings))
    return _divides(bounds, count, len(spellings)) and bool(
        (bounds[1:] > bounds[:-1]).all() and not spellings.take(bounds[1:].astype(np.int64) - 1).any()
    )


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"its array {name} does not agree with the others")
