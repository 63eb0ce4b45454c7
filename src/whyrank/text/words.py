"""Words, for sizes and budgets: a run between whitespace, where each Han, kana or Thai grapheme is one."""

from functools import cache
from typing import TYPE_CHECKING

from whyrank.layout import Span

if TYPE_CHECKING:
    import regex


@cache
def _word() -> "regex.Pattern[str]":
    import regex

    mark = r"[\p{GCB=Extend}\p{GCB=SpacingMark}\p{GCB=ZWJ}]"
    unspaced = rf"[[\p{{Han}}\p{{Hiragana}}\p{{Katakana}}\p{{Thai}}ーｰ]--{mark}]"
    spaced = rf"[^\s\x1c-\x1f{unspaced}]"  # Whitespace as `str.split` has it.
    prefixed = rf"(?<=\p{{GCB=Prepend}}){unspaced}"  # One grapheme with the sign before it.
    return regex.compile(rf"{unspaced}{mark}*|{spaced}+(?:{prefixed}{spaced}*)*", regex.VERSION1)


def count_words(text: str) -> int:
    """The number of words.

    >>> count_words("Fire it to 1,200°C."), count_words("周末 open")
    (4, 3)
    """
    return len(text.split() if text.isascii() else _word().findall(text))


def word_spans(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """Where the words of `text[start:end]` lie in `text`.

    >>> word_spans("a kiln 周末", 1, 9)
    [(2, 6), (7, 8), (8, 9)]
    """
    return [word.span() for word in _word().finditer(text, start, len(text) if end is None else end)]
