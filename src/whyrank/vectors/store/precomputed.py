"""Embeddings that the user already has, in a NumPy or Parquet file, by chunk id."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from whyrank.errors import InputError, import_extra
from whyrank.sources.files import read_lines
from whyrank.vectors.encoders.encoder import Encoded
from whyrank.vectors.exact import unit
from whyrank.vectors.store import tables
from whyrank.vectors.store.cache import Storage, key_of

_ID_COLUMNS = ("chunk_id", "id", "_id", "doc_id")
_BLOCK_ROWS = 4096


def stamp_of(path: Path) -> str:
    """Changes when the file, or that of its ids, does."""
    found = [os.stat(each) for each in (path, ids_file(path)) if each.is_file()]  # noqa: PTH116
    return xxh3_64_hexdigest(repr([(each.st_size, each.st_mtime_ns) for each in found]).encode())


def ids_file(path: Path) -> Path:
    return path.with_suffix(".ids")


class Precomputed:
    """The file is read only when a chunk lacks a stored vector.

    It holds no text. So the text that each id first had is noted, and a vector is not used once that has changed.
    """

    def __init__(self, path: Path, storage: Storage, *, normalise: bool) -> None:
        if path.suffix.lower() not in (".npy", ".parquet"):
            raise InputError("is neither a .npy nor a .parquet file, so it cannot give vectors.", file=path)
        if not path.is_file():
            raise InputError("does not exist. Give the file of your embeddings.", file=path)
        self.path, self.stamp = path, stamp_of(path)
        self._storage, self._normalise = storage, normalise
        self._rows: dict[bytes, int] = {}  # Of the keys that were given, and not yet asked for.
        self._stranger: str | None = None  # The id of a chunk that it lacks.
        self.lacking = 0  # Chunks for which it had no vector, or that of an earlier text.

    @cached_property
    def _content(self) -> tuple[dict[str, int], Any]:
        ids, vectors = _parquet(self.path) if self.path.suffix.lower() == ".parquet" else _numpy(self.path)
        rows = {chunk_id: row for row, chunk_id in enumerate(ids)}
        if len(rows) < len(ids):
            twice = Counter(ids).most_common(1)[0][0]
            raise InputError(f'has more than one vector for "{twice[:200]}". Keep one.', file=self.path)
        return rows, vectors

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256()
        for path in filter(Path.is_file, (self.path, ids_file(self.path))):
            with path.open("rb") as file:
                hashlib.file_digest(file, lambda: digest)
        return digest.hexdigest()

    @property
    def width(self) -> int:
        return int(self._content[1].shape[1])

    @property
    def ids(self) -> dict[str, int]:
        return self._content[0]

    @cached_property
    def _texts(self) -> Any:
        """For each row, a hash of the text that its chunk first had; 0 for a chunk that was not met."""
        texts = np.zeros(len(self.ids), "<u8")
        with suppress(OSError, ValueError):
            if self._storage.folder:
                texts[:] = np.frombuffer((self._storage.folder / f"{self.stamp}.texts").read_bytes(), "<u8")
        return texts

    def keys(self, ids: Sequence[str], keys: Sequence[bytes]) -> list[bytes]:
        texts, given, met = self._texts, [], False
        for chunk_id, key in zip(ids, keys, strict=True):
            row, text = self.ids.get(chunk_id), int.from_bytes(key[:8]) or 1
            if row is None:
                self._stranger = self._stranger or chunk_id
            elif not texts[row]:
                texts[row], met = text, True
            if row is not None and texts[row] == text:
                key = key_of(f"{self.stamp} {row}")
                self._rows[key] = row
            else:
                self.lacking += 1
            given.append(key)
        if met:
            self._storage.saving(lambda folder: tables.write(folder / f"{self.stamp}.texts", [texts.tobytes()]))
        return given

    def check(self, width: int) -> None:
        if self.width != width:
            raise InputError(
                f"has vectors of {self.width} numbers, and the encoder gives the query {width}. "
                "Name the model that made them, with model=, or give Index.open its function as encoder=.",
                file=self.path,
            )

    def check_ids(self) -> None:
        if self._stranger is not None and not self._texts.any():
            raise InputError(
                f'has no id of a chunk that is searched. Its first is "{next(iter(self.ids), "")[:200]}", '
                f'and a chunk\'s is "{self._stranger[:200]}". Give the ids that hits have.',
                file=self.path,
            )

    def vectors(self, keys: Sequence[bytes]) -> dict[bytes, Encoded]:
        rows, found = {key: self._rows.pop(key) for key in keys if key in self._rows}, list[Encoded]()
        places = np.array(list(rows.values()), np.int64)
        for start in range(0, len(places), _BLOCK_ROWS):
            with np.errstate(over="ignore"):
                vectors = np.asarray(self._content[1][places[start : start + _BLOCK_ROWS]], np.float32)
            for bad in np.flatnonzero(~np.isfinite(vectors).all(axis=1))[:1]:
                chunk_id = list(self.ids)[places[start + bad]]
                raise InputError(f'has NaN or infinity in the vector of "{chunk_id[:200]}". Mend it.', file=self.path)
            found += map(Encoded, unit(vectors).astype(np.float32) if self._normalise else vectors)
        return dict(zip(rows, found, strict=True))


def _numpy(path: Path) -> tuple[list[str], Any]:
    try:
        vectors = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"cannot be read as an array of numbers ({error}). Save it again.", file=path) from error
    if vectors.ndim != 2 or vectors.dtype.kind not in "fiu" or not vectors.shape[1]:
        problem = f"holds {vectors.dtype} in the shape {vectors.shape}."
        raise InputError(f"{problem} It must hold one row of numbers for each chunk.", file=path)
    if not ids_file(path).is_file():
        raise InputError(f"needs {ids_file(path).name} beside it, with each row's chunk id on a line.", file=path)
    ids = [chunk_id for _, line in read_lines(ids_file(path)) if (chunk_id := line.strip())]
    if len(ids) != len(vectors):
        problem = f"has {len(vectors):,} vectors, and {ids_file(path).name} has {len(ids):,} ids."
        raise InputError(f"{problem} Give one id on a line for each row.", file=path)
    return ids, vectors


def _parquet(path: Path) -> tuple[list[str], Any]:
    arrow, parquet = (import_extra(name, extra="parquet") for name in ("pyarrow", "pyarrow.parquet"))
    kinds = arrow.types
    try:
        schema = parquet.read_schema(path)
        named = [name for wanted in _ID_COLUMNS for name in schema.names if name.lower() == wanted]
        lists = [
            column.name
            for column in schema
            if any(test(column.type) for test in (kinds.is_list, kinds.is_large_list, kinds.is_fixed_size_list))
            and kinds.is_floating(column.type.value_type)
        ]
        if not named or len(lists) != 1:
            problem = f"has the columns {', '.join(schema.names[:20])}."
            raise InputError(f"{problem} It needs one called id, and just one of lists of floats.", file=path)
        table = parquet.read_table(path, columns=[named[0], lists[0]], page_checksum_verification=True)
    except (OSError, arrow.ArrowException) as error:
        raise InputError(f"cannot be read as Parquet ({error}). Save it again.", file=path) from error
    ids, compute = list(map(str, table[named[0]].to_pylist())), import_extra("pyarrow.compute", extra="parquet")
    widths = compute.list_value_length(table[lists[0]]).fill_null(0).to_numpy()
    width = max(1, int(np.median(widths))) if len(ids) else 1
    for row in np.flatnonzero(widths != width)[:1]:
        problem = f'row {row + 1}: the vector of "{ids[row][:200]}" has {widths[row]} numbers, and others have {width}.'
        raise InputError(f"{problem} All must have one length.", file=path)
    return ids, compute.list_flatten(table[lists[0]]).to_numpy().reshape(len(ids), width)
