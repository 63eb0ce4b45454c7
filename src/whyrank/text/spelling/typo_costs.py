"""How unlikely each slip of the fingers is, as a cost: the natural logarithm of the odds against it."""

import unicodedata
from functools import cache
from os.path import commonprefix

# A word of n letters can lose or swap a letter in n ways, but gain or change one in some 25 n.
_LIKELY, _NEAR, _ARBITRARY = 0.0, 1.5, 3.0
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


def slip_cost(typed: str, meant: str) -> float:
    """For two words that are one edit apart.

    >>> [slip_cost(typed, "kiln") for typed in ("kln", "klin", "killn", "kilm", "kilp", "iln")]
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
        return _NEAR
    return _NEAR if any(one in alike and other in alike for alike in _SOUND_ALIKE) else _ARBITRARY
