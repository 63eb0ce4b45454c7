"""A pack holds vectors by the hash of their text alone. Packs save the work so far while a segment is encoded."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np

from whyrank.vectors.encoders.encoder import Encoded
from whyrank.vectors.store import tables

FORMAT = 1
SUFFIX = ".vectors"


class _Header(msgspec.Struct):
    format: int


class _Pack(_Header):
    keys: list[bytes]
    cut: list[bool]
    vectors: bytes  # Little-endian float32, row by row.


def write_pack(folder: Path, entries: Mapping[bytes, Encoded]) -> str:
    """Returns the pack's name."""
    vectors = np.array([entry.vector for entry in entries.values()], "<f4").tobytes()
    content = msgspec.msgpack.encode(_Pack(FORMAT, list(entries), [entry.cut for entry in entries.values()], vectors))
    name = tables.checksum([content]) + SUFFIX
    tables.write(folder / name, [content])
    return name


def read_pack(path: Path) -> dict[bytes, Encoded] | None:
    """None for a damaged pack."""
    if (content := tables.read_checked(path)) is None:
        return None
    try:
        tables.refuse_newer(path, msgspec.msgpack.decode(content, type=_Header).format)
        pack = msgspec.msgpack.decode(content, type=_Pack)
        vectors = np.frombuffer(pack.vectors, "<f4").reshape(len(pack.keys), -1)
        return {key: Encoded(vector, cut) for key, vector, cut in zip(pack.keys, vectors, pack.cut, strict=True)}
    except (msgspec.DecodeError, ValueError):
        return None
