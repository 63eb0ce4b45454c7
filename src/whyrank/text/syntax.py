"""Reads "phrases", +required, -excluded and prefix* in a query. Whatever is none of these is text, never an error."""

import re
from collections.abc import Iterator
from typing import NamedTuple

# Scripts from U+0E00 on are taken to have no spaces, so a quote may touch their letters.
_SPACED = r"[^\W\u0e00-\uffff]"
_QUOTES = '"“”„＂«»「」『』'
_PHRASE = rf"(?<!{_SPACED})[{_QUOTES}](?P<phrase>[^{_QUOTES}]+)[{_QUOTES}](?!{_SPACED})"
_SIGN = r"(?<!\S)(?P<sign>[-+])"
# These two are compiled on first use: their wide ranges would cost every one-off search 10 ms.
_PARTS = rf"(?:{_SIGN})?(?:{_PHRASE}|(?P<word>[^\s{_QUOTES}]+))"
_PREFIX = rf"\(?([-.$@\\]{{0,2}}(?:{_SPACED}|[\u0300-\u036f\u0900-\u0dff'’.-]){{2,}})\*[,.;:?!)]*"
_MARKS = frozenset(_QUOTES + "+-*")
# What a hyphen makes a flag or a negative number of: --force, -v, -40 and -0.5.
_NOT_EXCLUDED = re.compile(r"[^\w.]|\.(?![A-Za-z])|(?:[A-Za-z]|[0-9]{1,3}(?:[.,][0-9]+)*)(?![A-Za-z0-9_+#]|-\w)")


class Part(NamedTuple):
    """`sign` is "+", "-" or empty. `kind` is "word", "phrase" or "prefix"."""

    sign: str
    kind: str
    text: str
    start: int = 0
    end: int = 0

    def __str__(self) -> str:
        return {"word": self.text, "phrase": f'"{self.text}"', "prefix": f"{self.text}*"}[self.kind]


def syntax_parts(query: str) -> Iterator[Part]:
    """Those parts of a query that are more than text.

    >>> [part.sign + str(part) for part in syntax_parts('+kiln -"gas fired" glaz* e-mail --force 12" -5')]
    ['+kiln', '-"gas fired"', 'glaz*']
    """
    if _MARKS.isdisjoint(query):
        return
    for match in re.finditer(_PARTS, query):
        sign, word = match["sign"] or "", match["word"]
        if word is None:
            yield Part(sign, "phrase", " ".join(match["phrase"].split()), *match.span())
        elif sign == "-" and _NOT_EXCLUDED.match(word):
            if prefix := re.fullmatch(_PREFIX, match[0]):
                yield Part("", "prefix", prefix[1], *match.span())
        elif (prefix := re.fullmatch(_PREFIX, word)) and any(map(str.isalnum, word)):
            yield Part(sign, "prefix", prefix[1], *match.span())
        elif sign and word[0] != "+":
            yield Part(sign, "word", word, *match.span())
