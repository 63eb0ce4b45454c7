"""`rerank`: a cross-encoder reads the query beside each of the first hits, and scores them again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from whyrank.index.views.view import View
from whyrank.model import Arithmetic, Chunk
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.history import with_subject
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker
from whyrank.search.stages.rescoring import PairScorer, check_blend
from whyrank.vectors.encoders.cross_encoder import CrossEncoder
from whyrank.vectors.encoders.encoder import model_text
from whyrank.vectors.encoders.hub import DEFAULT_RERANKER
from whyrank.vectors.encoders.influence import influences
from whyrank.vectors.encoders.loading import load_cross_encoder


@dataclass(frozen=True, kw_only=True)
class RerankConfig(StageConfig):
    depth: int = argument(10, fixed=True)
    weight: float = argument(0.5, tried=(0.2, 0.35, 0.5, 0.75, 1))
    model: str | None = argument(None, path=True)
    file: str | None = None
    bits: int = argument(0, fixed=True)
    max_tokens: int = argument(0, fixed=True)

    def create(self, view: View, resources: Resources) -> Reranker:
        check_blend(self.depth, self.weight)  # Before any download.
        name = DEFAULT_RERANKER if self.model is None else self.model
        return Rerank(view, resources, load_cross_encoder(name, self.file, self.max_tokens, self.bits), self)


class Rerank(PairScorer):
    def __init__(self, view: View, resources: Resources, model: CrossEncoder, stage: RerankConfig) -> None:
        super().__init__(view, resources, model.identity, depth=stage.depth, weight=stage.weight)
        self._model = model

    def score(self, query: str, texts: list[str]) -> Sequence[float]:
        return self._model.scores(query, texts)

    def text_of(self, chunk: Chunk) -> str:
        return model_text(chunk, self.view.settings)

    def details(self, query: Query, number: int) -> Arithmetic:
        chunk, asked = self.view.chunk(number), with_subject(self.view.settings.analyzer, query)
        whole = self.text_of(chunk)
        (windows,) = self._model.windows(asked, [whole])
        start, end = max(windows, key=lambda window: window.score).span
        text, title = whole[start:end], len(whole) - len(chunk.text.strip())
        found = influences(
            self.name,
            asked,
            text,
            lambda queries: [self._model.scores(each, [text])[0] for each in queries],
            lambda texts: self._model.scores(asked, texts),
            title=max(0, title - start),
        )
        steps = [f"{self.name} is the cross-encoder {self._model.name}"]
        if len(windows) > 1:
            scores = ", ".join(f"{window.score:.4f}" for window in windows)
            steps.append(f"the passage was read in {len(windows)} windows, and the best counts: {scores}")
        if self._model.read_of(asked) != asked:
            steps.append("the query is too long for the model, and its end was not read")
        return replace(found, steps=(*steps, *found.steps))

    def provenance(self) -> dict[str, Any]:
        return {"reranker": self._model.described}
