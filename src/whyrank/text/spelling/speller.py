"""Replaces the words of a query that no eligible document holds by their likeliest neighbours."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from whyrank.text.analyzers import Analyzer
from whyrank.text.folding import fold
from whyrank.text.spelling.lexicon import LONGEST_WORD, SHORTEST_WORD, Lexicon, Spellings
from whyrank.text.spelling.slips import slip_cost, unaccented
from whyrank.text.tokens import LETTER, MARK, unicode_pattern

MOST_EDITS = 2
CORRECTED_WORDS = 32  # Of one query. Further unknown words stay as they are.

_TWO_EDITS_FROM = 8  # Letters. A shorter word is two edits from too many others.
_LONGEST_ACRONYM = 4
_STOP_WORD_SHARE = 0.005  # Of all words in a text, taken for each stop word, since the index does not count them.
_REMEMBERED_WORDS = 10_000


def _word_pattern(letter: str, other: str) -> str:
    """Letters that are no part of an identifier, a number, a flag, a path or an address."""
    before = rf"(?<!{other}|[_$@#%\\])(?<!{other}\.)(?<!::)(?<!(?<!{other})[-./])"
    return rf"{before}{letter}+(?!{other}|[_@#+]|\.{other}|::|://|\(\))"


_ASCII_WORD = re.compile(_word_pattern("[A-Za-z]", "[A-Za-z0-9]"))
_WORD = _word_pattern(rf"[[{LETTER}{MARK}]--\p{{N}}]", f"[{LETTER}{MARK}]")


class Vocabulary(NamedTuple):
    """What the eligible documents hold. Only `near` may know more, and none of that is shown unchecked."""

    total_length: int
    near: Callable[[str, int], Spellings]  # As `Lexicon.near`.
    dfs: Callable[[Sequence[str]], list[int]]
    holds_tokens: Callable[[Sequence[str]], list[bool]]


class Correction(NamedTuple):
    start: int
    end: int
    typed: str
    meant: str

    @property
    def is_guess(self) -> bool:
        """Whether more was changed than accents and spaces."""
        return "".join(unaccented(fold(self.typed)).split()) != unaccented(self.meant).replace(" ", "")


class _Guess(NamedTuple):
    cost: float  # The natural logarithm of the odds against it.
    words: str
    tokens: tuple[tuple[str, ...], ...]  # For each word, the tokens of which an eligible chunk must hold one.


class Speller:
    def __init__(self, analyzer: Analyzer, vocabulary: Vocabulary, edits: int = MOST_EDITS) -> None:
        self._edits = edits
        self._analyzer = analyzer
        self._vocabulary = vocabulary
        self._stop_words = frozenset(analyzer.recipe.stop_words)
        self._stop_lexicon = _lexicon_of(analyzer.recipe.stop_words)
        self._likeliest = lru_cache(_REMEMBERED_WORDS)(self._likeliest_of)

    def has_unknown(self, texts: Sequence[str]) -> list[bool]:
        """A quick test, which spares most queries the search for corrections."""
        tokens, naming = self._analyzer.tokens, self._analyzer.naming_terms
        of_text = [[term for token in tokens(text) for term in naming(token)] for text in texts]
        terms = list({term: None for terms in of_text for term in terms})
        unknown = {term for term, df in zip(terms, self._vocabulary.dfs(terms), strict=True) if not df}
        return [not unknown.isdisjoint(terms) for terms in of_text]

    def unknown_words(self, text: str) -> set[str]:
        """Those that `corrections` would try to correct, folded."""
        words = _words(text)
        return {fold(words[place][0]) for place in self._unknown_places(text, words, ())}

    def corrections(self, text: str, spared: Collection[str] = ()) -> list[Correction]:
        """In the order of the text. `spared` are folded words to leave as they are."""
        words = _words(text)
        found: list[Correction] = []
        for place in self._unknown_places(text, words, spared)[:CORRECTED_WORDS]:
            done = found[-1].end if found else 0
            if words[place].start() >= done and (correction := self._correction(text, words, place, done)):
                found.append(correction)
        return found

    def _correction(self, text: str, words: list[re.Match[str]], place: int, done: int) -> Correction | None:
        """Other accents come first. Then a stray space, as two pieces seldom make a word by chance. Then edits."""
        word, folded = words[place], fold(words[place][0])
        meant = None if _is_name(word[0], text) else self._likeliest(folded)
        if self._edits and not (meant and unaccented(meant) == unaccented(folded)):
            pairs = (words[max(0, place - 1) : place + 1], words[place : place + 2])
            joins = [self._joined(text, *pair) for pair in pairs if len(pair) == 2 and pair[0].start() >= done]
            if best := min(filter(None, joins), default=None):
                return best[1]
        return Correction(*word.span(), word[0], meant) if meant else None

    def _unknown_places(self, text: str, words: list[re.Match[str]], spared: Collection[str]) -> list[int]:
        analyzer = self._analyzer
        if analyzer.recipe.name == "han-bigram":  # It glues words together, so none can be told apart.
            return []
        terms = {}
        for place, word in enumerate(words):
            folded = fold(word[0])
            if folded not in self._stop_words and folded not in spared and (naming := analyzer.naming_terms(folded)):
                terms[place] = naming[0]
        dfs = self._vocabulary.dfs(list(terms.values()))
        unknown = [place for place, df in zip(terms, dfs, strict=True) if not df]
        if unknown and ("'" in text or "’" in text or analyzer.protected or analyzer.unread(text)):
            unknown = [place for place in unknown if not self._is_taken_as_typed(text, words[place])]
        return unknown

    def _is_taken_as_typed(self, text: str, word: re.Match[str]) -> bool:
        """A part of a contraction, such as doesn't, or of a protected term, or a word in another alphabet."""
        analyzer, folded = self._analyzer, fold(word[0])
        around = fold(text[max(0, word.start() - 1) : word.end() + 2])
        if f"{folded}'" in self._stop_words or f"{folded}'t" in around or analyzer.unread(word[0]):
            return True
        if text[: word.start()].endswith(("'", "’")) and len(folded) < SHORTEST_WORD:
            return True
        return any(folded in term for term in analyzer.protected.intersection(map(fold, analyzer.tokens(text))))

    def _joined(self, text: str, first: re.Match[str], second: re.Match[str]) -> tuple[float, Correction] | None:
        if not text[first.end() : second.start()].isspace():
            return None
        guess = self._best(self._guesses(unaccented(fold(first[0] + second[0])), 0))
        start, end = first.start(), second.end()
        return guess and (guess.cost, Correction(start, end, text[start:end], guess.words))

    def _likeliest_of(self, word: str) -> str | None:
        guesses = (self._best(kind) for kind in self._kinds_of_guess(unaccented(word)))
        return next((guess.words for guess in guesses if guess and guess.words != word), None)

    def _kinds_of_guess(self, word: str) -> Iterator[list[_Guess]]:
        """Other accents, then one slip, then two."""
        yield self._guesses(word, 0)
        if self._edits >= 1 and SHORTEST_WORD <= len(word) <= LONGEST_WORD:
            yield self._guesses(word, 1) + self._splits(word)
        if self._edits >= 2 and len(word) >= _TWO_EDITS_FROM:
            yield self._guesses(word, 2)

    def _guesses(self, word: str, edits: int) -> list[_Guess]:
        near: Spellings = self._vocabulary.near(word, edits)
        if len(word) <= 12 + edits:
            near |= {stop_word: [] for stop_word in self._stop_lexicon.near(word, edits)}
        if not near:
            return []
        return [
            _Guess(rarity + (slip_cost(word, unaccented(meant)) if edits == 1 else 0.0), meant, (tuple(near[meant]),))
            for meant, rarity in self._rarities(list(near)).items()
        ]

    def _splits(self, word: str) -> list[_Guess]:
        """Two words whose space was left out."""
        splits = []
        for cut in range(1, len(word) - 1):
            for first in self._as_part(word[:cut]):
                for second in self._as_part(word[cut:]):
                    words, tokens = f"{first.words} {second.words}", first.tokens + second.tokens
                    splits.append(_Guess(first.cost + second.cost, words, tokens))
        return splits

    def _as_part(self, word: str) -> list[_Guess]:
        if word in self._stop_words:
            return [_Guess(-math.log(_STOP_WORD_SHARE), word, ())]
        return self._guesses(word, 0) if len(word) >= SHORTEST_WORD else []

    def _rarities(self, words: list[str]) -> dict[str, float]:
        """Of those words whose term an eligible chunk holds, and of the stop words."""
        rarities = {word: -math.log(_STOP_WORD_SHARE) for word in words if word in self._stop_words}
        terms = {
            word: naming[0] for word in words if word not in rarities and (naming := self._analyzer.naming_terms(word))
        }
        dfs, total = self._vocabulary.dfs(list(terms.values())), self._vocabulary.total_length
        return rarities | {word: math.log(total / df) for word, df in zip(terms, dfs, strict=True) if df}

    def _best(self, guesses: list[_Guess]) -> _Guess | None:
        holds = self._vocabulary.holds_tokens
        eligible = (guess for guess in sorted(guesses) if all(not each or any(holds(each)) for each in guess.tokens))
        return next(eligible, None)


@lru_cache(maxsize=8)
def _lexicon_of(words: tuple[str, ...]) -> Lexicon:
    return Lexicon("".join(f"{word}\0" for word in words if word.isalpha()))


def _words(text: str) -> list[re.Match[str]]:
    return list((_ASCII_WORD if text.isascii() else unicode_pattern(_WORD)).finditer(text))


def _is_name(word: str, text: str) -> bool:
    """An identifier such as maxSize, or an acronym, unless the whole of a query of several words is in capitals."""
    if word.isupper():
        return len(word) <= _LONGEST_ACRONYM and not (text.isupper() and len(text.split()) > 2)
    return word[1:] != word[1:].lower()


def corrected(text: str, corrections: Sequence[Correction]) -> str:
    """
    >>> corrected("a klin shelf", [Correction(2, 6, "klin", "kiln")])
    'a kiln shelf'
    """
    for correction in reversed(corrections):
        text = text[: correction.start] + correction.meant + text[correction.end :]
    return text
