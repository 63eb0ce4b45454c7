"""Whether the documents seem to hold an answer: a judgement of a ranking that needs no labels and no model."""

import math
from typing import NamedTuple

from whyrank.scoring.arrays import Scored
from whyrank.scoring.weightings import bm25_idf
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Asked

THRESHOLD = 0.3
_HITS = 3


class Support(NamedTuple):
    weak: bool
    value: float  # Higher is better supported. It is no probability.
    why: str

    def to_dict(self) -> dict[str, bool | float | str]:
        return self._asdict()


def support_of(method: Method, query: Asked, scored: Scored, threshold: float | None = None) -> Support:
    """Weak where the value is below the threshold, or there is no hit."""
    view, terms = method.view, list(method.query_terms(query))
    if not len(scored.numbers):
        return Support(True, 0.0, "nothing was found")
    idfs = [bm25_idf(df, view.size) for df in view.dfs(terms)]
    helds = (view.tfs(number, terms) for number in scored.numbers[:_HITS].tolist())
    held = max(([idf for idf, tf in zip(idfs, tfs, strict=True) if tf] for tfs in helds), key=math.fsum)
    value = math.fsum(held) / (math.fsum(idfs) or 1.0)
    why = f"the best hit holds {len(held)} of the question's {len(terms)} words"
    return Support(value < (THRESHOLD if threshold is None else threshold), value, why)


def conformal_threshold(values: list[float], share: float = 0.1) -> float | None:
    """From the values of answerable questions: at most that share of later ones fall below it. None for too few.

    >>> conformal_threshold([value / 100 for value in range(1, 30)]), conformal_threshold([0.5] * 8)
    (0.03, None)
    """
    rank = math.floor(round(share * (len(values) + 1), 9))
    return sorted(values)[rank - 1] if rank else None
