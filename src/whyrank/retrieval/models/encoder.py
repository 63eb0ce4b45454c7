"""What `dense` asks of an encoder, and the encoder that wraps a caller's function."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from whyrank.errors import InputError
from whyrank.retrieval.resources import Encode
from whyrank.retrieval.vectors.exact import unit
from whyrank.scoring.arrays import Floats


class Encoded(NamedTuple):
    vector: Floats  # Of length 1, in float32: exactly what a cache gives back.
    cut: bool = False  # Whether the text ran past the model's limit.


class Encoder(ABC):
    name: str
    identity: str | None  # Equal only where the chunks' vectors are. None keeps them out of a saved index.
    max_tokens: int | None = None

    @abstractmethod
    def chunks(self, texts: Sequence[str]) -> list[Encoded]: ...

    @abstractmethod
    def query(self, text: str) -> Encoded: ...

    @abstractmethod
    def described(self) -> dict[str, Any]: ...

    def warnings(self) -> list[str]:
        return []


class FunctionEncoder(Encoder):
    """Nothing tells whether a function is the one that an earlier process had, unless it carries a `cache_key`."""

    def __init__(self, encode: Encode) -> None:
        key = getattr(encode, "cache_key", None)
        self._encode = encode
        self.name = str(key or getattr(encode, "__name__", type(encode).__name__))
        self.identity = f"function {key}" if key else None

    def chunks(self, texts: Sequence[str]) -> list[Encoded]:
        return list(map(Encoded, checked_vectors(self._encode(list(texts)), len(texts), self.name)))

    def query(self, text: str) -> Encoded:
        return self.chunks([text])[0]

    def described(self) -> dict[str, Any]:
        return {"function": self.name}


def checked_vectors(given: Any, texts: int, name: str) -> Floats:
    """An encoder's output, as unit vectors."""
    remedy = "It must give one vector of finite numbers for each text, all of one length."
    try:
        vectors = np.asarray(given if hasattr(given, "__len__") else list(given), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The encoder {name} gave no table of numbers ({error}). {remedy}") from error
    if vectors.ndim != 2 or len(vectors) != texts or not vectors.shape[1]:
        raise InputError(f"The encoder {name} gave the shape {vectors.shape} for {texts} texts. {remedy}")
    if not np.isfinite(vectors).all():
        raise InputError(f"The encoder {name} gave NaN or infinity. {remedy}")
    return unit(vectors).astype(np.float32)
