"""Replaces the words of a query that no eligible document holds by their likeliest neighbours."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice, product
from typing import NamedTuple

from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from whyrank.text.analyzers import Analyzer
from whyrank.text.english import english_words
from whyrank.text.folding import fold
from whyrank.text.spelling.lexicon import LONGEST_WORD, SHORTEST_WORD, Spellings
from whyrank.text.spelling.typo_costs import slip_cost, unaccented
from whyrank.text.tokens import LETTER, MARK, unicode_pattern

MOST_EDITS = 2
CORRECTED_WORDS = 32  # Of one query. Further unknown words stay as they are.

_TWO_EDITS_FROM = 8  # Letters. A shorter word is two edits from too many others.
_LONGEST_ACRONYM = 4
_STOP_WORD_SHARE = 0.005  # Of all words in a text, taken for each stop word, since the index does not count them.
_SHORT_PART, _RARE = 4, math.log(200_000)
_REMEMBERED_WORDS = 20_000


def _word_pattern(letter: str, other: str) -> str:
    """Letters that are no part of an identifier, a number, a flag, a path or an address."""
    before = rf"(?<!{other}|[_$@#%\\])(?<!{other}\.)(?<!::)(?<!(?<!{other})[-./])"
    return rf"{before}{letter}+(?!{other}|[_@#+]|\.{other}|::|://|\(\))"


_ASCII_WORD = re.compile(_word_pattern("[A-Za-z]", "[A-Za-z0-9]"))
_WORD = _word_pattern(rf"[[{LETTER}{MARK}]--\p{{N}}]", f"[{LETTER}{MARK}]")


class Vocabulary(NamedTuple):
    """What the eligible documents hold. The first two functions may know more, which is never shown."""

    total_length: int
    near: Callable[[str, int], Spellings]  # As `Lexicon.near`.
    may_hold: Callable[[str], bool]  # As `Lexicon.may_hold`.
    dfs: Callable[[Sequence[str]], list[int]]
    holds_any: Callable[[set[str]], bool]  # Whether an eligible chunk holds one of these tokens.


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
    tokens: tuple[set[str], ...]  # For each word, the tokens of which an eligible chunk must hold one.


class Speller:
    def __init__(self, analyzer: Analyzer, vocabulary: Vocabulary, edits: int = MOST_EDITS) -> None:
        self._edits = edits
        self._analyzer = analyzer
        self._vocabulary = vocabulary
        self._stop_words = frozenset(analyzer.recipe.stop_words)
        self._plain_stop_words = {unaccented(word): word for word in analyzer.recipe.stop_words if word.isalpha()}
        self._plain_stop_list = list(self._plain_stop_words)
        self._naming_terms = lru_cache(_REMEMBERED_WORDS)(self._naming_terms_of)
        self._likeliest = lru_cache(_REMEMBERED_WORDS)(self._likeliest_of)

    def has_unknown(self, texts: Sequence[str]) -> list[bool]:
        """A quick test, which spares most queries the search for corrections."""
        pieces = [text.split() for text in texts]
        distinct = set(chain.from_iterable(pieces))
        needed = list(map(self._naming_terms, distinct))
        terms = list(chain.from_iterable(needed))
        dfs = self._vocabulary.dfs(terms)
        if all(dfs):
            return [False] * len(texts)
        unknown = {term for term, df in zip(terms, dfs, strict=True) if not df}
        suspect = {piece for piece, terms in zip(distinct, needed, strict=True) if not unknown.isdisjoint(terms)}
        return [not suspect.isdisjoint(each) for each in pieces]

    def _naming_terms_of(self, piece: str) -> tuple[str, ...]:
        return tuple(chain.from_iterable(map(self._analyzer.naming_terms, self._analyzer.tokens(piece))))

    def unknown_words(self, text: str) -> set[str]:
        """Those that `corrections` would try to correct, folded."""
        words = _words(text)
        return {fold(words[place][0]) for place in self._unknown_places(text, words, ())}

    def corrections(self, text: str, spared: Collection[str] = ()) -> list[Correction]:
        """In the order of the text. `spared` are folded words to leave as they are."""
        words = _words(text)
        found: list[Correction] = []
        for place in self._unknown_places(text, words, spared):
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
        tokens = map(fold, analyzer.tokens(text)) if analyzer.protected else ()
        protected = {word[0] for term in analyzer.protected.intersection(tokens) for word in _words(term)}
        doubtful = (place for place in unknown if fold(words[place][0]) not in protected)
        return list(islice((place for place in doubtful if not self._is_as_meant(text, words[place])), CORRECTED_WORDS))

    def _is_as_meant(self, text: str, word: re.Match[str]) -> bool:
        """A part of a contraction, such as doesn't or we've, or a word that the analyzer cannot read."""
        folded = fold(word[0])
        before, after = fold(text[word.start() - 1 : word.start()]), fold(text[word.end() : word.end() + 2])
        if after == "'t" or (after.startswith("'") and f"{folded}'" in self._stop_words):
            return True
        return (before == "'" and len(folded) < SHORTEST_WORD) or bool(self._analyzer.unread(word[0]))

    def _joined(self, text: str, first: re.Match[str], second: re.Match[str]) -> tuple[float, Correction] | None:
        if not text[first.end() : second.start()].isspace():
            return None
        guess = self._best(self._guesses(unaccented(fold(first[0] + second[0])), 0))
        start, end = first.start(), second.end()
        return guess and (guess.cost, Correction(start, end, text[start:end], guess.words))

    def _likeliest_of(self, word: str) -> str | None:
        guesses = (self._best(kind) for kind in self._kinds_of_guess(unaccented(word)))
        meant = next((guess.words for guess in guesses if guess and guess.words != word), None)
        # No document speaks for a stop word, so it never replaces a real word: oven does not become over.
        is_unfounded = meant and self._stop_words.issuperset(meant.split())
        return (
            None if is_unfounded and self._analyzer.recipe.language == "english" and word in english_words() else meant
        )

    def _kinds_of_guess(self, word: str) -> Iterator[list[_Guess]]:
        """Other accents, then one slip, then two."""
        yield self._guesses(word, 0)
        if self._edits >= 1 and SHORTEST_WORD <= len(word) <= LONGEST_WORD:
            yield self._guesses(word, 1) + self._splits(word)
        if self._edits >= 2 and len(word) >= _TWO_EDITS_FROM:
            yield self._guesses(word, 2)

    def _guesses(self, word: str, edits: int) -> list[_Guess]:
        near: Spellings = self._vocabulary.near(word, edits)
        if edits < MOST_EDITS:
            near |= {stop_word: set() for stop_word in self._stop_words_near(word, edits)}
        if not near:
            return []
        return [
            _Guess(rarity + (slip_cost(word, unaccented(meant)) if edits == 1 else 0.0), meant, (near[meant],))
            for meant, rarity in self._rarities(list(near)).items()
        ]

    def _stop_words_near(self, word: str, edits: int) -> list[str]:
        """Documents need not hold these, since they are not searched for."""
        plain = self._plain_stop_words
        if not edits:
            return [plain[word]] if word in plain else []
        near = extract(word, self._plain_stop_list, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return [plain[stop_word] for stop_word, distance, _ in near if distance]

    def _splits(self, word: str) -> list[_Guess]:
        """Two words whose space was left out."""
        splits = []
        for cut in range(1, len(word) - 1):
            head, tail = word[:cut], word[cut:]
            # The longer is tried first, as it is seldom a word.
            if all(map(self._may_be_part, (head, tail) if len(head) > len(tail) else (tail, head))):
                for first, second in product(self._guesses(head, 0), self._guesses(tail, 0)):
                    # In a large index nearly any few letters are a rare word, so two short parts must be common ones.
                    if max(len(head), len(tail)) > _SHORT_PART or max(first.cost, second.cost) < _RARE:
                        words, tokens = f"{first.words} {second.words}", first.tokens + second.tokens
                        splits.append(_Guess(first.cost + second.cost, words, tokens))
        return splits

    def _may_be_part(self, word: str) -> bool:
        return word in self._plain_stop_words or (len(word) >= SHORTEST_WORD and self._vocabulary.may_hold(word))

    def _rarities(self, words: list[str]) -> dict[str, float]:
        """Of those words whose term an eligible chunk holds, and of the stop words."""
        rarities = {word: -math.log(_STOP_WORD_SHARE) for word in words if word in self._stop_words}
        terms = {
            word: naming[0] for word in words if word not in rarities and (naming := self._analyzer.naming_terms(word))
        }
        dfs, total = self._vocabulary.dfs(list(terms.values())), self._vocabulary.total_length
        return rarities | {word: math.log(total / df) for word, df in zip(terms, dfs, strict=True) if df}

    def _best(self, guesses: list[_Guess]) -> _Guess | None:
        holds = self._vocabulary.holds_any
        in_order = sorted(guesses, key=lambda guess: (guess.cost, guess.words))
        return next((guess for guess in in_order if all(map(holds, filter(None, guess.tokens)))), None)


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
