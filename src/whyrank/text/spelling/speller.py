"""Replaces the words of a query that no eligible document holds by their likeliest neighbours."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, compress, islice, product
from operator import not_
from os.path import commonprefix
from typing import NamedTuple

from whyrank.text.analyzers import Analyzer
from whyrank.text.spelling.lexicon import LONGEST_WORD, SHORTEST_WORD, Guesses, Lexicon, Spellings, places_apart
from whyrank.text.spelling.typos import NEAR, is_british_for, real_words, typo_cost, unaccented
from whyrank.text.tokens import LETTER, MARK, fold, unicode_pattern

MOST_EDITS = 2
CORRECTED_WORDS = 32  # Of one query. Further unknown words stay as they are.

_TWO_EDITS_FROM = 8  # Letters. A shorter word is two edits from too many others.
# A short name is an edit away from some rare word. So by length, the most that a typo and a whole guess may cost.
_MOST_COSTS = {3: (NEAR, 9.0), 4: (math.inf, 11.5), 5: (math.inf, 13.5), 6: (math.inf, 15.0), 7: (math.inf, 16.0)}
_MOST_SPLIT_COST = 22.0
_LETTERS_AN_EDIT = 3  # Two edits reach as many words as one edit does in a word so much shorter.
_NAME_LETTERS = 2  # A word with a capital is probably a name, and is treated as if it were so much shorter.
_LONGEST_ACRONYM, _LONGEST_NAME = 4, 200
_STOP_WORD_SHARE = 0.005  # Of all words in a text, taken for each stop word, since the index does not count them.
_SHORT_PART, _RARE = 4, math.log(200_000)
_SHORT_NAME = 6  # Up to this length, a word may be written apart in pieces of two letters: wi fi.
_PARTICLES = frozenset(["up", "down", "in", "out", "on", "off", "over"])  # Stop words that join, as in log in.
_REMEMBERED_WORDS = 50_000


def _word_pattern(letter: str, other: str) -> str:
    """Letters that are no part of an identifier, a number, a flag, a path or an address."""
    before = rf"(?<!{other}|[_$@#%\\])(?<!{other}\.)(?<!::)(?<!(?<!{other})[-./])"
    return rf"{before}{letter}+(?!{other}|[_@#+]|\.{other}|::|://|\(\))"


_ASCII_WORD = re.compile(_word_pattern("[A-Za-z]", "[A-Za-z0-9]"))
_WORD = _word_pattern(rf"[[{LETTER}{MARK}]--\p{{N}}]", f"[{LETTER}{MARK}]")
_NAME = re.compile(r"[A-Za-z0-9_.\-]+")  # An identifier or a flag.
_MEMBER = re.compile(r"(?<![A-Za-z0-9])(?<![A-Za-z0-9]_)[A-Za-z]+(?:_+[A-Za-z]+)*(?!_*[A-Za-z0-9])")
_LONG_NUMBER = re.compile(r"(?<![\w.-])(?:\((?=[0-9]+\)))?[0-9](?:\)?[ -]?[0-9]){6,}(?![\w-]|\.\w)")
_DIGITS, _NUMBERS = range(7, 20), 3  # Of such a number; and how many of those are looked for in one query.
_PART = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")


class Vocabulary(NamedTuple):
    """What the eligible documents hold. The lexicon may know more, which is never shown."""

    chunks: int
    total_length: int
    lexicon: Callable[[], Lexicon | Guesses]
    dfs: Callable[[Sequence[str]], list[int]]
    holds_any: Callable[[set[str]], bool]  # Whether an eligible chunk holds one of these tokens.
    holds_phrase: Callable[[str], bool]  # Whether the best chunks for some words have them side by side.
    number_as_written: Callable[[str], str | None]  # These digits, with the spaces and signs that a chunk gives them.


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


class Compound(NamedTuple):
    """Neighbouring words of a query that documents also write as one."""

    words: str
    is_only: bool  # Whether they seem never to write it apart.


class Screening(NamedTuple):
    """What a quick look at some queries shows, by their places."""

    with_unknown: set[int]
    compounds: dict[int, dict[str, Compound]]  # By their terms.


class _Piece(NamedTuple):
    """What stands between two spaces."""

    terms: tuple[str, ...]
    head: str  # Its word, if that can begin a compound with the next piece.
    tail: str  # The same, if it can end one.


class _Language:
    """What the spellers of all views share."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self.stop_words = frozenset(analyzer.recipe.stop_words)
        self.plain_stop_words = {unaccented(word): word for word in analyzer.recipe.stop_words if word.isalpha()}
        self.plain_stop_list = list(self.plain_stop_words)
        self.piece = lru_cache(_REMEMBERED_WORDS)(self._piece)

    def _piece(self, piece: str) -> _Piece:
        analyzer, word = self._analyzer, piece.lower()
        if word.isascii() and word.isalpha() and (piece == word or piece.istitle()) and analyzer.general:
            if word in analyzer.stop_words:
                return _Piece((), "", word if word in _PARTICLES else "")
            return _Piece(tuple(analyzer.stems([word])), word, word)
        terms, word = tuple(chain.from_iterable(map(analyzer.naming_terms, analyzer.tokens(piece)))), fold(piece)
        head, tail = word.lstrip("(\"'"), word.rstrip(")\"'.,;:?!")
        return _Piece(terms, *(each if each.isalnum() and terms else "" for each in (head, tail)))


_language_of = lru_cache(8)(_Language)


class Speller:
    def __init__(
        self, analyzer: Analyzer, vocabulary: Vocabulary, edits: int = MOST_EDITS, *, classic: bool = False
    ) -> None:
        """`classic` is how earlier releases corrected: any unknown word, even a real one, but no identifier."""
        self._edits, self._classic = edits, classic
        self._analyzer, self._language = analyzer, _language_of(analyzer)
        self._vocabulary = vocabulary
        self._joins = edits and analyzer.general and not classic
        self._stop_words = self._language.stop_words
        self._likeliest = lru_cache(_REMEMBERED_WORDS)(self._likeliest_of)
        self._compound = lru_cache(_REMEMBERED_WORDS)(self._compound_of)

    def screen(self, texts: Sequence[str]) -> Screening:
        """A quick test, which spares most queries the search for corrections."""
        piece, terms, owners, pairs = self._language.piece, list[str](), list[int](), []
        for place, text in enumerate(texts):
            first = ""
            for own, head, tail in map(piece, text.split()):
                terms += own
                if first and tail and not (first[-1].isdigit() and tail[0].isdigit()):  # Two numbers are not one.
                    pairs.append((place, first, tail))
                first = head if self._joins else ""
            owners += [place] * (len(terms) - len(owners))
        joined = self._analyzer.stems([first + second for _, first, second in pairs])
        dfs = self._vocabulary.dfs(joined + terms)
        compounds: dict[int, dict[str, Compound]] = {}
        for (place, first, second), term, df in compress(zip(pairs, joined, dfs, strict=False), dfs):
            if compound := self._compound(first, second, df):
                compounds.setdefault(place, {})[term] = compound
        return Screening(set(compress(owners, map(not_, dfs[len(joined) :]))), compounds)

    def _compound_of(self, first: str, second: str, df: int) -> Compound | None:
        """None for one that is far rarer than its two words would be together by chance."""
        vocabulary, terms = self._vocabulary, self._language.piece(first).terms + self._language.piece(second).terms
        by_chance = vocabulary.chunks * math.prod(max(each, 1) / vocabulary.chunks for each in vocabulary.dfs(terms))
        words = f"{first} {second}"
        return Compound(words, not vocabulary.holds_phrase(words)) if 2 * df >= by_chance else None

    def corrections(self, text: str, spared: Callable[[str], bool] = lambda word: False) -> list[Correction]:
        """In the order of the text. `spared` says which unknown words, folded, to leave as they are."""
        words = _words(text)
        found: list[Correction] = []
        for place in self._unknown_places(text, words, spared):
            done = found[-1].end if found else 0
            if words[place].start() >= done and (correction := self._correction(text, words, place, done)):
                found.append(correction)
        for name, member in self._unknown_members(text, words):
            if not spared(fold(member[0])) and (meant := self._meant_in_name(name, member)):
                found.append(Correction(*member.span(), member[0], meant))
        return sorted([*found, *self._numbers(text)])

    def _numbers(self, text: str) -> Iterator[Correction]:
        """A long number, such as a telephone's, is grouped in many ways."""
        for number in islice(_LONG_NUMBER.finditer(text), 0 if self._classic or not self._edits else _NUMBERS):
            digits = re.sub("[^0-9]", "", number[0])
            if len(digits) in _DIGITS and not all(map(self._is_known, number[0].split())):
                meant = self._vocabulary.number_as_written(digits)
                if meant and meant != number[0]:
                    yield Correction(*number.span(), number[0], meant)

    def _correction(self, text: str, words: list[re.Match[str]], place: int, done: int) -> Correction | None:
        """Other accents come first. Then a stray space, as two pieces seldom make a word by chance. Then edits."""
        word, folded = words[place], fold(words[place][0])
        if not _is_name(word[0], text):
            is_proper = not self._classic and word[0].istitle() and (place > 0 or len(words) == 1)
            meant = self._likeliest(folded, len(folded) - _NAME_LETTERS * is_proper)
        else:
            meant = None if self._classic or word[0].isupper() else self._meant_identifier(word[0])
        if self._edits and not (meant and unaccented(meant) == unaccented(folded)):
            pairs = (words[max(0, place - 1) : place + 1], words[place : place + 2])
            joins = [self._joined(text, *pair) for pair in pairs if len(pair) == 2 and pair[0].start() >= done]
            if best := min(filter(None, joins), default=None):
                return best[1]
        return Correction(*word.span(), word[0], meant) if meant else None

    def _unknown_places(self, text: str, words: list[re.Match[str]], spared: Callable[[str], bool]) -> list[int]:
        analyzer = self._analyzer
        if analyzer.recipe.name == "han-bigram":  # It glues words together, so none can be told apart.
            return []
        terms, folded = {}, [fold(word[0]) for word in words]
        for place, word in enumerate(folded):
            if word not in self._stop_words and (naming := analyzer.naming_terms(word)):
                terms[place] = naming[0]
        dfs = self._vocabulary.dfs(list(terms.values()))
        unknown = [place for place, df in zip(terms, dfs, strict=True) if not df]
        tokens = map(fold, analyzer.tokens(text)) if analyzer.protected else ()
        protected = {word[0] for term in analyzer.protected.intersection(tokens) for word in _words(term)}
        doubtful = (at for at in unknown if folded[at] not in protected and not self._is_as_meant(text, words[at]))
        return [place for place in islice(doubtful, CORRECTED_WORDS) if not spared(folded[place])]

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
        word = unaccented(fold(first[0] + second[0]))
        guess = self._best(self._guesses(self._vocabulary.lexicon().around(word), word, 0))
        start, end = first.start(), second.end()
        return guess and (guess.cost, Correction(start, end, text[start:end], guess.words))

    # Plain words.

    def _likeliest_of(self, word: str, length: int) -> str | None:
        plain = unaccented(word)
        lexicon = self._vocabulary.lexicon().around(plain)
        guesses = map(self._best, self._kinds_of_guess(lexicon, word, length))
        meant = next((guess.words for guess in guesses if guess and guess.words != word), None)
        if not self._classic:
            return meant or self._written_apart(lexicon, plain)
        # No document speaks for a stop word, so it never replaces a real word: oven does not become over.
        is_unfounded = meant and self._stop_words.issuperset(meant.split())
        return None if is_unfounded and self._analyzer.recipe.language == "english" and self._is_real(word) else meant

    def _kinds_of_guess(self, lexicon: Lexicon | Guesses, typed: str, length: int) -> Iterator[list[_Guess]]:
        """Other accents, then one edit, then two. A real word is no typo, though it may have another spelling."""
        word = unaccented(typed)
        yield self._guesses(lexicon, word, 0)
        if self._edits < 1 or length < SHORTEST_WORD or len(word) > LONGEST_WORD:
            return
        if not self._classic and self._is_real(typed):
            yield self._guesses(lexicon, word, 1, lambda meant: is_british_for(meant, word))
            return
        of_typo, of_guess = self._most_costs(length)
        near = self._guesses(lexicon, word, 1, lambda meant: typo_cost(word, unaccented(meant)) <= of_typo)
        splits = self._splits(lexicon, word) if length == len(typed) else []
        yield [guess for guess in near if guess.cost <= of_guess] + [
            guess for guess in splits if self._classic or guess.cost <= _MOST_SPLIT_COST
        ]
        if self._edits >= 2 and (len(word) if self._classic else length) >= _TWO_EDITS_FROM:
            most = self._most_costs(length - _LETTERS_AN_EDIT)[1]
            yield [guess for guess in self._guesses(lexicon, word, 2) if guess.cost <= most]

    def _most_costs(self, length: int) -> tuple[float, float]:
        return (None if self._classic else _MOST_COSTS.get(length)) or (math.inf, math.inf)

    def _is_real(self, word: str) -> bool:
        recipe = self._analyzer.recipe
        is_contraction = word.endswith("nt") and f"{word[:-1]}'t" in self._stop_words and not self._classic
        return is_contraction or word in real_words(recipe.stemmer if recipe.stemmer_version else "english")

    def _guesses(
        self, lexicon: Lexicon | Guesses, word: str, edits: int, fits: Callable[[str], bool] = bool
    ) -> list[_Guess]:
        near: Spellings = lexicon.near(word, edits)
        if self._classic:
            near = {meant: own for meant, tokens in near.items() if (own := {t for t in tokens if "." not in t})}
        if edits < MOST_EDITS:
            near |= {stop_word: set() for stop_word in self._stop_words_near(word, edits)}
        fitting = [meant for meant in near if ("_" in word or "_" not in meant) and fits(meant)]
        return [
            _Guess(rarity + (typo_cost(word, unaccented(meant)) if edits == 1 else 0.0), meant, (near[meant],))
            for meant, rarity in (self._rarities(fitting) if fitting else {}).items()
        ]

    def _stop_words_near(self, word: str, edits: int) -> list[str]:
        """Documents need not hold these, since they are not searched for."""
        plain, listed = self._language.plain_stop_words, self._language.plain_stop_list
        if not edits:
            return [plain[word]] if word in plain else []
        return [plain[listed[place]] for place in places_apart(word, listed, edits)]

    def _splits(self, lexicon: Lexicon | Guesses, word: str) -> list[_Guess]:
        """Two words whose space was left out."""
        splits = []
        for cut in range(1, len(word) - 1):
            head, tail = word[:cut], word[cut:]
            # The longer is tried first, as it is seldom a word.
            if all(
                self._may_be_part(lexicon, part) for part in ((head, tail) if 2 * cut > len(word) else (tail, head))
            ):
                for first, second in product(self._guesses(lexicon, head, 0), self._guesses(lexicon, tail, 0)):
                    # In a large index nearly any few letters are a rare word, so two short parts must be common ones.
                    if max(len(head), len(tail)) > _SHORT_PART or max(first.cost, second.cost) < _RARE:
                        words, tokens = f"{first.words} {second.words}", first.tokens + second.tokens
                        splits.append(_Guess(first.cost + second.cost, words, tokens))
        return splits

    def _may_be_part(self, lexicon: Lexicon | Guesses, word: str) -> bool:
        return word in self._language.plain_stop_words or (len(word) >= SHORTEST_WORD and lexicon.may_hold(word))

    def _written_apart(self, lexicon: Lexicon | Guesses, word: str) -> str | None:
        """Two words that a document has side by side. That is evidence enough to part even a real word or a name."""
        least = 2 if len(word) <= _SHORT_NAME else SHORTEST_WORD
        cuts = range(least, len(word) - least + 1) if self._edits and len(word) <= LONGEST_WORD else ()
        pairs = [(word[:cut], word[cut:]) for cut in cuts if word[:cut] not in self._stop_words]
        pairs = [pair for pair in pairs if pair[1] in _PARTICLES or pair[1] not in self._stop_words]
        # A large index holds nearly any few letters, so pieces that are no real words are not looked for in a long one.
        known = (pair for pair in pairs if all(map(lexicon.may_hold, pair)) and self._is_known(" ".join(pair)))
        phrases = (" ".join(pair) for pair in known if len(word) <= _SHORT_PART or all(map(self._is_real, pair)))
        return next(filter(self._vocabulary.holds_phrase, phrases), None)

    # Identifiers and flags.

    def _unknown_members(self, text: str, words: list[re.Match[str]]) -> list[tuple[re.Match[str], re.Match[str]]]:
        """The words between the dots and hyphens of an unknown name, each with that name. A code has none."""
        if self._classic or not self._edits or not any(map(text.__contains__, "_.-(")):
            return []
        plain = {place for word in words for place in range(*word.span())}
        members = (
            (name, member)
            for name in _NAME.finditer(text)
            if len(name[0]) <= _LONGEST_NAME
            for member in _MEMBER.finditer(text, *name.span())
            if member.start() not in plain and len(member[0]) > SHORTEST_WORD
            if not self._is_known(name[0]) and not self._is_known(member[0])
        )
        return list(islice(members, CORRECTED_WORDS))

    def _is_known(self, piece: str) -> bool:
        return all(self._vocabulary.dfs(self._language.piece(piece).terms))

    def _meant_in_name(self, name: re.Match[str], member: re.Match[str]) -> str | None:
        """A plain word is corrected there only if that makes a name which a document holds."""
        meant = self._meant_identifier(member[0])
        if meant is None or len(_PART.findall(member[0])) > 1:
            return meant
        whole = name.string[name.start() : member.start()] + meant + name.string[member.end() : name.end()]
        return meant if all(self._vocabulary.dfs(self._analyzer.terms(whole)[:1])) else None

    def _meant_identifier(self, typed: str) -> str | None:
        """Identifiers are often one edit apart, as getUser and setUser are. If its words are real, only a swap is."""
        word, parts = typed.lower(), [part.lower() for part in _PART.findall(typed)]
        if not (self._edits and typed.isascii() and SHORTEST_WORD < len(word) <= LONGEST_WORD):
            return None
        is_sound = all(self._is_known(part) or self._is_real(part) for part in parts)
        if is_sound and len(parts) == 1:
            return None
        lexicon = self._vocabulary.lexicon().around(word)
        for edits in (1, 2) if self._edits > 1 and not is_sound and len(word) >= 2 * _TWO_EDITS_FROM else (1,):
            guesses = self._guesses(lexicon, word, edits, lambda meant: not is_sound or sorted(meant) == sorted(word))
            if guess := self._best([guess for guess in guesses if guess.words not in self._stop_words]):
                return _cased_like(typed, guess.words)
        return None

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


def _cased_like(typed: str, meant: str) -> str:
    """
    >>> _cased_like("renewLibaryCard", "renewlibrarycard"), _cased_like("MAX_SZIE", "max_size")
    ('renewLibraryCard', 'MAX_SIZE')
    """
    if typed.isupper():
        return meant.upper()
    head = len(commonprefix([typed.lower(), meant]))  # noqa: RUF071
    tail = len(commonprefix([typed.lower()[head:][::-1], meant[head:][::-1]]))  # noqa: RUF071
    capitals = [letter for letter in typed[head : len(typed) - tail] if letter.isupper()]
    middle = meant[head : len(meant) - tail]
    for capital in capitals:
        middle = middle.replace(capital.lower(), capital, 1)
    return typed[:head] + middle + typed[len(typed) - tail :]


def corrected(text: str, corrections: Sequence[Correction]) -> str:
    """
    >>> corrected("a klin shelf", [Correction(2, 6, "klin", "kiln")])
    'a kiln shelf'
    """
    for correction in reversed(corrections):
        text = text[: correction.start] + correction.meant + text[correction.end :]
    return text
