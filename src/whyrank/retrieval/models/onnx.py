"""A pretrained encoder, run by ONNX Runtime on the CPU."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from glob import escape
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from whyrank.errors import InputError, import_extra
from whyrank.retrieval.models.conventions import POOLINGS, Conventions, damaged, read_conventions
from whyrank.retrieval.models.encoder import Encoded, Encoder, checked_vectors
from whyrank.retrieval.models.hub import TOKENIZER, ModelFiles, locate

_POOLED_OUTPUT = "sentence_embedding"
_TOKEN_OUTPUTS = ("token_embeddings", "last_hidden_state")
_QUIET = 4  # ONNX Runtime's log level for fatal errors only. We report the others.


class OnnxEncoder(Encoder):
    """Runs each text alone, unpadded and on one thread.

    An 8-bit model scales its numbers by the whole batch, so in a batch a text's vector would depend on its neighbours,
    and an update would not equal a fresh build.
    """

    max_tokens: int

    def __init__(self, files: ModelFiles, conventions: Conventions) -> None:
        self.name, self.max_tokens = files.name, conventions.max_tokens
        self._files, self._conventions = files, conventions
        self._tokenizer = _tokenizer(files.folder / TOKENIZER)
        self._session = _session(files.folder / files.weights)
        self._inputs = {given.name: given.type for given in self._session.get_inputs()}
        self._output, self._pooling = self._chosen_output()
        self._sha256 = _digest(_parts(files))
        settings = [self._sha256, self._pooling, self.max_tokens, conventions.chunk_prefix, conventions.lower_case]
        self.identity = msgspec.json.encode(settings).decode()

    def _chosen_output(self) -> tuple[str, str | None]:
        """The graph's output, and the pooling that it still needs."""
        ranks = {output.name: len(output.shape or ()) for output in self._session.get_outputs()}
        conventions = self._conventions
        tokens = next((name for name in (*_TOKEN_OUTPUTS, *ranks) if ranks.get(name) == 3), None)
        if _POOLED_OUTPUT in ranks and (conventions.later_layers or not conventions.pooling or not tokens):
            return _POOLED_OUTPUT, None
        if conventions.later_layers:
            raise InputError(
                f"The model {self.name} has a {conventions.later_layers[0]} layer that its ONNX file lacks. "
                f"Use an export with the output {_POOLED_OUTPUT}."
            )
        return (tokens, conventions.pooling or "mean") if tokens else (next(iter(ranks)), None)

    def chunks(self, texts: Sequence[str]) -> list[Encoded]:
        with ThreadPoolExecutor(_cores()) as pool:
            return list(pool.map(self._encode, [self._conventions.chunk_prefix + text for text in texts]))

    def query(self, text: str) -> Encoded:
        return self._encode(self._conventions.query_prefix + text)

    def _encode(self, text: str) -> Encoded:
        text = text.lower() if self._conventions.lower_case else text
        ids = self._token_ids(text, self.max_tokens + 1)
        cut = len(ids) > self.max_tokens
        output = self._run(self._token_ids(text, self.max_tokens) if cut else ids).astype(np.float64)
        pooled = POOLINGS[self._pooling](output) if self._pooling else output
        return Encoded(checked_vectors([pooled], 1, self.name)[0], cut)

    def _token_ids(self, text: str, most: int) -> list[int]:
        # The file's own padding and truncation are leftovers of its export, and not the model's limit.
        truncation = import_extra("tokenizers", extra="dense").Truncation(most)
        ids: list[int] = self._tokenizer.encode(text, padding=None, truncation=truncation).ids
        return ids

    def _run(self, ids: list[int]) -> Any:
        known = {
            "input_ids": ids,
            "attention_mask": [1] * len(ids),
            "token_type_ids": [0] * len(ids),
            "position_ids": list(range(len(ids))),
        }
        types = {name: np.int32 if "int32" in kind else np.int64 for name, kind in self._inputs.items()}
        feed = {name: np.array([values], types[name]) for name, values in known.items() if name in types}
        try:
            return self._session.run([self._output], feed)[0][0]
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise InputError(
                f"failed on a text of {len(ids)} tokens ({str(error).strip()[-200:]}). Check that it is a text encoder "
                f"and that {TOKENIZER} is its own, or lower max_tokens.",
                file=self._files.folder / self._files.weights,
            ) from error

    def described(self) -> dict[str, Any]:
        files, conventions = self._files, self._conventions
        return {
            "name": self.name,
            "revision": files.revision,
            "file": files.weights,
            "sha256": self._sha256,
            "pooling": self._pooling,
            "max_tokens": self.max_tokens,
            "query_prefix": conventions.query_prefix,
            "chunk_prefix": conventions.chunk_prefix,
        }

    def warnings(self) -> list[str]:
        if not self._pooling or self._conventions.pooling:
            return []
        return [f"The model {self.name} does not state its pooling, so the mean was taken. See its card; set pooling=."]


def load_encoder(model: str, weights: str | None, given: dict[str, Any]) -> OnnxEncoder:
    """`given` holds the fields of `Conventions` that the user set."""
    # ONNX Runtime otherwise sends usage events to its maker. It reads this once, as it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    for module in ("onnxruntime", "tokenizers"):  # Before any download.
        import_extra(module, extra="dense")
    files = locate(model, weights)
    stamps = tuple((stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, _parts(files)))
    return _loaded(files, read_conventions(files, given), stamps)


@lru_cache(maxsize=2)
def _loaded(files: ModelFiles, conventions: Conventions, stamps: object) -> OnnxEncoder:
    return OnnxEncoder(files, conventions)


def _parts(files: ModelFiles) -> list[Path]:
    weights = files.folder / files.weights
    return [files.folder / TOKENIZER, *sorted(weights.parent.glob(escape(weights.name) + "*"))]


def _digest(paths: Sequence[Path]) -> str:
    whole = hashlib.sha256()
    for path in paths:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        # The hub's cache names a large file by its SHA-256. A flipped bit in a weight would otherwise still load.
        stored = path.resolve()
        if stored.parent.name == "blobs" and len(stored.name) == len(digest) and stored.name != digest:
            raise damaged(path, ValueError("its checksum differs from the hub's"))
        whole.update(digest.encode())
    return whole.hexdigest()


def _tokenizer(path: Path) -> Any:
    tokenizers = import_extra("tokenizers", extra="dense")
    try:
        return tokenizers.Tokenizer.from_file(str(path)).compile()
    except Exception as error:  # It raises plain Exceptions.
        raise damaged(path, error) from error


def _session(path: Path) -> Any:
    runtime = import_extra("onnxruntime", extra="dense")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _QUIET
    try:
        return runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise damaged(path, error) from error


def _cores() -> int:
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(int(wanted), usable)) if wanted.isdecimal() else usable
