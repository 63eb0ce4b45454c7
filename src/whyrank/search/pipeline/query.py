"""A query on its way through a pipeline: what the user typed, and what the rewriters have made of it."""

from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from msgspec import Struct
from msgspec.structs import astuple

from whyrank.model import Turn
from whyrank.scoring import conditions
from whyrank.scoring.arrays import Flags, Integers

FEEDBACK = "feedback from "  # How the source of a term that feedback added begins.


class Condition(Protocol):
    """What every hit must meet, such as holding a phrase. Two are equal if they demand the same."""

    clauses: conditions.Condition  # The same, as a view takes it.

    def admits(self, numbers: Integers) -> Flags: ...

    def objection(self, number: int) -> str | None:
        """A sentence on why this chunk does not meet it."""

    def respelt(self, correct: Callable[[str], str]) -> "Condition":
        """With the spelling of what it requires corrected."""

    def requires(self, word: str) -> bool:
        """Whether it looks for this word as typed, as a phrase does even for a stop word."""


class Query(Struct, frozen=True, eq=False, gc=False):
    """Queries are equal by their content, so one can be the key of a cache that several methods share."""

    typed: str
    text: str  # What analyzers and models read.
    history: tuple[Turn, ...] = ()  # The conversation before it, oldest first.
    terms: Mapping[str, float] | None = None  # With their weights. None stands for those of the text.
    sources: Mapping[str, str] | None = None  # Where each term that was not typed came from.
    corrections: tuple[tuple[str, str], ...] = ()  # Typed words, each with what is searched instead.
    condition: Condition | None = None
    feedback: tuple[int, ...] | None = None  # The best chunks of a first search, towards which vectors move.
    vector_share: float = 0.0  # How far they move.
    steps: tuple[str | Callable[[], str], ...] = ()  # What was done, a line each; a function, if that takes time.

    @classmethod
    def of(cls, typed: str, history: Iterable[Turn] = ()) -> "Query":
        return cls(typed, typed, tuple(history))

    def own_terms(self, terms: Mapping[str, float]) -> Mapping[str, float]:
        """Without those of feedback, which would mark nearly every word of the best hits as a match."""
        sources = self.sources or {}
        return {term: weight for term, weight in terms.items() if not sources.get(term, "").startswith(FEEDBACK)}

    def __hash__(self) -> int:
        return hash((self.typed, self.text, self.history))

    def __eq__(self, other: object) -> bool:
        """Steps only put the other fields into words, and may be functions, so they count by their number."""
        if not isinstance(other, Query):
            return NotImplemented
        return len(self.steps) == len(other.steps) and astuple(self)[:-1] == astuple(other)[:-1]


Asked = str | Query  # What a method takes: a text as it was typed, or `Query.of(text, history)`.


def as_query(asked: Asked) -> Query:
    return Query(asked, asked) if isinstance(asked, str) else asked
