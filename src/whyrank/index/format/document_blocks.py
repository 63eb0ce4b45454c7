"""Documents as a segment stores them: MessagePack records, in zstd blocks that carry their own checksums."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np
import zstandard

from whyrank import limits
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.scoring.arrays import Integers

# Larger blocks shrink the text by little more, and slow the reading of each hit.
_BLOCK_BYTES = 32_000
_LEVEL = 1
_LARGEST_BLOCK = 4 * limits.UNPACKED_BYTES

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


def compress(blocks: Sequence[bytes | memoryview]) -> list[bytes]:
    compressor = zstandard.ZstdCompressor(level=_LEVEL, write_checksum=True)
    return [compressor.compress(block) for block in blocks]


def decompress(frame: memoryview) -> bytes:
    if not 0 <= zstandard.frame_content_size(frame) <= _LARGEST_BLOCK:
        raise ValueError("a block has an impossible size")
    return zstandard.decompress(frame)


class Block:
    def __init__(self, frame: memoryview) -> None:
        self._records, self._origins = _decode_block(decompress(frame))

    def document(self, place: int) -> Document:
        doc_id, title, text, metadata = _decode_record(self._records[place])
        return Document(doc_id, text, title, _decode_metadata(metadata), _decode_origin(self._origins[place]))
