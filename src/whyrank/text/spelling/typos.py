"""What tells a typo: a word that no dictionary has, and a slip that fingers are likely to make.

A cost is the natural logarithm of the odds against something.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Container
from functools import cache, lru_cache
from importlib.util import find_spec
from os.path import commonprefix
from pathlib import Path

# A word of n letters can lose or swap a letter in n ways, but gain or change one in some 25 n.
_LIKELY, NEAR, _ARBITRARY = 0.0, 1.5, 3.0
_FIRST_LETTER = 1.0  # People seldom get it wrong.

_PLAIN_LETTERS = {"œ": "oe", "æ": "ae", "ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "ħ": "h", "þ": "th"}
_KEY_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYS = {key: (row, column + row / 2) for row, keys in enumerate(_KEY_ROWS) for column, key in enumerate(keys)}
_SOUND_ALIKE = ("aeiouy", "cks", "sz", "dt", "mn")


def unaccented(word: str) -> str:
    """
    >>> unaccented("cœur brûlé"), unaccented("दिन")
    ('coeur brule', 'दिन')
    """
    return word if word.isascii() else "".join(map(_plain_letter, word))


@cache
def _plain_letter(letter: str) -> str:
    """Only the accents of Latin, Greek and Cyrillic are left off in typing. Other scripts' marks are vowels."""
    if letter >= "\u2000":
        return letter
    parts = unicodedata.normalize("NFD", letter)
    base = parts[0] if all("\u0300" <= mark <= "\u036f" for mark in parts[1:]) else letter
    return _PLAIN_LETTERS.get(base, base)


def typo_cost(typed: str, meant: str) -> float:
    """For two words that are one edit apart.

    >>> [typo_cost(typed, "kiln") for typed in ("kln", "klin", "killn", "kilm", "kilp", "iln")]
    [0.0, 0.0, 0.0, 1.5, 3.0, 1.0]
    """
    place = len(commonprefix([typed, meant]))  # noqa: RUF071
    if len(typed) < len(meant):
        cost = _LIKELY
    elif len(typed) > len(meant):
        extra, beside = typed[place], meant[max(0, place - 1) : place + 1]
        cost = _LIKELY if extra in beside else min(_confusion(extra, letter) for letter in beside)
    elif typed[place + 1 :] == meant[place + 1 :]:
        cost = _confusion(typed[place], meant[place])
    else:  # Two letters are swapped.
        cost = _LIKELY
    return cost + (0.0 if place else _FIRST_LETTER)


def _confusion(one: str, other: str) -> float:
    if one in _KEYS and other in _KEYS and all(abs(a - b) <= 1 for a, b in zip(_KEYS[one], _KEYS[other], strict=True)):
        return NEAR
    return NEAR if any(one in alike and other in alike for alike in _SOUND_ALIKE) else _ARBITRARY


_DICTIONARIES = {
    "arabic": "ar", "basque": "eu", "dutch": "nl", "english": "en", "french": "fr", "german": "de", "italian": "it",
    "persian": "fa", "portuguese": "pt", "russian": "ru", "spanish": "es",
}  # fmt: skip
_ENGLISH_TOTAL = 1_646_569_324  # The sum of that list's counts.
_REMEMBERED_WORDS = 50_000
_AMERICAN = {
    "our": "or",
    "is(?=e|ation|ing)": "iz",
    "ys": "yz",
    "re(?=s?$)": "er",
    "ll": "l",
    "[ao]e": "e",
    "nce": "nse",
}


class _Dictionary:
    """A word list of pyspellchecker: JSON, sorted, with a word a line. Parsing it would take as long as a search."""

    def __init__(self, code: str) -> None:
        import gzip

        package = find_spec("spellchecker")
        file = Path((package and package.origin) or "").with_name("resources") / f"{code}.json.gz"
        self._json = gzip.decompress(file.read_bytes())

    def __contains__(self, word: object) -> bool:
        return any(map(self.count, {str(word), str(word).replace("ss", "ß")}))

    def count(self, word: str) -> int:
        """In the subtitles that the list was made from."""
        wanted, last = word.encode(errors="replace"), self._json.rindex(b'\n"')
        found, count = self._entry_after(bisect_left(range(last), wanted, key=lambda at: self._entry_after(at)[0]))
        return int(count.strip(b":,} \r")) if found == wanted else 0

    def _entry_after(self, offset: int) -> list[bytes]:
        start = self._json.index(b'\n"', offset) + 2
        return self._json[start : self._json.index(b"\n", start)].rsplit(b'"', 1)


_dictionary = cache(_Dictionary)


@lru_cache(_REMEMBERED_WORDS)
def everyday_share(word: str) -> float:
    """Of all the words of everyday English.

    >>> round(everyday_share("the"), 3), everyday_share("bkae")
    (0.046, 0.0)
    """
    return _dictionary("en").count(word) / _ENGLISH_TOTAL


def real_words(language: str) -> Container[str]:
    """Folded. There are none for a language without a dictionary.

    >>> [word in real_words("english") for word in ("bake", "bkae")], "strasse" in real_words("german")
    ([True, False], True)
    """
    return _dictionary(_DICTIONARIES[language]) if language in _DICTIONARIES else ()


def is_british_for(spelling: str, word: str) -> bool:
    """
    >>> is_british_for("colour", "color"), is_british_for("four", "for")
    (True, False)
    """
    differs = any(re.sub(british, american, spelling) == word for british, american in _AMERICAN.items())
    return differs and spelling not in real_words("english")
