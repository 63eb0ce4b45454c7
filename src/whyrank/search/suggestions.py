"""Tells the user which words of a query are unknown or were dropped, and what was probably meant."""

from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked, as_query
from whyrank.text.tokens import fold

_SHOWN_WORDS = 20


def suggestions(method: Method, query: Asked) -> dict[str, str]:
    """For the query's unknown words, folded, what `spell` would search instead."""
    if _has(method, "spell") or not method.view.total_length or not (unknown := method.unknown_terms(query)):
        return {}
    from whyrank.search.vocabulary import speller_of  # Most searches never need it.

    speller, text = speller_of(method.view, suggesting=True), method.rewritten(query).text
    corrections = speller.corrections(text, lambda word: not any(word in token for token in unknown))
    return {fold(each.typed): each.meant for each in corrections}


def _has(method: Method, name: str) -> bool:
    return any(rewriter.name == name for rewriter in method.pipeline.rewriters)


def word_warnings(method: Method, query: Asked, *, hits: bool = True, unknown_told: bool = False) -> list[str]:
    """With `unknown_told`, unknown words are named again only beside a word to try instead."""
    from whyrank.text.matches import dropped_warnings

    view, rewritten = method.view, method.rewritten(query)
    analyzer, condition = view.settings.analyzer, rewritten.condition
    lines = (
        dropped_warnings(analyzer, rewritten.text, condition.requires if condition else None) if method.lexical else []
    )
    if parts := _unread_syntax(method, query):
        lines.insert(
            0, f'searched as plain words: {_listed(parts)}. --method "syntax | {method.spec}" reads the signs.'
        )
    unknown = method.unknown_terms(query) if view.total_length else []  # In an empty view no word is at fault.
    unread = set(analyzer.unread(rewritten.text))
    if words := [word for word in unknown if word in unread]:
        name = analyzer.recipe.name
        lines.append(
            f"the {name} analyzer cannot read: {_listed(words)}. To search for it, index with --analyzer plain."
        )
    if words := [word for word in unknown if word not in unread]:
        scope = "every eligible document" if view.policy else "the index"
        advice = "A hit may lack the very thing that you asked for." if hits else "Check the spelling, or reword it."
        if meant := [word for word in suggestions(method, query).values() if analyzer.terms(word)]:
            advice += f' Did you mean: {_listed(meant)}? --method "spell | {method.spec}" searches for that.'
        if meant or not unknown_told:
            lines.append(f"unknown to {scope}: {_listed(words)}. {advice}")
    return lines


def _unread_syntax(method: Method, query: Asked) -> list[str]:
    """Phrases and operators in a query for a method without `syntax`. To the technical analyzer, -name is a flag."""
    from whyrank.text.syntax import syntax_parts

    if _has(method, "syntax"):
        return []
    keeps_flags = method.view.settings.analyzer.recipe.name == "technical"
    return [
        part.sign + str(part)
        for part in syntax_parts(as_query(query).typed)
        if not (keeps_flags and (part.sign, part.kind) == ("-", "word"))
        and (part.sign or part.kind == "prefix" or " " in part.text)
    ]


def _listed(words: list[str]) -> str:
    return ", ".join(words[:_SHOWN_WORDS]) + (", …" if len(words) > _SHOWN_WORDS else "")
