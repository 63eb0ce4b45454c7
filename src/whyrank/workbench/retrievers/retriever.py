"""What an experiment needs of anything that ranks: one of our methods, a user's function or a saved run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.index.view import View
from whyrank.layout import Span
from whyrank.model import Arithmetic
from whyrank.retrieval.diagnosis.explaining import Cause
from whyrank.text.words import count_words
from whyrank.workbench.retrievers.cutoffs import Cutoffs


class Passage(NamedTuple):
    """One hit. Its offsets are both 0 where its place in the document is not known."""

    id: str
    doc_id: str
    start: int = 0
    end: int = 0
    text: str = ""


@dataclass
class Retrieved:
    """One case's ranking, before any budget. Passages are fetched when they are first read."""

    doc_ids: Sequence[str]
    scores: Sequence[float | None]
    fetch: Callable[[int], Passage]  # By place, from 0.
    arithmetic: Callable[[int], Arithmetic | None] = lambda place: None
    twins: dict[int, int] = field(default_factory=dict)  # For a collapsed chunk, the one that stands for it.
    _passages: list[Passage] = field(default_factory=list)

    def passage(self, place: int) -> Passage:
        while len(self._passages) <= place:
            self._passages.append(self.fetch(len(self._passages)))
        return self._passages[place]

    def passages(self, count: int) -> list[Passage]:
        return [self.passage(place) for place in range(min(count, len(self.doc_ids)))]

    def places_of(self, doc_id: str, start: int, stop: int) -> Iterator[int]:
        with suppress(ValueError):
            while True:
                start = self.doc_ids.index(doc_id, start, stop) + 1
                yield start - 1

    def holding(self, documents: int) -> int:
        """How many hits hold no more than so many documents."""
        beyond = list(dict.fromkeys(self.doc_ids))[documents:]
        return self.doc_ids.index(beyond[0]) if beyond else len(self.doc_ids)

    def fitting(self, budget: int | None) -> int:
        """How many hits come before the one that would pass the budget."""
        if budget is not None:
            for place in range(len(self.doc_ids)):
                budget -= count_words(self.passage(place).text)
                if budget < 0:
                    return place
        return len(self.doc_ids)


class Wanted(NamedTuple):
    """A document or, if there are places, a span that lies at any one of them."""

    doc_id: str
    places: tuple[Span, ...] = ()

    def touched_by(self, start: int, end: int) -> bool:
        return not self.places or any(start < last and first < end for first, last in self.places)


Absence = Callable[[Wanted], Cause]


class Retriever(ABC):
    name: str
    view: View | None  # None where there is no index to look documents up in.
    unbounded_depth = (
        False  # Whether it ranks as deep as it is asked, so that a measure without a cutoff needs a limit.
    )

    @abstractmethod
    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        """By case id, at least as deep as the cutoffs and the measures need."""

    @abstractmethod
    def absence(self, query: str, retrieved: Retrieved, k: int) -> Absence:
        """A function that says why something eligible is not among the first k hits."""

    def has_text(self) -> bool:
        return self.view is not None

    def text_of(self, doc_id: str) -> str | None:
        document = self.view.document(doc_id) if self.view else None
        return document.text if document else None

    def unknown_terms(self, query: str) -> list[str]:
        return []

    def provenance(self) -> dict[str, Any]:
        return {}

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        return []


def some(names: Iterable[str], most: int = 5) -> str:
    """
    >>> some("abc", 2)
    'a, b and 1 more'
    """
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
