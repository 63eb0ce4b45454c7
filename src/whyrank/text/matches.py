"""Where a text holds given terms."""

from collections.abc import Collection, Sequence

from whyrank.layout import Span
from whyrank.text.analyzers import Analyzer
from whyrank.text.tokens import unicode_pattern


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
    pieces, starts, ends = [], [], []
    for grapheme in unicode_pattern(r"\X").finditer(text):
        piece = analyzer.fold(grapheme[0])
        pieces.append(piece)
        starts += [grapheme.start()] * len(piece)
        ends += [grapheme.end()] * len(piece)
    return "".join(pieces), starts, ends
