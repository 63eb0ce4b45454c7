"""What it means for a text to hold a phrase."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter

from whyrank.text.analyzers import Analyzer
from whyrank.text.folding import fold

_REMEMBERED_TOKENS = 50_000


def is_general(analyzer: Analyzer) -> bool:
    """Whether the analyzer folds and cuts text by the general rules, which the kernels know too."""
    return type(analyzer) is Analyzer


def tokens_in_order(analyzer: Analyzer, text: str) -> list[str]:
    """The analyzer's tokens by where they start, and then by where they end."""
    if text.isascii():  # Only scripts without spaces give tokens that overlap.
        return analyzer.tokens(text)
    return [token for token, _, _ in sorted(analyzer.scan(analyzer.fold(text)), key=itemgetter(1, 2))]


def as_words(analyzer: Analyzer, tokens: list[str]) -> list[str]:
    """An analyzer with rules of its own may keep letter case and hyphens in its tokens, which a phrase ignores."""
    return tokens if is_general(analyzer) else list(chain.from_iterable(map(_words_of, tokens)))


@lru_cache(_REMEMBERED_TOKENS)
def _words_of(token: str) -> list[str]:
    folded = fold(token)
    return folded.split("-") if folded[:1].isalnum() else [folded]


def phrase_tokens(analyzer: Analyzer, text: str) -> tuple[str, ...]:
    """A text's words as a phrase sees them: folded but not stemmed, and with the stop words.

    >>> from whyrank.text.analyzers import load_analyzer, recipe_for
    >>> phrase_tokens(load_analyzer(recipe_for("english")), "The Kilns, 周末")
    ('the', 'kilns', '周', '周末', '末')
    """
    return tuple(as_words(analyzer, tokens_in_order(analyzer, text)))


def holds_phrase(words: Sequence[str], phrase: Sequence[str]) -> bool:
    """
    >>> holds_phrase(["not", "to", "be"], ["to", "be"]), holds_phrase(["not", "to", "be"], ["not", "be"])
    (True, False)
    """
    return bool(phrase) and "\0".join(["", *phrase, ""]) in "\0".join(["", *words, ""])
