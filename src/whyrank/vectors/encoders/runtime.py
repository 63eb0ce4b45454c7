"""Running a network with ONNX Runtime on the CPU: one text on each core."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from whyrank.errors import InputError, import_extra
from whyrank.progress import Advance
from whyrank.vectors.encoders.files import TOKENIZER, damaged, gist
from whyrank.vectors.encoders.tokenizer import Tokens

_QUIET = 4  # ONNX Runtime's log level for fatal errors only. We report the others.

Text = TypeVar("Text")
Output = TypeVar("Output")


def require_runtime() -> None:
    """Called before any download, so that a missing extra wastes none."""
    # ONNX Runtime otherwise sends usage events to its maker. It reads this once, as it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    for module in ("onnxruntime", "tokenizers"):
        import_extra(module, extra="dense")


def open_session(path: Path, built: bytes | None = None) -> Any:
    """Of the ONNX file at `path`, or of a graph that was built from that file and is to run just as it is."""
    runtime = import_extra("onnxruntime", extra="dense")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _QUIET
    if built:
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        return runtime.InferenceSession(built or str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise damaged(path, error) from error


class Export:
    """A network that was published as an ONNX file."""

    def __init__(self, path: Path) -> None:
        self._path, self._session = path, open_session(path)
        self._inputs = {
            given.name: np.int32 if "int32" in given.type else np.int64 for given in self._session.get_inputs()
        }
        self.axes = {output.name: len(output.shape or ()) for output in self._session.get_outputs()}

    def run(self, output: str, tokens: Tokens) -> Any:
        count = len(tokens.ids)
        known = {
            "input_ids": tokens.ids,
            "attention_mask": [1] * count,
            "token_type_ids": tokens.types,
            "position_ids": list(range(count)),
        }
        feed = {name: np.array([known[name]], kind) for name, kind in self._inputs.items() if name in known}
        try:
            return self._session.run([output], feed)[0][0]
        except Exception as error:  # ONNX Runtime's errors share no narrower class.
            raise failed(self._path, tokens, error) from error


def failed(path: Path, tokens: Tokens, error: Exception) -> InputError:
    return InputError(
        f"failed on a text of {len(tokens.ids)} tokens ({gist(error)}). Check that it is a text model "
        f"and that {TOKENIZER} is its own, or lower max_tokens.",
        file=path,
    )


def each_alone(run: Callable[[Text], Output], texts: Sequence[Text], advance: Advance | None = None) -> list[Output]:
    """Runs each text unpadded and on one thread, with as many at once as there are cores.

    An 8-bit model scales its numbers by the whole batch, so in a batch a text's result would depend on its neighbours,
    and an update would not equal a fresh build.
    """
    outputs, pool = [], ThreadPoolExecutor(_cores())
    try:
        for output in pool.map(run, texts):
            outputs.append(output)
            if advance:
                advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return outputs


def _cores() -> int:
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(int(wanted), usable)) if wanted.isdecimal() else usable
