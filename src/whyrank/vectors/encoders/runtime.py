"""From text to token ids, and running a network on them with ONNX Runtime: one text on each core."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from whyrank.errors import InputError, import_extra
from whyrank.progress import Advance
from whyrank.vectors.encoders.hub import TOKENIZER, damaged, gist

_SURROGATE = re.compile(r"[\ud800-\udfff]")


def well_formed(text: str) -> str:
    """The library refuses a text that holds half of a surrogate pair."""
    return _SURROGATE.sub("\ufffd", text)


class Tokens(NamedTuple):
    ids: list[int]
    types: list[int]  # Which text of a pair each token belongs to.


class Frame:
    """The marks that a model wants around its texts, as in [CLS] question [SEP] passage [SEP].

    They are read off an example: `whole` is how the tokenizer joined the `texts`.

    >>> Frame(Tokens([101, 7, 102, 8, 102], [0, 0, 0, 1, 1]), [[7], [8]]).around([1, 2], [3])
    Tokens(ids=[101, 1, 2, 102, 3, 102], types=[0, 0, 0, 0, 1, 1])
    """

    def __init__(self, whole: Tokens, texts: Sequence[list[int]]) -> None:
        self._whole, end = whole, 0
        self._places: list[slice] = []
        for text in texts:
            start = whole.ids.index(text[0], end)
            end = start + len(text)
            self._places.append(slice(start, end))
        self.leading = self._places[0].start
        self.marks = len(whole.ids) - sum(map(len, texts))

    def around(self, *texts: list[int]) -> Tokens:
        ids, types = list(self._whole.ids), list(self._whole.types)
        for place, text in reversed(list(zip(self._places, texts, strict=True))):
            ids[place], types[place] = text, [types[place.start]] * len(text)
        return Tokens(ids, types)


class Tokenizer:
    """It never pads or cuts: what the file says of that is left over from its export, and is not the model's limit."""

    def __init__(self, path: Path) -> None:
        library = import_extra("tokenizers", extra="dense")
        try:
            self._encode = _encoding(library.Tokenizer.from_file(str(path)))
            self.single = self._frame("a")
        except Exception as error:  # It raises plain Exceptions.
            raise damaged(path, error) from error

    @cached_property
    def pair(self) -> Frame:
        return self._frame("a", "b")

    def _frame(self, *texts: str) -> Frame:
        whole = self._encode(*texts)
        return Frame(Tokens(whole.ids, whole.type_ids), [self.ids(text) for text in texts])

    def ids(self, text: str) -> list[int]:
        """Without the model's marks."""
        ids: list[int] = self._encode(well_formed(text), add_special_tokens=False).ids
        return ids


def _encoding(tokenizer: Any) -> Callable[..., Any]:
    if hasattr(tokenizer, "compile"):
        encode = partial(tokenizer.compile().encode, padding=None, truncation=None)
        return lambda *texts, **options: encode(texts if len(texts) > 1 else texts[0], **options)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return partial(tokenizer.encode)


# Running a network with ONNX Runtime on the CPU: one text on each core.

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
