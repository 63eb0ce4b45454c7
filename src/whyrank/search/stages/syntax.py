"""`syntax`: turns "phrases", +required, -excluded and prefix* into terms, and a condition that hits must meet."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

import numpy as np
from msgspec.structs import replace

from whyrank.index.views.view import View
from whyrank.scoring.arrays import Flags, Integers
from whyrank.scoring.conditions import AnyTerm, Clause, Condition, Phrase
from whyrank.scoring.weightings import Bm25
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Rewriter
from whyrank.search.vocabulary import PREFIX_TERMS, Expansion, expansions
from whyrank.text.analyzers import Analyzer
from whyrank.text.phrases import phrase_tokens
from whyrank.text.spelling.typos import real_words
from whyrank.text.syntax import Part, syntax_parts
from whyrank.text.tokens import fold

SYNTAX_PARTS = 64  # Phrases, signs and prefixes of one query.

_REMEMBERED_PREFIXES = 64
_SHOWN_WORDS = 8
_CHECKED_ONE_BY_ONE = 32  # Chunks. For more, it is quicker to find all that meet the condition.


# Where marks may be text.
TYPED_WORDS = 16  # A longer query was pasted, or written as a message.
RUN_WORDS = 3  # So many words in a row, beside a quote and in a chunk too, are a message that the chunk quotes.
_PASTED = re.compile(r"\n|\w:\s|[=|;{}<>$]")
_DASH = re.compile(r"(?<=\s)[\u2013\u2212](?=[^\W\d]{2}[^\u2013]*\Z)")  # As autocorrect types a minus. A pair is prose.
_FLAG = re.compile(r"(?<!\S)(?:--\w|-[A-Za-z](?!\w))")
_JOINED_FLAGS = re.compile(r"(?<=\s)-([A-Za-z]{2,5})(?!\S)")
_READ_FOR_A_FLAG = 20  # Chunks.
_COMMAND_CHARACTERS = 60


@dataclass(frozen=True, kw_only=True)
class SyntaxConfig(StageConfig):
    strict: int = argument(1, later=True)  # With 0, marks are text unless they look typed as syntax.

    def create(self, view: View, resources: Resources) -> Rewriter:
        return Syntax(view, strict=bool(self.strict))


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
        if (
            len(tokens) == 1 == len(phrase_tokens(analyzer, part.text))
            and len(terms := analyzer.naming_terms(tokens[0])) == 1
        ):
            return AnyTerm(terms)
    words = phrase_tokens(analyzer, part.text)
    return Phrase(words) if words else None


class Syntax(Rewriter):
    turn = 0

    def __init__(self, view: View, *, strict: bool = True) -> None:
        super().__init__(view)
        self._strict = strict
        self._expansions = lru_cache(_REMEMBERED_PREFIXES)(partial(expansions, view))

    def rewritten(self, query: Query) -> Query:
        if not (self._strict or query.text.isascii()) and (text := _DASH.sub("-", query.text)) != query.text:
            query = replace(query, text=text)
        parts = list(syntax_parts(query.text))
        if parts and not self._strict:
            if (text := with_flags_apart(self.view, query.text)) != query.text:
                return replace(
                    query, text=text, steps=(*query.steps, f"syntax: read as the flags of a command: {text}")
                )
            meant = meant_parts(self.view, query.text, parts)
            if as_text := [query.text[part.start : part.end] for part in parts if part not in meant]:
                query = replace(query, steps=(*query.steps, f"syntax: read as text: {', '.join(as_text)[:200]}"))
            parts = meant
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


def meant_parts(view: View, text: str, parts: Sequence[Part]) -> list[Part]:
    """Those that were typed as syntax, as far as the query's shape and the eligible chunks tell."""
    analyzer = view.settings.analyzer
    between = [
        text[one:other]
        for one, other in zip((0, *(p.end for p in parts)), (*(p.start for p in parts), None), strict=True)
    ]
    runs = [phrase_tokens(analyzer, piece) for piece in between]
    words, longest = sum(map(len, runs)), max(runs, key=len)
    if words + len(parts) > TYPED_WORDS or any(map(_PASTED.search, between)):
        return []
    command = any(map(_FLAG.search, between))

    def is_meant(part: Part) -> bool:
        if part.kind == "prefix":
            return view.spelt_words() is not None
        if part.kind == "word":
            return not (command or _is_flag(view, text, part))
        if part.sign or words < RUN_WORDS:
            return bool(part.sign) or not command
        repeated = len(longest) >= RUN_WORDS and any(map(analyzer.token_terms, longest))
        return " " in part.text and not command and not (repeated and len(_best(view, text, [Phrase(longest)], 1)))

    meant = list(filter(is_meant, parts))
    if not words and all(part.sign == "-" for part in meant) and len(meant) == len(parts):
        return []  # Nothing would be left to search for.
    required = {p: _clause(analyzer, p) for p in meant if p.sign != "-" and p.kind != "prefix"}
    if (clauses := list(filter(None, required.values()))) and not len(_best(view, text, clauses, 1)):
        return [part for part in meant if part not in required]
    return meant


def with_flags_apart(view: View, text: str) -> str:
    """Reads -fd as -f -d, if one of the best documents for the other words has each of those flags."""
    if not (joined := _JOINED_FLAGS.search(text)) or not all(view.dfs(flags := [f"-{each}" for each in joined[1]])):
        return text
    before, after = text[: joined.start()], text[joined.end() :]
    best = {*view.doc_ids(_best(view, before + after, [], _READ_FOR_A_FLAG // 4))}
    for flag in flags:
        best &= {*view.doc_ids(_best(view, before + after, [AnyTerm((flag,))], _READ_FOR_A_FLAG))}
    is_word = joined[1].lower() in real_words(view.settings.recipe.language) and len(joined[1]) > 2
    return f"{before}{joined[0]} {' '.join(flags)}{after}" if best and not is_word else text


def _is_flag(view: View, text: str, part: Part) -> bool:
    """Whether one of the best chunks with this word writes it with the same sign, as a manual of `find` does -name.

    With two signs, as in --amend, the word before it must name the command: in the chunk's lead, or on its line.
    """
    analyzer = view.settings.analyzer
    clause, written = _clause(analyzer, part), rf"(?<![\w-])(-?){re.escape(part.sign + part.text)}(?!\w)"
    command = set(phrase_tokens(analyzer, text[: part.start])[-1:])
    for chunk in view.chunks(_best(view, text, [clause], _READ_FOR_A_FLAG)) if clause else ():
        for found in re.finditer(written, chunk.text):
            line = chunk.text[chunk.text.rfind("\n", 0, found.start()) + 1 : found.start()][-_COMMAND_CHARACTERS:]
            if not found[1] or command <= set(phrase_tokens(analyzer, f"{chunk.lead} {line}")):
                return True
    return False


def _best(view: View, text: str, required: Sequence[Clause], k: int) -> Integers:
    condition = Condition(tuple(required))
    return view.top([text], view.settings.analyzer.counts, Bm25(), k, condition_of=lambda _: condition)[0].numbers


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
