"""Keeps whole the protected terms that an analyzer would cut up, such as AT&T or New York."""

from collections.abc import Iterator, Sequence

from whyrank.text.analyzers.general import Analyzer, Token
from whyrank.text.tokens import LETTER, MARK, unicode_pattern

_IN_WORD = f"[{LETTER}{MARK}_]"


class Protecting(Analyzer):
    """Each such term is one token. The text between them goes to the analyzer within."""

    general = False

    def __init__(self, within: Analyzer, terms: Sequence[str]) -> None:
        super().__init__(within.recipe)
        self._within = within
        self._piece, self._in_word = unicode_pattern(rf"{_IN_WORD}+|\S"), unicode_pattern(_IN_WORD)
        self._terms: dict[str, str] = {}  # By how the analyzer folds them.
        self._sizes: dict[str, set[int]] = {}  # For each first piece, in how many pieces its terms come.
        for term in terms:
            spelling = _key(within.fold(term))
            pieces = self._piece.findall(spelling)
            self._terms[spelling] = term
            self._sizes.setdefault(pieces[0], set()).add(len(pieces))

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
        for term, start, end in self._protected(folded):
            yield from self._between(folded, done, start)
            yield term, start, end
            done = end
        yield from self._between(folded, done, len(folded))

    def _protected(self, folded: str) -> Iterator[Token]:
        """From the left, the longest term at each place."""
        pieces, done = list(self._piece.finditer(folded)), 0
        for place, piece in enumerate(pieces):
            sizes = self._sizes.get(piece[0].casefold())
            for size in sorted(sizes, reverse=True) if sizes and piece.start() >= done else ():
                start, end = piece.start(), pieces[min(place + size, len(pieces)) - 1].end()
                if (term := self._terms.get(_key(folded[start:end]))) and self._stands_apart(folded, start, end):
                    yield term, start, end
                    done = end
                    break

    def _stands_apart(self, folded: str, start: int, end: int) -> bool:
        """Not .NET in ASP.NET. A script without spaces needs no gap."""
        edges = [(folded[start], folded[start - 1 : start]), (folded[end - 1], folded[end : end + 1])]
        return not any(self._in_word.match(outer) and not inner.isalnum() for inner, outer in edges)

    def _between(self, folded: str, start: int, end: int) -> Iterator[Token]:
        return ((token, start + first, start + last) for token, first, last in self._within.scan(folded[start:end]))

    def unread(self, text: str) -> list[str]:
        folded = self.fold(text)
        edges = [0, *(edge for _, start, end in self._protected(folded) for edge in (start, end)), len(folded)]
        return self._within.unread(
            " ".join(folded[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
        )

    def words_of(self, token: str) -> Sequence[str]:
        is_name = self._within.keeps_case and token not in self.protected
        return self._within.words_of(token) if is_name else super().words_of(token)

    def naming_terms(self, token: str) -> tuple[str, ...]:
        return self._within.naming_terms(token)

    def terms_of(self, token: str) -> tuple[str, ...]:
        return self._within.terms_of(token)


def _key(spelling: str) -> str:
    return " ".join(spelling.casefold().split())
