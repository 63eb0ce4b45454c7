"""`dense`: chunks ranked by the cosine of their vector and the query's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from xxhash import xxh3_64_hexdigest

from whyrank.errors import InputError
from whyrank.index.local import LocalView
from whyrank.index.policy import NO_POLICY
from whyrank.index.snapshot import Part, Snapshot
from whyrank.index.view import View
from whyrank.retrieval.models.encoder import Encoder, FunctionEncoder
from whyrank.retrieval.models.hub import DEFAULT_MODEL
from whyrank.retrieval.models.onnx import load_encoder
from whyrank.retrieval.pipeline.parts import Retriever, local_view
from whyrank.retrieval.pipeline.query import Query
from whyrank.retrieval.pipeline.stage import Stage, argument
from whyrank.retrieval.resources import Resources
from whyrank.retrieval.vectors.cache import VectorCache, key_of
from whyrank.retrieval.vectors.exact import ChunkVectors, VectorRetriever
from whyrank.scoring.arrays import Floats

_REMEMBERED_QUERIES = 2048


class _Chunks(NamedTuple):
    vectors: ChunkVectors
    cut: list[int]  # The numbers of those that the model did not read to the end, in order of id.


class Dense(VectorRetriever):
    label = "dense"
    view: LocalView

    def __init__(self, view: LocalView, encoder: Encoder, cache: VectorCache) -> None:
        super().__init__(view)
        self._encoder, self._cache = encoder, cache
        self._query = lru_cache(maxsize=_REMEMBERED_QUERIES)(encoder.query)

    @property
    def vectors(self) -> ChunkVectors:
        return self._chunks.vectors

    @cached_property
    def _chunks(self) -> _Chunks:
        view, texts = self.view, _texts(self.view)
        keys = {number: key_of(text) for number, text in texts.items()}
        encoded = self._cache.encoded({keys[number]: text for number, text in texts.items()}, self._encoder)
        width = self._one_width({len(entry.vector) for entry in encoded.values()})
        rows, cut = np.zeros((view.size, width), np.float32), []
        for row, number in enumerate(view.numbers.tolist()):
            if number in keys:
                rows[row] = encoded[keys[number]].vector
                cut += [number] if encoded[keys[number]].cut else []
        self._cache.tidy(view.snapshot.slots, lambda: _stored_keys(view.snapshot))
        return _Chunks(ChunkVectors(view, rows), cut)

    def query_vectors(self, queries: Sequence[str]) -> Floats:
        rows = np.zeros((len(queries), np.size(self.vectors.rows, 1)), np.float32)
        for row, query in enumerate(queries):
            if _has_words(query) and rows.size:
                vector = self._query(query).vector
                self._one_width({len(vector), rows.shape[1]})
                rows[row] = vector
        return rows

    def _one_width(self, widths: set[int]) -> int:
        if len(widths) > 1:
            raise InputError(
                f"The encoder {self._encoder.name} gave vectors of {min(widths)} and of {max(widths)} numbers. "
                "All must have one length; an encoder that has changed needs a new cache_key."
            )
        return max(widths, default=0)

    def steps(self, query: str, number: int) -> tuple[str, ...]:
        cuts = {"query": _has_words(query) and self._query(query).cut, "chunk": number in self._chunks.cut}
        limit = self._encoder.max_tokens
        notes = (f"the model read only the first {limit} tokens of the {what}" for what, cut in cuts.items() if cut)
        return (f"both vectors are from {self._encoder.name}", *notes)

    def reason(self, query: Query) -> str:
        if not _has_words(query.text):
            return "empty_query"
        if self.vectors.present.any():
            return "no_known_terms"  # The encoder gave the query a vector of zeros.
        return "no_eligible_documents" if self.view.policy and not self.view.size else "empty_index"

    def provenance(self) -> dict[str, Any]:
        return {"encoder": self._encoder.described()}

    def warnings(self) -> list[str]:
        cut = self._chunks.cut
        notes = self._encoder.warnings() + self._cache.faults()
        if cut:
            notes.append(
                f"{len(cut):,} of {self.view.size:,} chunks, such as {self.view.chunk(cut[0]).id}, run past the "
                f"model's {self._encoder.max_tokens} tokens, and their ends were not encoded. Smaller chunks avoid "
                "this: see --chunk."
            )
        return notes


def _has_words(query: str) -> bool:
    """Stop words count: a model can read "to be or not to be"."""
    return any(character.isalnum() for character in query)


def _texts(view: LocalView) -> dict[int, str]:
    """What is encoded of each eligible chunk that is not blank, by number. They are read in the order of storage."""
    texts = {}
    for number in np.sort(view.numbers).tolist():
        chunk = view.chunk(number)
        title = chunk.document.title if view.settings.title_weight else ""
        if text := f"{title}\n{chunk.text}".strip():
            texts[number] = text
    return texts


def _stored_keys(snapshot: Snapshot) -> list[bytes]:
    """Of every chunk that the segments still hold. What this snapshot or policy hides, another may need."""
    whole = Snapshot(snapshot.settings, [Part(part.segment) for part in snapshot.parts])
    return [key_of(text) for text in _texts(LocalView(whole, NO_POLICY)).values()]


@dataclass(frozen=True, kw_only=True)
class DenseStage(Stage):
    model: str | None = argument(None, path=True)
    file: str | None = None
    pooling: str | None = None
    max_tokens: int = argument(0, fixed=True)
    query_prefix: str | None = None
    chunk_prefix: str | None = None

    def create(self, view: View, resources: Resources) -> Retriever:
        local = local_view(view, "a method with vectors")
        given: dict[str, Any] = {
            "pooling": self.pooling and self.pooling.lower(),
            "max_tokens": self.max_tokens or None,
        }
        given |= {"query_prefix": self.query_prefix, "chunk_prefix": self.chunk_prefix}
        given = {name: value for name, value in given.items() if value is not None}
        encoder: Encoder
        if self.model is not None or resources.encoder is None:
            encoder = load_encoder(DEFAULT_MODEL if self.model is None else self.model, self.file, given)
        elif given or self.file:
            raise InputError(f"{next(iter(given), 'file')} is for an ONNX model, and this index has its own encoder.")
        else:
            encoder = FunctionEncoder(resources.encoder)
        return Dense(local, encoder, _cache_for(encoder, local, resources))


def _cache_for(encoder: Encoder, view: LocalView, resources: Resources) -> VectorCache:
    folder = None
    if view.cache and encoder.identity:
        folder = view.cache / "vectors" / xxh3_64_hexdigest(encoder.identity.encode())
    # Indexes that differ only in their analyzer share their vectors. Those with other chunks would drop each other's.
    chunks = (view.settings.chunk, bool(view.settings.title_weight))
    cache: VectorCache = resources.cache.setdefault(
        (VectorCache, encoder.identity, folder, chunks), VectorCache(folder)
    )
    return cache
