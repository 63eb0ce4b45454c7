"""The settings of one request, and the index and method that they stand for."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from whyrank import limits
from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.search.index import Index, bind, rebuilt, search
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked, as_query
from whyrank.search.pipeline.specs import StageSpec, parse_spec
from whyrank.search.results import Ranking
from whyrank.search.selection import DEFAULT_K, NO_OPTIONS, SearchOptions
from whyrank.text.chunkers.spec import parse_chunker

LEARNED = "learned"  # Without a model of its own, this stage stands for the one that the Learn tab trains.
_KEPT_INDEXES = 4
_FEWEST_CHARACTERS = 20


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Empty values stand for the server's own. With a budget and no k, the budget alone limits the hits."""

    method: str = ""
    where: tuple[str, ...] = ()
    k: int | None = None
    options: SearchOptions = NO_OPTIONS
    chunk: str = ""
    analyzer: str = ""
    title_weight: int | None = None


class Setups:
    def __init__(self, confined: Confined, trained_model: Callable[[], Path]) -> None:
        self._confined, self._trained_model = confined, trained_model
        self._rebuilding = threading.Lock()
        self._rebuilt = lru_cache(_KEPT_INDEXES)(rebuilt)

    def index(self, setup: Setup) -> Index:
        if not setup.chunk and not setup.analyzer and setup.title_weight is None:
            return self._confined.current()
        changes = {"chunk": _checked_chunking(setup.chunk), "analyzer": setup.analyzer or None}
        with self._rebuilding:  # The list and the open case ask at once, and should share one build.
            return self._rebuilt(self._confined.current(), title_weight=setup.title_weight, **changes)

    def spec(self, setup: Setup) -> str:
        """The method as the index knows it. One that the server does not offer is an error."""
        spec = parse_spec(setup.method.strip() or self._confined.methods[0])
        self._confined.method(str(spec.mapped(lambda stage: StageSpec("keyword") if _is_trained(stage) else stage)))
        return str(spec.mapped(lambda at: at.given({"model": str(self._trained_model())}) if _is_trained(at) else at))

    def method(self, setup: Setup) -> Method:
        return bind(self.index(setup), self.spec(setup), setup.where)

    def k(self, setup: Setup) -> int | None:
        return setup.k or (None if setup.options.budget else served_k(self._confined))

    def search(self, query: Asked, setup: Setup) -> Ranking:
        asked = as_query(query)
        return search(self.method(setup), asked.typed, self.k(setup) or limits.SERVED_K, setup.options, asked.history)


def served_k(confined: Confined) -> int:
    return min(int(confined.setup.get("k", default=DEFAULT_K)), limits.SERVED_K)


def uses_trained_model(method: str) -> bool:
    return bool(method.strip()) and any(map(_is_trained, parse_spec(method).walk()))


def _is_trained(stage: StageSpec) -> bool:
    return stage.name == LEARNED and "model" not in dict(stage.arguments)


def _checked_chunking(written: str) -> str | None:
    if not written:
        return None
    chunker = parse_chunker(written)
    if 2 * chunker.overlap > chunker.size or (chunker.name == "chars" and chunker.size < _FEWEST_CHARACTERS):
        raise InputError(
            f"The lab takes an overlap of at most half the size, and chunks of at least {_FEWEST_CHARACTERS} "
            "characters. For others, use `whyrank compare`."
        )
    return chunker.spec
