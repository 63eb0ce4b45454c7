"""The files of a vector cache. A pack is written once, whole, and is named by its checksum."""

import uuid
from collections.abc import Mapping
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_128_hexdigest

from whyrank.errors import StorageError
from whyrank.retrieval.models.encoder import Encoded

FORMAT = 1
SUFFIX = ".vectors"
UNFINISHED = ".unfinished"


class _Header(msgspec.Struct):
    format: int


class _Pack(_Header):
    keys: list[bytes]
    cut: list[bool]
    vectors: bytes  # Little-endian float32, row by row.


def write_pack(folder: Path, entries: Mapping[bytes, Encoded]) -> str:
    """Returns the pack's name. Nothing is synced: a pack that a power cut tears fails its checksum."""
    vectors = np.array([entry.vector for entry in entries.values()], "<f4").tobytes()
    content = msgspec.msgpack.encode(_Pack(FORMAT, list(entries), [entry.cut for entry in entries.values()], vectors))
    name, unfinished = xxh3_128_hexdigest(content) + SUFFIX, folder / (uuid.uuid4().hex + UNFINISHED)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        unfinished.write_bytes(content)
        unfinished.replace(folder / name)
    finally:
        unfinished.unlink(missing_ok=True)
    return name


def read_pack(path: Path) -> dict[bytes, Encoded] | None:
    """None for a damaged pack."""
    content = path.read_bytes()
    if xxh3_128_hexdigest(content) != path.stem:
        return None
    try:
        version = msgspec.msgpack.decode(content, type=_Header).format
        if version > FORMAT:
            raise StorageError(
                f"{path} holds vectors of format {version}, and this whyrank reads up to format {FORMAT}. "
                "Upgrade whyrank, or delete that folder to encode again."
            )
        pack = msgspec.msgpack.decode(content, type=_Pack)
        vectors = np.frombuffer(pack.vectors, "<f4").reshape(len(pack.keys), -1)
        return {key: Encoded(vector, cut) for key, vector, cut in zip(pack.keys, vectors, pack.cut, strict=True)}
    except (msgspec.DecodeError, ValueError):
        return None
