"""`hybrid`: the short name of `feedback | fuse(bm25, dense)`."""

from collections.abc import Sequence
from dataclasses import dataclass

from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.stages.dense import DenseConfig
from whyrank.search.stages.feedback import Rm3Config
from whyrank.search.stages.fusion import WEIGHTS_TRIED, fused_pair


@dataclass(frozen=True, kw_only=True)
class HybridConfig(Rm3Config, DenseConfig):
    weight: float = argument(0.6, tried=WEIGHTS_TRIED)
    fusion: str = "minmax"
    share: float = 0.3  # Below rm3's: the vector side already finds related words, and this one is for exact ones.
    vector_share: float = 0.5
    max_tokens: int = 0  # Unlike that of `dense`, a web request may set it.

    def expanded(self) -> Sequence[StageConfig]:
        dense = DenseConfig(name="dense", **self.shared_with(DenseConfig))
        fused = fused_pair(self.alone(), dense, self.weight, self.fusion)
        return (*self.rewriters(), self.feeding_back(self.vector_share), fused)
