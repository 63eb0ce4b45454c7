"""`adapted`: token means trained on the corpus alone, fused with BM25 and feedback. No labels and no download."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from whyrank.index.views.view import LocalView, View
from whyrank.scoring.arrays import Floats
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Retriever, local_view
from whyrank.search.stages.feedback import FeedbackConfig
from whyrank.search.stages.fusion import WEIGHTS_TRIED, fused_pair
from whyrank.search.stages.lexical import Bm25Config
from whyrank.search.stages.vector_retriever import VectorRetriever
from whyrank.vectors.exact import divisors, unit
from whyrank.vectors.learned.bags import chunk_bags
from whyrank.vectors.learned.corpus_model import corpus_model
from whyrank.vectors.learned.model import TokenMeans
from whyrank.vectors.learned.trainer import checked_seed
from whyrank.vectors.scan import ChunkVectors

_BLOCK_CHUNKS = 8192
_SHOWN_TOKENS = 10
_DOUBT_TOKENS = 20


def reliability(tokens: Floats) -> Floats:
    """The length of a chunk's vector. A mean of few tokens is noisy, and would reach a high cosine by chance.

    >>> reliability(np.array([0, 5, 20])).round(4).tolist()
    [0.0, 0.4472, 0.7071]
    """
    return np.asarray(np.sqrt(tokens / (tokens + _DOUBT_TOKENS)))


class CorpusMeans(VectorRetriever):
    """The model is trained when it is first needed, so that a wrong argument is refused at once."""

    label = "token means"
    formula = f"{VectorRetriever.formula} × √(n / (n + {_DOUBT_TOKENS})), for a chunk of n known tokens"
    view: LocalView

    def __init__(self, view: View, seed: int) -> None:
        super().__init__(local_view(view, "the method adapted"))
        self._seed = checked_seed(seed)

    @cached_property
    def model(self) -> TokenMeans:
        return corpus_model(self.view, self._seed)

    @cached_property
    def vectors(self) -> ChunkVectors:
        bags = chunk_bags(self.view, self.view.numbers, self.model.rows)
        vectors = np.empty((self.view.size, self.model.dim), np.float32)
        for start in range(0, self.view.size, _BLOCK_CHUNKS):
            block = bags[start : start + _BLOCK_CHUNKS]
            directions = unit(block @ self.model.table)  # A sum points the same way as its mean.
            vectors[start : start + _BLOCK_CHUNKS] = directions * reliability(block.sum(axis=1))[:, None]
        return ChunkVectors.of(self.view, vectors)

    def query_vectors(self, queries: Sequence[str]) -> Floats:
        return unit(np.array([self.model.mean(self.view.settings.analyzer.counts(query)) for query in queries]))

    def steps(self, query: str, number: int) -> tuple[str, ...]:
        model, chunk = self.model, self.vectors.rows(np.array([number]))[0]
        counts = self.view.settings.analyzer.counts(query)
        length = float(divisors(model.mean(counts))[0])
        parts = {token: share * model.vector(token) @ chunk / length for token, share in model.shares(counts).items()}
        largest = sorted(parts, key=lambda token: -abs(parts[token]))[:_SHOWN_TOKENS]
        shown = [f"{token} {parts[token]:+.4f}" for token in largest] + ["…"] * (len(parts) > len(largest))
        return (
            f"each vector is a mean of token vectors, from model {model.hash}, trained on the eligible chunks",
            f"√(n / (n + {_DOUBT_TOKENS})) = {np.linalg.norm(chunk):.4f}",
            f"before feedback the score was {sum(parts.values()):.4f}, by query token: {', '.join(shown) or 'none'}",
        )

    def provenance(self) -> dict[str, Any]:
        return {"model_hash": self.model.hash}


@dataclass(frozen=True, kw_only=True)
class _TokenMeansStage(StageConfig):
    seed: int

    def create(self, view: View, resources: Resources) -> Retriever:
        return CorpusMeans(view, self.seed)


@dataclass(frozen=True, kw_only=True)
class AdaptedConfig(Bm25Config):
    weight: float = argument(0.5, tried=WEIGHTS_TRIED)
    feedback: int = FeedbackConfig.chunks
    seed: int = argument(0, fixed=True)

    def expanded(self) -> Sequence[StageConfig]:
        fused = fused_pair(self.alone(), _TokenMeansStage(name="token means", seed=self.seed), self.weight, "zscore")
        return (*self.rewriters(), FeedbackConfig(name="feedback", chunks=self.feedback), fused)
