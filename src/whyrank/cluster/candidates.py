"""Exact statistics and rankings of a published version's eligible chunks, from pages of candidates.

The cluster orders chunks by an upper bound of their scores. Each page is scored here, by the code that scores a local
index, until no chunk still unseen can reach the k-th score.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from whyrank import progress
from whyrank.caching import Memo
from whyrank.cluster import layout
from whyrank.cluster.client import hits_of
from whyrank.cluster.filters import CHUNKS, CLAUSES_PER_CONDITION, CLAUSES_PER_DEMAND, condition_filter
from whyrank.cluster.layout import Clauses, Manifest, Query, Row
from whyrank.cluster.publication import NUMBERS, ROWS, WINDOW, Publication
from whyrank.errors import InputError
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.scorer import TermCounts
from whyrank.scoring.weightings import IN_TEXT, Bm25, Keyword, TfIdf, Weighting, smoothed_idf, summing_order

Dfs = Callable[[Sequence[str]], list[int]]
Asked = tuple[TermCounts, Condition | None]

SLICE_QUERIES = 50
UNDER_WAY = 2  # Slices, at least: the cluster works on one while another is scored here.
_READ_HITS = 64  # Of a longer ranking, usually only the ids are read.
_SLICE_HITS = 10_000  # Bounds the size of a reply.
MAX_CLAUSES = 1000  # OpenSearch allows 1,024 in all.
_FLOAT32_SLACK = 1 + 1e-6  # The cluster rounds a boost, a product, a sum and a quotient, each by 6e-8 at most.
_ROUNDING = 2.0**-8  # About the share by which a stored weight was rounded up.
_LEAST_BOOST = 2.0**-20  # Keeps products within float32. Raising a boost only raises the bound.
_ORDER = [{"_score": "desc"}, {"number": "asc"}]
_NUMBERED = {"docvalue_fields": ["row", "number"]}


@dataclass(frozen=True)
class Plan:
    """What the queries of one call share."""

    size: int  # N.
    average_length: float
    weighting: Weighting
    asking: Clauses
    filters: Sequence[Query]
    clauses: int  # The terms that one search may have, beside the filters.
    field: str | None  # Whose weights bound the scores; None where a term counts 1, so that the cluster is exact.
    excess: float  # The most by which a true weight can exceed the stored one, as a factor.
    bonuses: Mapping[int, float]  # Of the marks that occur, and add to a weight.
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
    stored = layout.STORED.in_chunks(
        tf, 1.0, lengths, manifest.stored_average or manifest.total_length / manifest.chunks
    )
    return "bm25", float((weighting.in_chunks(tf, 1.0, lengths, average, IN_TEXT) / stored).max())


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
    listed = list(rows.values())
    marks = [listed[at].marks.get(terms[turn], IN_TEXT) for turn, at, _ in postings] if weighting.bonuses else None
    weights = weighting.in_chunks(tfs.astype(float), np.array(idfs)[turns], lengths[places], plan.average_length, marks)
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


class Candidate(Struct, frozen=True, gc=False):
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
        clauses = list(map(self._clauses, terms, boosts))
        size = max(1, plan.clauses // max(map(len, clauses), default=1))
        groups = (list(chain.from_iterable(clauses[start : start + size])) for start in range(0, len(clauses), size))
        queries = ({"bool": {"should": group, "filter": plan.filters, "minimum_should_match": 1}} for group in groups)
        self._cursors = [_Cursor(plan.asking.normed(query) if plan.field == "tfidf" else query) for query in queries]
        self._exact = plan.field is None and len(self._cursors) == 1
        self._page = min(k, WINDOW) if self._exact else first_page(k, plan)
        # Paging needs a total order. Most queries end on their first page, which comes faster without one.
        self._ordered = self._exact
        self.best: list[Candidate] = []  # The best k so far, best first.

    def requests(self) -> list[dict[str, Any]]:
        """The next pages to fetch; none once the best are final."""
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
        for each in self.best:
            fresh.pop(each.number, None)
        rows = {number: layout.decode_row(encoded) for number, encoded in fresh.items()}
        scored = map(
            Candidate,
            row_scores(rows, self._counts, self._dfs, self._plan).tolist(),
            fresh,
            [row.doc_id for row in rows.values()],
            fresh.values(),
        )
        contenders = self.best + [each for each in scored if each.score > 0]
        self.best = sorted(contenders, key=lambda each: (-each.score, each.number))[: self._k]

    def top(self) -> Scored:
        numbers, scores = [each.number for each in self.best], [each.score for each in self.best]
        return Scored(np.array(numbers, np.int64), np.array(scores, float))

    def _worth_reading(self, places: Sequence[Sequence[Any]]) -> int:
        """Under a tight bound, a first page's hits well below the k-th are left unseen. `_settled` still decides."""
        if self._ordered or self._plan.excess > 1 or len(self._cursors) > 1 or len(places) <= self._k:
            return len(places)
        least = places[self._k - 1][0] * (1 - 2 * _ROUNDING)
        return sum(bound >= least for bound, _ in places)

    def _clauses(self, term: str, boost: float) -> list[Query]:
        plan, asking = self._plan, self._plan.asking
        if plan.field is None:
            return [{"constant_score": {"filter": asking.weighted(term)}}]
        boost = max(boost / self._scale, _LEAST_BOOST)
        if plan.field == "tfidf":
            return asking.counted(term, boost)
        clause = asking.weighted(term, boost)
        bonuses = (asking.marked(term, mark, boost * bonus / plan.excess) for mark, bonus in plan.bonuses.items())
        return [plan.widened(clause, term, boost) if plan.widened else clause, *bonuses]

    def _settled(self) -> bool:
        if len(self.best) < self._k:
            return False
        unseen = sum(cursor.unseen for cursor in self._cursors)
        # Strictly below: an unseen chunk that ties might have the lower id.
        return self._exact or bool(unseen * self._scale * self._plan.excess * _FLOAT32_SLACK < self.best[-1].score)


class Searcher:
    """Over the chunks that pass some filters, which stand for so many `conditions` of a policy."""

    def __init__(self, publication: Publication, filters: Sequence[Query], conditions: int) -> None:
        self.publication, self.filters = publication, filters
        self._clauses = MAX_CLAUSES - CLAUSES_PER_CONDITION * conditions
        self._dfs: list[Memo[str, int]] = [Memo(10_000), Memo(10_000)]
        self.size, self.total_length = publication.manifest.chunks, publication.manifest.total_length
        if filters:
            [reply] = publication.search([self._counting() | {"aggs": {"length": {"sum": {"field": "length"}}}}])
            self.size, self.total_length = _count(reply), int(reply["aggregations"]["length"]["value"])

    def dfs(self, terms: Sequence[str], *, repeated: bool = False) -> list[int]:
        """As `Publication.dfs`, of the eligible chunks."""
        publication, asking = self.publication, self.publication.clauses
        if not self.filters:
            return publication.dfs(terms, repeated=repeated)

        def counted(wanted: list[str]) -> list[int]:
            known = [term for term, df in zip(wanted, publication.dfs(wanted, repeated=repeated), strict=True) if df]
            queries = (asking.marked(term, layout.REPEATED) if repeated else asking.weighted(term) for term in known)
            dfs = dict(zip(known, self.counts(queries), strict=True))
            return [dfs.get(term, 0) for term in wanted]

        return self._dfs[repeated].each(terms, counted)

    def eligible_and(self, *filters: Query) -> Query:
        """The query for the eligible chunks that pass some filters."""
        return {"bool": {"filter": [CHUNKS, *self.filters, *filters]}}

    def _counting(self, *filters: Query) -> Query:
        return {"query": self.eligible_and(*filters), "size": 0, "track_total_hits": True}

    def counts(self, filters: Iterable[Query]) -> list[int]:
        """How many eligible chunks pass each filter."""
        return list(map(_count, self.publication.search(list(map(self._counting, filters)))))

    def lengths(self, rows: Sequence[Row], weighting: Weighting) -> Floats:
        self._check_servable(weighting)
        if not weighting.uses_norms or self.publication.manifest.norm_excess is None:
            return np.array([row.norm if weighting.uses_norms else row.length for row in rows], float)
        # A row lists its terms in the order in which a local index adds their squares.
        terms = list({term for row in rows for term in row.tfs})
        idfs = {term: smoothed_idf(df, self.size) for term, df in zip(terms, self.dfs(terms), strict=True)}
        weights = np.array([tf * idfs[term] for row in rows for term, tf in row.tfs.items()], float)
        owners = np.arange(len(rows)).repeat([len(row.tfs) for row in rows])
        return np.sqrt(np.bincount(owners, weights * weights, len(rows)))

    def plan(self, weighting: Weighting) -> Plan:
        self._check_servable(weighting)

        def counted(numbers: Sequence[int], rows: Sequence[Row], terms: Collection[str]) -> Counted:
            return Counted([row.tfs for row in rows], self.lengths(rows, weighting))

        publication, average = self.publication, self.total_length / self.size if self.size else 0.0
        adding = weighting.bonuses
        bonuses = {mark: adding[mark] for mark in publication.manifest.marks if adding and adding[mark]}
        bound = bounding(weighting, publication.manifest, average)
        return Plan(
            self.size, average, weighting, publication.clauses, self.filters, self._clauses, *bound, bonuses, counted
        )

    def _narrowed(self, plan: Plan, condition: Condition | None) -> Plan:
        if not condition:
            return plan
        clauses = plan.clauses - CLAUSES_PER_DEMAND * (len(condition.required) + len(condition.excluded))
        if clauses < 1:
            most = (plan.clauses - 1) // CLAUSES_PER_DEMAND
            raise InputError(f"A cluster serves {most} phrases, required words and excluded words at most. Use fewer.")
        return replace(plan, filters=[*plan.filters, condition_filter(condition, self.publication)], clauses=clauses)

    def scores_by(self, plan: Plan, dfs_of: Dfs, counts: TermCounts, numbers: Integers) -> Floats:
        distinct, places = np.unique(numbers, return_inverse=True)
        rows = dict(zip(distinct.tolist(), self.publication.rows(distinct.tolist()), strict=True))
        return row_scores(rows, counts, dict(zip(counts, dfs_of(list(counts)), strict=True)), plan)[places]

    def first_meeting(self, condition: Condition, most: int | None) -> Integers:
        query = self.eligible_and(condition_filter(condition, self.publication))
        pages = self.publication.pages({"query": query, **NUMBERS}, most)
        return np.array([hit.sort[0] for page in pages for hit in page], np.int64)

    def top_by(self, plan: Plan, dfs_of: Dfs, queries: Sequence[Asked], k: int, threads: int) -> list[Scored]:
        terms = sorted({term for counts, _ in queries for term in counts})
        dfs = dict(zip(terms, dfs_of(terms), strict=True))  # Once, so that slices do not each fetch the same.

        def rank(some: Sequence[Asked]) -> list[Scored]:
            found = self._finish([Search(self._narrowed(plan, condition), query, dfs, k) for query, condition in some])
            return [self._padded(hits, condition, k) for hits, (_, condition) in zip(found, some, strict=True)]

        size = min(SLICE_QUERIES, _SLICE_HITS // first_page(k, plan))
        if len(queries) <= size:
            return rank(queries)
        rankings = []
        with ThreadPoolExecutor(max(threads, UNDER_WAY)) as pool, progress.task("Searching", len(queries)) as advance:
            slices = (queries[start : start + size] for start in range(0, len(queries), size))
            for part in pool.map(rank, slices):
                rankings += part
                advance(len(part))
        return rankings

    def _padded(self, hits: Scored, condition: Condition | None, k: int) -> Scored:
        """A chunk that meets required clauses is a hit even with a score of 0."""
        if len(hits.numbers) == k or not (condition and condition.required):
            return hits
        others = np.setdiff1d(self.first_meeting(condition, k), hits.numbers)[: k - len(hits.numbers)]
        return Scored(np.append(hits.numbers, others), np.append(hits.scores, np.zeros(len(others))))

    def _finish(self, searches: list[Search]) -> list[Scored]:
        """Each round is one multi-search, for the queries that are not yet settled."""
        waiting = searches
        while asked := [(search, bodies) for search in waiting if (bodies := search.requests())]:
            replies = iter(self.publication.search([body for _, bodies in asked for body in bodies]))
            for search, bodies in asked:
                search.take(list(islice(replies, len(bodies))))
            waiting = [search for search, _ in asked]
        # Spares a request when the hits are read.
        self.publication.known_ids.keep({at.number: at.doc_id for search in searches for at in search.best})
        first = (at for search in searches for at in search.best[:_READ_HITS])
        self.publication.encoded_rows.keep({at.number: at.encoded_row for at in first})
        return [search.top() for search in searches]

    def _check_servable(self, weighting: Weighting) -> None:
        if weighting.uses_norms and self.filters:
            raise InputError(
                "A cluster cannot serve tfidf under a policy exactly: a policy changes every chunk's vector length. "
                "Use bm25 or keyword, publish the eligible documents under their own name, or search a local index."
            )


def _count(reply: Any) -> int:
    return int(reply["hits"]["total"]["value"])
