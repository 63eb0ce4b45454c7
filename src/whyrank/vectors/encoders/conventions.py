"""How a model was trained to be used: its pooling, its prefixes, its length limit and its measure of similarity."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct

from whyrank.errors import InputError
from whyrank.scoring.arrays import Floats
from whyrank.vectors.encoders.hub import ModelFiles, read_json

# From one text's token vectors to one vector. The first `skipped` of them, a prompt's, take no part.
POOLINGS: dict[str, Callable[[Floats, int], Floats]] = {
    "mean": lambda tokens, skipped: tokens[skipped:].mean(axis=0),
    "cls": lambda tokens, skipped: tokens[skipped],
    "max": lambda tokens, skipped: tokens[skipped:].max(axis=0),
    "last": lambda tokens, skipped: tokens[-1],
    "mean_sqrt_len": lambda tokens, skipped: tokens[skipped:].sum(axis=0) / np.sqrt(len(tokens) - skipped),
    "weightedmean": lambda tokens, skipped: np.average(tokens[skipped:], 0, np.arange(skipped, len(tokens)) + 1),
}
# In the order in which Sentence Transformers joins several.
_POOLING_NAMES = {"cls_token": "cls", "max_tokens": "max", "mean_tokens": "mean"}
_POOLING_NAMES |= {"mean_sqrt_len_tokens": "mean_sqrt_len", "weightedmean_tokens": "weightedmean", "lasttoken": "last"}
_PROMPTS = {"query_prefix": ("query",), "chunk_prefix": ("document", "passage", "corpus")}
# Of a query's vector and one or many chunks'. Those of `cosine` have length 1 already.
SIMILARITIES: dict[str, Callable[[Floats, Floats], Any]] = {
    "cosine": lambda query, chunks: np.multiply(query, chunks, dtype=float).sum(axis=-1),
    "dot": lambda query, chunks: np.multiply(query, chunks, dtype=float).sum(axis=-1),
    "euclidean": lambda query, chunks: -np.sqrt(np.square(np.subtract(query, chunks, dtype=float)).sum(axis=-1)),
    "manhattan": lambda query, chunks: -np.abs(np.subtract(query, chunks, dtype=float)).sum(axis=-1),
}
ROBERTAS = ("xlm-roberta", "roberta", "camembert")  # They count positions from after the padding token's id.

# What a model's authors state, but its ONNX export or its own files leave out.
_STATED: dict[str, dict[str, Any]] = {
    r"all-MiniLM-L6-v2": {"pooling": "mean", "max_tokens": 256},
    r"(multilingual-)?e5-(small|base|large)(-v2)?": {
        "pooling": "mean",
        "query_prefix": "query: ",
        "chunk_prefix": "passage: ",
    },
    r"bge-(small|base|large)-en(-v1\.5)?": {
        "pooling": "cls",
        "query_prefix": "Represent this sentence for searching relevant passages: ",
    },
}
# Sentence Transformers reads the first of these that a model has, as in sentence_bert_config.json.
_FAMILIES = ("bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet")
_USUAL_TOKENS = 512
_MOST_TOKENS = 1_000_000  # Tokenizers write "no limit" as a huge number.


class Module(Struct, frozen=True):
    """One layer of a Sentence Transformers model."""

    type: str
    path: str = ""

    @property
    def kind(self) -> str:
        return self.type.rpartition(".")[2]


class Conventions(Struct, frozen=True, kw_only=True):
    pooling: str | None = None  # None where nothing says. Several are joined by +.
    max_tokens: int = _USUAL_TOKENS  # The model's own marks and the prefix count.
    query_tokens: int | None = None  # Where a query has a limit of its own.
    query_prefix: str = ""
    chunk_prefix: str = ""
    lower_case: bool = False
    pool_prefix: bool = True  # Whether the prefix's tokens take part in the pooling.
    similarity: str = "cosine"
    dimensions: int | None = None  # Only so many of a vector's first coordinates are kept.
    later_layers: tuple[Module, ...] = ()  # Those after the pooling.


class Config(Struct):
    """The fields that we read, from whichever of a model's files holds them."""

    origin: str = msgspec.field(name="_name_or_path", default="")
    model_type: str = ""
    architectures: list[str] | None = None
    pad_token_id: int | None = 1
    max_position_embeddings: int | None = None
    model_max_length: float | None = None
    max_seq_length: int | None = None
    query_length: int | None = None
    document_length: int | None = None
    do_lower_case: bool = False
    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None
    similarity_fn_name: str | None = None
    truncate_dim: int | None = None

    @property
    def first_position(self) -> int:
        return (self.pad_token_id or 0) + 1 if self.model_type in ROBERTAS else 0


def read_config(files: ModelFiles, name: str = "config") -> Config:
    return read_json(files.folder / f"{name}.json", Config, Config())


def read_modules(files: ModelFiles) -> list[Module]:
    return read_json(files.folder / "modules.json", list[Module], [])


def is_cross_encoder(files: ModelFiles) -> bool:
    """Whether the model scores a pair of texts, where an encoder gives a vector for one."""
    if read_config(files, "config_sentence_transformers").model_type == "CrossEncoder":
        return True
    classifies = any(name.endswith("ForSequenceClassification") for name in read_config(files).architectures or ())
    return classifies and not any(module.kind == "Pooling" for module in read_modules(files))


def read_conventions(files: ModelFiles, given: dict[str, Any]) -> Conventions:
    """The user's arguments come first, then the model's files, then what its authors state."""
    model, tokenizer, usage = (
        read_config(files, name) for name in ("config", "tokenizer_config", "config_sentence_transformers")
    )
    sentences = (read_config(files, f"sentence_{family}_config") for family in _FAMILIES)
    sentence = next((config for config in sentences if config != Config()), Config())
    modules = read_modules(files)
    positions = (model.max_position_embeddings or _MOST_TOKENS) - model.first_position
    lengths = [int(n) for n in (positions, tokenizer.model_max_length) if n and 0 < n < _MOST_TOKENS / 2]
    folder = next((module.path for module in modules if module.kind == "Pooling"), "1_Pooling")
    pooling: dict[str, Any] = read_json(files.folder / folder / "config.json", dict[str, Any], {})
    in_files = {
        "pooling": _pooling(pooling),
        "max_tokens": sentence.max_seq_length or None,
        "lower_case": sentence.do_lower_case,
        "pool_prefix": pooling.get("include_prompt") is not False,
        "dimensions": usage.truncate_dim,
        **_prefixes(usage),
        **_scoring(modules, usage),
    }
    chosen: dict[str, Any] = {"max_tokens": min(lengths, default=_USUAL_TOKENS)} | _stated(files.name, model.origin)
    chosen |= {name: value for name, value in in_files.items() if value is not None}
    if "max_tokens" not in given:
        for_query, for_chunk = (
            own or chosen["max_tokens"] for own in (sentence.query_length, sentence.document_length)
        )
        chosen |= {"max_tokens": for_chunk, "query_tokens": for_query if for_query != for_chunk else None}
    return _checked(Conventions(**chosen | given), positions if positions > 0 else _MOST_TOKENS)


def _prefixes(usage: Config) -> dict[str, str]:
    """A side's own prompt, even an empty one, comes first. The default prompt serves unless it is the other side's.

    The library saves empty prompts for every model, so these alone do not overrule what the authors state.
    """
    prompts, default = usage.prompts, usage.default_prompt_name or ""
    if not any(prompts.values()):
        return {}
    usual = None if any(default in names for names in _PROMPTS.values()) else prompts.get(default)
    found = {side: next((prompts[n] or "" for n in names if n in prompts), usual) for side, names in _PROMPTS.items()}
    return {side: prompt for side, prompt in found.items() if prompt is not None}


def _scoring(modules: list[Module], usage: Config) -> dict[str, Any]:
    """The similarity, and the layers after the pooling that bear on it."""
    later = [module for module in modules if module.kind not in ("Transformer", "Pooling", "Dropout")]
    similarity = (usage.similarity_fn_name or "cosine").removesuffix("_product")
    if later and later[-1].kind == "Normalize" and similarity in ("cosine", "dot"):
        later, similarity = later[:-1], "cosine"  # The dot product of vectors of length 1.
    return {"similarity": similarity, "later_layers": tuple(later)}


def _stated(*names: str) -> dict[str, Any]:
    for name in names:
        for pattern, conventions in _STATED.items():
            if re.fullmatch(pattern, Path(name).name, re.IGNORECASE):
                return conventions
    return {}


def _pooling(config: dict[str, Any]) -> str | None:
    named = config.get("pooling_mode") or []
    modes = [mode for mode in _POOLING_NAMES if config.get(f"pooling_mode_{mode}") is True]
    modes = modes or list(map(str, named if isinstance(named, list) else [named]))
    return "+".join(_POOLING_NAMES.get(mode, mode) for mode in modes) or None


def _checked(conventions: Conventions, positions: int) -> Conventions:
    if conventions.pooling is not None and not {*conventions.pooling.split("+")} <= POOLINGS.keys():
        raise InputError(f'The pooling "{conventions.pooling}" is not supported. Use one of: {", ".join(POOLINGS)}.')
    if conventions.similarity not in SIMILARITIES:
        known = ", ".join(SIMILARITIES)
        raise InputError(f'The model\'s similarity_fn_name "{conventions.similarity}" is none of: {known}.')
    for limit in (conventions.max_tokens, conventions.query_tokens):
        if limit is not None and not 4 <= limit <= positions:
            raise InputError(f"max_tokens must be from 4 to {positions:,} for this model, but is {limit}.")
    if conventions.pooling == "mean_sqrt_len" and conventions.similarity == "cosine" and not conventions.later_layers:
        return msgspec.structs.replace(conventions, pooling="mean")  # They point the same way, and share a cache.
    return conventions
