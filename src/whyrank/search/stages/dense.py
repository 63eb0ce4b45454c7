"""`dense`: chunks ranked by the cosine of their vector and the query's. `hybrid` fuses that with `rm3`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from whyrank.errors import InputError
from whyrank.index.settings import Settings
from whyrank.index.views.view import LocalView, View
from whyrank.model import Arithmetic
from whyrank.scoring.arrays import Floats, Scored
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker, Retriever
from whyrank.search.stages.exact import ExactConfig
from whyrank.search.stages.feedback import Rm3Config
from whyrank.search.stages.fusion import WEIGHTS_TRIED, fused_pair
from whyrank.search.stages.vector_retriever import VectorIndex, VectorRetriever, top_k_batches
from whyrank.vectors import approximate
from whyrank.vectors.encoders.encoder import Encoder, FunctionEncoder, WholeTexts, model_text
from whyrank.vectors.encoders.hub import DEFAULT_MODEL
from whyrank.vectors.encoders.influence import encoder_influences
from whyrank.vectors.encoders.loading import load_encoder
from whyrank.vectors.exact import unit
from whyrank.vectors.scan import DISTANCES, ChunkVectors, DistantVectors
from whyrank.vectors.store.cache import FOLDER, VectorCache, one_width
from whyrank.vectors.store.precomputed import Precomputed, stamp_of

if TYPE_CHECKING:
    from whyrank.cluster.inventory import OwnVectors
    from whyrank.vectors.published import PublishedVectors


@dataclass(frozen=True, kw_only=True)
class EncoderStage(StageConfig):
    model: str | None = argument(None, path=True)
    file: str | None = None
    bits: int = argument(0, fixed=True)
    pooling: str | None = None
    max_tokens: int = argument(0, fixed=True)
    query_prefix: str | None = None
    chunk_prefix: str | None = None

    def encoder(self, settings: Settings, resources: Resources) -> Encoder:
        encoder = self._named(resources)
        return WholeTexts(encoder) if encoder.max_tokens and not _of_earlier_release(settings) else encoder

    def _named(self, resources: Resources) -> Encoder:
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


def _of_earlier_release(settings: Settings) -> bool:
    """Such an index ranks as it did: a long text is cut short, and `hybrid` lifts no exact match."""
    return not (settings.chunker.leads or settings.recipe.name.startswith("auto"))


SEARCHES = ("exact", "approximate")

_REMEMBERED_QUERIES = 2048
_SAMPLED_CHUNKS = 32


class Dense(VectorRetriever):
    """What is the same wherever the chunks' vectors are kept."""

    label = "dense"

    def __init__(self, view: View, encoder: Encoder, *, approximate: bool) -> None:
        super().__init__(view)
        self.encoder, self.approximate = encoder, approximate
        self._query = lru_cache(maxsize=_REMEMBERED_QUERIES)(encoder.query)
        if encoder.similarity == "dot":
            self.formula = "the dot product of the query's vector and the chunk's"
        elif encoder.similarity in DISTANCES:
            self.formula = f"minus the {encoder.similarity} distance of the query's vector and the chunk's"
            self.by_distance = True
            if approximate:
                raise InputError(
                    f"{encoder.name} ranks by the {encoder.similarity} distance, which needs search=exact."
                )

    def query_vectors(self, queries: Sequence[str]) -> Floats:
        rows = np.zeros((len(queries), self.vectors.width), np.float32)
        for row, query in enumerate(queries):
            if _has_words(query) and rows.size:
                vector = self._query(query).vector
                if len(vector) != rows.shape[1]:
                    self.refuse_width(len(vector))
                rows[row] = vector
        return rows

    def refuse_width(self, width: int) -> None:
        one_width({width, self.vectors.width}, self.encoder.name)

    def published(self) -> "OwnVectors | None":
        """What a publish takes along."""
        return None

    def copy_to(self, view: LocalView) -> None:
        """Give a saved copy of the index the vectors that have been encoded."""

    def floor(self) -> float:
        return max(self.encoder.unrelated_cosine or 0.0, 0.0) if self.encoder.similarity == "cosine" else 0.0

    def similarity(self, text: str, number: int) -> float | None:
        """The cosine of a text and a chunk, scaled so that unrelated texts have 0 with any model."""
        if (floor := self.encoder.unrelated_cosine) is None:
            return None
        query, chunk = unit(self.query_vectors([text])[0]), unit(self.vectors.rows(np.array([number]))[0])
        return (math.fsum((query * chunk).tolist()) - floor) / (1 - floor)

    def origin(self) -> str:
        return f"both vectors are from {self.encoder.name}"

    def steps(self, query: str, number: int) -> tuple[str, ...]:
        cuts = {"query": _has_words(query) and self._query(query).cut, "chunk": self.vectors.cut(np.array([number]))[0]}
        limit = self.encoder.max_tokens
        notes = (f"the model read only the first {limit} tokens of the {what}" for what, cut in cuts.items() if cut)
        return (self.origin(), *notes)

    def details(self, query: Query, number: int) -> Arithmetic | None:
        if not _has_words(query.text):
            return None
        return encoder_influences(self.label, self.encoder, query.text, self.view.chunk(number), self.view.settings)

    def reason(self, query: Query) -> str:
        if not _has_words(query.text):
            return "empty_query"
        if not self.vectors.empty:
            return "no_known_terms"  # The encoder gave the query a vector of zeros.
        return "no_eligible_documents" if self.view.policy and not self.view.size else "empty_index"

    def provenance(self) -> dict[str, Any]:
        return {"encoder": self.encoder.described()}

    def warnings(self) -> list[str]:
        cut, first = self.vectors.cut_short()
        notes = list(self.encoder.warnings())
        if cut:
            notes.append(
                f"{cut:,} of {self.view.size:,} chunks, such as {self.view.chunk(first).id}, run past the "
                f"model's {self.encoder.max_tokens} tokens, and their ends were not encoded. Index again with "
                "--chunk auto, and all is read."
            )
        if self.approximate:
            notes.append("This search is approximate: the scores are exact, but a better chunk may have been missed.")
        return notes


class LocalDense(Dense):
    view: LocalView

    def __init__(
        self,
        view: LocalView,
        encoder: Encoder,
        cache: VectorCache,
        precomputed: Precomputed | None,
        *,
        approximate: bool,
    ) -> None:
        super().__init__(view, encoder, approximate=approximate)
        self._cache, self.precomputed = cache, precomputed

    @cached_property
    def vectors(self) -> VectorIndex:
        if self.by_distance:
            return DistantVectors(self.stored, self.encoder.similarity)
        if not self.approximate:
            return self.stored
        approximate.library()  # Before any long encoding.
        return approximate.ApproximateVectors(self.view, self.stored.blocks, self._cache.storage)

    @cached_property
    def stored(self) -> ChunkVectors:
        return ChunkVectors(self.view, self._cache.blocks(self.view, self.encoder, self.precomputed))

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        if not isinstance(vectors := self.vectors, approximate.ApproximateVectors):
            return super().rank(queries, k, threads)
        return [vectors.top(query, k) for batch in top_k_batches(queries, self.view) for query in self.asked(batch)]

    def prepare(self) -> None:
        """Encode what has no vector yet and, for approximate search, group the vectors."""
        if isinstance(vectors := self.vectors, approximate.ApproximateVectors):
            _ = vectors.listed

    def copy_to(self, view: LocalView) -> None:
        if (folder := _folder_for(self.encoder, None, view)) and not self.precomputed:
            VectorCache(folder).take(view, self._cache.blocks(self.view, None))

    def published(self) -> "OwnVectors | None":
        from whyrank.cluster.inventory import OwnVectors
        from whyrank.cluster.layout import VectorsEntry

        encoder, vectors, given = self.encoder, self.stored, self.precomputed
        if vectors.empty:
            return None
        if self.by_distance:
            raise InputError(f"A cluster cannot rank by the {encoder.similarity} distance, which {encoder.name} needs.")
        # Nothing tells which model made precomputed vectors.
        name, identity = (given.path.name, None) if given else (encoder.name, _published_identity(encoder))
        return OwnVectors(VectorsEntry(name, identity, vectors.width, self.approximate), vectors.rows, vectors.cut)

    def refuse_width(self, width: int) -> None:
        if self.precomputed:
            self.precomputed.check(width)
        super().refuse_width(width)

    def origin(self) -> str:
        if self.precomputed is None:
            return super().origin()
        return f"the chunks' vectors are from {self.precomputed.path.name}, and any others from {self.encoder.name}"

    def details(self, query: Query, number: int) -> Arithmetic | None:
        return None if self.precomputed else super().details(query, number)

    def provenance(self) -> dict[str, Any]:
        return super().provenance() | ({"vectors_sha256": self.precomputed.sha256} if self.precomputed else {})

    def outdated(self) -> bool:
        return self.precomputed is not None and self.precomputed.stamp != stamp_of(self.precomputed.path)

    def warnings(self) -> list[str]:
        notes, view = super().warnings() + self._cache.faults(), self.view
        numbers = np.flatnonzero(view.eligible)[:: view.size // _SAMPLED_CHUNKS + 1].tolist()
        notes += self.encoder.script_warnings([model_text(view.chunk(number), view.settings) for number in numbers])
        if given := self.precomputed:
            if unfound := view.size - self.stored.bounds[-1]:
                notes.append(
                    f"{unfound:,} of {view.size:,} chunks have no text, or a vector of zeros in {given.path.name}, "
                    "so no vector search finds them."
                )
            if given.lacking:
                notes.append(
                    f"{given.path.name} has no vector for {given.lacking:,} of the chunks, or one for an "
                    f"earlier text, so {self.encoder.name} encodes those."
                )
        return list(dict.fromkeys(notes))


class PublishedDense(Dense):
    def __init__(self, view: View, encoder: Encoder, vectors: "PublishedVectors") -> None:
        super().__init__(view, encoder, approximate=vectors.approximate)
        self._vectors, self._entry = vectors, vectors.entry
        if self._entry.identity not in (None, _published_identity(encoder)):
            raise InputError(
                f"This index was published with the encoder {self._entry.encoder}, and the method's, {encoder.name}, "
                "is another or has other settings. Give the arguments that `publish --method` had, or publish again."
            )

    @property
    def vectors(self) -> VectorIndex:
        return self._vectors

    def refuse_width(self, width: int) -> None:
        raise InputError(
            f"This index was published with vectors of {self._entry.width} numbers, from {self._entry.encoder}, and "
            f"{self.encoder.name} gives the query {width}. Name the model that made them."
        )


def _published_identity(encoder: Encoder) -> str | None:
    return encoder.identity and xxh3_64_hexdigest(encoder.identity.encode())


def _has_words(query: str) -> bool:
    """Stop words count: a model can read "to be or not to be"."""
    return any(character.isalnum() for character in query)


@dataclass(frozen=True, kw_only=True)
class DenseConfig(EncoderStage):
    search: str = "exact"
    vectors: str | None = argument(None, path=True)

    def exact(self) -> StageConfig:
        return replace(self, search="exact")

    def create(self, view: View, resources: Resources) -> Retriever:
        if self.search.lower() not in SEARCHES:
            raise InputError(f'search must be {" or ".join(SEARCHES)}, not "{self.search[:200]}".')
        approximately = self.search.lower() == "approximate"
        if not view.local:
            from whyrank.vectors.published import PublishedVectors

            vectors = PublishedVectors(view, approximate=approximately)  # Before a model is fetched in vain.
            return PublishedDense(view, self.encoder(view.settings, resources), vectors)
        view = view.local
        encoder, file = self.encoder(view.settings, resources), Path(self.vectors).absolute() if self.vectors else None
        cache = _cache_for(encoder, file, view, resources)
        precomputed = cache.precomputed(file, normalise=encoder.similarity == "cosine") if file else None
        return LocalDense(view, encoder, cache, precomputed, approximate=approximately)


class _Cache(VectorCache):
    _precomputed: Precomputed | None = None

    def precomputed(self, file: Path, *, normalise: bool) -> Precomputed:
        if self._precomputed is None or self._precomputed.stamp != stamp_of(file):
            self._precomputed = Precomputed(file, self.storage, normalise=normalise)
        return self._precomputed


def _folder_for(encoder: Encoder, file: Path | None, view: LocalView) -> Path | None:
    if not (view.cache and encoder.identity):
        return None
    identity = f"{encoder.identity} {file.name!a}" if file else encoder.identity
    return view.cache / FOLDER / xxh3_64_hexdigest(identity.encode())


def _cache_for(encoder: Encoder, file: Path | None, view: LocalView, resources: Resources) -> _Cache:
    folder = _folder_for(encoder, file, view)
    # Indexes that differ only in their analyzer share their vectors. Those with other chunks would drop each other's.
    chunks = (view.settings.chunk, bool(view.settings.title_weight))
    cache: _Cache = resources.cache.setdefault((VectorCache, encoder.identity, file, folder, chunks), _Cache(folder))
    return cache


# `hybrid`: the short name of `feedback | fuse(bm25, dense)`.


class _Unchanged(Reranker):
    def reorder(self, query: Query, hits: Scored) -> Scored:
        return hits


class _ExactIfNew(ExactConfig):
    def create(self, view: View, resources: Resources) -> Reranker:
        return _Unchanged(view) if _of_earlier_release(view.settings) else super().create(view, resources)


@dataclass(frozen=True, kw_only=True)
class HybridConfig(Rm3Config, DenseConfig):
    weight: float = argument(0.6, tried=WEIGHTS_TRIED)
    fusion: str = "minmax"
    share: float = 0.3  # Below rm3's: the vector side already finds related words, and this one is for exact ones.
    vector_share: float = 0.5

    def expanded(self) -> Sequence[StageConfig]:
        dense = DenseConfig(name="dense", **self.shared_with(DenseConfig))
        fused = fused_pair(self.alone(), dense, self.weight, self.fusion)
        return (*self.rewriters(), self.feeding_back(self.vector_share), fused, _ExactIfNew(name="exact"))
