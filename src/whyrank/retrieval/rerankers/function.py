"""A user's own reranker: a function from a query and texts to one score for each text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyrank.errors import InputError
from whyrank.index.view import View
from whyrank.retrieval.pipeline.parts import Reranker
from whyrank.retrieval.pipeline.stage import Stage, argument
from whyrank.retrieval.rerankers.scoring import PairScorer
from whyrank.retrieval.resources import Resources


@dataclass(frozen=True, kw_only=True)
class FunctionStage(Stage):
    depth: int = argument(50, fixed=True)
    weight: float = argument(1.0, tried=(0.2, 0.4, 0.6, 0.8, 1))

    def create(self, view: View, resources: Resources) -> Reranker:
        return FunctionReranker(view, resources, self)


class FunctionReranker(PairScorer):
    def __init__(self, view: View, resources: Resources, stage: FunctionStage) -> None:
        super().__init__(view, resources, stage.name, depth=stage.depth, weight=stage.weight)
        self._function = resources.rerankers[stage.name]

    def score(self, query: str, texts: list[str]) -> Sequence[float]:
        given, remedy = (
            self._function(query, list(texts)),
            "It must give one finite number for each text, in their order.",
        )
        try:
            scores = np.array(given if hasattr(given, "__len__") else list(given), float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The reranker {self.name} gave no list of numbers ({error}). {remedy}") from error
        if scores.shape not in ((len(texts),), (len(texts), 1)):
            raise InputError(f"The reranker {self.name} gave {scores.size} scores for {len(texts)} texts. {remedy}")
        if not np.isfinite(scores).all():
            raise InputError(f"The reranker {self.name} gave NaN or infinity. {remedy}")
        return [float(score) for score in scores.flat]
