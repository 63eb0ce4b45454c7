"""What a sample of an index's chunks says about its documents: their language, and whether they are technical."""

import re
from collections import Counter
from functools import cache, cached_property

import numpy as np

from whyrank.index.local import LocalView
from whyrank.index.view import View
from whyrank.model import Chunk
from whyrank.text import stopwords
from whyrank.text.analyzers import Analyzer, load_analyzer, recipe_for
from whyrank.text.folding import fold
from whyrank.text.tokens import unicode_pattern

_CHUNKS = 400
_READ_CHARACTERS = 2000
_FEWEST_WORDS = 8
_STOP_SHARE = 0.15  # Running text in any language has about a third of stop words.
_SCRIPTS = {"Cyrillic": "russian", "Greek": "greek", "Arabic": "arabic", "Devanagari": "hindi", "Tamil": "tamil"}
_IDENTIFIER = re.compile(r"[A-Za-z]_[A-Za-z]|[a-z][A-Z][a-z]|\w\(\)|(?<![\w-])--[a-z]|\w::\w|->")
_TECHNICAL_SHARE = 0.2  # Of the chunks.


@cache
def _stop_lists() -> dict[str, frozenset[str]]:
    return {language: frozenset(fold(words).split()) for language, words in stopwords.BY_LANGUAGE.items()}


def language_of(text: str) -> str | None:
    """By its stop words. None for a text with too few of any known language's.

    >>> language_of("Der Ofen ist heiß, und wir warten bis zum Morgen auf die Töpfe."), language_of("kiln 1200")
    ('german', None)
    """
    words = Counter(load_analyzer(recipe_for("plain")).tokens(text[:_READ_CHARACTERS]))
    held = {language: [words[word] for word in words.keys() & stops] for language, stops in _stop_lists().items()}
    # Distinct words count, so that a table full of "a" or "no" passes for no language.
    best = max(held, key=lambda language: (len(held[language]), sum(held[language])))
    enough = words.total() >= _FEWEST_WORDS and len(held[best]) > 2 and sum(held[best]) >= _STOP_SHARE * words.total()
    return best if enough else None


def analyzer_for(text: str, current: Analyzer) -> str | None:
    """The language of a text or, if the current analyzer cannot read much of it, `plain`."""
    text = text[:_READ_CHARACTERS]
    if language := language_of(text):
        return language
    letters = sum(map(str.isalpha, text))
    for script, name in _SCRIPTS.items() if not text.isascii() else ():
        if 2 * len(unicode_pattern(rf"\p{{{script}}}").findall(text)) > letters > _FEWEST_WORDS:
            return name
    return "plain" if 2 * sum(map(len, current.unread(text))) > letters > 0 else None


class Sample:
    """Evenly spread over the eligible chunks. On a cluster it is empty."""

    def __init__(self, view: View) -> None:
        self._analyzer = view.settings.analyzer
        numbers = view.numbers if isinstance(view, LocalView) else np.zeros(0, np.int64)
        self.chunks: list[Chunk] = [view.chunk(number) for number in numbers[:: 1 + len(numbers) // _CHUNKS].tolist()]

    @cached_property
    def analyzer(self) -> str | None:
        """That of the commonest language. Text around each chunk is read too, as a tiny chunk tells nothing."""
        texts = (chunk.document.text[chunk.start : chunk.start + _READ_CHARACTERS] for chunk in self.chunks)
        languages = Counter(filter(None, (analyzer_for(text, self._analyzer) for text in texts)))
        return (
            min(languages, key=lambda name: (-languages[name], name))
            if languages.total() > len(self.chunks) / 5
            else None
        )

    @cached_property
    def is_technical(self) -> bool:
        return sum(bool(_IDENTIFIER.search(chunk.text)) for chunk in self.chunks) > _TECHNICAL_SHARE * len(self.chunks)
