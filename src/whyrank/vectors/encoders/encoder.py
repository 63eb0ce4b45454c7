"""What `dense` asks of an encoder, and the encoder that wraps a program's own functions or model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from whyrank.errors import InputError
from whyrank.index.settings import Settings
from whyrank.model import Chunk
from whyrank.scoring.arrays import Floats
from whyrank.vectors.exact import unit

# The forms in which a program gives its own encoder: a function, a pair of them, or another library's model.

Encode = Callable[[list[str]], Any]  # From texts to one vector for each: an array, or lists of numbers.


_UNRELATED = (
    "how do I renew a passport",
    "who won the chess final",
    "python sort a list",
    "Simmer the onions in butter until they are soft, then add the stock.",
    "The glacier has retreated by two kilometres since it was first surveyed.",
    "A violin has four strings, which are tuned in fifths.",
)
_MOST_UNRELATED = 0.9  # An encoder that finds those more alike than this says nothing of support.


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


def model_text(chunk: Chunk, settings: Settings) -> str:
    """What a model reads of a chunk."""
    lead = (chunk.lead or chunk.document.title) if settings.title_weight else ""
    return f"{lead}\n{chunk.text}".strip()


class Encoded(NamedTuple):
    vector: Floats  # In float32, exactly as a cache gives it back. Of length 1 where the similarity is the cosine.
    cut: bool = False  # Whether the text ran past the model's limit.


class Encoder(ABC):
    name: str
    identity: str | None  # Equal only where the chunks' vectors are. None keeps them out of a saved index.
    max_tokens: int | None = None
    similarity = "cosine"  # Or dot, euclidean or manhattan.

    @abstractmethod
    def chunks(self, texts: Sequence[str]) -> list[Encoded]: ...

    @abstractmethod
    def query(self, text: str) -> Encoded: ...

    @abstractmethod
    def described(self) -> dict[str, Any]: ...

    @cached_property
    def unrelated_cosine(self) -> float | None:
        """What this model gives texts that have nothing in common: about 0 for some, and 0.7 for others."""
        try:
            queries = unit(np.array([self.query(text).vector for text in _UNRELATED[:3]]))
            chunks = unit(np.array([each.vector for each in self.chunks(_UNRELATED[3:])]))
            floor = float((queries[:, None] * chunks).sum(axis=-1).mean())
        except Exception:  # A program's function may only look up vectors that it computed elsewhere.
            return None
        return floor if floor < _MOST_UNRELATED else None

    def parts(self, text: str, *, query: bool) -> list[str]:
        """The text, in pieces that each are read to the end."""
        return [text]

    def script_warnings(self, chunks: Sequence[str]) -> list[str]:
        """If the model is for English, and these texts are in another script."""
        return []

    def warnings(self) -> list[str]:
        return []


class WholeTexts(Encoder):
    """Reads a text that is too long for the model in parts, and gives the mean of their vectors."""

    def __init__(self, encoder: Encoder) -> None:
        self.inner, self.name, self.similarity = encoder, encoder.name, encoder.similarity
        self.identity, self.max_tokens = encoder.identity and f"{encoder.identity} whole", encoder.max_tokens

    def chunks(self, texts: Sequence[str]) -> list[Encoded]:
        parts = [self.parts(text, query=False) for text in texts]
        encoded = iter(self.inner.chunks([part for own in parts for part in own]))
        return [self._mean(list(islice(encoded, len(own)))) for own in parts]

    def query(self, text: str) -> Encoded:
        return self._mean(list(map(self.inner.query, self.parts(text, query=True))))

    def _mean(self, parts: list[Encoded]) -> Encoded:
        if len(parts) == 1:
            return parts[0]
        mean = np.mean([part.vector for part in parts], axis=0, dtype=np.float64)
        return Encoded(checked_vectors([mean], 1, self.name, self.similarity)[0], any(part.cut for part in parts))

    def parts(self, text: str, *, query: bool) -> list[str]:
        return self.inner.parts(text, query=query)

    def described(self) -> dict[str, Any]:
        return self.inner.described()

    def script_warnings(self, chunks: Sequence[str]) -> list[str]:
        return self.inner.script_warnings(chunks)

    def warnings(self) -> list[str]:
        return self.inner.warnings()


class FunctionEncoder(Encoder):
    """Nothing tells whether it is the one that an earlier process had, unless it carries a `cache_key`."""

    def __init__(self, given: Any) -> None:
        self._queries, self._chunks, self.similarity = encoding_of(given)
        named = given[1] if isinstance(given, tuple | list) else given
        key = getattr(named, "cache_key", None)
        self.name = str(key or getattr(named, "__name__", type(named).__name__))
        self.identity, self._given = None, given
        if callable(getattr(given, "tokenizer", None)):  # A SentenceTransformer, which would cut a text silently.
            self.max_tokens = getattr(given, "max_seq_length", None)
        if key:
            self.identity = f"function {key}" if self.similarity == "cosine" else f"{self.similarity} function {key}"

    def chunks(self, texts: Sequence[str]) -> list[Encoded]:
        return self._encoded(self._chunks, list(texts))

    def query(self, text: str) -> Encoded:
        return self._encoded(self._queries, [text])[0]

    def parts(self, text: str, *, query: bool) -> list[str]:
        if not self.max_tokens:
            return [text]
        prompt = max(filter(None, getattr(self._given, "prompts", {}).values()), key=len, default="")
        return parts_by_tokenizer(text, self._given.tokenizer, prompt, self.max_tokens)

    def _encoded(self, encode: Encode, texts: list[str]) -> list[Encoded]:
        count = len(texts)
        return list(map(Encoded, checked_vectors(encode(texts), count, self.name, self.similarity)))

    def described(self) -> dict[str, Any]:
        return {"function": self.name}


def parts_by_tokenizer(text: str, tokenizer: Any, prompt: str, max_tokens: int) -> list[str]:
    """For a tokenizer of the transformers library."""
    from whyrank.vectors.encoders.windows import even_parts

    def size(part: str, *, marks: bool = False) -> int:
        return len(tokenizer(part, add_special_tokens=marks, verbose=False)["input_ids"])

    return even_parts(text, max(1, max_tokens - size(prompt, marks=True)), size)


def checked_vectors(given: Any, texts: int, name: str, similarity: str = "cosine") -> Floats:
    """An encoder's output, as it is stored."""
    remedy = "It must give one vector of finite numbers for each text, all of one length."
    try:
        vectors = np.asarray(given if hasattr(given, "__len__") else list(given), np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The encoder {name} gave no table of numbers ({error}). {remedy}") from error
    if vectors.ndim != 2 or len(vectors) != texts or not vectors.shape[1]:
        raise InputError(f"The encoder {name} gave the shape {vectors.shape} for {texts} texts. {remedy}")
    if not np.isfinite(vectors).all():
        raise InputError(f"The encoder {name} gave NaN or infinity. {remedy}")
    return (unit(vectors) if similarity == "cosine" else vectors).astype(np.float32)
