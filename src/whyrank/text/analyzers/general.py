"""The analyzer behind `plain` and every language, and what keeps protected terms whole in any analyzer."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress, filterfalse
from typing import Any, NamedTuple

import numpy as np
import Stemmer
from msgspec import UNSET, Struct, UnsetType
from numpy.typing import NDArray

from whyrank import limits
from whyrank.text.languages import STOP_LIST_VERSION, UNSPACED_SCRIPTS
from whyrank.text.tokens import LETTER, MARK, WORDS, fold, only_words, unicode_pattern, unicode_tokens

# An analyzer as an index stores it.

OWN_STOP_LIST = 0  # The `stop_list_version` of a list that the user gave.


class Recipe(Struct, frozen=True):
    name: str
    stop_words: tuple[str, ...] = ()
    stop_list_version: int = STOP_LIST_VERSION
    stemmer_version: str = ""  # Empty where nothing is stemmed.
    protected: tuple[str, ...] | UnsetType = UNSET  # While unset, it is in no file and no hash.
    detected: str | UnsetType = UNSET  # The language that `auto` found in the documents, unless that is English.

    @property
    def has_own_stop_list(self) -> bool:
        return self.stop_list_version == OWN_STOP_LIST

    @property
    def language(self) -> str:
        """Whose stop list it uses, or for an analyzer of no language its name."""
        if self.name in ("auto", "technical"):
            return self.detected or "english"
        return self.name.removeprefix("auto:")

    @property
    def stemmer(self) -> str:
        """In a script without spaces nothing is stemmed but foreign words, which are mostly English."""
        return "english" if self.language in UNSPACED_SCRIPTS else self.language


Token = tuple[str, int, int]

SHORT_QUERY_TOKENS = 4  # A longer query is taken for a sentence, where "in" and "for" are mere English.
_REMEMBERED_TOKENS = 200_000
_JOINT = re.compile(r"[._'+#]+")
# Of Hebrew and Arabic, and seldom typed.
_VOWEL_MARK = re.compile("[\u0591-\u05bd\u05bf-\u05c2\u05c7\u064b-\u0652\u0670]")
ENGLISH_CLITIC = re.compile(r"'(?:s|d|m|ll|re|ve)$")


class Rows(NamedTuple):
    """What many tokens give."""

    strings: list[str]
    tokens: NDArray[Any]  # For each string, the place of its token. Those of one token are in their order.


class Analyzer:
    """The other analyzers are subclasses, which cut tokens in their own way."""

    general = True  # No token spans a space, and the kernels know how to cut them.
    keeps_case = False  # Of a general analyzer: whether it cuts by the rules of `auto`.
    pattern = WORDS

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.protected = frozenset(recipe.protected or ())
        self.stop_words = frozenset(recipe.stop_words) - self.protected
        self._stemmer = Stemmer.Stemmer(recipe.stemmer, maxCacheSize=0) if recipe.stemmer_version else None
        self._drops_vowel_marks = recipe.name.startswith("auto")
        self.token_terms = lru_cache(_REMEMBERED_TOKENS)(self.terms_of)

    def terms(self, text: str) -> list[str]:
        """
        >>> Analyzer(Recipe("english", ("the",), stemmer_version="3")).terms("Raising the max_connections")
        ['rais', 'max_connections', 'max', 'connect']
        """
        return list(chain.from_iterable(map(self.token_terms, self.tokens(text))))

    def counts(self, query: str) -> dict[str, float]:
        """The terms that a query asks for, and how often."""
        return self.count(self.tokens(query), query)

    def count(self, tokens: list[str], query: str) -> dict[str, float]:
        counts: dict[str, float] = {}
        for terms in map(self.token_terms, tokens):
            for term in terms:
                counts[term] = counts.get(term, 0.0) + 1.0
        return counts

    def asked(self, tokens: list[str], query: str) -> list[str]:
        """Those of a query's tokens that it is searched by."""
        return tokens

    def tokens(self, text: str) -> list[str]:
        folded = self.fold(text)
        if folded.isascii():
            return folded.split() if only_words(folded) else self.pattern.ascii.findall(folded)
        return [token for token, _, _ in self.scan(folded)]

    def fold(self, text: str) -> str:
        return fold(text)

    def scan(self, folded: str) -> Iterator[Token]:
        if folded.isascii():
            return ((match[0], *match.span()) for match in self.pattern.ascii.finditer(folded))
        return ((folded[start:end], start, end) for start, end in unicode_tokens(folded, self.pattern))

    def unread(self, text: str) -> list[str]:
        """The runs of letters or digits that this analyzer cannot read."""
        return []

    def stems(self, words: list[str]) -> list[str]:
        if self._drops_vowel_marks and not (joined := "".join(words)).isascii() and _VOWEL_MARK.search(joined):
            words = [_VOWEL_MARK.sub("", word) or word for word in words]
        if self._stemmer is None:
            return words
        stems: list[str] = self._stemmer.stemWords(words)
        if all(stems) and not self.protected:
            return stems
        return [word if word in self.protected else stem or word for stem, word in zip(stems, words, strict=True)]

    def words_of(self, token: str) -> Sequence[str]:
        """The words that a phrase sees in a token. It ignores letter case and hyphens, where tokens keep them."""
        if self.general:
            return (token,)
        folded = fold(token)
        return folded.split("-") if folded[:1].isalnum() else (folded,)

    def analyze_all(self, tokens: list[str]) -> tuple[Rows, Rows]:
        """The terms and the words of many tokens. Most are plain words, which are stemmed in one call."""
        folded, plain = self.plain_words(tokens)
        odd = np.flatnonzero(~plain | np.fromiter(map(self.stop_words.__contains__, folded), bool, len(folded)))
        plain[odd] = False
        words, others = list(compress(folded, plain.tobytes())), [tokens[place] for place in odd.tolist()]
        places = np.append(np.flatnonzero(plain), odd)
        terms = _rows(self.stems(words), map(self.terms_of, others), places)
        return terms, _rows(words, map(self.words_of, others), places)

    def plain_words(self, tokens: list[str]) -> tuple[list[str], NDArray[np.bool_]]:
        """The tokens as words; and whether each is only that, so that its term is its stem unless it is a stop word."""
        plain = [self.general and token.isalnum() and len(token) <= limits.TERM_CHARACTERS for token in tokens]
        return tokens, np.array(plain, bool)

    def weighted_terms(self, token: str) -> Sequence[tuple[str, float]]:
        """A token's terms, each with its count in a query. A general analyzer's `counts` add these up, as a rule."""
        return [(term, 1.0) for term in self.terms_of(token)]

    def held_terms(self, word: str) -> Sequence[str]:
        """Terms that every chunk holds which has this word of a phrase."""
        return self.token_terms(word) if self.general else ()

    def naming_terms(self, token: str) -> tuple[str, ...]:
        """The terms that a chunk must hold to be said to hold the token: an identifier itself, not just its parts."""
        return self.token_terms(token)[:1]

    def terms_of(self, token: str) -> tuple[str, ...]:
        """An identifier gives itself, unstemmed, and then its parts."""
        if token.isalnum() and token not in self.stop_words and len(token) <= limits.TERM_CHARACTERS:
            return tuple(self.stems([token]))
        if self.recipe.name == "english" and "'" in token and token not in self.protected:
            token = ENGLISH_CLITIC.sub("", token)
        if token in self.protected:
            return (token,)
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


def _rows(singles: list[str], others: Iterable[Sequence[str]], places: NDArray[Any]) -> Rows:
    strings, sizes = singles.copy(), [1] * len(singles)
    for row in others:
        strings += row
        sizes.append(len(row))
    return Rows(strings, places.repeat(sizes))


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


# Keeps whole the protected terms that an analyzer would cut up, such as AT&T or New York.

_IN_WORD = f"[{LETTER}{MARK}_]"


class Protecting(Analyzer):
    """Each such term is one token. The text between them goes to the analyzer within."""

    general = False

    def __init__(self, within: Analyzer, terms: Sequence[str]) -> None:
        super().__init__(within.recipe)
        self._within = within
        self._piece, self._in_word = unicode_pattern(rf"{_IN_WORD}+|\S"), unicode_pattern(_IN_WORD)
        self._terms: dict[str, str] = {}  # By how the analyzer folds them.
        self._sizes: dict[str, set[int]] = {}  # For each first piece, in how many pieces its terms come.
        for term in terms:
            spelling = _key(within.fold(term))
            pieces = self._piece.findall(spelling)
            self._terms[spelling] = term
            self._sizes.setdefault(pieces[0], set()).add(len(pieces))

    def count(self, tokens: list[str], query: str) -> dict[str, float]:
        return self._within.count(tokens, query)

    def asked(self, tokens: list[str], query: str) -> list[str]:
        return self._within.asked(tokens, query)

    def tokens(self, text: str) -> list[str]:
        return [token for token, _, _ in self.scan(self.fold(text))]

    def fold(self, text: str) -> str:
        return self._within.fold(text)

    def scan(self, folded: str) -> Iterator[Token]:
        done = 0
        for term, start, end in self._protected(folded):
            yield from self._between(folded, done, start)
            yield term, start, end
            done = end
        yield from self._between(folded, done, len(folded))

    def _protected(self, folded: str) -> Iterator[Token]:
        """From the left, the longest term at each place."""
        pieces, done = list(self._piece.finditer(folded)), 0
        for place, piece in enumerate(pieces):
            sizes = self._sizes.get(piece[0].casefold())
            for size in sorted(sizes, reverse=True) if sizes and piece.start() >= done else ():
                start, end = piece.start(), pieces[min(place + size, len(pieces)) - 1].end()
                if (term := self._terms.get(_key(folded[start:end]))) and self._stands_apart(folded, start, end):
                    yield term, start, end
                    done = end
                    break

    def _stands_apart(self, folded: str, start: int, end: int) -> bool:
        """Not .NET in ASP.NET. A script without spaces needs no gap."""
        edges = [(folded[start], folded[start - 1 : start]), (folded[end - 1], folded[end : end + 1])]
        return not any(self._in_word.match(outer) and not inner.isalnum() for inner, outer in edges)

    def _between(self, folded: str, start: int, end: int) -> Iterator[Token]:
        return ((token, start + first, start + last) for token, first, last in self._within.scan(folded[start:end]))

    def unread(self, text: str) -> list[str]:
        folded = self.fold(text)
        edges = [0, *(edge for _, start, end in self._protected(folded) for edge in (start, end)), len(folded)]
        return self._within.unread(
            " ".join(folded[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        )

    def words_of(self, token: str) -> Sequence[str]:
        is_name = self._within.keeps_case and token not in self.protected
        return self._within.words_of(token) if is_name else super().words_of(token)

    def naming_terms(self, token: str) -> tuple[str, ...]:
        return self._within.naming_terms(token)

    def terms_of(self, token: str) -> tuple[str, ...]:
        return self._within.terms_of(token)


def _key(spelling: str) -> str:
    return " ".join(spelling.casefold().split())
