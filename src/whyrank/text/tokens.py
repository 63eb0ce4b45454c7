"""Folds text, and cuts it into tokens. `scoring/kernels/scan.py` does the same as `unicode_tokens`, compiled."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

from whyrank.layout import Span

# Soft hyphens, joiners, direction marks, variation selectors and the BOM are invisible, and must not cut a word.
_INVISIBLE = "\u00ad\u034f\u200c-\u200f\u202a-\u202e\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0100-\U000e01ef"
# NFKC would spell the trade marks as letters, glued to their word.
_REPLACED = {"’": "'", "ʼ": "'", "™": " ", "℠": " "}
_SPECIAL = re.compile(f"[{_INVISIBLE}{''.join(_REPLACED)}]")


def normalise(text: str) -> str:
    """As `fold`, but letter case stays."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", _SPECIAL.sub(lambda match: _REPLACED.get(match[0], ""), text))


def fold(text: str) -> str:
    """Unicode normalisation (NFKC) and case folding.

    >>> fold("Straße İzmir ４７ cre\\u0300me")
    'strasse izmir 47 crème'
    """
    if text.isascii():
        return text.lower()
    # Case folding leaves the dot of İ behind as a mark, and takes some letters apart: hence the second pass.
    folded = normalise(text).casefold().replace("i\u0307", "i")
    return unicodedata.normalize("NFC", folded)


# Cut folded text into tokens. `scoring/kernels/scan.py` does the same as `unicode_tokens`, compiled.

# Character classes, in the syntax of the `regex` package.
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
UNSPACED = rf"[[{_UNSPACED_SCRIPTS}]&&[\p{{L}}\p{{Nl}}]]"
HAN = rf"[\p{{Han}}&&{UNSPACED}]"
LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"  # Digits count as letters.
MARK = r"\p{M}"
UNSPACED_RUN = f"(?:{UNSPACED}{MARK}*)+"


def word_pattern(first: str, rest: str) -> str:
    """A word, with the joints and endings of identifiers: os.path, max_size, don't, c++, c#."""
    run = f"{first}{rest}*"
    return rf"{run}(?:(?:_+|[.']){run})*(?:\+\+|#(?!{first}))?"


class TokenPattern:
    """What an analyzer takes for a token. `pattern` writes it, given the classes of a first character and the rest."""

    def __init__(self, pattern: Callable[[str, str], str], ascii_letter: str) -> None:
        self._ascii = pattern(ascii_letter, ascii_letter)
        self.token_or_run = f"({pattern(LETTER, f'[{LETTER}{MARK}]')})|{UNSPACED_RUN}"

    @cached_property
    def ascii(self) -> re.Pattern[str]:
        """ASCII text needs no Unicode tables, which saves their import and two thirds of the time."""
        return re.compile(self._ascii)


WORDS = TokenPattern(word_pattern, "[a-z0-9]")
ASCII_WORD = WORDS.ascii
PLAIN_WORD = re.compile("[A-Za-z][a-z]{0,99}|[0-9]{1,100}")  # A word or a number that has no parts.


def only_words(ascii_text: str) -> bool:
    """Whether its spaces alone cut it into tokens, as they do most queries."""
    return ascii_text.replace(" ", "").isalnum()


@cache
def unicode_pattern(pattern: str) -> Any:
    import regex

    return regex.compile(pattern, regex.VERSION1)


def unicode_tokens(folded: str, pattern: TokenPattern = WORDS, *, whole_runs: bool = False) -> Iterator[Span]:
    """Words, and for scripts without spaces each pair of neighbours, each Han character and each lone character."""
    characters = unicode_pattern(f"(?:({HAN})|{UNSPACED}){MARK}*")
    for match in unicode_pattern(pattern.token_or_run).finditer(folded):
        if match[1] or whole_runs:
            yield match.span()
            continue
        run = list(characters.finditer(folded, *match.span()))
        yield from (character.span() for character in run if character[1] or len(run) == 1)
        yield from ((first.start(), second.end()) for first, second in pairwise(run))
