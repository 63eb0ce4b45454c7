"""One segment in the making: takes documents a piece at a time, and lays out their arrays."""

from collections import defaultdict
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_64

from whyrank.errors import InputError
from whyrank.index.format import document_blocks
from whyrank.index.format.container import hold, narrowed, pack, pack_strings, terminated
from whyrank.index.format.piece import Piece
from whyrank.index.format.postings import Postings
from whyrank.index.format.segment import RAW_ARRAYS, SELF_CHECKED, Segment
from whyrank.scoring.arrays import Integers


class Draft:
    def __init__(self) -> None:
        self.ids: list[str] = []
        self.chunks = 0
        self.stored_bytes = 0
        self._columns: defaultdict[str, list[Integers]] = defaultdict(list)
        self._text, self._block_bytes = bytearray(), list[int]()
        self._metadata: dict[bytes, int] = {}
        self._sources: dict[str, int] = {}

    def add(self, piece: Piece) -> None:
        self.ids += piece.ids
        self.chunks += len(piece.texts)
        self.stored_bytes += int(piece.columns["sizes"].sum())
        self._text += b"".join(piece.blocks)
        self._block_bytes += map(len, piece.blocks)
        codes = np.array([self._metadata.setdefault(fields, len(self._metadata)) for fields in piece.metadata])
        own = {
            "metadata_codes": codes[piece.columns["metadata_codes"]],
            "source_codes": np.full(len(piece.ids), self._sources.setdefault(piece.source, len(self._sources))),
        }
        for name, values in (piece.columns | own).items():
            self._columns[name].append(values)

    def seal(self, postings: Postings, scratch: Path | None) -> Segment:
        columns = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        ids = pack_strings("ids", np.frombuffer(terminated(self.ids), np.uint8))
        if len(ids["ids_bounds"]) != len(self.ids) + 1:
            culprit = next(doc_id for doc_id in self.ids if "\0" in doc_id)
            raise InputError(f"The id {culprit!r} holds a NUL character. Remove it.")
        numbers = {
            "id_order": sorted(range(len(self.ids)), key=self.ids.__getitem__),
            "chunk_bounds": _bounds(columns.pop("chunk_counts")),
            "block_documents": _bounds(columns.pop("block_sizes")),
            "block_bounds": _bounds(np.array(self._block_bytes)),
            **columns,
            **ids,
            **postings.arrays,
        }
        metadata, sources = document_blocks.compress(
            [b"[%b]" % b",".join(self._metadata), msgspec.json.encode([*self._sources])]
        )
        arrays: dict[str, Integers | bytes] = {
            **{name: narrowed(values) for name, values in numbers.items()},
            "metadata": metadata,
            "sources": sources,
            "text": np.frombuffer(self._text, np.uint8),
        }
        order = [*sorted(arrays.keys() - SELF_CHECKED), *SELF_CHECKED]
        pieces = pack({name: arrays[name] for name in order}, RAW_ARRAYS)
        digest, tables = xxh3_64(), len(pieces) - 2 * len(SELF_CHECKED)
        for piece in pieces[:tables]:
            digest.update(piece)
        tables_checksum = digest.hexdigest()
        for piece in pieces[tables:]:
            digest.update(piece)
        return Segment(hold(pieces, scratch), checksum=digest.hexdigest(), tables_checksum=tables_checksum)


def _bounds(sizes: Integers) -> Integers:
    return np.append(0, np.cumsum(sizes))
