"""The files of a vector cache. A table holds one segment's vectors: written once, named by its checksum, and mapped."""

import mmap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128, xxh3_128_hexdigest

from whyrank.errors import StorageError
from whyrank.index.format import container
from whyrank.saving import make_folder, replacing
from whyrank.scoring.arrays import Flags, Floats, Integers, Scored
from whyrank.vectors.encoders.encoder import Encoded
from whyrank.vectors.exact import Vectors

FORMAT = 2
SUFFIX = ".table"
KEY = np.dtype("S16")

_BLOCK_ROWS = 1024  # Rows are kept as float32, and widened a block at a time.
_GATHERED_SHARE = 0.3  # Where fewer of a table's rows count, picking them out beats multiplying all.
_MAPPED_BYTES = 1 << 20  # A smaller file is read, since each mapping keeps a file open.


class Rows(NamedTuple):
    """Vectors, with what is known of each."""

    chunks: Integers  # Their numbers in the segment.
    keys: NDArray[np.bytes_]  # The hashes of what was encoded.
    cut: Flags  # Whether the model stopped before the text's end.
    vectors: NDArray[np.float32]  # On the grid.


class _Header(msgspec.Struct):
    format: int


class _About(_Header):
    width: int
    longest: float  # No vector is longer.


class Table:
    def __init__(self, name: str, buffer: container.Buffer) -> None:
        arrays = container.Arrays(buffer)
        about = msgspec.json.decode(arrays["about"].data, type=_About)
        self.name, self.segment = name, name.partition("-")[0]
        self.width, self.longest = about.width, about.longest
        self.chunks: Integers = arrays["chunks"].view("<i8")
        self.blank: Integers = arrays["blank"].view("<i8")  # Chunks without text, which have no row.
        self.keys, self.cut, self.present = arrays["keys"].view(KEY), arrays["cut"] > 0, arrays["present"] > 0
        self.vectors = arrays["vectors"].view("<f4").reshape(len(self.chunks), self.width)
        self._key_order = arrays["key_order"].view("<i8")
        self.derived: dict[str, Any] = {}  # What was computed from it, such as its approximate index.

    def __len__(self) -> int:
        return len(self.chunks)

    def rows(self, places: Any) -> Rows:
        return Rows(self.chunks[places], self.keys[places], self.cut[places], self.vectors[places])

    def find(self, keys: NDArray[np.bytes_]) -> Integers:
        """The row of each key, or -1."""
        if not len(self):
            return np.full(len(keys), -1)
        places = self._key_order[self.keys.searchsorted(keys, sorter=self._key_order).clip(max=len(self) - 1)]
        return np.where(self.keys[places] == keys, places, -1)


class Block:
    """The rows of one table that count in one view. `counted` is None where all do."""

    def __init__(self, table: Table, base: int, counted: Flags | None) -> None:
        self.table, self.base, self.counted = table, base, counted
        self.size = len(table) if counted is None else int(np.count_nonzero(counted))

    @cached_property
    def rows(self) -> Integers:
        return np.arange(self.size) if self.counted is None else np.flatnonzero(self.counted)

    def find(self, numbers: Integers) -> tuple[Integers, Integers]:
        """The places in `numbers` of the chunks that are here, and their rows."""
        chunks, wanted = self.table.chunks, numbers - self.base
        rows = chunks.searchsorted(wanted).clip(max=len(chunks) - 1)
        here = chunks[rows] == wanted
        places = np.flatnonzero(here if self.counted is None else here & self.counted[rows])
        return places, rows[places]

    def scores(self, rounded: Floats, rows: Integers) -> Floats:
        """The exact dot products of these rows with a query on the grid, or with each of several."""
        scores = np.zeros((*rounded.shape[:-1], len(rows)))  # Added to 0, so that none is -0.
        for some in row_slices(len(rows)):
            scores[..., some] += rounded @ self.table.vectors[rows[some]].astype(np.float64).T
        return scores

    def scored(self, rounded: Floats, rows: Integers) -> Scored:
        return Scored(self.base + self.table.chunks[rows], self.scores(rounded, rows))

    def estimate(self, queries: Vectors, out: Vectors) -> None:
        """The products in float32, for each query and each row that counts."""
        vectors = self.table.vectors
        if self.counted is None:
            np.matmul(queries, vectors.T, out=out)
        elif self.size > _GATHERED_SHARE * len(vectors):
            np.take(queries @ vectors.T, self.rows, axis=1, out=out, mode="clip")
        else:
            for some in row_slices(self.size):
                out[:, some] = queries @ vectors[self.rows[some]].T


def row_slices(rows: int) -> Iterator[slice]:
    return (slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS))


def packed(segment: str, parts: Iterable[Rows], blank: Integers) -> tuple[str, list[bytes | memoryview]]:
    """A table's name and content. Rows are put in order of their chunks, so that no history shows in it."""
    held = [part for part in parts if len(part.chunks)]
    held = held or [Rows(np.empty(0, np.int64), np.empty(0, KEY), np.empty(0, bool), np.empty((0, 0), np.float32))]
    columns = [np.concatenate(column) for column in zip(*held, strict=True)]
    order = np.argsort(columns[0])
    chunks, keys, cut, vectors = (column[order] for column in columns)
    longest = float(np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64).max(initial=0.0)))
    pieces = pack(
        {
            "about": msgspec.json.encode(_About(FORMAT, vectors.shape[1], longest)),
            "chunks": chunks.astype("<u8"),
            "blank": np.sort(blank).astype("<u8"),
            "keys": keys.view(np.uint8),
            "key_order": np.argsort(keys, kind="stable").astype("<u8"),
            "cut": cut.astype(np.uint8),
            "present": np.asarray(vectors.any(axis=1), np.uint8),  # A row of zeros says nothing of its chunk.
            "vectors": vectors.astype("<f4", copy=False).view("<u4").ravel(),
        }
    )
    return f"{segment}-{checksum(pieces)}{SUFFIX}", pieces


def pack(arrays: Mapping[str, NDArray[Any] | bytes]) -> list[bytes | memoryview]:
    return container.pack(arrays, raw=arrays.keys())


def checksum(pieces: Sequence[bytes | memoryview]) -> str:
    hashed = xxh3_128()
    for piece in pieces:
        hashed.update(piece)
    return hashed.hexdigest()


def write(path: Path, pieces: Sequence[bytes | memoryview]) -> None:
    make_folder(path.parent)
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(pieces)


def read_checked(path: Path) -> container.Buffer | None:
    """The content of a file whose name ends in its checksum; None if it is damaged."""
    with path.open("rb") as file:
        small = path.stat().st_size < _MAPPED_BYTES
        buffer = file.read() if small else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    whole = xxh3_128_hexdigest(buffer) == path.stem.rpartition("-")[2]
    container.release(buffer)
    return buffer if whole else None


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT:
        raise StorageError(
            f"{path} holds vectors of format {version}, and this whyrank reads up to format {FORMAT}. "
            "Upgrade whyrank, or delete that folder to encode again."
        )


def read_table(path: Path) -> Table | None:
    """None for a damaged table."""
    if (buffer := read_checked(path)) is None:
        return None
    try:
        refuse_newer(path, msgspec.json.decode(container.Arrays(buffer)["about"].data, type=_Header).format)
        return Table(path.name, buffer)
    except (msgspec.DecodeError, ValueError, KeyError):
        return None


# A pack holds vectors by the hash of their text alone. Packs save the work so far while a segment is encoded.

PACK_FORMAT = 1
PACK_SUFFIX = ".vectors"


class _Pack(_Header):
    keys: list[bytes]
    cut: list[bool]
    vectors: bytes  # Little-endian float32, row by row.


def write_pack(folder: Path, entries: Mapping[bytes, Encoded]) -> str:
    """Returns the pack's name."""
    vectors = np.array([entry.vector for entry in entries.values()], "<f4").tobytes()
    content = msgspec.msgpack.encode(
        _Pack(PACK_FORMAT, list(entries), [entry.cut for entry in entries.values()], vectors)
    )
    name = checksum([content]) + PACK_SUFFIX
    write(folder / name, [content])
    return name


def read_pack(path: Path) -> dict[bytes, Encoded] | None:
    """None for a damaged pack."""
    if (content := read_checked(path)) is None:
        return None
    try:
        refuse_newer(path, msgspec.msgpack.decode(content, type=_Header).format)
        pack = msgspec.msgpack.decode(content, type=_Pack)
        vectors = np.frombuffer(pack.vectors, "<f4").reshape(len(pack.keys), -1)
        return {key: Encoded(vector, cut) for key, vector, cut in zip(pack.keys, vectors, pack.cut, strict=True)}
    except (msgspec.DecodeError, ValueError):
        return None
