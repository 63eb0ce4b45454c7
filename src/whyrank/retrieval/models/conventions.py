"""How a model was trained to be used: its pooling, its prefixes and its length limit."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from whyrank.errors import InputError
from whyrank.retrieval.models.hub import ModelFiles
from whyrank.scoring.arrays import Floats
from whyrank.sources.files import read_text

T = TypeVar("T")

# From one text's token vectors to one vector. Its length does not matter.
POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "cls": lambda tokens: tokens[0],
    "max": lambda tokens: tokens.max(axis=0),
    "last": lambda tokens: tokens[-1],
}
_POOLING_NAMES = {"mean_tokens": "mean", "mean_sqrt_len_tokens": "mean", "cls_token": "cls", "max_tokens": "max"}
_POOLING_NAMES |= {"lasttoken": "last"}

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
_USUAL_TOKENS = 512
_MOST_TOKENS = 1_000_000  # Tokenizers write "no limit" as a huge number.


class Conventions(Struct, frozen=True, kw_only=True):
    pooling: str | None = None  # None where nothing says.
    max_tokens: int = _USUAL_TOKENS  # The model's own marks and the prefix count.
    query_prefix: str = ""
    chunk_prefix: str = ""
    lower_case: bool = False
    later_layers: tuple[str, ...] = ()  # Layers after the pooling, which the graph must then hold itself.


class _Config(Struct):
    """The fields that we read, from whichever of a model's files holds them."""

    origin: str = msgspec.field(name="_name_or_path", default="")
    max_position_embeddings: int | None = None
    model_max_length: float | None = None
    max_seq_length: int | None = None
    do_lower_case: bool = False
    prompts: dict[str, str | None] = {}
    default_prompt_name: str | None = None


class _Module(Struct):
    type: str
    path: str = ""


def read_conventions(files: ModelFiles, given: dict[str, Any]) -> Conventions:
    """The user's arguments come first, then the model's files, then what its authors state."""
    model, tokenizer, sentence, prompting = (
        _read(files.folder / f"{name}.json", _Config, _Config())
        for name in ("config", "tokenizer_config", "sentence_bert_config", "config_sentence_transformers")
    )
    modules = _read(files.folder / "modules.json", list[_Module], [])
    kinds = {module.type.rpartition(".")[2]: module.path for module in modules}
    lengths = [int(n) for n in (model.max_position_embeddings, tokenizer.model_max_length) if n and n < _MOST_TOKENS]
    prompts, usual = prompting.prompts, prompting.prompts.get(prompting.default_prompt_name or "")
    in_files = {
        "pooling": given.get("pooling") or _pooling(files.folder / kinds.get("Pooling", "1_Pooling") / "config.json"),
        "max_tokens": sentence.max_seq_length,
        "query_prefix": prompts.get("query") or usual,
        "chunk_prefix": prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or usual,
        "lower_case": sentence.do_lower_case,
        "later_layers": tuple(kind for kind in kinds if kind not in ("Transformer", "Pooling", "Normalize")),
    }
    chosen: dict[str, Any] = {"max_tokens": min(lengths, default=_USUAL_TOKENS)} | _stated(files.name, model.origin)
    chosen |= {name: value for name, value in in_files.items() if value} | given
    return _checked(Conventions(**chosen), model.max_position_embeddings or _MOST_TOKENS)


def _stated(*names: str) -> dict[str, Any]:
    for name in names:
        for pattern, conventions in _STATED.items():
            if re.fullmatch(pattern, Path(name).name, re.IGNORECASE):
                return conventions
    return {}


def _pooling(path: Path) -> str | None:
    config: dict[str, Any] = _read(path, dict[str, Any], {})
    modes = [key.removeprefix("pooling_mode_") for key, on in config.items() if on is True and "pooling_mode_" in key]
    mode = "+".join(modes) or str(config.get("pooling_mode") or "")
    return _POOLING_NAMES.get(mode, mode) or None


def _checked(conventions: Conventions, positions: int) -> Conventions:
    if conventions.pooling not in (None, *POOLINGS):
        raise InputError(f'The pooling "{conventions.pooling}" is not supported. Use one of: {", ".join(POOLINGS)}.')
    if not 4 <= conventions.max_tokens <= positions:
        raise InputError(f"max_tokens must be from 4 to {positions:,} for this model, but is {conventions.max_tokens}.")
    return conventions


def _read(path: Path, kind: type[T], missing: T) -> T:
    try:
        return msgspec.json.decode(read_text(path), type=kind) if path.exists() else missing
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged(path, error) from error


def damaged(path: Path, error: Exception) -> InputError:
    cause = str(error).strip().partition("\n")[0][-200:].rstrip(".")
    # In the hub's cache the file is a link, and the client would only link it to the same bytes again.
    return InputError(f"is damaged or cannot be used ({cause}). Delete {path.resolve()} and fetch it again.", file=path)
