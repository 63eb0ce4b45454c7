"""A view's words, as a speller needs them."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

from whyrank.caching import Memo
from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.scoring.conditions import AnyTerm, Condition
from whyrank.scoring.weightings import Bm25
from whyrank.text.phrases import holds_phrase, phrase_tokens
from whyrank.text.spelling.lexicon import Guesses, Lexicon
from whyrank.text.spelling.speller import MOST_EDITS, Speller, Vocabulary
from whyrank.text.tokens import fold

_CHUNKS_READ_WHOLE = 1000  # For a mere suggestion, from an index that does not store its words.
_CHUNKS_READ_FOR_A_WORD, _CHUNKS_READ_FOR_A_PHRASE = 30, 3
_CHUNKS_READ_FOR_A_NUMBER = 10

# The views of one version share it, so a new policy costs nothing. What it holds is checked against the view.
_LEXICONS: Memo[int, Lexicon] = Memo(4)


def lexicon_of(view: View) -> Lexicon | None:
    """None for an index that was published without its words."""
    words = view.spelt_words()
    # A lexicon keeps its words, so no other object can take their id.
    return None if words is None else _LEXICONS.get(id(words), lambda: Lexicon(words))


def holds_any(view: View, tokens: set[str]) -> bool:
    """The shortest is tried first: it is the word by itself, which is commoner than any compound of it."""
    return any(view.holds_tokens([token])[0] for token in sorted(tokens, key=len))


def _best_chunks(view: View, text: str, most: int) -> Iterator[tuple[str, ...]]:
    """The words of each line of the best chunks that hold all the terms of a text."""
    settings = view.settings
    condition = Condition(tuple(AnyTerm((term,)) for term in settings.analyzer.terms(text)))
    (scored,) = view.top([text], settings.analyzer.counts, Bm25(), most, condition_of=lambda _: condition)
    for chunk in map(view.chunk, scored.numbers.tolist()):
        for line in (chunk.text, *(line for _, line in settings.lead_lines(chunk))):
            yield phrase_tokens(settings.analyzer, line)


def _best_chunks_hold(view: View, tokens: set[str]) -> bool:
    """Without a list of words, a guess is looked for in the best chunks for its term."""
    return any(token in words for token in tokens for words in _best_chunks(view, token, _CHUNKS_READ_FOR_A_WORD))


def _holds_phrase(view: View, text: str) -> bool:
    return any(holds_phrase(words, text.split()) for words in _best_chunks(view, text, _CHUNKS_READ_FOR_A_PHRASE))


def _number_as_written(view: View, digits: str) -> str | None:
    """It is looked for in the best chunks for all the runs of its digits."""
    runs = {digits[start:end]: 1.0 for start in range(len(digits)) for end in range(start + 2, len(digits) + 1)}
    (scored,) = view.top([runs], dict, Bm25(), _CHUNKS_READ_FOR_A_NUMBER)
    written = re.compile(rf"(?<![0-9])(?:\((?=[0-9]+\)))?{'[ ()/.-]{0,2}'.join(digits)}(?![0-9])")
    return next((found[0] for chunk in view.chunks(scored.numbers) if (found := written.search(chunk.text))), None)


def speller_of(view: View, *, edits: int = MOST_EDITS, suggesting: bool = False) -> Speller:
    """Nothing is loaded before a word is unknown. A mere suggestion does not wait to read an old index's text."""
    slow = suggesting and not view.words_are_ready and view.size > _CHUNKS_READ_WHOLE

    @cache
    def lexicon() -> Lexicon | Guesses:
        return (None if slow else lexicon_of(view)) or Guesses()

    def holds(tokens: set[str]) -> bool:
        return (_best_chunks_hold if isinstance(lexicon(), Guesses) else holds_any)(view, tokens)

    settings = view.settings
    classic = not (suggesting or settings.leads or settings.recipe.name.startswith("auto"))
    lookups = partial(_holds_phrase, view), partial(_number_as_written, view)
    vocabulary = Vocabulary(view.size, view.total_length, lexicon, view.dfs, holds, *lookups)
    return Speller(settings.analyzer, vocabulary, edits, classic=classic)


# Expands prefix* to the terms of the eligible words that begin so.

PREFIX_TERMS = 1000  # Of one prefix. The commonest are kept.


class Expansion(NamedTuple):
    term: str
    word: str  # As a document spells it.
    weight: float


def expansions(view: View, prefix: str) -> list[Expansion]:
    """Commonest first. Each is weighed down to the idf of the commonest, so that no rare word takes over the ranking.

    It goes by words, not by terms: connecti* finds "connection", although its stem is shorter than that.
    """
    lexicon = lexicon_of(view)
    if lexicon is None:
        raise InputError(f"This index was published without its words, which {prefix}* needs. Publish it again.")
    spellings, analyzer = lexicon.starting_with(fold(prefix)), view.settings.analyzer
    words_of: dict[str, list[str]] = {}
    for word in sorted(spellings, key=lambda word: (len(word), word)):
        if terms := analyzer.naming_terms(word):
            words_of.setdefault(terms[0] if len(terms) == 1 else word, []).append(word)
    dfs = {term: df for term, df in zip(words_of, view.dfs(list(words_of)), strict=True) if df}
    found: dict[str, str] = {}
    for term in sorted(dfs, key=lambda term: (-dfs[term], term)):
        if word := next((word for word in words_of[term] if holds_any(view, spellings[word])), ""):
            found[term] = word
        if len(found) == PREFIX_TERMS:
            break
    idfs = {term: Bm25().idf(dfs[term], view.size) for term in found}
    least = min(idfs.values(), default=0.0)
    return [Expansion(term, word, least / idfs[term]) for term, word in found.items()]
