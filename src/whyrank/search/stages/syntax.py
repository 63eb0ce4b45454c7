"""`syntax`: turns "phrases", +required, -excluded and prefix* into terms, and a condition that hits must meet."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import numpy as np
from msgspec.structs import replace

from whyrank.index.views.view import View
from whyrank.scoring.arrays import Flags, Integers
from whyrank.scoring.conditions import AnyTerm, Clause, Condition, Phrase
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Rewriter
from whyrank.search.vocabulary import PREFIX_TERMS, Expansion, expansions
from whyrank.text.analyzers import Analyzer
from whyrank.text.folding import fold
from whyrank.text.phrases import phrase_tokens
from whyrank.text.syntax import Part, syntax_parts

SYNTAX_PARTS = 64  # Phrases, signs and prefixes of one query.

_REMEMBERED_PREFIXES = 64
_SHOWN_WORDS = 8
_CHECKED_ONE_BY_ONE = 32  # Chunks. For more, it is quicker to find all that meet the condition.


class SyntaxConfig(StageConfig):
    def create(self, view: View, resources: Resources) -> Rewriter:
        return Syntax(view)


class Demands:
    """The parts of a query that every hit must hold, or must not, each with its clause."""

    def __init__(self, view: View, parts: Sequence[tuple[Part, Clause]]) -> None:
        self._view, self._parts = view, parts
        self.clauses = Condition(
            required=tuple(clause for part, clause in parts if part.sign != "-"),
            excluded=tuple(clause for part, clause in parts if part.sign == "-"),
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Demands) and self._parts == other._parts

    def __hash__(self) -> int:
        return hash(self.clauses)

    def admits(self, numbers: Integers) -> Flags:
        if len(numbers) <= _CHECKED_ONE_BY_ONE:
            return np.array([self.objection(number) is None for number in numbers.tolist()], bool)
        return np.isin(numbers, self._matching)

    @cached_property
    def _matching(self) -> Integers:
        return self._view.matching(self.clauses)

    def objection(self, number: int) -> str | None:
        for part, clause in self._parts:
            if self._view.holds(number, clause) == (part.sign == "-"):
                if part.sign == "-":
                    return f"It holds {part}, which the query excludes."
                return f"It lacks {part}, which the query requires."
        return None

    def requires(self, word: str) -> bool:
        phrases = (clause.tokens for clause in self.clauses.required if isinstance(clause, Phrase))
        return any(fold(word) in tokens for tokens in phrases)

    def respelt(self, correct: Callable[[str], str]) -> "Demands":
        """With the required words and phrases corrected. To exclude a word that no document holds does no harm."""
        parts = []
        for part, clause in self._parts:
            new = part if part.sign == "-" or part.kind == "prefix" else part._replace(text=correct(part.text))
            parts.append((new, clause if new == part else _clause(self._view.settings.analyzer, new) or clause))
        return Demands(self._view, parts)


def _clause(analyzer: Analyzer, part: Part) -> Clause | None:
    """A word is met in any form, by its term. One that has no term of its own, such as e-mail, is met as a phrase."""
    if part.kind == "word":
        tokens = analyzer.tokens(part.text)
        if len(tokens) == 1 and len(terms := analyzer.naming_terms(tokens[0])) == 1:
            return AnyTerm(terms)
    words = phrase_tokens(analyzer, part.text)
    return Phrase(words) if words else None


class Syntax(Rewriter):
    turn = 0

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._expansions = lru_cache(_REMEMBERED_PREFIXES)(partial(expansions, view))

    def rewritten(self, query: Query) -> Query:
        parts = list(syntax_parts(query.text))
        if not parts:
            return query
        if len(parts) > SYNTAX_PARTS:
            step = f"syntax: the query has more than {SYNTAX_PARTS} phrases, signs and prefixes, so all of it is text"
            return replace(query, steps=(*query.steps, step))
        analyzer, done = self.view.settings.analyzer, 0
        plain, standing_in = [], []  # The text, with each prefix left out, and with its commonest word in its place.
        demanded, steps = [], []
        added: dict[str, float] = {}
        sources = dict(query.sources or {})
        for part in parts:
            text = shown = part.text
            if part.kind == "prefix":
                head, prefix = _last_word(analyzer, part.text)
                found = self._expansions(prefix)
                clause: Clause | None = AnyTerm(tuple(each.term for each in found))
                steps.append(_prefix_step(part, found))
                if found and part.sign != "-":
                    text, shown = head, head + found[0].word
                    added |= {each.term: each.weight for each in found}
                    sources |= {each.term: f"prefix {part}" for each in found}
            else:
                clause = _clause(analyzer, part)
            if clause is not None and (part.sign or part.kind == "phrase"):
                demanded.append((part, clause))
            if clause is not None and part.sign == "-":
                text = shown = ""
            plain += [query.text[done : part.start], text]
            standing_in += [query.text[done : part.start], shown]
            done = part.end
        return replace(
            query,
            text=_joined([*standing_in, query.text[done:]]),
            terms=added | analyzer.counts(_joined([*plain, query.text[done:]])) if added else None,
            sources=sources,
            condition=Demands(self.view, demanded) if demanded else None,
            steps=(*query.steps, *steps, *_condition_steps([part for part, _ in demanded])),
        )


def _joined(pieces: Sequence[str]) -> str:
    return " ".join(filter(None, map(str.strip, pieces)))


def _last_word(analyzer: Analyzer, prefix: str) -> tuple[str, str]:
    """In write-ahe*, only the last word is unfinished. Returns what stands before it, and that word."""
    folded, words = fold(prefix), phrase_tokens(analyzer, prefix)
    start = max(0, folded.rfind(words[-1])) if words else 0
    return folded[:start], folded[start:]


def _prefix_step(part: Part, found: Sequence[Expansion]) -> str:
    words = ", ".join(each.word for each in found[:_SHOWN_WORDS]) or "no word"
    more = f" and {len(found) - _SHOWN_WORDS:,} more" if len(found) > _SHOWN_WORDS else ""
    cut = ", which is the limit" if len(found) == PREFIX_TERMS else ""
    weights = "; each counts (least idf among them) / (its idf) times" if found[1:] and part.sign != "-" else ""
    return f"syntax: {part} stands for {words}{more}{cut}{weights}"


def _condition_steps(parts: Sequence[Part]) -> list[str]:
    required = ", ".join(str(part) for part in parts if part.sign != "-")
    excluded = ", ".join(str(part) for part in parts if part.sign == "-")
    demands = [f"{verb} {listed}" for verb, listed in [("must hold", required), ("must not hold", excluded)] if listed]
    return [f"syntax: a hit {', and '.join(demands)}"] if demands else []
