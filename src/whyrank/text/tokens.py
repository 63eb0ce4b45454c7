"""Cut folded text into tokens. `scoring/kernels/scan.py` does the same as `unicode_tokens`, compiled."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any

from whyrank.layout import Span

# Character classes, in the syntax of the `regex` package.
_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
UNSPACED = rf"[[{_UNSPACED_SCRIPTS}]&&[\p{{L}}\p{{Nl}}]]"
HAN = rf"[\p{{Han}}&&{UNSPACED}]"
LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED}]"  # Digits count as letters.
MARK = r"\p{M}"


def word_pattern(first: str, rest: str) -> str:
    """A word, with the joints and endings of identifiers: os.path, max_size, don't, c++, c#."""
    run = f"{first}{rest}*"
    return rf"{run}(?:(?:_+|[.']){run})*(?:\+\+|#(?!{first}))?"


# ASCII text needs no Unicode tables, which saves their import and two thirds of the time.
ASCII_WORD = re.compile(word_pattern("[a-z0-9]", "[a-z0-9]"))
UNSPACED_RUN = f"(?:{UNSPACED}{MARK}*)+"
WORD_OR_RUN = f"({word_pattern(LETTER, f'[{LETTER}{MARK}]')})|{UNSPACED_RUN}"


@cache
def unicode_pattern(pattern: str) -> Any:
    import regex

    return regex.compile(pattern, regex.VERSION1)


def unicode_tokens(folded: str, word_or_run: str = WORD_OR_RUN, *, whole_runs: bool = False) -> Iterator[Span]:
    """Words, and for scripts without spaces each pair of neighbours, each Han character and each lone character."""
    characters = unicode_pattern(f"(?:({HAN})|{UNSPACED}){MARK}*")
    for match in unicode_pattern(word_or_run).finditer(folded):
        if match[1] or whole_runs:
            yield match.span()
            continue
        run = list(characters.finditer(folded, *match.span()))
        yield from (character.span() for character in run if character[1] or len(run) == 1)
        yield from ((first.start(), second.end()) for first, second in pairwise(run))
