"""Conversations: each earlier turn is searched like a query, and its hits add to those of the question.

The conversation counts for much where the question points back at it or their hits agree, and else for little. So a
follow-up finds its subject, a new subject is still found, and any retriever will do.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from whyrank.caching import Memo
from whyrank.model import Arithmetic, TermScore, Turn
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.stage import Retriever, Search
from whyrank.text.analyzers import Analyzer
from whyrank.vectors.top_k import best_of

TURNS = 6  # The last ones count.
TURN_CHARACTERS = 2000  # Of each, from its start.
TURN_HITS = 100

# Chosen on MTRAG's conversations, and on questions of other sets that were given a stranger's history.
_DECAY = 0.6  # For each exchange further back.
_LEAST_WEIGHT, _AGREEING_WEIGHT, _POINTING_WEIGHT, _MOST_WEIGHT = 0.2, 0.8, 1.2, 1.5
_REMEMBERED = 256

_POINTING = {
    "english": "it its that this those these they them their he him his she her one ones same",
    "german": "es das dies diese dieser dieses davon dafür damit dazu er ihn ihm ihnen",
    "french": "ça cela ceci celui celle ceux celles il elle ils elles",
    "spanish": "eso esto ese esa esos esas este esta ello él ella ellos ellas",
    "italian": "ciò questo questa questi quello quella quelli esso essa lui lei",
    "portuguese": "isso isto esse essa ele ela eles elas disso dele dela",
    "dutch": "dat dit deze ervan daarvan hij zij ze hem",
}
_NO_SUBJECT = "much many else tell know like long often far mean sure thanks ok okay yes really"
_WORD = re.compile(r"\w+")


def subject_terms(analyzer: Analyzer, text: str) -> set[str]:
    """Without those of words such as "much", which ask without naming anything."""
    return analyzer.counts(text).keys() - analyzer.counts(_NO_SUBJECT).keys()


def pointing_weight(analyzer: Analyzer, text: str) -> float:
    """For a question that has a word such as "it", or no subject: the fewer its own terms, the more. Else 0."""
    if not (terms := subject_terms(analyzer, text)):
        return _MOST_WEIGHT
    pointing = _POINTING.get(analyzer.recipe.language, _POINTING["english"]).split()
    return 0.0 if set(pointing).isdisjoint(_WORD.findall(text.lower())) else _POINTING_WEIGHT / len(terms)


def with_subject(analyzer: Analyzer, query: Query) -> str:
    """For a model that reads one text: the question, after the last one before it if it points back."""
    asked = [turn.content[:TURN_CHARACTERS] for turn in query.history[-TURNS:] if turn.role == "user"]
    return f"{asked[-1]} {query.text}" if asked and pointing_weight(analyzer, query.text) else query.text


class _Scale(NamedTuple):
    """Brings a ranking's best score to 1."""

    shift: float
    spread: float

    @classmethod
    def of(cls, hits: Scored) -> "_Scale":
        if not len(hits.scores):
            return cls(0.0, 1.0)
        highest, lowest = float(hits.scores[0]), float(hits.scores.min(initial=0.0))
        return cls(lowest, highest - lowest) if highest > lowest else cls(highest - 1, 1.0)

    def __call__(self, scores: Floats) -> Floats:
        return (scores - self.shift) / self.spread


class _Context(NamedTuple):
    """What the earlier turns give to one question."""

    first: Scored  # The question's own first hits.
    numbers: Integers  # The turns' hits, ascending.
    own: Floats  # Their scaled scores for the question.
    by_turn: Floats  # A row for each turn, oldest first. The largest sum of a column is 1.
    agreement: float
    weight: float

    @property
    def scores(self) -> Floats:
        return np.asarray(self.own + self.weight * self.by_turn.sum(axis=0))


class Conversation:
    """Ranks questions that have a history. `search` ranks those that have none, and `rewritten` prepares a text."""

    def __init__(self, retriever: Retriever, search: Search, rewritten: Callable[[Query], Query]) -> None:
        self._retriever, self._search, self._rewritten = retriever, search, rewritten
        self._turns: Memo[Turn, Scored] = Memo(_REMEMBERED)
        self._contexts: Memo[Query, _Context] = Memo(_REMEMBERED)

    def rank(self, query: Query, k: int) -> Scored:
        context = self._context(query)
        own = context.first if k <= TURN_HITS else self._search([_alone(query)], k)[0]
        own = own.at(~np.isin(own.numbers, context.numbers))
        scores = np.append(context.scores, _Scale.of(context.first)(own.scores))
        return best_of(self._retriever.view, np.append(context.numbers, own.numbers), scores, k)

    def gives(self, query: Query, number: int) -> bool:
        """Whether an earlier turn found this chunk."""
        return bool(query.history) and number in self._context(query).numbers

    def _context(self, query: Query) -> _Context:
        return self._contexts.get(query, lambda: self._weighed(query))

    def _weighed(self, query: Query) -> _Context:
        alone = _alone(query)
        turns = [Turn(turn.role, turn.content[:TURN_CHARACTERS]) for turn in query.history[-TURNS:]]
        rankings = self._turns.each(turns, self._hits_of)
        numbers = np.unique(np.concatenate([hits.numbers for hits in rankings])).astype(np.int64)
        by_turn = np.zeros((len(turns), len(numbers)))
        for back, (row, hits) in enumerate(zip(by_turn[::-1], rankings[::-1], strict=True)):
            row[numbers.searchsorted(hits.numbers)] = _DECAY ** (back // 2) * _Scale.of(hits)(hits.scores)
        if query.condition and len(numbers):
            admitted = query.condition.admits(numbers)
            numbers, by_turn = numbers[admitted], by_turn[:, admitted]
        by_turn /= by_turn.sum(axis=0).max(initial=0.0) or 1.0

        (first,) = self._search([alone], TURN_HITS)
        own: Floats = np.zeros(len(numbers))
        if len(first.numbers) and len(numbers):
            own = _Scale.of(first)(next(self._retriever.top_k([alone])).scores(numbers))
        agreement = float((own * by_turn.sum(axis=0)).max(initial=0.0))
        pointing = pointing_weight(self._retriever.view.settings.analyzer, query.text)
        weight = max(_LEAST_WEIGHT, _AGREEING_WEIGHT * agreement**2, pointing)
        return _Context(first, numbers, own, by_turn, agreement, weight)

    def _hits_of(self, turns: list[Turn]) -> list[Scored]:
        """Only what the user typed may hold a typo or a minus sign."""
        plain = [(turn.role, Query.of(turn.content)) for turn in turns]
        return self._search([self._rewritten(query) if role == "user" else query for role, query in plain], TURN_HITS)

    def arithmetic(self, query: Query, number: int) -> Arithmetic:
        context, alone = self._context(query), self._retriever.arithmetic(_alone(query), number)
        scale, found = _Scale.of(context.first), np.flatnonzero(context.numbers == number)
        terms = [
            replace(term, score=term.score / scale.spread, working=f"({term.working}) / {scale.spread:.6f}")
            if term.score
            else term
            for term in alone.terms
        ]
        if scale.shift:
            working = f"{-scale.shift:.6f} / {scale.spread:.6f}"
            terms.append(TermScore("[lowest]", -scale.shift / scale.spread, working=working))
        shares = context.by_turn[:, found].sum(axis=1).tolist()
        turns = []
        for (place, turn), share in zip(list(enumerate(query.history, 1))[-TURNS:], shares, strict=True):
            part, working = context.weight * share, f"{context.weight:.6f} × {share:.6f}"
            terms.append(TermScore(f"[turn {place}]", part, working=working, source=_named(turn)))
            turns.append({"turn": place, "role": turn.role, "share": share, "part": part})
        pointing = pointing_weight(self._retriever.view.settings.analyzer, query.text)
        steps = (
            *alone.steps,
            f"history: score = the question's {alone.score:.6f}, scaled so that its best is 1, + weight × Σ shares",
            f"a turn's share = its score here / its best, in its first {TURN_HITS} hits, × {_DECAY} for each exchange "
            "since; all are scaled so that the greatest Σ shares is 1",
            f"weight = the largest of {_LEAST_WEIGHT}, {_AGREEING_WEIGHT} × {context.agreement:.6f}² for how far the "
            f"hits agree, and {pointing:.6g} for pointing back = {context.weight:.6f}",
        )
        score = context.scores[found[0]] if len(found) else scale(np.array([alone.score]))[0]
        history = {"weight": context.weight, "agreement": context.agreement, "question": alone.score, "turns": turns}
        return Arithmetic(float(score), tuple(terms), steps, alone.statistics | {"history": history})


def _alone(query: Query) -> Query:
    return replace(query, history=())


def _named(turn: Turn) -> str:
    words = turn.content[:TURN_CHARACTERS].split()
    return f'{turn.role}: "{" ".join(words[:6])[:60]}{" …" * (len(words) > 6)}"'
