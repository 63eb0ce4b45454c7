"""Where `dense` finds its encoder."""

from whyrank.retrieval.models.loading import load_encoder

__all__ = ["load_encoder"]
