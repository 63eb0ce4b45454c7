"""Some documents, cut and encoded as a segment stores them. This needs no other documents, so any process can do it."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from whyrank.index.format import document_blocks
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.arrays import Integers
from whyrank.text.chunkers.spec import Chunker


class Batch(NamedTuple):
    documents: list[Document]
    source: str = ""  # The file that `index` read them from, and will keep them in step with.
    spans: list[Sequence[Span]] | None = None  # Given when documents only move between segments.


class Piece(NamedTuple):
    source: str
    ids: list[str]
    titles: list[str]  # Of each chunk, as `texts` is.
    texts: list[str]
    blocks: list[bytes]
    metadata: list[bytes]  # Each distinct set. The column `metadata_codes` gives each document's place here.
    columns: dict[str, np.ndarray]


def encode_batch(batch: Batch, chunker: Chunker) -> Piece:
    documents, spans = batch.documents, batch.spans or _spans(batch.documents, chunker)
    metadata = [document_blocks.encode_metadata(document.metadata) for document in documents]
    records = document_blocks.encode_records(documents, metadata)
    sizes = _array(map(len, records), len(records))
    blocks, block_sizes = document_blocks.cut_blocks(records, sizes, [document.origin for document in documents])
    codes = {fields: code for code, fields in enumerate(dict.fromkeys(metadata))}
    titles, texts = [document.title for document in documents], [document.text for document in documents]
    if spans is None:
        ends = _array(map(len, texts), len(texts))
        counts, starts = np.ones_like(ends), np.zeros_like(ends)
    else:
        records = [
            record if list(cuts) == [(0, len(text))] else record + document_blocks.encode(cuts)
            for record, text, cuts in zip(records, texts, spans, strict=True)
        ]
        titles = [title for title, cuts in zip(titles, spans, strict=True) for _ in cuts]
        texts = [text[start:end] for text, cuts in zip(texts, spans, strict=True) for start, end in cuts]
        counts = _array(map(len, spans), len(spans))
        starts, ends = np.array(list(chain.from_iterable(spans)), np.int64).reshape(-1, 2).T
    columns = {
        "sizes": sizes,
        "fingerprints": np.fromiter(map(xxh3_64_intdigest, records), "<u8", len(records)),
        "metadata_codes": _array(map(codes.__getitem__, metadata), len(metadata)),
        "block_sizes": np.array(block_sizes),
        "chunk_counts": counts,
        "chunk_starts": starts,
        "chunk_ends": ends,
    }
    ids = [document.id for document in documents]
    return Piece(batch.source, ids, titles, texts, document_blocks.compress(blocks), list(codes), columns)


def _spans(documents: list[Document], chunker: Chunker) -> list[Sequence[Span]] | None:
    """None where every document is one chunk, from start to end."""
    if not any([d.origin and d.origin.layout for d in documents]) and chunker.keeps_whole(documents[0]):  # noqa: C419
        return None
    return [chunker.spans(document) for document in documents]


def _array(numbers: Any, count: int) -> Integers:
    return np.fromiter(numbers, np.int64, count)
