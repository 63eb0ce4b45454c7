"""Expands prefix* to the terms of the eligible words that begin so."""

from typing import NamedTuple

from whyrank.errors import InputError
from whyrank.index.view import View
from whyrank.retrieval.spelling.vocabulary import holds_any, lexicon_of
from whyrank.scoring.weightings import Bm25
from whyrank.text.folding import fold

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
