"""Cross-encoders: models that read a query and a passage together, and give one score."""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from whyrank import progress
from whyrank.errors import InputError
from whyrank.layout import Span
from whyrank.vectors.encoders.bert import Bert
from whyrank.vectors.encoders.conventions import Conventions
from whyrank.vectors.encoders.hub import TOKENIZER, ModelFiles, gist
from whyrank.vectors.encoders.languages import MULTILINGUAL_RERANKER, script_warnings, warn
from whyrank.vectors.encoders.pretrained import RUN_BY, load_with_library
from whyrank.vectors.encoders.runtime import Export, Tokenizer, Tokens, each_alone, well_formed
from whyrank.vectors.encoders.windows import longest_start, windows

MOST_CHARACTERS = 500_000  # Of one passage: some 300 windows, and half a minute.
_LEAST_TOKENS = 16


class Window(NamedTuple):
    span: Span
    score: float


class CrossEncoder(ABC):
    """A score is the model's raw output. No sigmoid is applied, since it would look like a probability."""

    def __init__(self, files: ModelFiles, conventions: Conventions, marks: int, extra: dict[str, Any]) -> None:
        if conventions.max_tokens < _LEAST_TOKENS:
            raise InputError(f"max_tokens must be at least {_LEAST_TOKENS}, but is {conventions.max_tokens}.")
        self.name, self.max_tokens, self._files = files.name, conventions.max_tokens, files
        self._room = self.max_tokens - marks
        self.described = files.described() | {"max_tokens": self.max_tokens} | extra
        self.identity = (self.described["sha256"], self.max_tokens, *extra.values())

    @abstractmethod
    def size(self, text: str) -> int:
        """In tokens."""

    @abstractmethod
    def outputs(self, query: str, text: str) -> Any:
        """For a pair that fits."""

    def read_of(self, query: str) -> str:
        """A query may take half of the room, and the rest of it is not read."""
        return longest_start(query, self._room // 2, self.size)

    def scores(self, query: str, texts: Sequence[str]) -> list[float]:
        """Each text has the score of its best window."""
        of_query = script_warnings(self._files, [query], "the query is", MULTILINGUAL_RERANKER)
        warn(of_query or script_warnings(self._files, texts, "some hits are", MULTILINGUAL_RERANKER))
        return [max(window.score for window in each) for each in self.windows(query, texts)]

    def windows(self, query: str, texts: Sequence[str]) -> list[list[Window]]:
        if (longest := max(map(len, texts), default=0)) > MOST_CHARACTERS:
            raise InputError(
                f"A hit has {longest:,} characters, and rerank reads at most {MOST_CHARACTERS:,}. "
                "Index smaller chunks: see --chunk."
            )
        if (read := self.read_of(query)) != query:
            warn([f"The reranker reads only the first {self._room // 2} tokens of a query, and a query has more."])
        query = read
        room = self._room - self.size(query)
        spans = [list(windows(text, room, self.size)) for text in texts]
        parts = [text[start:end] for text, own in zip(texts, spans, strict=True) for start, end in own]
        with progress.task("Scoring passages", len(parts)) as advance:
            scores = iter(each_alone(partial(self._score, query), parts, advance))
        return [list(map(Window, own, islice(scores, len(own)))) for own in spans]

    def _score(self, query: str, text: str) -> float:
        """Of two outputs, the first stands for "irrelevant" and the second for "relevant"."""
        outputs = np.ravel(self.outputs(query, text)).tolist()
        if len(outputs) not in (1, 2):
            raise InputError(
                f"The model {self.name} gives {len(outputs)} numbers for a pair of texts, where a reranker gives one "
                "score. Use a cross-encoder that was trained for ranking."
            )
        score = float(outputs[-1] - sum(outputs[:-1]))
        if not math.isfinite(score):
            raise InputError(
                f"The model {self.name} gave NaN or infinity. Its weights may be damaged: fetch them again."
            )
        return score


class OnnxCrossEncoder(CrossEncoder):
    def __init__(self, files: ModelFiles, conventions: Conventions, bits: int) -> None:
        self._tokenizer = Tokenizer(files.folder / TOKENIZER)
        self._network: Callable[[Tokens], Any]
        if files.exported:
            export = Export(files.folder / files.weights)
            if export.axes.get("logits") != 2:
                raise no_cross_encoder(files.name)
            self._network = partial(export.run, "logits")
        else:
            self._network = Bert(files, bits, classify=True).run
        super().__init__(files, conventions, self._tokenizer.pair.marks, {} if files.exported else {"bits": bits})

    def size(self, text: str) -> int:
        return len(self._tokenizer.ids(text))

    def outputs(self, query: str, text: str) -> Any:
        return self._network(self._tokenizer.pair.around(*map(self._tokenizer.ids, (query, text))))


class LibraryCrossEncoder(CrossEncoder):
    def __init__(self, files: ModelFiles, conventions: Conventions) -> None:
        self._model = load_with_library(files, "CrossEncoder")
        self._lock = threading.Lock()  # Its tokenizer keeps its limit as state.
        super().__init__(files, conventions, self._model.tokenizer.num_special_tokens_to_add(pair=True), RUN_BY)

    def size(self, text: str) -> int:
        with self._lock:
            return len(self._model.tokenizer(well_formed(text), add_special_tokens=False, verbose=False)["input_ids"])

    def outputs(self, query: str, text: str) -> Any:
        pair = well_formed(query), well_formed(text)
        with self._lock:
            try:
                return self._model.predict([pair], activation_fn=lambda raw: raw, show_progress_bar=False)
            except Exception as error:  # It passes on those of PyTorch, transformers and tokenizers.
                raise InputError(f"The model {self.name} failed on a text ({gist(error)}).") from error


def no_cross_encoder(name: str) -> InputError:
    return InputError(
        f"The model {name} is no cross-encoder: it gives vectors, and no score for a pair of texts. "
        f'Use it as "dense(model={name})".'
    )
