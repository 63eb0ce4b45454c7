"""The `auto` analyzer, for prose, manuals and code together.

A plain word gives its stem. A name gives more, so that it is found however it is typed, and best as it was typed:
itself, its letters and digits without the signs between them, and its parts.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import filterfalse

import numpy as np
from numpy.typing import NDArray

from whyrank import limits
from whyrank.text.analyzers.general import ENGLISH_CLITIC, SHORT_QUERY_TOKENS, Analyzer, Recipe
from whyrank.text.tokens import ASCII_WORD, PLAIN_WORD, TokenPattern, fold, normalise, unicode_tokens, word_pattern

# What a term counts for in a query, beside the 1 of a word. At 1 each, the mean nDCG@10 was .009 lower.
_PART = 0.4  # Found inside a word, or by joining words; and an identifier or a code as a whole.
_HYPHENS, _CAPITALS = 0.25, 0.05  # These say little, but put the form that was typed first.

SIGNS = "-_.$@#%\\"  # One or two of these may begin a name: --force, .NET, $HOME, %Y, __init__.
OPERATORS = "<>=&|+%^~@:"  # Two or three symbols that stand alone are a term, if one of them is among these.
SYMBOLS = OPERATORS + "-!*/?#"

_LONGEST_JOINED, _LONGEST_DOTTED = 30, 12  # Nobody types a longer name without its signs.
_MOST_NUMBERS = 3  # Letters with more numbers among them are a hash, whose parts mean nothing.
_SERIAL_DIGITS = 7  # With so many digits, 555-1234 is one number. 10-20 is two.
_KEYWORD_TOKENS = 2
_REMEMBERED_TOKENS = 200_000

_OTHER_HYPHENS = re.compile("[\u2010\u2011\u2212]")
_DOT = re.compile(r"\.(?:(?<![0-9]\.)|(?![0-9]))")  # But for a decimal point.
_JOINT = re.compile(r"[-_&/,+#]+")
_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)*)")
_INITIALS = re.compile(r"[A-Za-z](?:\.[A-Za-z])+")  # U.K. means UK, more than it means U or K.
_AMOUNT = re.compile(r"([0-9]{1,3}(?:,[0-9]{3})+)\.[0-9]+")
_BETWEEN_DIGITS = re.compile(r"[0-9][-_&/.]+[0-9]")
_IDENTIFIER = re.compile(r"[_+#&/]")
_SEPARATOR = re.compile(r"[-_&/,.']")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])(?![A-Z]s(?![a-z]))|(?<=[A-Z]{2})(?=s$)")


_END, _LOWER, _UPPER, _DIGIT, _SIGN = range(5)
_KINDS = np.full(256, _LOWER, np.uint8)
_KINDS[0], _KINDS[1:128], _KINDS[48:58], _KINDS[65:91], _KINDS[97:123] = _END, _SIGN, _DIGIT, _UPPER, _LOWER


def _token_pattern(letter: str, rest: str) -> str:
    """`scoring/kernels/scan.py` does the same, compiled."""
    signs, word, symbol = re.escape(SIGNS), word_pattern(letter, rest), f"[{re.escape(SYMBOLS)}]"
    signed = rf"(?<![A-Za-z0-9)\]{signs}])[{signs}]{{1,2}}(?![0-9])"
    joint = r"[-&]|(?<=[0-9]),(?=[0-9]{3}(?![0-9]))|(?<![A-Za-z0-9][A-Za-z])(?<=[A-Za-z])/(?=[A-Za-z](?![A-Za-z0-9]))"
    operator = rf"(?<![!-_a-~])(?={symbol}{{0,2}}[{re.escape(OPERATORS)}]){symbol}{{2,3}}(?![!-_a-~])"
    return rf"(?:{signed})?{word}(?:(?:{joint}){word})*|{operator}"


# What a token is found by: its exact spellings; the words between its signs; and the parts, which stand inside those
# words or are made by joining them. Words and parts are stemmed.
Forms = tuple[list[str], list[str], list[str]]


class Auto(Analyzer):
    """Its tokens keep their letter case.

    >>> auto = Auto(Recipe("auto", ("the", "having"), stemmer_version="3"))
    >>> auto.terms("the HAVING --force 750ml")
    ['HAVING', '--force', 'forc', '750ml', '750', 'ml']
    >>> auto.counts("Wi-Fi"), auto.counts("renewCard")
    ({'wi-fi': 0.25, 'wi': 1.0, 'fi': 1.0, 'wifi': 0.4}, \
{'renewCard': 0.05, 'renewcard': 1.0, 'renew': 0.4, 'card': 0.4})
    """

    keeps_case = True
    pattern = TokenPattern(_token_pattern, "[A-Za-z0-9]")

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self._weighted = lru_cache(_REMEMBERED_TOKENS)(self.weighted_terms)

    def fold(self, text: str) -> str:
        return text if text.isascii() else _OTHER_HYPHENS.sub("-", normalise(text))

    def count(self, tokens: list[str], query: str) -> dict[str, float]:
        counts: dict[str, float] = {}
        for token in self.asked(tokens, query):
            for term, weight in self._weighted(token):
                counts[term] = counts.get(term, 0.0) + weight
        return counts

    def asked(self, tokens: list[str], query: str) -> list[str]:
        """A stop word is a term only in capitals, as a keyword or an acronym is written.

        A sentence all in capitals does not mean them, and a query of nothing but one or two of them does.
        """
        if query.isupper() and len(tokens) > SHORT_QUERY_TOKENS:
            tokens = [token.lower() if fold(token) in self.stop_words else token for token in tokens]
        is_keyword = len(tokens) <= _KEYWORD_TOKENS and "?" not in query and not any(map(self._weighted, tokens))
        return [token.upper() for token in tokens] if is_keyword else tokens

    def words_of(self, token: str) -> Sequence[str]:
        """As the general analyzer's tokens."""
        folded = fold(token)
        if folded.isalnum():
            return (folded,)
        if folded.isascii():
            return ASCII_WORD.findall(folded)
        return [folded[start:end] for start, end in unicode_tokens(folded, whole_runs=True)]

    def plain_words(self, tokens: list[str]) -> tuple[list[str], NDArray[np.bool_]]:
        spelt = "\0".join(["", *tokens, ""])
        kinds = _KINDS.take(np.frombuffer(spelt.encode(), np.uint8))
        before, here, after = kinds[:-2], kinds[1:-1], kinds[2:]
        beside_digit = (here == _DIGIT) != (after == _DIGIT)
        hump = (here == _UPPER) & ((before == _LOWER) | ((before == _UPPER) & (after == _LOWER)))
        odd = np.flatnonzero((here == _SIGN) | (beside_digit & (here != _END) & (after != _END)) | hump)
        ends = np.flatnonzero(kinds == _END)
        plain = np.diff(ends) <= limits.TERM_CHARACTERS // 3  # Folding may lengthen a word.
        plain[ends.searchsorted(odd + 1) - 1] = False
        return [token.lower() if token.isascii() else fold(token) for token in tokens], plain

    def terms_of(self, token: str) -> tuple[str, ...]:
        if PLAIN_WORD.fullmatch(token) and (word := token.lower()) not in self.stop_words:
            return tuple(self.stems([word]))
        exact, words, parts = self.forms(token)
        return (*exact, *self.stems(words + parts))

    def weighted_terms(self, token: str) -> Sequence[tuple[str, float]]:
        if PLAIN_WORD.fullmatch(token):
            return [(term, 1.0) for term in self.token_terms(token)]
        exact, words, parts = self.forms(token)
        of_word, of_part = (_PART, 1.0) if _INITIALS.fullmatch(token) else (1.0, _PART)
        weights = [_exact_weight(form) if words else 1.0 for form in exact]
        weights += [of_word] * len(words) + [of_part] * len(parts)
        return tuple(zip([*exact, *self.stems(words + parts)], weights, strict=True))

    def naming_terms(self, token: str) -> tuple[str, ...]:
        """An identifier is held as a whole, in any spelling. Other names and quantities are often written apart."""
        if PLAIN_WORD.fullmatch(token):
            return self.token_terms(token)
        exact, words, parts = self.forms(token)
        if not words:
            return tuple(exact[:1])
        bare = fold(token).lstrip(SIGNS)
        if (_IDENTIFIER.search(bare) or _DOT.search(bare)) and not _NUMBER.match(bare):
            whole = _SEPARATOR.sub("", bare)
            return (self.stems([whole])[0] if whole in parts + words else bare if bare in exact else words[0],)
        pieces = (piece for word in words for piece in _pieces(word))
        return tuple(self.stems([piece for piece in pieces if piece not in self.stop_words]))

    def held_terms(self, word: str) -> Sequence[str]:
        runs = [] if "'" in word or self.recipe.has_own_stop_list else re.split(r"[._+#]+", word)
        return [term for run in runs if run.isalpha() or run == word for term in self.token_terms(run)]

    def forms(self, token: str) -> Forms:
        """
        >>> Auto(Recipe("auto")).forms("$pool.maxSize")
        (['$pool.maxsize', 'pool.maxsize', 'maxSize'], ['pool', 'maxsize'], ['poolmaxsize', 'max', 'size'])
        """
        folded = fold(token)
        if "'" in token and self.recipe.stemmer == "english" and folded not in self.protected:
            folded, clitics = ENGLISH_CLITIC.subn("", folded)
            token = token.rpartition("'")[0] if clitics else token
        if folded in self.protected or not token.strip(SYMBOLS):
            return [folded], [], []
        if folded in self.stop_words:
            is_meant = len(token) > 1 and token.isupper() and token.isalpha() and not self.recipe.has_own_stop_list
            return [token] * is_meant, [], []
        exact, words, parts = ([], [folded], []) if PLAIN_WORD.fullmatch(token) else self._forms_of_name(token, folded)
        if not self.stop_words.isdisjoint(words + parts):
            words, parts = (list(filterfalse(self.stop_words.__contains__, kind)) for kind in (words, parts))
        if len(folded) > limits.TERM_CHARACTERS:
            exact, words, parts = (
                [f for f in kind if len(f) <= limits.TERM_CHARACTERS] for kind in (exact, words, parts)
            )
        return exact, words, parts

    def _forms_of_name(self, token: str, folded: str) -> Forms:
        """It is taken apart at apostrophes, then at dots, and then at the other signs."""
        exact: list[str] = []
        words: list[str] = []
        parts: list[str] = []
        bare, lower = token.lstrip(SIGNS), str.lower if token.isascii() else fold
        if bare != token:
            exact.append(token if len(token) <= 3 and token[0] in "-%\\" else folded)  # -X is not -x, nor %Y %y.
        names = bare.split("'")
        if len(names) > 1 and f"{lower(names[0])}'" in self.stop_words:  # An elided article, as in l'eau.
            del names[0]
        elif len(names) > 1:
            _add_joined(lower(bare), _LONGEST_JOINED, parts)
        for name in names:
            members = _DOT.split(name) if "." in name else (name,)
            if len(members) > 1:
                exact.append(lower(name))
                _add_joined(exact[-1], _LONGEST_DOTTED, parts)
            for member in members:
                runs = (member,) if member.isalnum() else _JOINT.split(member)
                if len(runs) > 1:
                    exact.append(lower(member))
                    _add_joined(exact[-1], _LONGEST_JOINED, parts)
                for run in filter(None, runs):
                    words.append(word := lower(run))
                    if not (run.isalpha() and (run[1:] == word[1:] or run.isupper())):
                        _add_parts(run, exact, parts)
        return exact, words, parts


def _add_joined(name: str, longest: int, parts: list[str]) -> None:
    whole = name.replace("-", "").replace("_", "")
    if not whole.isalpha():
        if amount := _AMOUNT.fullmatch(name):
            parts += (each.replace(",", "") for each in amount.group(0, 1))
            return
        whole = _SEPARATOR.sub("", whole)
        is_serial = "." not in name and sum(map(str.isdigit, whole)) >= _SERIAL_DIGITS
        if whole == name or (_BETWEEN_DIGITS.search(name) and not is_serial):
            return
    if len(whole) <= longest:
        parts.append(whole)


def _add_parts(run: str, exact: list[str], parts: list[str]) -> None:
    """Of letters and numbers with no sign between them but decimal points."""
    pieces = _pieces(run)
    for piece in pieces:
        folded = fold(piece)
        if len(pieces) > 1:
            parts.append(folded)
        if "." in piece and _NUMBER.fullmatch(piece):
            parts += piece.split(".")
        elif piece[1:] != folded[1:] and piece.isalpha() and len(humps := _HUMP.split(piece)) > 1:
            exact.append(piece)
            parts += [fold(hump) for hump in humps if len(hump) > 1]


def _pieces(run: str) -> list[str]:
    """
    >>> _pieces("v1.5rc2"), _pieces("9f3a77c0d1")
    (['v', '1.5', 'rc', '2'], ['9f3a77c0d1'])
    """
    pieces = [run] if run.isalpha() or run.isdigit() else _NUMBER.split(run)
    return [run] if len(pieces) > 2 * _MOST_NUMBERS + 1 else list(filter(None, pieces))


def _exact_weight(form: str) -> float:
    """The signs of a flag or of C++ make another word."""
    if form[0] in SIGNS or form[-1] in "+#":
        return 1.0
    if form.replace("-", "").isalpha():
        return _HYPHENS if "-" in form else _CAPITALS
    return _PART
