"""A list of English words, for telling a real word from a slip or a fragment."""

from collections.abc import Container
from functools import cache


@cache
def english_words() -> Container[str]:
    from spellchecker import SpellChecker

    words: Container[str] = SpellChecker(language="en").word_frequency.dictionary
    return words
