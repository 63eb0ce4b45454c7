"""A view's words, as a speller needs them."""

import threading
from functools import partial
from typing import NamedTuple

from cachetools import LRUCache, cached

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.scoring.weightings import Bm25
from whyrank.text.folding import fold
from whyrank.text.phrases import phrase_tokens
from whyrank.text.spelling.lexicon import Lexicon, guessed_words
from whyrank.text.spelling.speller import MOST_EDITS, Speller, Vocabulary

_KEPT_LEXICONS = 4
_CHUNKS_READ_WHOLE = 1000  # For a mere suggestion, from an index that does not store its words.
_CHUNKS_READ_FOR_A_WORD = 30


# The views of one version share it, so a new policy costs nothing. What it holds is checked against the view.
@cached(LRUCache(_KEPT_LEXICONS), key=lambda words: id(words), lock=threading.Lock())
def _lexicon(words: bytes) -> tuple[Lexicon, bytes]:
    return Lexicon(words.decode()), words  # Kept, so that no other object can take its id.


def lexicon_of(view: View) -> Lexicon | None:
    """None for an index that was published without its words."""
    words = view.spelt_words()
    return None if words is None else _lexicon(words)[0]


def holds_any(view: View, tokens: set[str]) -> bool:
    """The shortest is tried first: it is the word by itself, which is commoner than any compound of it."""
    return any(view.holds_tokens([token])[0] for token in sorted(tokens, key=len))


def _best_chunks_hold(view: View, tokens: set[str]) -> bool:
    """Without a list of words, a guess is looked for in the best chunks for its term."""
    analyzer = view.settings.analyzer
    (scored,) = view.top([" ".join(tokens)], analyzer.counts, Bm25(), _CHUNKS_READ_FOR_A_WORD)
    texts = (f"{chunk.document.title}\n{chunk.text}" for chunk in map(view.chunk, scored.numbers.tolist()))
    return any(not tokens.isdisjoint(phrase_tokens(analyzer, text)) for text in texts)


def speller_of(view: View, *, edits: int = MOST_EDITS, in_haste: bool = False) -> Speller:
    """`in_haste`: rather miss a correction than wait for the text of a large old index to be read."""
    slow = in_haste and not view.words_at_hand and view.size > _CHUNKS_READ_WHOLE
    if lexicon := None if slow else lexicon_of(view):
        vocabulary = Vocabulary(view.total_length, lexicon.near, lexicon.may_hold, view.dfs, partial(holds_any, view))
    else:
        vocabulary = Vocabulary(view.total_length, guessed_words, bool, view.dfs, partial(_best_chunks_hold, view))
    return Speller(view.settings.analyzer, vocabulary, edits)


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
