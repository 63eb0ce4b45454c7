"""`hybrid`: BM25 and `dense`, fused, with feedback."""

from whyrank.index.view import View
from whyrank.retrieval.method import Method
from whyrank.retrieval.methods.fusion import Fusion
from whyrank.retrieval.methods.lexical import bm25
from whyrank.retrieval.resources import Resources
from whyrank.retrieval.rewriters.feedback import Feedback
from whyrank.retrieval.vectors.dense import dense
from whyrank.scoring.weightings import Bm25


def hybrid(
    view: View,
    resources: Resources,
    *,
    weight: float = 0.6,
    fusion: str = "minmax",
    feedback: int = Feedback.chunks,
    terms: int = Feedback.terms,
    share: float = 0.3,  # Below rm3's: the vector side already finds related words, and this one is for exact ones.
    vector_share: float = 0.5,
    k1: float = Bm25.k1,
    b: float = Bm25.b,
    synonyms: str | None = None,
    model: str | None = None,
    file: str | None = None,
    pooling: str | None = None,
    max_tokens: int = 0,
    query_prefix: str | None = None,
    chunk_prefix: str | None = None,
) -> Method:
    taken, lexical = Feedback(chunks=feedback, terms=terms, share=share), bm25(view, k1=k1, b=b, synonyms=synonyms)
    vector = dense(
        view,
        resources,
        model=model,
        file=file,
        pooling=pooling,
        max_tokens=max_tokens,
        query_prefix=query_prefix,
        chunk_prefix=chunk_prefix,
    )
    return Fusion(lexical, vector, weight=weight, fusion=fusion, feedback=taken, vector_share=vector_share)
