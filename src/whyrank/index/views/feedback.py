"""The terms that weigh most in a few chunks, which is what feedback adds to a query."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial

from whyrank.index.views.view import View
from whyrank.scoring.paths import compiled_feedback
from whyrank.scoring.weightings import bm25_idf

_Values = Callable[[Sequence[int], Sequence[float], int], dict[str, float]]


@cache
def rank_weights(chunks: int) -> tuple[float, ...]:
    """In proportion to 1 / rank, which unlike a score means the same for every method and query.

    >>> [round(11 * weight, 6) for weight in rank_weights(3)]
    [6.0, 3.0, 2.0]
    """
    total = math.fsum(1 / rank for rank in range(1, chunks + 1))
    return tuple(1 / rank / total for rank in range(1, chunks + 1))


class FeedbackTerms:
    def __init__(self, view: View) -> None:
        self._view, self._asked = view, 0

    def strongest(self, rankings: Sequence[Sequence[int]], most: int) -> list[dict[str, float]]:
        """For each list of best chunks, the `most` terms with the greatest idf × Σ tf / (length × rank), and that."""
        self._asked += len(rankings)
        values_of = self._compiled() or partial(_plain_values, self._view)
        found = [values_of(best, rank_weights(len(best)), most) for best in rankings]
        return [values if len(values) <= most else _greatest(values, most) for values in found]

    def _compiled(self) -> _Values | None:
        view = self._view.local
        if view is None or (table := view.snapshot.table) is None:
            return None
        lengths = view.snapshot.lengths
        if not compiled_feedback(self._asked, view.snapshot.total_length, table.postings):
            return None
        from whyrank.scoring.statistics import ChunkTerms, TermValues

        chunks = view.snapshot.kept(ChunkTerms, lambda: ChunkTerms(table, lengths))
        return view.kept(TermValues, lambda: TermValues(table, chunks, view.corpus.bits, view.size)).greatest


def _plain_values(view: View, best: Sequence[int], weights: Sequence[float], most: int) -> dict[str, float]:
    masses: dict[str, float] = {}
    for chunk, weight in zip(map(view.chunk, best), weights, strict=True):
        terms = view.settings.chunk_terms(chunk)
        for term, tf in Counter(terms).items():
            masses[term] = masses.get(term, 0.0) + weight * tf / len(terms)
    dfs = zip(masses, view.dfs(list(masses)), strict=True)
    return {term: masses[term] * bm25_idf(df, view.size) for term, df in dfs if df}


def _greatest(values: dict[str, float], most: int) -> dict[str, float]:
    """Equal values go by code point."""
    return {term: values[term] for term in sorted(sorted(values), key=values.__getitem__, reverse=True)[:most]}
