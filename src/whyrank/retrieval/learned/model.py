"""A token-mean model: a vector for each token. A text's vector is the mean of its known tokens' vectors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
from xxhash import xxh3_64, xxh3_64_hexdigest

from whyrank.retrieval.vectors.exact import Vectors
from whyrank.scoring.arrays import Floats
from whyrank.text.analyzers import Recipe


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
