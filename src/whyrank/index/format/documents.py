"""Documents as a segment stores them: cut, and as MessagePack records in zstd blocks. Any process can encode some."""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from whyrank.index.format.container import compress, decompress
from whyrank.index.settings import LEAD_FIELDS, TITLE, lead_lines
from whyrank.layout import Origin, Span
from whyrank.model import Document
from whyrank.scoring.arrays import Integers
from whyrank.text.chunkers.spec import Chunker

# Larger blocks shrink the text by little more, and slow the reading of each hit.
_BLOCK_BYTES = 32_000

encode_metadata = msgspec.json.Encoder(order="sorted").encode
encode = msgspec.msgpack.Encoder().encode
_decode_block = msgspec.msgpack.Decoder(tuple[list[memoryview], list[msgspec.Raw]]).decode
_decode_record = msgspec.msgpack.Decoder(tuple[str, str, str, bytes]).decode
_decode_origin = msgspec.msgpack.Decoder(Origin | None).decode
_decode_metadata = msgspec.json.Decoder(dict[str, Any]).decode


def encode_records(documents: Sequence[Document], metadata: Sequence[bytes]) -> list[bytes]:
    """A record leaves out the origin, so that its hash does not depend on the order of a file's rows."""
    return [encode((d.id, d.title, d.text, fields)) for d, fields in zip(documents, metadata, strict=True)]


def cut_blocks(records: list[bytes], sizes: Integers, origins: list[Origin | None]) -> tuple[list[bytes], list[int]]:
    """Blocks, not yet compressed, and the number of documents in each."""
    ends = sizes.cumsum()
    step = ends[-1] // max(1, round(ends[-1] / _BLOCK_BYTES)) + 1
    bounds = [0, *(np.flatnonzero(np.diff(ends // step)) + 1).tolist(), len(records)]
    return [encode((records[a:b], origins[a:b])) for a, b in pairwise(bounds)], np.diff(bounds).tolist()


class Block:
    def __init__(self, frame: memoryview) -> None:
        self._records, self._origins = _decode_block(decompress(frame))

    def document(self, place: int) -> Document:
        doc_id, title, text, metadata = _decode_record(self._records[place])
        return Document(doc_id, text, title, _decode_metadata(metadata), _decode_origin(self._origins[place]))


# Some documents, cut and encoded as a segment stores them. This needs no other documents, so any process can do it.

TEXT = len(LEAD_FIELDS)


class Batch(NamedTuple):
    documents: list[Document]
    source: str = ""  # The file that `index` read them from, and will keep them in step with.
    spans: list[Sequence[Span]] | None = None  # Given when documents only move between segments.


class Piece(NamedTuple):
    source: str
    ids: list[str]
    lines: list[str]  # For each chunk, the lines of its lead and then its text.
    fields: bytes  # Of each line: a place in `LEAD_FIELDS`, or `TEXT`.
    blocks: list[bytes]
    metadata: list[bytes]  # Each distinct set. The column `metadata_codes` gives each document's place here.
    columns: dict[str, np.ndarray]

    @property
    def chunks(self) -> int:
        return len(self.columns["chunk_starts"])

    @property
    def stored_bytes(self) -> int:
        return int(self.columns["sizes"].sum())


def encode_batch(batch: Batch, chunker: Chunker) -> Piece:
    documents = batch.documents if batch.spans else _outlined(batch.documents, chunker)
    spans = batch.spans or _spans(documents, chunker)
    metadata = [encode_metadata(document.metadata) for document in documents]
    records = encode_records(documents, metadata)
    sizes = _array(map(len, records), len(records))
    blocks, block_sizes = cut_blocks(records, sizes, [document.origin for document in documents])
    codes = {fields: code for code, fields in enumerate(dict.fromkeys(metadata))}
    if spans is None:
        lines, fields = _whole_lines(documents)
        ends = _array((len(document.text) for document in documents), len(documents))
        counts, starts = np.ones_like(ends), np.zeros_like(ends)
    else:
        lines, fields = [], bytearray()
        for place, (document, cuts) in enumerate(zip(documents, spans, strict=True)):
            hashed: list[Any] = [] if list(cuts) == [(0, len(document.text))] else [cuts]
            for start, end in cuts:
                for field, line in lead_lines(document, start, end, chunker):
                    lines.append(line)
                    fields.append(LEAD_FIELDS.index(field))
                    hashed += [] if field == TITLE else [(start, field, line)]
                lines.append(document.text[start:end])
                fields.append(TEXT)
            records[place] += b"".join(map(encode, hashed))  # Only the fingerprint sees this.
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
    return Piece(batch.source, ids, lines, bytes(fields), compress(blocks), list(codes), columns)


def _whole_lines(documents: list[Document]) -> tuple[list[str], bytearray]:
    """Of records, whose lead is their title. An empty one leaves no trace."""
    titles, texts = [document.title for document in documents], [document.text for document in documents]
    if not any(titles):
        return texts, bytearray([TEXT]) * len(texts)
    return [*chain.from_iterable(zip(titles, texts, strict=True))], bytearray([0, TEXT]) * len(texts)


def _outlined(documents: list[Document], chunker: Chunker) -> list[Document]:
    """A record that is to be cut like a file is stored with its structure, as a file is."""
    if not chunker.cuts_records(documents):
        return documents
    from whyrank.sources.formats.markdown import outlined

    return [each if each.layout or chunker.keeps_whole(each) else outlined(each) for each in documents]


def _spans(documents: list[Document], chunker: Chunker) -> list[Sequence[Span]] | None:
    """None where every document is one chunk, from start to end."""
    if not any([d.origin and d.origin.layout for d in documents]) and chunker.keeps_whole(documents[0]):  # noqa: C419
        return None
    return [chunker.spans(document) for document in documents]


def _array(numbers: Any, count: int) -> Integers:
    return np.fromiter(numbers, np.int64, count)
