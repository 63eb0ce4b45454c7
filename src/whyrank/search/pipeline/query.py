"""A query on its way through a pipeline: what the user typed, and what the rewriters have made of it."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import astuple

from whyrank import limits
from whyrank.checks import checked_query
from whyrank.errors import InputError
from whyrank.model import Turn
from whyrank.scoring import conditions
from whyrank.scoring.arrays import Flags, Integers

FEEDBACK = "feedback from "  # How the source of a term that feedback added begins.


MOST_TURNS = 50
_ROLES = dict.fromkeys(["user", "human"], "user") | dict.fromkeys(["assistant", "ai", "agent", "model"], "assistant")
_ROLES |= dict.fromkeys(["system", "developer", "tool", "function"], "")  # These are no part of the conversation.
_HISTORY = 'A history is a list of turns, oldest first, as in [{"role": "user", "content": "…"}].'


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


def asked_after(query: object, history: object) -> Asked:
    """What a caller gave, checked. Of a long conversation, only the last turns are kept.

    A turn is a mapping with `role` and `content`, a pair of them, or a message of LangChain or LlamaIndex.

    >>> asked_after("and now?", [{"role": "system", "content": "Be brief."}, ("human", "Is it hot?")]).history
    (Turn(role='user', content='Is it hot?'),)
    """
    if history is None:
        return checked_query(query)
    if isinstance(history, str | bytes | Mapping) or not isinstance(history, Iterable):
        raise InputError(_HISTORY)
    turns = [turn for turn in map(_turn, deque(history, MOST_TURNS)) if turn.role and turn.content.strip()]
    return Query.of(checked_query(query), turns) if turns else checked_query(query)


def _turn(message: Any) -> Turn:
    if isinstance(message, Mapping):
        role, content = message.get("role"), message.get("content")
    elif isinstance(message, tuple | list) and len(message) == 2:
        role, content = message
    else:
        role, content = getattr(message, "role", getattr(message, "type", None)), getattr(message, "content", None)
    role = getattr(role, "value", role)
    if not isinstance(role, str) or role.lower() not in _ROLES:
        raise InputError(f"A turn has no known role. {_HISTORY}")
    if isinstance(content, list):  # Parts, of which only text counts.
        parts = (part.get("text") if isinstance(part, Mapping) else part for part in content)
        content = "\n".join(part for part in parts if isinstance(part, str))
    if not isinstance(content, str | None) or (content is None and _ROLES[role.lower()] == "user"):
        raise InputError(f"A turn has no text as its content. {_HISTORY}")
    return Turn(_ROLES[role.lower()], checked_query((content or "")[: limits.QUERY_CHARACTERS]))


def as_query(asked: Asked) -> Query:
    return Query(asked, asked) if isinstance(asked, str) else asked
