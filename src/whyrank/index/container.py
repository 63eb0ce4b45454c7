"""The layout of a segment file: a JSON table of contents, then little-endian arrays, each aligned for mapping."""

import mmap
import struct
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

Buffer = bytes | mmap.mmap

_MAGIC = b"WHYRANK\n"
_HEAD = struct.Struct("<8sQ")
_ALIGNMENT = 64
_TYPES = {"|u1", "<u2", "<u4", "<u8"}
_SPILL_BYTES = 1 << 20


def narrowed(numbers: Any) -> NDArray[Any]:
    """Whole numbers that are not negative, in the smallest type that holds them."""
    array = np.asarray(numbers)
    return array.astype(np.min_scalar_type(int(array.max(initial=0))).newbyteorder("<"), copy=False)


def pack(arrays: Mapping[str, NDArray[Any] | bytes]) -> list[bytes | memoryview]:
    """The pieces of a file, in order."""
    contents: dict[str, tuple[str, int, int]] = {}
    pieces: list[bytes | memoryview] = []
    offset = 0
    for name, values in arrays.items():
        array = np.frombuffer(values, np.uint8) if isinstance(values, bytes) else np.ascontiguousarray(values)
        contents[name] = (array.dtype.str, offset, len(array))
        padding = bytes(-array.nbytes % _ALIGNMENT)
        pieces += [array.view(np.uint8).data, padding]
        offset += array.nbytes + len(padding)
    table = msgspec.json.encode(contents)
    table += b" " * (-(_HEAD.size + len(table)) % _ALIGNMENT)
    return [_HEAD.pack(_MAGIC, len(table)), table, *pieces]


def unpack(buffer: Buffer) -> dict[str, NDArray[Any]]:
    """Views of the arrays. Raises ValueError for anything but this layout."""
    if len(buffer) < _HEAD.size or buffer[: len(_MAGIC)] != _MAGIC:
        raise ValueError("it is not a segment")
    start = _HEAD.size + min(_HEAD.unpack_from(buffer)[1], len(buffer))
    contents = msgspec.json.decode(buffer[_HEAD.size : start], type=dict[str, tuple[str, int, int]])
    for kind, offset, count in contents.values():
        if kind not in _TYPES or offset % _ALIGNMENT or not (0 <= offset <= len(buffer) and 0 <= count <= len(buffer)):
            raise ValueError("its table of contents is wrong")
    return {name: np.frombuffer(buffer, kind, count, start + at) for name, (kind, at, count) in contents.items()}


def last_offset(buffer: Buffer, last: NDArray[Any]) -> int:
    """Where the last array starts."""
    return len(buffer) - last.nbytes - (-last.nbytes % _ALIGNMENT)


def hold(pieces: list[bytes | memoryview], scratch: Path | None) -> Buffer:
    """A file that is not saved yet. A large one goes to a nameless temporary file, so that building streams."""
    if sum(map(len, pieces)) < _SPILL_BYTES:
        return b"".join(pieces)
    with tempfile.TemporaryFile(dir=scratch) as file:
        file.writelines(pieces)
        file.flush()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def release(buffer: Buffer) -> None:
    """After one pass over a mapped file, stop counting its pages as this process's memory."""
    if isinstance(buffer, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
        buffer.madvise(mmap.MADV_DONTNEED)
