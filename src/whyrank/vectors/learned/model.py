"""A token-mean model: a vector for each token. A text's vector is the mean of its known tokens' vectors."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64, xxh3_64_digest, xxh3_64_hexdigest

from whyrank import limits
from whyrank.errors import InputError
from whyrank.scoring.arrays import Floats
from whyrank.text.analyzers import Recipe
from whyrank.vectors.exact import Vectors, divisors


def query_hash(query: str) -> str:
    """Recognises a trained query, whatever its case and spacing, without keeping its text."""
    return xxh3_64_hexdigest(" ".join(query.casefold().split()).encode(errors="replace"))


@dataclass(frozen=True, eq=False)
class TokenMeans:
    tokens: tuple[str, ...]
    table: Vectors  # A row for each token.
    recipe: Recipe  # Of the analyzer that made the tokens.
    trained_queries: tuple[str, ...] = ()  # By `query_hash`.

    @property
    def dim(self) -> int:
        return int(self.table.shape[1])

    @property
    def parameters(self) -> int:
        return int(self.table.size)

    @cached_property
    def rows(self) -> dict[str, int]:
        return {token: row for row, token in enumerate(self.tokens)}

    @cached_property
    def hash(self) -> str:
        """Of everything that a score depends on."""
        digest = xxh3_64(msgspec.json.encode([self.tokens, self.dim, self.recipe]))
        digest.update(self.table.astype(self.table.dtype.newbyteorder("<")).tobytes())
        return digest.hexdigest()

    def vector(self, token: str) -> Floats:
        return np.asarray(self.table[self.rows[token]], np.float64)

    def shares(self, counts: Mapping[str, float]) -> dict[str, float]:
        """Each known token's share of a text's mean, in code point order. Repeats count."""
        known = sorted(token for token in counts if token in self.rows)
        total = sum(counts[token] for token in known)
        return {token: counts[token] / total for token in known}

    def mean(self, counts: Mapping[str, float]) -> Floats:
        """Zeros for a text with no known token.

        >>> model = TokenMeans(("a", "b"), np.array([[1.0, 0, 2, 0], [0, 2, 0, 0]]), Recipe("plain"))
        >>> model.mean({"a": 1, "b": 1, "unknown": 3}).tolist()
        [0.5, 1.0, 1.0, 0.0]
        """
        mean = np.zeros(self.dim)
        for token, share in self.shares(counts).items():
            mean += share * self.vector(token)
        return mean

    def to_dict(self) -> dict[str, list[float]]:
        """Every parameter."""
        return dict(zip(self.tokens, self.table.tolist(), strict=True))


# A model as a file: a signature, a line of JSON, the table in little-endian floats, and a checksum of all that.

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


# Three ways to compare two means, and how each splits among the query's tokens.


class Similarity(NamedTuple):
    formula: str
    # Of each chunk's mean, given the query's. Sums run along rows, so no row's score depends on another.
    scores: Callable[[Vectors, Floats], Floats]
    # Of a token's vector, given the query's mean and the chunk's. Weighted by shares, these sum to the score.
    part: Callable[[Floats, Floats, Floats], float]
    part_formula: str
    # The vectors whose lengths the formulas use, given the two means.
    measured: Callable[[Floats, Floats], Mapping[str, Floats]] = lambda query, chunk: {}


def _length(vector: Floats) -> float:
    return float(divisors(vector)[0])


def _dots(chunks: Vectors, query: Floats) -> Floats:
    return np.asarray((chunks * query).sum(axis=1))


def _cosines(chunks: Vectors, query: Floats) -> Floats:
    return np.asarray(_dots(chunks, query) / (divisors(chunks)[:, 0] * _length(query)))


def _negated_distances(chunks: Vectors, query: Floats) -> Floats:
    return np.asarray(0.0 - np.sqrt(np.square(chunks - query).sum(axis=1)))


SIMILARITIES: Mapping[str, Similarity] = {
    "dot": Similarity(
        "query mean · chunk mean",
        _dots,
        lambda token, query, chunk: float((token * chunk).sum()),
        "its vector · chunk mean",
    ),
    "cosine": Similarity(
        "query mean · chunk mean / (query mean's length × chunk mean's length)",
        _cosines,
        lambda token, query, chunk: float((token * chunk).sum()) / (_length(query) * _length(chunk)),
        "its vector · chunk mean / (query mean's length × chunk mean's length)",
        lambda query, chunk: {"query mean": query, "chunk mean": chunk},
    ),
    "distance": Similarity(
        "− length of the difference, query mean − chunk mean",
        _negated_distances,
        lambda token, query, chunk: float(((token - chunk) * (chunk - query)).sum()) / _length(chunk - query),
        "(chunk mean − its vector) · difference / the difference's length",
        lambda query, chunk: {"difference": query - chunk},
    ),
}


def similarity_named(name: str) -> Similarity:
    found = SIMILARITIES.get(name.strip().lower())
    if found is None:
        raise InputError(f'There is no similarity "{name}". Use one of: {", ".join(SIMILARITIES)}.')
    return found
