"""Words, for sizes and budgets, and lists of them for messages."""

import re
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

from whyrank.layout import Span

if TYPE_CHECKING:
    import numpy as np
    import regex


_SHORT = 200  # Characters. Arrays repay their cost on longer text.
# Latin, Greek, Cyrillic, punctuation and symbols: none of them is a word by itself.
_BEYOND_SPACED = re.compile("[^\x00-\u02ff\u0370-\u052f\u1e00-\u2bff]")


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
    return len(text.split() if _is_spaced(text) else _word().findall(text))


def word_spans(text: str, start: int = 0, end: int | None = None) -> list[Span]:
    """Where the words of `text[start:end]` lie in `text`.

    >>> word_spans("a kiln 周末", 1, 9)
    [(2, 6), (7, 8), (8, 9)]
    """
    return [word.span() for word in _word().finditer(text, start, len(text) if end is None else end)]


def word_edges(text: str, start: int, end: int) -> tuple[list[int], list[int]]:
    """The starts and the ends of `word_spans`, found faster."""
    part = text[start:end]
    if len(part) < _SHORT or not _is_spaced(part):
        spans = word_spans(text, start, end)
        return [first for first, _ in spans], [last for _, last in spans]
    import numpy as np

    spaces = _spaces().take(np.frombuffer(f" {part} ".encode("utf-16-le"), "<u2"))
    edges = ((spaces[1:] != spaces[:-1]).nonzero()[0] + start).tolist()
    return edges[::2], edges[1::2]


def _is_spaced(text: str) -> bool:
    """Whether whitespace alone parts its words."""
    return text.isascii() or not _BEYOND_SPACED.search(text)


@cache
def _spaces() -> "np.ndarray":
    import numpy as np

    return np.array([chr(code).isspace() for code in range(0x2C00)])


# A long list of names, cut short for a message.


def some(names: Iterable[str], most: int = 5) -> str:
    """
    >>> some("abc", 2)
    'a, b and 1 more'
    """
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
