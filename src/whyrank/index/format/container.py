"""The layout of a segment file: a JSON table of contents, then little-endian arrays, each aligned for mapping."""

import mmap
import struct
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from whyrank import limits

Buffer = bytes | mmap.mmap

_MAGIC = b"WHYRANK\n"
_HEAD = struct.Struct("<8sQ")
_ALIGNMENT = 64
_LEVEL = 1
_LARGEST_BLOCK = 4 * limits.UNPACKED_BYTES
_SPILL_BYTES = 1 << 20


class Entry(msgspec.Struct, array_like=True, omit_defaults=True):
    """Where one array lies."""

    kind: Literal["|u1", "<u2", "<u4", "<u8"]
    offset: int
    count: int
    coding: Literal["raw", "zstd", "steps"] = "raw"  # Steps are the differences between bounds, in zstd.
    size: int = 0  # In bytes, unless it is raw.


def narrowed(numbers: Any) -> NDArray[Any]:
    """Whole numbers that are not negative, in the smallest type that holds them."""
    array = np.asarray(numbers)
    return array.astype(np.min_scalar_type(int(array.max(initial=0))).newbyteorder("<"), copy=False)


def divides(bounds: NDArray[Any], count: int, end: int) -> bool:
    """Whether the bounds cut 0 to `end` into so many runs."""
    ascending = (bounds[1:] >= bounds[:-1]).all()
    return bool(len(bounds) == count + 1 > 0 and bounds[0] == 0 and bounds[-1] == end and ascending)


def compress(blocks: Sequence[bytes | memoryview]) -> list[bytes]:
    compressor = zstandard.ZstdCompressor(level=_LEVEL, write_checksum=True)
    return [compressor.compress(block) for block in blocks]


def decompress(frame: memoryview) -> bytes:
    if not 0 <= zstandard.frame_content_size(frame) <= _LARGEST_BLOCK:
        raise ValueError("a block has an impossible size")
    return zstandard.decompress(frame)


def pack(arrays: Mapping[str, NDArray[Any] | bytes], raw: Collection[str]) -> list[bytes | memoryview]:
    """The pieces of a file: two for its head, and two for each array. Arrays that are not `raw` are compressed."""
    contents: dict[str, Entry] = {}
    pieces: list[bytes | memoryview] = []
    offset = 0
    for name, values in arrays.items():
        array = np.frombuffer(values, np.uint8) if isinstance(values, bytes) else np.ascontiguousarray(values)
        steps = name.endswith("_bounds") and name not in raw
        array = narrowed(np.diff(array, prepend=array.dtype.type(0))) if steps else array
        entry = contents[name] = Entry(array.dtype.str, offset, len(array))  # type: ignore[arg-type]
        content: bytes | memoryview = array.view(np.uint8).data
        if name not in raw:
            (content,) = compress([content])
            entry.coding, entry.size = "steps" if steps else "zstd", len(content)
        pieces += [content, bytes(-len(content) % _ALIGNMENT)]
        offset += len(content) + len(pieces[-1])
    table = msgspec.json.encode(contents)
    table += b" " * (-(_HEAD.size + len(table)) % _ALIGNMENT)
    return [_HEAD.pack(_MAGIC, len(table)), table, *pieces]


class Arrays(Mapping[str, NDArray[Any]]):
    """A file's arrays. A compressed one is unpacked when first asked for. Any other layout raises ValueError."""

    def __init__(self, buffer: Buffer) -> None:
        if len(buffer) < _HEAD.size or buffer[: len(_MAGIC)] != _MAGIC:
            raise ValueError("it is not a segment")
        self._buffer = buffer
        self._start = _HEAD.size + min(_HEAD.unpack_from(buffer)[1], len(buffer))
        self.entries = msgspec.json.decode(buffer[_HEAD.size : self._start], type=dict[str, Entry])
        self._kept: dict[str, NDArray[Any]] = {}
        for entry in self.entries.values():
            size = entry.count if entry.coding == "raw" else entry.size
            if entry.offset % _ALIGNMENT or not (0 <= entry.offset <= len(buffer) and 0 <= size <= len(buffer)):
                raise ValueError("its table of contents is wrong")

    def __getitem__(self, name: str) -> NDArray[Any]:
        array = self._kept.get(name)
        return self._kept.setdefault(name, self.read(name)) if array is None else array

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def within(self, prefix: str) -> "Arrays":
        """Those whose names begin so, by the rest of their names."""
        part, entries = copy(self), self.entries.items()
        part.entries = {name.removeprefix(prefix): entry for name, entry in entries if name.startswith(prefix)}
        part._kept = {}
        return part

    def offset(self, name: str) -> int:
        return self._start + self.entries[name].offset

    def read(self, name: str) -> NDArray[Any]:
        """An array, without keeping it in memory."""
        entry, start = self.entries[name], self.offset(name)
        if entry.coding == "raw":
            return np.frombuffer(self._buffer, entry.kind, entry.count, start)
        array = np.frombuffer(decompress(memoryview(self._buffer)[start : start + entry.size]), entry.kind)
        if len(array) != entry.count:
            raise ValueError(f"its array {name} has the wrong size")
        if entry.coding == "zstd":
            return array
        bounds = array.astype(np.uint32 if array.sum(dtype=np.uint64) < 1 << 32 else np.uint64)
        return np.cumsum(bounds, dtype=bounds.dtype, out=bounds)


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


# Many strings as two arrays: their UTF-8 bytes, each followed by NUL, and where each starts.


def string_bounds(spellings: NDArray[Any]) -> NDArray[Any]:
    return np.append(0, np.flatnonzero(spellings == 0) + 1)


def pack_strings(name: str, spellings: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: spellings, f"{name}_bounds": narrowed(string_bounds(spellings))}


def terminated(strings: Sequence[str]) -> bytes:
    return "\0".join([*strings, ""]).encode()


def all_strings(spellings: NDArray[Any] | memoryview) -> list[str]:
    return str(spellings, "utf-8").split("\0")[:-1]  # type: ignore[arg-type]


class Strings:
    def __init__(self, arrays: Mapping[str, NDArray[Any]], name: str) -> None:
        # Indexing a memoryview takes a third of the time of indexing an array.
        self._spellings = arrays[name].data
        self._bounds = arrays[f"{name}_bounds"].data

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, number: int) -> str:
        return str(self._spellings[self._bounds[number] : self._bounds[number + 1] - 1], "utf-8")

    def all(self) -> list[str]:
        return all_strings(self._spellings)
