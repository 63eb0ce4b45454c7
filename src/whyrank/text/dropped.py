"""Finds what an analyzer drops from a query although it looks meant, and words the warning."""

import re
import unicodedata
from collections.abc import Callable

from whyrank import limits
from whyrank.text.analyzers import Analyzer, load_analyzer, recipe_for
from whyrank.text.analyzers.general import SHORT_QUERY_TOKENS
from whyrank.text.analyzers.technical import SYMBOLS
from whyrank.text.folding import fold
from whyrank.text.matches import is_lone_character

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
            meant = capitals or token in quoted or not (asked or operators)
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
