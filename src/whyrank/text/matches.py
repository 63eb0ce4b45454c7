"""Where a text holds given terms, and which words of a query are unknown or dropped."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import groupby

from whyrank import limits
from whyrank.layout import Span
from whyrank.text.analyzers import Analyzer, Token, load_analyzer, recipe_for
from whyrank.text.analyzers.general import SHORT_QUERY_TOKENS
from whyrank.text.analyzers.named import SYMBOLS
from whyrank.text.languages import UNSPACED_FUNCTION_WORDS
from whyrank.text.tokens import HAN, UNSPACED, UNSPACED_RUN, fold, unicode_pattern


def find_matches(analyzer: Analyzer, text: str, terms: Collection[str]) -> list[Span]:
    """The tokens that give one of the terms, as sorted offsets into the unfolded text. Overlaps are joined."""
    folded, starts, ends = _fold_with_offsets(analyzer, text)
    found = sorted(
        (starts[start], ends[end - 1])
        for token, start, end in analyzer.scan(folded)
        if any(term in terms for term in analyzer.token_terms(token))
    )
    joined: list[Span] = []
    for start, end in found:
        if joined and start <= joined[-1][1]:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def _fold_with_offsets(analyzer: Analyzer, text: str) -> tuple[str, Sequence[int], Sequence[int]]:
    """The folded text, and where each of its characters starts and ends in the original."""
    folded = analyzer.fold(text)
    if text.isascii() and len(folded) == len(text):
        return folded, range(len(text)), range(1, len(text) + 1)
    pieces, starts, ends = list[str](), list[int](), list[int]()
    for part in unicode_pattern(r"[\x00-\x7f]+(?![^\x00-\x7f])|\X").finditer(text):  # ASCII, or one grapheme.
        pieces.append(piece := analyzer.fold(part[0]))
        one_to_one = part[0].isascii() and len(piece) == len(part[0])
        starts += range(*part.span()) if one_to_one else [part.start()] * len(piece)
        ends += range(part.start() + 1, part.end() + 1) if one_to_one else [part.end()] * len(piece)
    return "".join(pieces), starts, ends


# Finds the words of a query that no document holds.

Dfs = Callable[[Sequence[str]], Sequence[int]]

_SURELY_A_WORD = 4  # Characters that known pairs leave between them. Fewer are often the ends of their words.
_FUNCTION_WORD = "|".join(sorted(UNSPACED_FUNCTION_WORDS.split(), key=len, reverse=True))


def unknown_words(analyzer: Analyzer, query: str, dfs: Dfs) -> list[str]:
    """Folded, but not stemmed. `dfs` gives the number of eligible chunks that hold each of some terms."""
    tokens = analyzer.asked(analyzer.tokens(query), query)
    needed = {token: terms for token in tokens if (terms := analyzer.naming_terms(token))}
    if analyzer.keeps_case:  # Documents may well hold a stop word, though never in capitals.
        needed = {token: terms for token, terms in needed.items() if fold(token) not in analyzer.stop_words}
    wanted = list(dict.fromkeys(term for terms in needed.values() for term in terms))
    known = {term for term, df in zip(wanted, dfs(wanted), strict=True) if df}
    unknown = [token for token, terms in needed.items() if not known.issuperset(terms)]
    if not query.isascii():
        pairs = {token for token in unknown if _is_unspaced(token) and token not in analyzer.protected}
        unknown = [token for token in unknown if token not in pairs]
        unknown += _unknown_stretches(analyzer, query, pairs) if pairs else []
    unread = [word for word in analyzer.unread(query) if not is_lone_character(analyzer, word)]
    return list(dict.fromkeys([*map(fold, unknown), *unread]))


def is_lone_character(analyzer: Analyzer, unread: str) -> bool:
    """Whether documents may well hold this, though the analyzer makes terms of pairs only."""
    return analyzer.recipe.name == "han-bigram" and bool(unicode_pattern(HAN).fullmatch(unread))


def _is_unspaced(token: str) -> bool:
    return bool(unicode_pattern(UNSPACED).match(token))


def _unknown_stretches(analyzer: Analyzer, query: str, unknown: set[str]) -> Iterator[str]:
    """Where no space shows the ends of words, an unknown pair may merely straddle two of them.

    So a stretch counts only if no known pair touches it, and it is more than the words that ask the question.
    """
    folded = analyzer.fold(query)
    tokens = [token for token in analyzer.scan(folded) if _is_unspaced(token[0])]
    characters = {start: token not in unknown for token, start, end in tokens if end - start == 1}
    excused = _places(token for token in tokens if token[0] not in unknown and len(token[0]) > 1)
    asking = _places((match[0], *match.span()) for match in unicode_pattern(_FUNCTION_WORD).finditer(folded))
    bare = _places(token for token in tokens if token[0] in unknown) - excused - asking
    inner = _places(iter(tokens)) - asking
    for run in unicode_pattern(UNSPACED_RUN).finditer(folded):
        places = range(*run.span())
        for stretch in (list(group) for is_bare, group in groupby(places, bare.__contains__) if is_bare):
            if characters.keys() >= set(stretch):  # Han characters are terms too, and each may be a word.
                alarming = len(stretch) == len(places) or not all(characters[place] for place in stretch)
            else:
                alone = all(place not in inner or place not in places for place in (stretch[0] - 1, stretch[-1] + 1))
                alarming = len(stretch) >= (min(2, len(places)) if alone else _SURELY_A_WORD)
            if alarming:
                yield folded[stretch[0] : stretch[-1] + 1]


def _places(tokens: Iterator[Token]) -> set[int]:
    return {place for _, start, end in tokens for place in range(start, end)}


# Finds what an analyzer drops from a query although it looks meant, and words the warning.

_QUOTED = re.compile(r"""[`"“'](\w+)[`"”']""")
_SIGNED = re.compile(r"--?[^\W\d]|[.$@#\\][^\W\d]")
_SHOWN = 10


def dropped_words(analyzer: Analyzer, query: str) -> list[str]:
    """As typed: stop words in capitals or quotes, or with nothing beside them; operators; the sign of .NET or -v."""
    technical = load_analyzer(recipe_for("technical"))
    tokens, asked = technical.tokens(query), analyzer.counts(query)
    short = len(tokens) <= SHORT_QUERY_TOKENS
    shouted = query.isupper() and not short
    quoted = set(_QUOTED.findall(query))
    operators = [token for token in tokens if token.strip("-?!*:") and not token.strip(SYMBOLS)]
    dropped = []
    for token in dict.fromkeys(tokens):
        if len(token) > limits.TERM_CHARACTERS:
            lost = meant = not analyzer.terms(token)
        elif not token.strip(SYMBOLS):
            lost, meant = token not in asked, not asked or (token in operators and (short or len(token) > 1))
        elif _SIGNED.match(token):
            lost, meant = not any(term.startswith(token[0]) for term in analyzer.terms(token)), True
        else:
            lost = not analyzer.unread(token) and asked.keys().isdisjoint(analyzer.terms(token))
            lost = lost and fold(token).partition("'")[0] in analyzer.stop_words
            capitals = token.isupper() and len(token) > 1 and not shouted
            meant = capitals or token in quoted or not (operators or (asked and analyzer.terms(query)))
        if lost and meant and not any(fold(token) in term for term in analyzer.protected & asked.keys()):
            dropped.append(token if len(token) <= 30 else f"{token[:20]}…")
    signs = [word for word in query.split() if not word.isascii() and _is_signs(word) and not analyzer.terms(word)]
    return list(dict.fromkeys(dropped + signs))


def _is_signs(word: str) -> bool:
    return unicodedata.category(word[0])[0] == "S" and not any(map(str.isalnum, word))


def dropped_warnings(analyzer: Analyzer, query: str, searched: Callable[[str], bool] | None = None) -> list[str]:
    """Whole sentences, each with its remedy. `searched` tells the words that are looked for in some other way."""
    name, lines = analyzer.recipe.name, []
    if dropped := [word for word in dropped_words(analyzer, query) if not (searched and searched(word))]:
        technical = load_analyzer(recipe_for("technical"))
        helps = analyzer.recipe.language == "english" and name != "technical"
        helps = helps and not set(dropped) <= set(dropped_words(technical, query))
        remedy = "index with --analyzer technical, or list it in --protect" if helps else "list it in --protect"
        lines.append(f"the {name} analyzer drops all or part of: {_listed(dropped)}. To search for it, {remedy}.")
    for character in (word for word in analyzer.unread(query) if is_lone_character(analyzer, word)):
        lines.append(
            f"the {name} analyzer searches pairs of characters, so it cannot look for {character} alone. "
            "Type a longer word, or index with --analyzer plain."
        )
    return lines


def _listed(words: list[str]) -> str:
    return ", ".join(words[:_SHOWN]) + (", …" if len(words) > _SHOWN else "")
