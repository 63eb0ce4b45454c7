"""The analyzers with rules of their own: `ascii`, `alphabetic` and `han-bigram`, and `technical`."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

from whyrank import limits
from whyrank.text.analyzers.general import ENGLISH_CLITIC, SHORT_QUERY_TOKENS, Analyzer, Recipe, Token
from whyrank.text.languages import KEYWORDS
from whyrank.text.tokens import HAN, LETTER, TokenPattern, fold, normalise, unicode_pattern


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


# The `technical` analyzer: English, with the keywords, operators, flags and identifiers of manuals and code.

_FURTHER_TERM = 0.5  # The count in a query of a token's other terms, so that --dry-run outranks a dry run.

SYMBOLS = "-+*/<>=~!@#%^&|?:$"
_SYMBOL = f"[{re.escape(SYMBOLS)}]"
_OPEN, _CLOSE = r"""(?<![^\s`"'(])""", r"""(?![^\s`"'),.?])"""
_OPERATOR = (
    rf"(?<!{_SYMBOL})(?!-+(?!{_SYMBOL})|[?!]+(?!{_SYMBOL}))"  # A dash, or the end of a sentence.
    rf"{_SYMBOL}{{2,4}}?(?=[?:]?(?!{_SYMBOL}))"  # A longer run draws a line.
    rf"|{_OPEN}(?:--|[?!]{{2}}|{_SYMBOL}){_CLOSE}"
)
_PIECE = re.compile(r"[^-._'+#:/$@%\\]+")
_RAISED = re.compile("[⁰¹²³⁴-⁹]")  # Ten to the sixth is not 106.
_NAME = re.compile(r"::|\.(?<!^\.)|'")
_CASED_SIGNS = re.compile(r"-[^-]|\\")  # -X is not -x, nor \dT \dt.
_CAPITALS_PLURAL = re.compile(r"[A-Z][A-Z0-9]+s")
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])(?![A-Z]s(?![a-z]))|(?<=[A-Za-z]{3})(?=[0-9]+$)")


def _token_pattern(letter: str, rest: str) -> str:
    run = f"{letter}{rest}*"
    sign = rf"(?<!{rest}|[.\\“”»]|{_SYMBOL})(?:--?(?![0-9])|\.(?![0-9])|[$@#%\\])"
    word = rf"(?:{sign})?(?:(?<!_)_{{1,2}})?{run}(?:(?:_+|::|[-.']){run})*(?:\+\+|#(?!{letter})|__(?!_))?"
    return rf"[A-Za-z]/[A-Za-z](?!{rest}|[-/_]|\.{rest})|{word}|{_OPERATOR}"


class Technical(Analyzer):
    """Its tokens keep their letter case.

    >>> technical = Technical(Recipe("technical", ("the", "having"), stemmer_version="3"))
    >>> technical.terms("the HAVING ->> --dry-run")
    ['having', 'HAVING', '->>', '--dry-run', 'dri', 'run']
    >>> technical.terms("CPUs maxRetries")
    ['cpu', 'CPU', 'cpus', 'maxretri', 'max', 'retri']
    """

    general = False
    pattern = TokenPattern(_token_pattern, "[A-Za-z0-9]")

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        # Stop words that languages use as keywords are indexed. The user's own list is taken at its word.
        self._keywords = frozenset() if recipe.has_own_stop_list else self.stop_words & set(KEYWORDS.split())
        self.stop_words -= self._keywords
        self._faint = self._keywords | (set(SYMBOLS) - self.protected)

    def count(self, tokens: list[str], query: str) -> dict[str, float]:
        counts: dict[str, float] = {}
        for token in self.asked(tokens, query):
            naming = self.naming_terms(token)
            for term in self.token_terms(token):
                counts[term] = counts.get(term, 0.0) + (1.0 if term in naming else _FURTHER_TERM)
        return counts

    def asked(self, tokens: list[str], query: str) -> list[str]:
        """A sentence asks for a keyword only in capitals or backticks, and for a lone symbol only in backticks."""
        if len(tokens) <= SHORT_QUERY_TOKENS:
            return tokens
        marked = set(self.tokens(" ".join(query.split("`")[1::2])))
        asked = [token for token in tokens if token.lower() not in self._faint or token.isupper() or token in marked]
        return asked if any(map(self.token_terms, asked)) else tokens

    def fold(self, text: str) -> str:
        return text if text.isascii() else normalise(_RAISED.sub(r" \g<0>", text))

    def naming_terms(self, token: str) -> tuple[str, ...]:
        """Words with hyphens between them are as often written apart, so their parts stand for them."""
        if fold(token) in self.stop_words:
            return ()
        words = token.split("-")
        whole = words != _PIECE.findall(token) or fold(token) in self.protected
        return tuple(term for word in ([token] if whole else words) for term in self.token_terms(word)[:1])

    def terms_of(self, token: str) -> tuple[str, ...]:
        if fold(token) not in self.protected:
            token = ENGLISH_CLITIC.sub("", token)
        folded, pieces = fold(token), _PIECE.findall(token)
        if folded in self.protected or not token.strip(SYMBOLS):
            terms = [folded]
        elif pieces == [token] or folded in self.stop_words:
            terms = self._word_terms(token)
        else:
            parts = [term for piece in pieces for term in self._word_terms(piece)]
            wholes = [token] if _CASED_SIGNS.match(token) else _wholes(folded)
            terms = [*wholes, *parts]
        return tuple(term for term in dict.fromkeys(terms) if len(term) <= limits.TERM_CHARACTERS)

    def _word_terms(self, word: str) -> list[str]:
        """A word in capitals also gives itself, so that the keyword USING outranks the verb."""
        folded = fold(word)
        capitals = [word] if len(word) > 1 and word.isupper() else []
        if folded in self.protected:
            return [folded]
        if folded in self.stop_words:
            return [] if self.recipe.has_own_stop_list else capitals
        if _CAPITALS_PLURAL.fullmatch(word):
            return [*self._word_terms(word[:-1]), self._stem(folded)]
        humps = [] if word.isalpha() and word.islower() else _HUMP.split(word)
        parts = [fold(hump) for hump in humps if 1 < len(hump) < len(word)]
        return [self._stem(folded), *capitals, *(self._stem(part) for part in parts if part not in self.stop_words)]

    def _stem(self, word: str) -> str:
        return word if word in self._keywords else self.stems([word])[0]


def _wholes(identifier: str) -> list[str]:
    """
    >>> _wholes("$pool.max_size"), _wholes("std::vector")
    (['$pool.max_size', '$pool', 'max_size'], ['std::vector', '::'])
    """
    names = [name for name in _NAME.split(identifier) if not _PIECE.fullmatch(name)]
    bare = [name.lstrip("-.$@#%") for name in names]
    found = [*([] if "'" in identifier else [identifier]), *names, *(name for name in bare if "_" in name)]
    return list(dict.fromkeys(found + ["::"] * ("::" in identifier)))
