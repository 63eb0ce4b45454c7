"""Choosing among a method's ranked chunks: one for each document, one for near-duplicates, or within a budget."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from whyrank.index.view import View
from whyrank.retrieval.method import Method
from whyrank.retrieval.ranking import Ranking
from whyrank.scoring.arrays import Scored
from whyrank.text.words import count_words

# The share of pairs of neighbouring tokens that near-duplicates have in common: one word changed in thirteen.
_TWIN_OVERLAP = 0.7
# One text in two formats is cut at different places. Then one chunk lies within another at most twice its length.
_TWIN_CONTAINED = 0.9
_DEEPEST_COLLAPSE = 20_000


def deeper(method: Method, query: str, depth: int, *, until: int | None = None) -> Iterator[Scored]:
    """Ever longer rankings, until one holds every hit."""
    last = min(method.view.size, until or method.view.size)
    while True:
        scored = method.rank([query], depth)[0]
        yield scored
        if len(scored.numbers) < depth or depth >= last:
            return
        depth *= 4


def rank_documents(method: Method, queries: Sequence[str], k: int, threads: int = 1) -> list[Scored]:
    """The k best documents for each query, each at its best chunk."""
    rankings = []
    for query, scored in zip(queries, method.rank(queries, k, threads), strict=True):
        documents = _best_chunks(method.view, scored, k)
        if len(documents.numbers) < len(scored.numbers) == k:
            for longer in deeper(method, query, 4 * k):
                documents = _best_chunks(method.view, longer, k)
                if len(documents.numbers) == k:
                    break
        rankings.append(documents)
    return rankings


def _best_chunks(view: View, scored: Scored, k: int) -> Scored:
    first: dict[str, int] = {}
    for place, doc_id in enumerate(view.doc_ids(scored.numbers)):
        first.setdefault(doc_id, place)
    return _at(scored, list(first.values())[:k])


def _at(scored: Scored, places: list[int] | slice) -> Scored:
    return Scored(scored.numbers[places], scored.scores[places])


def collapsed(method: Method, query: str, k: int) -> tuple[Scored, dict[int, list[int]]]:
    """The k best chunks that are not near-duplicates of a better one, and the twins of each."""
    view = method.view
    shown: dict[int, tuple[int, set[tuple[str, str]]]] = {}
    holders: dict[tuple[str, str], list[int]] = {}  # The shown chunks that hold each pair.
    twins: dict[int, list[int]] = {}
    seen = 0
    for scored in deeper(method, query, 4 * k + 20, until=max(k, _DEEPEST_COLLAPSE)):
        for place, number in enumerate(scored.numbers[seen:].tolist(), seen):
            pairs = set(pairwise(["", *view.settings.analyzer.tokens(view.chunk(number).text), ""]))
            candidates = sorted(_possible_twins(pairs, holders), key=lambda other: shown[other][0])
            original = next((other for other in candidates if _alike(pairs, shown[other][1])), None)
            if original is not None:
                twins.setdefault(original, []).append(number)
            elif len(shown) < k:
                shown[number] = place, pairs
                for pair in pairs:
                    holders.setdefault(pair, []).append(number)
        seen = len(scored.numbers)
        if len(shown) == k:
            break
    return _at(scored, [place for place, _ in shown.values()]), twins


def _possible_twins(pairs: set[tuple[str, str]], holders: dict[tuple[str, str], list[int]]) -> set[int]:
    """A twin holds at least `least` of the pairs, so it is still found without the `least - 1` commonest."""
    least = int(min(_TWIN_OVERLAP, _TWIN_CONTAINED / 2) * len(pairs))
    held = sorted(filter(None, map(holders.get, pairs)), key=len, reverse=True)
    return set().union(*held[max(least - 1, 0) :])


def _alike(one: set[tuple[str, str]], other: set[tuple[str, str]]) -> bool:
    shared = len(one & other)
    # Texts without a token, found by their titles, have only the pair of end marks, and are not alike.
    overlapping = shared >= _TWIN_OVERLAP * (len(one) + len(other) - shared)
    shorter, longer = sorted([len(one), len(other)])
    return shared > 1 and (overlapping or (shared >= _TWIN_CONTAINED * shorter and 2 * shorter >= longer))


def within_budget(view: View, scored: Scored, budget: int) -> Scored:
    """Stop before the hit that would pass the budget of words."""
    words = 0
    for place, number in enumerate(scored.numbers.tolist()):
        words += count_words(view.chunk(number).text)
        if words > budget:
            return _at(scored, slice(place))
    return scored


def select(method: Method, query: str, k: int, *, budget: int | None = None, collapse: bool = False) -> Ranking:
    scored, twins = collapsed(method, query, k) if collapse else (method.rank([query], k)[0], {})
    if budget is None:
        return Ranking(method, query, scored, twins)
    kept = within_budget(method.view, scored, budget)
    return Ranking(method, query, kept, twins, "over_budget" if len(scored.numbers) > 0 == len(kept.numbers) else None)
