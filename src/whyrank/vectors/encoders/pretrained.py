"""Pretrained encoders: run by ONNX Runtime or, for other architectures, by `sentence-transformers`."""

import importlib
import threading
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from whyrank.errors import InputError, MissingExtraError
from whyrank.scoring.arrays import Floats
from whyrank.vectors.encoders.bert import Bert
from whyrank.vectors.encoders.conventions import POOLINGS, Conventions, Module, read_config, read_modules
from whyrank.vectors.encoders.encoder import Encoded, Encoder, checked_vectors, parts_by_tokenizer
from whyrank.vectors.encoders.hub import (
    SAFETENSORS,
    TOKENIZER,
    ModelFiles,
    checked_digest,
    damaged,
    gist,
    read_json,
    read_tensors,
)
from whyrank.vectors.encoders.languages import MULTILINGUAL_MODEL, script_warnings, warn
from whyrank.vectors.encoders.runtime import Export, Tokenizer, Tokens, each_alone, well_formed
from whyrank.vectors.encoders.windows import even_parts
from whyrank.vectors.exact import unit

# The layers that a Sentence Transformers model applies to a pooled vector.

Layer = Callable[[Floats], Floats]

_ACTIVATIONS: dict[str, Layer] = {"Tanh": np.tanh, "Identity": np.asarray, "ReLU": lambda vector: vector.clip(0)}


class _Dense(Struct):
    activation_function: str = "Tanh"
    use_residual: bool = False

    @property
    def activation(self) -> Layer | None:
        return None if self.use_residual else _ACTIVATIONS.get(self.activation_function.rpartition(".")[2])


def are_known(files: ModelFiles, modules: Sequence[Module]) -> bool:
    """Whether `read_layer` computes them all."""
    return all(
        each.kind == "Normalize" or (each.kind == "Dense" and _config(files, each).activation) for each in modules
    )


def _can_compute(files: ModelFiles, modules: Sequence[Module]) -> bool:
    weighted = (files.folder / each.path / SAFETENSORS for each in modules if each.kind == "Dense")
    return are_known(files, modules) and all(path.is_file() for path in weighted)


def read_layer(files: ModelFiles, module: Module) -> Layer:
    if module.kind == "Normalize":
        return unit
    path, activation = files.folder / module.path / SAFETENSORS, _config(files, module).activation
    tensors = {name: np.asarray(tensor, np.float64) for name, tensor in read_tensors(path).items()}

    def dense(vector: Floats) -> Any:
        weights = tensors.get("linear.weight")
        if activation is None or weights is None or weights.shape[1:] != vector.shape:
            raise damaged(path, f"it is no layer for vectors of {len(vector)} numbers")
        return activation((weights * vector).sum(axis=1) + tensors.get("linear.bias", 0.0))

    return dense


def _config(files: ModelFiles, module: Module) -> _Dense:
    return read_json(files.folder / module.path / "config.json", _Dense, _Dense())


_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("token_embeddings", "last_hidden_state")


class ModelEncoder(Encoder):
    """An encoder from a model's files, whatever runs it. `extra` holds further settings that its vectors depend on."""

    max_tokens: int

    def __init__(
        self, files: ModelFiles, conventions: Conventions, pooling: str | None, extra: dict[str, Any] | None = None
    ) -> None:
        self.name, self.max_tokens, self.similarity = files.name, conventions.max_tokens, conventions.similarity
        self._files, self._conventions, self._pooling = files, conventions, pooling
        self._origin, self._extra, usual = files.described(), dict(extra or {}), Conventions()
        # Each is left out at its default, so that caches and locks from before it was read still hold.
        for name in ("similarity", "pool_prefix", "dimensions", "query_tokens"):
            if getattr(conventions, name) != getattr(usual, name):
                self._extra[name] = getattr(conventions, name)
        if "weightedmean" in (pooling or "") and not conventions.pool_prefix and "library" not in self._extra:
            self._extra["weights"] = "by position"  # Vectors from before, whose weights restarted, must not mix in.
        settings = [self._origin["sha256"], pooling, self.max_tokens, conventions.chunk_prefix, conventions.lower_case]
        self.identity = msgspec.json.encode(settings + [self._extra] * bool(self._extra)).decode()

    @abstractmethod
    def _encode(self, is_query: bool, text: str) -> Encoded: ...

    def chunks(self, texts: Sequence[str]) -> list[Encoded]:
        warn(self.script_warnings(texts))  # Now, and not after a long wait.
        return each_alone(partial(self._encode, False), texts)

    def query(self, text: str) -> Encoded:
        warn(script_warnings(self._files, [text], "the query is", MULTILINGUAL_MODEL))
        return self._encode(True, text)

    def _prefix_and_limit(self, is_query: bool) -> tuple[str, int]:
        conventions = self._conventions
        if is_query:
            return conventions.query_prefix, conventions.query_tokens or self.max_tokens
        return conventions.chunk_prefix, self.max_tokens

    def _checked(self, vector: Any, cut: bool) -> Encoded:
        kept = vector[: self._conventions.dimensions]
        return Encoded(checked_vectors([kept], 1, self.name, self.similarity)[0], cut)

    def script_warnings(self, chunks: Sequence[str]) -> list[str]:
        return script_warnings(self._files, chunks, "some chunks are", MULTILINGUAL_MODEL)

    def described(self) -> dict[str, Any]:
        conventions = self._conventions
        prefixes = {"query_prefix": conventions.query_prefix, "chunk_prefix": conventions.chunk_prefix}
        return self._origin | {"pooling": self._pooling, "max_tokens": self.max_tokens} | prefixes | self._extra

    def warnings(self) -> list[str]:
        if not self._pooling or self._conventions.pooling:
            return []
        return [f"The model {self.name} does not state its pooling, so the mean was taken. See its card; set pooling=."]


class OnnxEncoder(ModelEncoder):
    def __init__(self, files: ModelFiles, conventions: Conventions, bits: int) -> None:
        self._tokenizer = Tokenizer(files.folder / TOKENIZER)
        self._network: Callable[[Tokens], Any]
        if files.exported:
            export = Export(files.folder / files.weights)
            output, pooling = _chosen_output(files, export.axes, conventions)
            self._network = partial(export.run, output)
        else:
            self._network, pooling = Bert(files, bits).run, conventions.pooling or "mean"
        self._layers: list[Layer] = [read_layer(files, module) for module in conventions.later_layers if pooling]
        extra: dict[str, Any] = {} if files.exported else {"bits": bits}
        if (
            files.exported
            and pooling
            and (dense := [each for each in conventions.later_layers if each.kind == "Dense"])
        ):
            parts = (files.folder / each.path / name for each in dense for name in ("config.json", SAFETENSORS))
            extra["layers"] = [checked_digest(part) for part in parts if part.exists()]
        super().__init__(files, conventions, pooling, extra)

    def parts(self, text: str, *, query: bool) -> list[str]:
        prefix, limit = self._prefix_and_limit(query)
        room = limit - self._tokenizer.single.marks - len(self._ids(prefix))
        return even_parts(text, max(1, room), lambda part: len(self._ids(part)))

    def _encode(self, is_query: bool, text: str) -> Encoded:
        prefix, limit = self._prefix_and_limit(is_query)
        frame, ids = self._tokenizer.single, self._ids(prefix + text)
        room = limit - frame.marks
        vector = self._network(frame.around(ids[:room])).astype(np.float64)
        if self._pooling:
            skipped = frame.leading + len(self._ids(prefix)) if prefix and not self._conventions.pool_prefix else 0
            skipped = min(skipped, len(vector) - 1)
            vector = np.concatenate([POOLINGS[name](vector, skipped) for name in self._pooling.split("+")])
        for layer in self._layers:
            vector = layer(vector)
        return self._checked(vector, len(ids) > room)

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.ids(text.lower() if self._conventions.lower_case else text)


def _chosen_output(files: ModelFiles, axes: dict[str, int], conventions: Conventions) -> tuple[str, str | None]:
    """An export's output, and the pooling that it still needs."""
    tokens = next((output for output in (*_TOKEN_OUTPUTS, *axes) if axes.get(output) == 3), None)
    weighted = [module.kind for module in conventions.later_layers if module.kind != "Normalize"]
    if _POOLED_OUTPUT in axes and (weighted or not conventions.pooling or not tokens):
        return _POOLED_OUTPUT, None
    if axes == {"logits": 2}:
        raise no_encoder(files.name)
    if weighted and not (tokens and _can_compute(files, conventions.later_layers)):
        raise InputError(
            f"The model {files.name} has a {weighted[0]} layer that its ONNX file lacks, and that is not a plain Dense "
            f"layer with a {SAFETENSORS}. Use file={SAFETENSORS}, or an export with the output {_POOLED_OUTPUT}."
        )
    return (tokens, conventions.pooling or "mean") if tokens else (next(iter(axes)), None)


def no_encoder(name: str) -> InputError:
    return InputError(
        f"The model {name} is a cross-encoder or classifier: it scores texts, and gives no vector. "
        f'Use it after a retriever, as in "bm25 | rerank(model={name})".'
    )


# Models of other architectures, run by the `sentence-transformers` library where that is installed.

RUN_BY = {"library": "sentence-transformers"}


def load_with_library(files: ModelFiles, kind: str) -> Any:
    """`kind` names the library's class. It is given only local files, and may run none of the model's own code."""
    try:
        library = importlib.import_module("sentence_transformers")
    except ImportError as error:
        layers = [module.kind for module in read_modules(files) if module.kind not in ("Transformer", "Pooling")]
        parts = ", ".join(filter(None, [read_config(files).model_type, *layers])) or "not stated"
        raise MissingExtraError(
            f"The model {files.name} (architecture: {parts}) needs the sentence-transformers library, since only plain "
            "BERT and XLM-RoBERTa models with a tokenizer.json run without it. Install it with: pip install "
            "sentence-transformers"
        ) from error
    try:
        options = {"trust_remote_code": False, "local_files_only": True, "model_kwargs": {"use_safetensors": True}}
        return getattr(library, kind)(str(files.folder), device="cpu", **options)
    except Exception as error:  # It passes on those of PyTorch, transformers and tokenizers.
        raise InputError(
            f"could not be loaded by sentence-transformers ({gist(error)}). A model's own code is never run.",
            file=files.folder,
        ) from error


class LibraryEncoder(ModelEncoder):
    """Each text runs alone, since padding in a batch changes the last digits of its vector."""

    def __init__(self, files: ModelFiles, conventions: Conventions, max_tokens: int | None) -> None:
        self._model = model = load_with_library(files, "SentenceTransformer")
        self._lock = threading.Lock()  # Its tokenizer keeps its limit as state.
        if max_tokens:
            model.max_seq_length = max_tokens
            model[0].query_length = model[0].document_length = None
        limit = int(
            min(getattr(model[0], "document_length", None) or model.max_seq_length or conventions.max_tokens, 10**9)
        )
        super().__init__(files, replace(conventions, max_tokens=limit), conventions.pooling, RUN_BY)

    def parts(self, text: str, *, query: bool) -> list[str]:
        if not callable(tokenizer := self._model.tokenizer):  # Static embeddings, which have no limit.
            return [text]
        with self._lock:
            return parts_by_tokenizer(well_formed(text), tokenizer, *self._prefix_and_limit(query))

    def _encode(self, is_query: bool, text: str) -> Encoded:
        prefix, limit = self._prefix_and_limit(is_query)
        encode = self._model.encode_query if is_query else self._model.encode_document
        text, tokenizer = well_formed(text), self._model.tokenizer
        with self._lock:
            try:
                vector = encode(text, prompt=prefix, show_progress_bar=False)
                length = len(tokenizer(prefix + text, verbose=False)["input_ids"]) if callable(tokenizer) else 0
            except Exception as error:
                raise InputError(f"The model {self.name} failed on a text ({gist(error)}).") from error
        return self._checked(vector, length > limit)
