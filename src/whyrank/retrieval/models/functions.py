"""The forms in which a program gives its own encoder: a function, a pair of them, or another library's model."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from whyrank.errors import InputError

Encode = Callable[[list[str]], Any]  # From texts to one vector for each: an array, or lists of numbers.


class Encoding(NamedTuple):
    queries: Encode
    chunks: Encode
    similarity: str = "cosine"


def encoding_of(given: Any) -> Encoding:
    """Libraries are told by their classes' names, so that none is imported. Their models can be called, but not so."""
    classes = {kind.__name__ for kind in type(given).__mro__}
    if "SentenceTransformer" in classes:
        calls = (getattr(given, f"encode_{side}", given.encode) for side in ("query", "document"))
        queries, chunks = (partial(call, show_progress_bar=False) for call in calls)
        return Encoding(queries, chunks, getattr(given, "similarity_fn_name", None) or "cosine")
    if "BaseEmbedding" in classes and hasattr(given, "get_query_embedding"):  # LlamaIndex.
        return Encoding(lambda texts: list(map(given.get_query_embedding, texts)), given.get_text_embedding_batch)
    if "CrossEncoder" in classes:
        raise InputError("encoder is a cross-encoder, which gives no vector. Name its model in rerank(model=NAME).")
    if callable(given):
        return Encoding(given, given)
    if hasattr(given, "embed_query") and hasattr(given, "embed_documents"):  # LangChain.
        return Encoding(lambda texts: list(map(given.embed_query, texts)), given.embed_documents)
    if hasattr(given, "encode_query") and hasattr(given, "encode_document"):
        return Encoding(given.encode_query, given.encode_document)
    if isinstance(given, tuple | list) and len(given) == 2 and all(map(callable, given)):
        return Encoding(*given)
    raise InputError(
        "encoder must be a function from texts to vectors, a pair of them (for queries, then for chunks), or a model "
        'of Sentence Transformers, LangChain or LlamaIndex. Name a model as "dense(model=NAME)".'
    )
