"""The hits of any retriever, ours or not, in the one form that measuring and diagnosis read."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.layout import Span
from whyrank.model import Arithmetic, Chunk, TermScore
from whyrank.scoring.arrays import Scored
from whyrank.text.words import count_words


class Passage(NamedTuple):
    """One hit. Its offsets are both 0 where its place in the document is not known."""

    id: str
    doc_id: str
    start: int = 0
    end: int = 0
    text: str = ""
    pieces: tuple[Span, ...] | None = None  # Where it was placed by its text: the stretches that it holds.
    rank: int = 0  # This and what follows are known once it is listed for a case.
    score: float | None = None
    grade: int | None = None  # None if its document is not judged.
    arithmetic: Arithmetic | None = None

    @classmethod
    def of(cls, chunk: Chunk) -> "Passage":
        return cls(chunk.id, chunk.document.id, chunk.start, chunk.end, chunk.text)

    @property
    def held(self) -> tuple[Span, ...]:
        """The stretches of its document that a reader of it sees."""
        return ((self.start, self.end),) if self.pieces is None else self.pieces

    @property
    def terms(self) -> list[TermScore]:
        return self.arithmetic.strongest() if self.arithmetic else []


def chunks_touching(view: View, doc_id: str, place: Span) -> range:
    """The numbers of the chunks that hold any of a stretch of a document."""
    numbers = view.chunks_of(doc_id)
    first = bisect_right(numbers, place[0], key=lambda number: view.chunk(number).end)
    return numbers[first : bisect_left(numbers, place[1], key=lambda number: view.chunk(number).start)]


def _no_passage(place: int) -> Passage:
    raise InputError("SpanRecall and Words need chunks, and this run names only documents. Evaluate an index.")


@dataclass(slots=True)
class Retrieved:
    """One query's hits, best first. A document stands once for each of its passages, which are fetched when read."""

    doc_ids: Sequence[str] = ()
    scores: Sequence[float | None] = ()
    fetch: Callable[[int], Passage] = _no_passage  # By place, from 0.
    arithmetic: Callable[[int], Arithmetic | None] = lambda place: None
    copies: Mapping[int, Sequence[int]] = field(default_factory=dict)  # The chunks that each collapsed hit stands for.
    scored: Scored | None = None  # The same hits as chunks of a view, where one of our methods ranked them.
    texts: Sequence[str] = ()  # As a user's retriever gave them. These need not be placed to be read.
    _passages: dict[int, Passage] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, hits: Sequence[Passage]) -> "Retrieved":
        return cls([hit.doc_id for hit in hits], [hit.score for hit in hits], hits.__getitem__)

    def passage(self, place: int) -> Passage:
        if place not in self._passages:
            self._passages[place] = self.fetch(place)
        return self._passages[place]

    def text(self, place: int) -> str:
        return self.texts[place] if self.texts and self.texts[place] else self.passage(place).text

    def passages(self, count: int | None = None) -> list[Passage]:
        return list(map(self.passage, range(len(self.doc_ids))[:count]))

    def first(self, count: int) -> "Retrieved":
        if count >= len(self.doc_ids):
            return self
        return Retrieved(self.doc_ids[:count], self.scores[:count], self.passage, texts=self.texts[:count])

    def at(self, places: Sequence[int]) -> "Retrieved":
        return Retrieved(
            [self.doc_ids[place] for place in places],
            [self.scores[place] for place in places] if len(self.scores) else (),
            lambda place: self.passage(places[place]),
            lambda place: self.arithmetic(places[place]),
            self.copies,
            None if self.scored is None else self.scored.at(list(places)),
            [self.texts[place] for place in places] if self.texts else (),
        )

    def keeping(self, kept: Callable[[str], object]) -> "Retrieved":
        """The hits whose document passes a test."""
        places = [place for place, doc_id in enumerate(self.doc_ids) if kept(doc_id)]
        return self if len(places) == len(self.doc_ids) else self.at(places)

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
                budget -= count_words(self.text(place))
                if budget < 0:
                    return place
        return len(self.doc_ids)


Run = Mapping[str, Retrieved]  # By case id.
