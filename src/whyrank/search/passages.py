"""The hits of any retriever, ours or not, in the one form that measuring and diagnosis read."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from whyrank.index.views.view import View
from whyrank.layout import Span
from whyrank.model import Arithmetic, Chunk
from whyrank.text.words import count_words


class Passage(NamedTuple):
    """One hit. Its offsets are both 0 where its place in the document is not known."""

    id: str
    doc_id: str
    start: int = 0
    end: int = 0
    text: str = ""

    @classmethod
    def of(cls, chunk: Chunk) -> "Passage":
        return cls(chunk.id, chunk.document.id, chunk.start, chunk.end, chunk.text)


def chunks_touching(view: View, doc_id: str, place: Span) -> range:
    """The numbers of the chunks that hold any of a stretch of a document."""
    numbers = view.chunks_of(doc_id)
    first = bisect_right(numbers, place[0], key=lambda number: view.chunk(number).end)
    return numbers[first : bisect_left(numbers, place[1], key=lambda number: view.chunk(number).start)]


@dataclass
class Retrieved:
    """One query's ranking, before any budget. Passages are fetched when they are first read."""

    doc_ids: Sequence[str]
    scores: Sequence[float | None]
    fetch: Callable[[int], Passage]  # By place, from 0.
    arithmetic: Callable[[int], Arithmetic | None] = lambda place: None
    copies: Mapping[int, Sequence[int]] = field(default_factory=dict)  # The chunks that each collapsed hit stands for.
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
