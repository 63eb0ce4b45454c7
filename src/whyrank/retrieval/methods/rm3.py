"""`rm3`: the short name of `feedback | bm25`."""

from collections.abc import Sequence
from dataclasses import dataclass

from whyrank.retrieval.methods.lexical import Bm25Stage
from whyrank.retrieval.pipeline.stage import Stage
from whyrank.retrieval.rewriters.feedback import FeedbackStage


@dataclass(frozen=True, kw_only=True)
class Rm3Stage(Bm25Stage):
    feedback: int = FeedbackStage.chunks
    terms: int = FeedbackStage.terms
    share: float = FeedbackStage.share

    def expanded(self) -> Sequence[Stage]:
        return (*self.rewriters(), self.feeding_back(0.0), self.alone())

    def feeding_back(self, vector_share: float) -> Stage:
        return FeedbackStage(
            name="feedback", chunks=self.feedback, terms=self.terms, share=self.share, vector_share=vector_share
        )
