"""Keeps whole the protected terms that an analyzer would cut up, such as AT&T or New York."""

import re
from collections.abc import Iterator, Sequence

from whyrank.text.analyzers.general import Analyzer, Token
from whyrank.text.folding import fold
from whyrank.text.tokens import LETTER, MARK, UNSPACED, unicode_pattern


class Protecting(Analyzer):
    """Each such term is one token. The text between them goes to the analyzer within."""

    def __init__(self, within: Analyzer, terms: Sequence[str]) -> None:
        super().__init__(within.recipe)
        self._within = within
        longest_first = sorted(terms, key=lambda term: (-len(term), term))
        self._pattern = unicode_pattern("(?i)" + "|".join(_bounded(within.fold(term)) for term in longest_first))
        self._terms = {_key(term): term for term in terms}

    def count(self, tokens: list[str], query: str) -> dict[str, float]:
        return self._within.count(tokens, query)

    def asked(self, tokens: list[str], query: str) -> list[str]:
        return self._within.asked(tokens, query)

    def tokens(self, text: str) -> list[str]:
        return [token for token, _, _ in self.scan(self.fold(text))]

    def fold(self, text: str) -> str:
        return self._within.fold(text)

    def scan(self, folded: str) -> Iterator[Token]:
        done = 0
        for match in self._pattern.finditer(folded):
            if term := self._terms.get(_key(match[0])):
                yield from self._between(folded, done, match.start())
                yield term, match.start(), match.end()
                done = match.end()
        yield from self._between(folded, done, len(folded))

    def _between(self, folded: str, start: int, end: int) -> Iterator[Token]:
        return ((token, start + first, start + last) for token, first, last in self._within.scan(folded[start:end]))

    def unread(self, text: str) -> list[str]:
        return self._within.unread(self._pattern.sub(" ", self.fold(text)))

    def naming_terms(self, token: str) -> tuple[str, ...]:
        return self._within.naming_terms(token)

    def terms_of(self, token: str) -> tuple[str, ...]:
        return self._within.terms_of(token)


def _key(spelling: str) -> str:
    return "".join(fold(spelling).split())


def _bounded(term: str) -> str:
    """Not inside a longer word, where the script has spaces to show that."""
    before, after = (
        "" if unicode_pattern(UNSPACED).match(edge) else f"({side}[{LETTER}{MARK}_])"
        for edge, side in [(term[0], "?<!"), (term[-1], "?!")]
    )
    return before + r"\s+".join(map(re.escape, term.split())) + after
