"""One query's exact top k, from pages of candidates.

The cluster orders chunks by an upper bound of their scores. Each page is scored here, by the code that scores a local
index, until no chunk still unseen can reach the k-th score.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from whyrank.cluster import layout
from whyrank.cluster.client import hits_of
from whyrank.cluster.layout import Manifest, Row
from whyrank.cluster.publication import ROWS, WINDOW
from whyrank.errors import InputError
from whyrank.scoring.arrays import Floats, Scored
from whyrank.scoring.weightings import Bm25, Keyword, TfIdf, Weighting, summing_order

MAX_CLAUSES = 1000  # OpenSearch allows 1,024 in all.
_FLOAT32_SLACK = 1 + 1e-6  # The cluster rounds a boost, a product and a sum, each by 6e-8 at most.
_ROUNDING = 2.0 ** (1 - layout.FEATURE_BITS)  # The most by which a stored weight was rounded up.
_LEAST_BOOST = 2.0**-20  # Keeps products within float32. Raising a boost only raises the bound.
_ORDER = [{"_score": "desc"}, {"number": "asc"}]
_NUMBERED = {"docvalue_fields": ["row", "number"]}


def holding(term: str, field: str = "bm25", boost: float = 1.0) -> dict[str, Any]:
    """The chunks that hold a term, each scored by its stored weight times the boost."""
    return {"rank_feature": {"field": f"{field}.{layout.feature(term)}", "linear": {}, "boost": boost}}


@dataclass(frozen=True)
class Plan:
    """What the queries of one call share."""

    size: int  # N.
    average_length: float
    weighting: Weighting
    filters: Sequence[Any]
    clauses: int  # The terms that one search may have, beside the filters.
    field: str | None  # Whose weights bound the scores; None where a term counts 1, so that the cluster is exact.
    excess: float  # The most by which a true weight can exceed the stored one, as a factor.
    counted: Callable[[Sequence[int], Sequence[Row], Collection[str]], "Counted"]  # From chunks' numbers and rows.
    widened: Callable[[dict[str, Any], str, float], dict[str, Any]] | None = None  # A term's clause, for fields.


class Counted(NamedTuple):
    """Some chunks' tfs and lengths, as they are scored."""

    tfs: Sequence[Mapping[str, float]]
    lengths: Floats


def bounding(weighting: Weighting, manifest: Manifest, average: float) -> tuple[str | None, float]:
    """A plan's `field` and `excess`."""
    if isinstance(weighting, Keyword):
        return None, 1.0
    if isinstance(weighting, TfIdf):
        return "tfidf", max(1.0, manifest.norm_excess or 1.0)
    if not isinstance(weighting, Bm25):
        raise InputError(f"A cluster cannot serve {type(weighting).__name__} exactly. Search a local index.")
    if not average:
        return "bm25", 1.0
    # The ratio of two BM25 weights is linear-fractional in tf and length, so it peaks at a corner of their triangle.
    tf, lengths = np.array([[1, 1, manifest.longest], [1, manifest.longest, manifest.longest]], float)
    stored = layout.WEIGHTED["bm25"].in_chunks(
        tf, 1.0, lengths, manifest.stored_average or manifest.total_length / manifest.chunks
    )
    return "bm25", float((weighting.in_chunks(tf, 1.0, lengths, average) / stored).max())


def row_scores(rows: Mapping[int, Row], counts: Mapping[str, float], dfs: Mapping[str, int], plan: Plan) -> Floats:
    """`add_up` for some rows, in one call of the formula. `bincount` adds in the order given, so term by term."""
    weighting, terms = plan.weighting, summing_order({term: dfs[term] for term in counts})
    order = {term: turn for turn, term in enumerate(terms)}
    held, lengths = plan.counted(list(rows), list(rows.values()), order)
    postings = sorted((order[term], at, tfs[term]) for at, tfs in enumerate(held) for term in tfs.keys() & order.keys())
    if not postings:
        return np.zeros(len(rows))
    idfs = [weighting.idf(dfs[term], plan.size) for term in terms]
    in_query = np.array(weighting.in_query([counts[term] for term in terms], idfs))
    turns, places, tfs = map(np.array, zip(*postings, strict=True))
    weights = weighting.in_chunks(tfs.astype(float), np.array(idfs)[turns], lengths[places], plan.average_length)
    return np.asarray(np.bincount(places, in_query[turns] * weights, len(rows)), float)


def first_page(k: int, plan: Plan) -> int:
    """A loose bound needs more spare candidates. With a tight one, this settles 99% of the benchmark's queries."""
    return min(WINDOW, k + k // 8 + (5 if plan.excess > 1 else 3))


@dataclass
class _Cursor:
    """A place in the cluster's ranking for some of the terms. A query past the clause limit has several."""

    query: dict[str, Any]
    after: Sequence[Any] | None = None
    unseen: float = 0.0  # No chunk beyond the pages so far scores more; 0 where there is none.


class Leader(Struct, frozen=True, gc=False):
    score: float
    number: int
    doc_id: str
    encoded_row: str


class Search:
    def __init__(self, plan: Plan, counts: Mapping[str, float], dfs: Mapping[str, int], k: int) -> None:
        self._plan, self._counts, self._dfs, self._k = plan, counts, dfs, k
        terms = summing_order({term: dfs[term] for term in counts})
        idfs = [plan.weighting.idf(dfs[term], plan.size) for term in terms]
        weights = plan.weighting.in_query([counts[term] for term in terms], idfs)
        boosts = [weight * idf for weight, idf in zip(weights, idfs, strict=True)]
        self._scale = max(boosts, default=0.0) or 1.0
        clauses = list(map(self._clause, terms, boosts))
        groups = (clauses[start : start + plan.clauses] for start in range(0, len(clauses), plan.clauses))
        self._cursors = [
            _Cursor({"bool": {"should": group, "filter": plan.filters, "minimum_should_match": 1}}) for group in groups
        ]
        self._exact = plan.field is None and len(self._cursors) == 1
        self._page = min(k, WINDOW) if self._exact else first_page(k, plan)
        # Paging needs a total order. Most queries end on their first page, which comes faster without one.
        self._ordered = self._exact
        self.leaders: list[Leader] = []  # The best k so far, best first.

    def requests(self) -> list[dict[str, Any]]:
        """The next pages to fetch; none once the leaders are final."""
        if self._settled():
            return []
        shared = {"size": self._page, **ROWS, **({"sort": _ORDER} if self._ordered else _NUMBERED)}
        return [{"query": c.query, **shared, **({"search_after": c.after} if c.after else {})} for c in self._cursors]

    def take(self, replies: Sequence[Any]) -> None:
        fresh: dict[int, str] = {}
        for cursor, hits in zip(self._cursors, map(hits_of, replies), strict=True):
            places: list[Any] = [hit.sort if self._ordered else (hit.score, *hit.fields.number) for hit in hits]
            read = self._worth_reading(places)
            fresh.update({n: hit.fields.row[0] for (_, n), hit in zip(places[:read], hits, strict=False)})
            cursor.unseen = places[read][0] if read < len(hits) else places[-1][0] if read == self._page else 0.0
            cursor.after = places[-1] if self._ordered and cursor.unseen else None
        self._cursors = [cursor for cursor in self._cursors if cursor.unseen]
        self._ordered = True
        self._page = min(WINDOW, 4 * self._page)
        for leader in self.leaders:
            fresh.pop(leader.number, None)
        rows = {number: layout.decode_row(encoded) for number, encoded in fresh.items()}
        scored = map(
            Leader,
            row_scores(rows, self._counts, self._dfs, self._plan).tolist(),
            fresh,
            [row.doc_id for row in rows.values()],
            fresh.values(),
        )
        contenders = self.leaders + [leader for leader in scored if leader.score > 0]
        self.leaders = sorted(contenders, key=lambda leader: (-leader.score, leader.number))[: self._k]

    def top(self) -> Scored:
        numbers, scores = [leader.number for leader in self.leaders], [leader.score for leader in self.leaders]
        return Scored(np.array(numbers, np.int64), np.array(scores, float))

    def _worth_reading(self, places: Sequence[Sequence[Any]]) -> int:
        """Under a tight bound, a first page's hits well below the k-th are left unseen. `_settled` still decides."""
        if self._ordered or self._plan.excess > 1 or len(self._cursors) > 1 or len(places) <= self._k:
            return len(places)
        least = places[self._k - 1][0] * (1 - 2 * _ROUNDING)
        return sum(bound >= least for bound, _ in places)

    def _clause(self, term: str, boost: float) -> dict[str, Any]:
        if self._plan.field is None:
            return {"constant_score": {"filter": holding(term)}}
        boost = max(boost / self._scale, _LEAST_BOOST)
        clause = holding(term, self._plan.field, boost)
        return self._plan.widened(clause, term, boost) if self._plan.widened else clause

    def _settled(self) -> bool:
        if len(self.leaders) < self._k:
            return False
        unseen = sum(cursor.unseen for cursor in self._cursors)
        # Strictly below: an unseen chunk that ties might have the lower id.
        return self._exact or bool(unseen * self._scale * self._plan.excess * _FLOAT32_SLACK < self.leaders[-1].score)
