"""One segment in the making: takes documents in batches, and lays out their arrays."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

from whyrank.errors import InputError
from whyrank.index import stored
from whyrank.index.container import hold, narrowed, pack
from whyrank.index.postings import Postings
from whyrank.index.segment import Segment
from whyrank.index.strings import pack_strings, terminated
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.arrays import Integers


class Batch(NamedTuple):
    documents: list[Document]
    source: str = ""  # The file that `index` read them from, and will keep them in step with.
    spans: list[Sequence[Span]] | None = None  # Given when documents only move between segments.


class Draft:
    def __init__(self) -> None:
        self.ids: list[str] = []
        self.titles: list[str] = []  # Of each chunk, as `texts` is.
        self.texts: list[str] = []
        self.chunks = 0
        self.stored_bytes = 0
        self._columns: dict[str, list[Any]] = {}
        self._blocks: list[bytes] = []
        self._metadata: dict[bytes, int] = {}
        self._sources: dict[str, int] = {}

    def add(self, documents: list[Document], source: str, spans: list[Sequence[Span]] | None) -> None:
        """`spans` is None where every document is one chunk, from start to end."""
        metadata = [stored.encode_metadata(document.metadata) for document in documents]
        records = stored.encode_records(documents, metadata)
        sizes = _array(map(len, records), len(records))
        blocks, block_sizes = stored.cut_blocks(records, sizes, [document.origin for document in documents])
        self._blocks += blocks
        self.ids += [document.id for document in documents]
        self.stored_bytes += int(sizes.sum())
        codes = self._metadata
        self._extend(
            sizes=sizes,
            block_sizes=block_sizes,
            metadata_codes=[codes.setdefault(fields, len(codes)) for fields in metadata],
            source_codes=np.full(len(documents), self._sources.setdefault(source, len(self._sources))),
        )
        if spans is None:
            self._add_whole(documents)
        else:
            self._add_cut(documents, spans)
            records = [
                record if list(cuts) == [(0, len(document.text))] else record + stored.encode(cuts)
                for record, document, cuts in zip(records, documents, spans, strict=True)
            ]
        self._extend(fingerprints=np.fromiter(map(xxh3_64_intdigest, records), "<u8", len(records)))

    def _add_whole(self, documents: list[Document]) -> None:
        texts = [document.text for document in documents]
        self.texts += texts
        self.titles += [document.title for document in documents]
        ends = _array(map(len, texts), len(texts))
        self._extend(chunk_counts=np.ones_like(ends), chunk_starts=np.zeros_like(ends), chunk_ends=ends)
        self.chunks += len(texts)

    def _add_cut(self, documents: list[Document], spans: list[Sequence[Span]]) -> None:
        for document, cuts in zip(documents, spans, strict=True):
            self.texts += [document.text[start:end] for start, end in cuts]
            self.titles += [document.title] * len(cuts)
        offsets = np.array(list(chain.from_iterable(spans)), np.int64).reshape(-1, 2)
        self._extend(chunk_counts=list(map(len, spans)), chunk_starts=offsets[:, 0], chunk_ends=offsets[:, 1])
        self.chunks += len(offsets)

    def _extend(self, **columns: Any) -> None:
        for name, values in columns.items():
            self._columns.setdefault(name, []).append(np.asarray(values))

    def compress(self) -> None:
        self._blocks = stored.compress(self._blocks)

    def seal(self, postings: Postings, scratch: Path | None) -> Segment:
        """Call `compress` first."""
        columns = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        ids = pack_strings("ids", np.frombuffer(terminated(self.ids), np.uint8))
        if len(ids["ids_bounds"]) != len(self.ids) + 1:
            culprit = next(doc_id for doc_id in self.ids if "\0" in doc_id)
            raise InputError(f"The id {culprit!r} holds a NUL character. Remove it.")
        numbers = {
            "id_order": sorted(range(len(self.ids)), key=self.ids.__getitem__),
            "chunk_bounds": _bounds(columns.pop("chunk_counts")),
            "block_documents": _bounds(columns.pop("block_sizes")),
            "block_bounds": _bounds(_array(map(len, self._blocks), len(self._blocks))),
            "chunk_lengths": postings.lengths,
            "term_hashes": postings.hashes,
            "posting_bounds": postings.bounds,
            "posting_chunks": postings.chunks,
            "posting_counts": postings.counts,
            **columns,
        }
        metadata, sources = stored.compress(
            [b"[%b]" % b",".join(self._metadata), msgspec.json.encode([*self._sources])]
        )
        tables = {name: narrowed(values) for name, values in numbers.items()}
        tables |= ids | pack_strings("terms", postings.terms)
        pieces = pack({**tables, "metadata": metadata, "sources": sources, "text": b"".join(self._blocks)})
        digest = xxh3_64()
        for piece in pieces[:-2]:
            digest.update(piece)
        tables_checksum = digest.hexdigest()
        for piece in pieces[-2:]:  # The text and its padding.
            digest.update(piece)
        return Segment(hold(pieces, scratch), checksum=digest.hexdigest(), tables_checksum=tables_checksum)


def _array(numbers: Any, count: int) -> Integers:
    return np.fromiter(numbers, np.int64, count)


def _bounds(sizes: Integers) -> Integers:
    return np.append(0, np.cumsum(sizes))
