"""Every string near a word, for an index that has no list of its own words to look among."""

from itertools import combinations, product
from string import ascii_lowercase

from whyrank.text.spelling.lexicon import Spellings

_LONGEST_WORD = 20
_ACCENTED = {"a": "áàâäãå", "c": "çč", "e": "éèêë", "i": "íîï", "n": "ñ", "o": "óôöõø", "s": "š", "u": "úùûü", "z": "ž"}


def guessed_words(word: str, edits: int) -> Spellings:
    """As `Lexicon.near`, but for up to two accents, or one edit, and whether such a word exists or not.

    >>> "brûlée" in guessed_words("brulee", 0), "kiln" in guessed_words("klin", 1)
    (True, True)
    """
    if edits > 1 or len(word) > _LONGEST_WORD:
        return {}
    return {guess: {guess} for guess in sorted(_edited(word) if edits else _accented(word))}


def _accented(word: str) -> set[str]:
    guesses = {word, word.replace("oe", "œ"), word.replace("ae", "æ")}
    places = [place for place, letter in enumerate(word) if letter in _ACCENTED]
    for chosen in [*combinations(places, 1), *combinations(places, 2)]:
        letters = (_ACCENTED[letter] if place in chosen else letter for place, letter in enumerate(word))
        guesses.update(map("".join, product(*letters)))
    return guesses


def _edited(word: str) -> set[str]:
    alphabet = set(word).union(ascii_lowercase if word.isascii() else "")
    guesses = set()
    for head, tail in ((word[:cut], word[cut:]) for cut in range(len(word) + 1)):
        guesses |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        guesses |= {head + letter + rest for letter in alphabet for rest in (tail, tail[1:])}
    return guesses - {word}
