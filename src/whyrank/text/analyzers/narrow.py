"""`ascii`, `alphabetic` and `han-bigram`: analyzers with a small alphabet, whose terms are easy to work out by hand."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from whyrank.text.analyzers.general import Analyzer, Token
from whyrank.text.tokens import HAN, LETTER, unicode_pattern


class _Narrow(Analyzer):
    """Lowercase runs of a few ASCII characters."""

    general = False
    run: re.Pattern[str]
    other: re.Pattern[str]

    def tokens(self, text: str) -> list[str]:
        return [token for token, _, _ in self.scan(self.fold(text))]

    def fold(self, text: str) -> str:
        return text.lower()

    def scan(self, folded: str) -> Iterator[Token]:
        return ((match[0], *match.span()) for match in self.run.finditer(folded))

    def unread(self, text: str) -> list[str]:
        return self.other.findall(self.fold(text))


class Ascii(_Narrow):
    run = re.compile("[a-z0-9]+")
    other = re.compile(r"[^\W_a-z0-9]+")


class Alphabetic(_Narrow):
    run = re.compile("[a-z]+")
    other = re.compile(r"[^\W_a-z]+")


class HanBigram(_Narrow):
    """
    >>> from whyrank.text.analyzers.general import Recipe
    >>> HanBigram(Recipe("han-bigram")).terms("红色，小圆形 V 2")
    ['v2', '红色', '色小', '小圆', '圆形']
    """

    run = Ascii.run

    def fold(self, text: str) -> str:
        return "".join(text.lower().split())

    def scan(self, folded: str) -> Iterator[Token]:
        pairs = pairwise(unicode_pattern(HAN).finditer(folded))
        return chain(super().scan(folded), ((one[0] + two[0], one.start(), two.end()) for one, two in pairs))

    def unread(self, text: str) -> list[str]:
        folded = self.fold(text)
        han: list[str] = unicode_pattern(HAN).findall(folded)
        others: list[str] = unicode_pattern(rf"[[{LETTER}\p{{L}}]--[a-z0-9{HAN}]]+").findall(folded)
        return others + (han if len(han) == 1 else [])
