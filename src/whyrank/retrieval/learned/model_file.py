"""A model as a file: a signature, a line of JSON, the table in little-endian floats, and a checksum of all that."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np
from xxhash import xxh3_64_digest

from whyrank import limits
from whyrank.errors import InputError
from whyrank.retrieval.learned.model import TokenMeans
from whyrank.text.analyzers import Recipe

FORMAT = 1

_SIGNATURE = b"WHYRANK TOKEN MEANS\n"
_CHECKSUM_BYTES = 8
_REMEDY = "Make one with: whyrank train TARGET --out MODEL"


class _Versioned(msgspec.Struct):
    format: int


class _Header(_Versioned):
    dim: Annotated[int, msgspec.Meta(ge=1, le=limits.MODEL_DIMENSIONS)]
    dtype: Literal["<f4", "<f8"]
    analyzer: Recipe
    trained_queries: tuple[str, ...]
    tokens: tuple[str, ...]


def model_bytes(model: TokenMeans) -> bytes:
    dtype: Literal["<f4", "<f8"] = "<f4" if model.table.dtype == np.float32 else "<f8"
    header = _Header(FORMAT, model.dim, dtype, model.recipe, model.trained_queries, model.tokens)
    content = b"".join([_SIGNATURE, msgspec.json.encode(header), b"\n", model.table.astype(dtype).tobytes()])
    return content + xxh3_64_digest(content)


def is_model(path: Path) -> bool:
    """Whether the file starts as a model does, sound or not."""
    return _ends(path)[0] == _SIGNATURE


def stamp(path: Path) -> bytes:
    """The checksum that the file states, which changes whenever it is trained anew."""
    return _ends(path)[1]


def _ends(path: Path) -> tuple[bytes, bytes]:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                signature = file.read(len(_SIGNATURE))
                file.seek(-_CHECKSUM_BYTES, os.SEEK_END)
                return signature, file.read()
    return b"", b""


def read_model(path: Path) -> TokenMeans:
    try:
        if not path.is_file():
            problem = "is not a file, so it is no model" if path.exists() else "there is no such model file"
            raise InputError(f"{problem}. {_REMEDY}", file=path)
        with path.open("rb") as file:
            if file.read(len(_SIGNATURE)) != _SIGNATURE:
                raise InputError(f"is damaged, or is not a whyrank model. An export cannot serve. {_REMEDY}", file=path)
            header, rest = file.readline(), file.read()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}.", file=path) from error
    try:
        if (version := msgspec.json.decode(header, type=_Versioned).format) <= FORMAT:
            return _decoded(header, rest)
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(f"is damaged: {error}. Restore it from a backup, or train it again.", file=path) from error
    raise InputError(f"is a model of format {version}, and this whyrank reads {FORMAT}. Upgrade whyrank.", file=path)


def _decoded(line: bytes, rest: bytes) -> TokenMeans:
    floats, checksum = rest[:-_CHECKSUM_BYTES], rest[-_CHECKSUM_BYTES:]
    if xxh3_64_digest(b"".join([_SIGNATURE, line, floats])) != checksum:
        raise ValueError("its checksum is wrong")
    header = msgspec.json.decode(line, type=_Header)
    table = np.frombuffer(floats, header.dtype).reshape(len(header.tokens), header.dim)
    if not np.isfinite(table).all():
        raise ValueError("a vector is not finite")
    return TokenMeans(header.tokens, table, header.analyzer, header.trained_queries)
