"""What it means for a text to hold a phrase."""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

from whyrank.text.analyzers import Analyzer
from whyrank.text.tokens import ASCII_WORD


def tokens_in_order(analyzer: Analyzer, text: str) -> list[str]:
    """The analyzer's tokens by where they start, and then by where they end."""
    if text.isascii():  # Only scripts without spaces give tokens that overlap.
        return analyzer.tokens(text)
    return [token for token, _, _ in sorted(analyzer.scan(analyzer.fold(text)), key=itemgetter(1, 2))]


def phrase_tokens(analyzer: Analyzer, text: str) -> tuple[str, ...]:
    """A text's words as a phrase sees them: folded but not stemmed, and with the stop words.

    >>> from whyrank.text.analyzers import load_analyzer, recipe_for
    >>> phrase_tokens(load_analyzer(recipe_for("english")), "The Kilns, 周末")
    ('the', 'kilns', '周', '周末', '末')
    """
    if analyzer.general and text.isascii():
        return tuple(ASCII_WORD.findall(text.lower()))
    return tuple(chain.from_iterable(map(analyzer.words_of, tokens_in_order(analyzer, text))))


def holds_phrase(words: Sequence[str], phrase: Sequence[str]) -> bool:
    """
    >>> holds_phrase(["not", "to", "be"], ["to", "be"]), holds_phrase(["not", "to", "be"], ["not", "be"])
    (True, False)
    """
    return bool(phrase) and "\0".join(["", *phrase, ""]) in "\0".join(["", *words, ""])
