"""What a diagnosis is given: the passage that was wanted, and the search that did not return it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from whyrank.index.view import View
from whyrank.layout import Span
from whyrank.model import Document, StageRank
from whyrank.retrieval.diagnosis.trace import Placing, Trace
from whyrank.retrieval.method import Method
from whyrank.retrieval.passages import Passage, Retrieved, chunks_touching


class Finding(NamedTuple):
    """What a check says when its cause holds."""

    evidence: str  # For people.
    facts: Mapping[str, Any] = {}  # The same, for programs.


@dataclass(frozen=True)
class Wanted:
    """A document or, if there are places, a span that lies at any one of them."""

    doc_id: str
    places: tuple[Span, ...] = ()
    numbers: Sequence[int] | None = None  # Its chunks, where only some are meant.
    stale: str = ""  # Why its label no longer fits the text, if it does not.
    truth: Mapping[str, str] = field(default_factory=dict)  # What a picture really shows.
    coverage: Callable[[Sequence[Passage]], int] | None = None  # Of a span: 0 for none of it, more for more.

    def touched_by(self, start: int, end: int) -> bool:
        return not self.places or any(start < last and first < end for first, last in self.places)


@dataclass(frozen=True)
class Outcome:
    """One query's hits. `method` is None for a retriever of which only the results can be seen."""

    query: str
    name: str
    retrieved: Retrieved
    k: int
    listed: int  # The hits that were returned: fewer than k, where a budget cut them.
    budget: int | None = None
    view: View | None = None
    method: Method | None = None

    @cached_property
    def trace(self) -> Trace | None:
        return Trace(self.method, self.query) if self.method else None


class Inquiry:
    def __init__(self, outcome: Outcome, wanted: Wanted) -> None:
        self.outcome, self.wanted, self.view = outcome, wanted, outcome.view

    @cached_property
    def document(self) -> Document | None:
        return self.view.document(self.wanted.doc_id) if self.view else None

    @cached_property
    def objection(self) -> str | None:
        """Why the policy excludes it."""
        return self.view.policy.objection(self.document) if self.view and self.document else None

    @cached_property
    def numbers(self) -> Sequence[int]:
        """The eligible chunks that hold any of it."""
        view, wanted = self.view, self.wanted
        if view is None or self.document is None or self.objection or wanted.stale:
            return ()
        numbers = view.chunks_of(wanted.doc_id) if wanted.numbers is None else wanted.numbers
        if not wanted.places:
            return numbers
        return sorted({number for place in wanted.places for number in chunks_touching(view, wanted.doc_id, place)})

    @cached_property
    def placings(self) -> list[Placing | None]:
        """After the retriever, and after each reranker. Empty without a method."""
        return self.outcome.trace.placings(self.numbers) if self.outcome.trace else []

    @cached_property
    def stages(self) -> tuple[StageRank, ...]:
        trace = self.outcome.trace
        if trace is None:
            place = next(iter(self.touching(len(self.outcome.retrieved.doc_ids))), None)
            found = (None, None) if place is None else (place + 1, self.outcome.retrieved.scores[place])
            return (StageRank(self.outcome.name, *found),)
        return trace.stages(self.numbers)

    def touching(self, count: int) -> list[int]:
        """The places, among the first so many hits, of those that hold any of it."""
        retrieved, wanted = self.outcome.retrieved, self.wanted
        places = retrieved.places_of(wanted.doc_id, 0, count)
        return [
            at for at in places if not wanted.places or wanted.touched_by((hit := retrieved.passage(at)).start, hit.end)
        ]

    def covered(self, count: int) -> int:
        """How much of it the first so many hits hold."""
        if self.wanted.coverage:
            return self.wanted.coverage(self.outcome.retrieved.passages(count))
        return bool(self.touching(count))
