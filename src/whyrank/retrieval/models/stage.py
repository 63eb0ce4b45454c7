"""The arguments that choose an encoder, which `dense` and `hybrid` share."""

from dataclasses import dataclass
from typing import Any

from whyrank.errors import InputError
from whyrank.retrieval.models.encoder import Encoder, FunctionEncoder
from whyrank.retrieval.models.hub import DEFAULT_MODEL
from whyrank.retrieval.models.loading import load_encoder
from whyrank.retrieval.pipeline.stage import Stage, argument
from whyrank.retrieval.resources import Resources


@dataclass(frozen=True, kw_only=True)
class EncoderStage(Stage):
    model: str | None = argument(None, path=True)
    file: str | None = None
    bits: int = argument(0, fixed=True)
    pooling: str | None = None
    max_tokens: int = argument(0, fixed=True)
    query_prefix: str | None = None
    chunk_prefix: str | None = None

    def encoder(self, resources: Resources) -> Encoder:
        """The index's own encoder serves unless a model is named."""
        given: dict[str, Any] = {
            "pooling": self.pooling and self.pooling.lower(),
            "max_tokens": self.max_tokens or None,
            "query_prefix": self.query_prefix,
            "chunk_prefix": self.chunk_prefix,
        }
        given = {name: value for name, value in given.items() if value is not None}
        if self.model is not None or resources.encoder is None:
            return load_encoder(DEFAULT_MODEL if self.model is None else self.model, self.file, given, self.bits)
        if misplaced := [*given, *(name for name in ("file", "bits") if getattr(self, name))]:
            raise InputError(f"{misplaced[0]} is for a model that model= names, and this index has its own encoder.")
        return FunctionEncoder(resources.encoder)
