"""Text to terms: fold it, cut it into tokens, and give each token its terms."""

import re
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, filterfalse, pairwise

import Stemmer
from msgspec import Struct

from whyrank import limits
from whyrank.errors import InputError
from whyrank.text import stopwords
from whyrank.text.folding import fold
from whyrank.text.tokens import ASCII_WORD, HAN, LETTER, unicode_pattern, unicode_tokens

Token = tuple[str, int, int]

_REMEMBERED_TOKENS = 200_000
_JOINT = re.compile(r"[._'+#]+")
_ENGLISH_CLITIC = re.compile(r"'(?:s|d|m|ll|re|ve)$")


class Recipe(Struct, frozen=True):
    """An analyzer as an index stores it."""

    name: str
    stop_words: tuple[str, ...] = ()
    stop_list_version: int = stopwords.VERSION
    stemmer_version: str = ""  # Empty where nothing is stemmed.


class _TokenTerms(dict[str, tuple[str, ...]]):
    """Remembers the terms of each token seen."""

    def __init__(self, terms_of: Callable[[str], tuple[str, ...]]) -> None:
        self._terms_of = terms_of

    def __missing__(self, token: str) -> tuple[str, ...]:
        if len(self) >= _REMEMBERED_TOKENS:
            self.clear()
        terms = self[token] = self._terms_of(token)
        return terms


class Analyzer:
    """The general analyzer: `plain`, and every language."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.stop_words = frozenset(recipe.stop_words)
        self._stemmer = Stemmer.Stemmer(recipe.name, maxCacheSize=0) if recipe.stemmer_version else None
        self.token_terms = _TokenTerms(self.terms_of).__getitem__

    def terms(self, text: str) -> list[str]:
        """
        >>> load_analyzer(recipe_for("english")).terms("Raising the max_connections")
        ['rais', 'max_connections', 'max', 'connect']
        """
        return list(chain.from_iterable(map(self.token_terms, self.tokens(text))))

    def counts(self, text: str) -> dict[str, float]:
        """`Counter(terms(text))`, in half the time for a short query."""
        counts: dict[str, float] = {}
        for terms in map(self.token_terms, self.tokens(text)):
            for term in terms:
                counts[term] = counts.get(term, 0.0) + 1.0
        return counts

    def tokens(self, text: str) -> list[str]:
        folded = self.fold(text)
        if folded.isascii():
            return ASCII_WORD.findall(folded)
        return [token for token, _, _ in self.scan(folded)]

    def fold(self, text: str) -> str:
        return fold(text)

    def scan(self, folded: str) -> Iterator[Token]:
        spans = (match.span() for match in ASCII_WORD.finditer(folded)) if folded.isascii() else unicode_tokens(folded)
        return ((folded[start:end], start, end) for start, end in spans)

    def unread(self, text: str) -> list[str]:
        """The runs of letters or digits that this analyzer cannot read."""
        return []

    def stems(self, words: list[str]) -> list[str]:
        if self._stemmer is None:
            return words
        stems: list[str] = self._stemmer.stemWords(words)
        return stems if all(stems) else [stem or word for stem, word in zip(stems, words, strict=True)]

    def terms_of(self, token: str) -> tuple[str, ...]:
        """An identifier gives itself, unstemmed, and then its parts."""
        if self.recipe.name == "english" and "'" in token:
            token = _ENGLISH_CLITIC.sub("", token)
        if token in self.stop_words:
            return ()
        parts = _JOINT.split(token)
        wholes = _identifiers(token) if len(parts) > 1 else []
        if "'" in token and f"{parts[0]}'" in self.stop_words:  # An elided article, as in l'eau.
            del parts[0]
        words = list(filterfalse(self.stop_words.__contains__, filter(None, parts)))
        if len(token) > limits.TERM_CHARACTERS:
            wholes, words = ([w for w in kind if len(w) <= limits.TERM_CHARACTERS] for kind in (wholes, words))
        return (*wholes, *self.stems(words))


def _identifiers(token: str) -> list[str]:
    """
    >>> _identifiers("pool.max_size")
    ['pool.max_size', 'max_size']
    """
    found = list(filter(_JOINT.search, token.split("'")))
    names: list[str] = []
    for piece in found:
        if "." in piece:
            names += filter(_JOINT.search, piece.split("."))
    return found + names


class _NarrowAnalyzer(Analyzer):
    """Lowercase runs of a few ASCII characters."""

    run: re.Pattern[str]
    other: re.Pattern[str]

    def tokens(self, text: str) -> list[str]:
        return [token for token, _, _ in self.scan(self.fold(text))]

    def fold(self, text: str) -> str:
        return text.lower()

    def scan(self, folded: str) -> Iterator[Token]:
        return ((match[0], *match.span()) for match in self.run.finditer(folded))

    def unread(self, text: str) -> list[str]:
        return self.other.findall(self.fold(text))


class _Ascii(_NarrowAnalyzer):
    run = re.compile("[a-z0-9]+")
    other = re.compile(r"[^\W_a-z0-9]+")


class _Alphabetic(_NarrowAnalyzer):
    run = re.compile("[a-z]+")
    other = re.compile(r"[^\W_a-z]+")


class _HanBigram(_NarrowAnalyzer):
    """
    >>> load_analyzer(recipe_for("han-bigram")).terms("红色，小圆形 V 2")
    ['v2', '红色', '色小', '小圆', '圆形']
    """

    run = _Ascii.run

    def fold(self, text: str) -> str:
        return "".join(text.lower().split())

    def scan(self, folded: str) -> Iterator[Token]:
        pairs = pairwise(unicode_pattern(HAN).finditer(folded))
        return chain(super().scan(folded), ((one[0] + two[0], one.start(), two.end()) for one, two in pairs))

    def unread(self, text: str) -> list[str]:
        folded = self.fold(text)
        han: list[str] = unicode_pattern(HAN).findall(folded)
        others: list[str] = unicode_pattern(rf"[[{LETTER}\p{{L}}]--[a-z0-9{HAN}]]+").findall(folded)
        return others + (han if len(han) == 1 else [])


_FIXED: dict[str, tuple[type[Analyzer], str]] = {
    "plain": (Analyzer, ""),
    "ascii": (_Ascii, stopwords.ASCII),
    "alphabetic": (_Alphabetic, ""),
    "han-bigram": (_HanBigram, ""),
}


def recipe_for(name: str) -> Recipe:
    name = str(name).strip().lower()
    if name in _FIXED:
        return Recipe(name, tuple(sorted(_FIXED[name][1].split())))
    languages = Stemmer.algorithms()
    if name not in languages:
        raise InputError(f'There is no analyzer "{name}". Use one of: {", ".join([*_FIXED, *languages])}.')
    words = fold(stopwords.BY_LANGUAGE.get(name, "")).split()
    return Recipe(name, tuple(sorted(set(words))), stemmer_version=Stemmer.version())


@cache
def load_analyzer(recipe: Recipe) -> Analyzer:
    if recipe.stemmer_version and recipe.name not in Stemmer.algorithms():
        raise InputError(f'The installed PyStemmer has no "{recipe.name}" stemmer. Run: pip install -U PyStemmer')
    if recipe.stemmer_version and recipe.stemmer_version.split(".")[:2] != Stemmer.version().split(".")[:2]:
        warnings.warn(
            f"This index was stemmed by Snowball {recipe.stemmer_version}, and {Stemmer.version()} is installed, so a "
            f"few words may not match. To stem it again, run `whyrank index` with --analyzer {recipe.name}.",
            stacklevel=1,
        )
    return _FIXED[recipe.name][0](recipe) if recipe.name in _FIXED else Analyzer(recipe)
