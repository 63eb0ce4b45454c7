"""A published version under a policy: statistics and candidates of the eligible chunks alone."""

from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from whyrank import progress
from whyrank.cluster.candidates import MAX_CLAUSES, Counted, Plan, Search, bounding, first_page, holding, row_scores
from whyrank.cluster.fields import CLAUSES_PER_CONDITION
from whyrank.cluster.filters import CHUNKS, CLAUSES_PER_DEMAND, PublishedFields, condition_filter
from whyrank.cluster.layout import Row
from whyrank.cluster.publication import NUMBERS, Memo, Publication
from whyrank.errors import InputError
from whyrank.index.policy import Policy
from whyrank.index.views.fields import FieldWeights, WeightedView
from whyrank.index.views.view import View
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import Condition, Phrase
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Weighting, smoothed_idf

Dfs = Callable[[Sequence[str]], list[int]]
Asked = tuple[TermCounts, Condition | None]

SLICE_QUERIES = 50
UNDER_WAY = 2  # Slices, at least: the cluster works on one while another is scored here.
_READ_HITS = 20  # Of a longer ranking, usually only the ids are read.
_SLICE_HITS = 10_000  # Bounds the size of a reply.


class ClusterView(View):
    def __init__(self, publication: Publication, policy: Policy) -> None:
        self.publication = publication
        manifest = publication.manifest
        self.policy, self.settings, self.version = policy, manifest.settings, manifest.version
        self.size, self.total_length = manifest.chunks, manifest.total_length
        self._filters: list[dict[str, Any]] = []
        self._dfs: Dfs = publication.dfs
        self.fields = PublishedFields(publication)
        if policy:
            self.policy = policy.resolved(self.fields, self.fields.names_under)
            self._filters = self.fields.filters(self.policy)
            [reply] = publication.search([self._counting() | {"aggs": {"length": {"sum": {"field": "length"}}}}])
            self.size, self.total_length = _count(reply), int(reply["aggregations"]["length"]["value"])
            self._dfs = Memo(self._eligible_dfs, 10_000).get

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return self._dfs(terms)

    def tfs(self, number: int, terms: Sequence[str]) -> list[int]:
        [row] = self.publication.rows([number])
        return [row.tfs.get(term, 0) for term in terms]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        self._check_servable(weighting)
        return self._lengths(self.publication.rows(numbers.tolist()), weighting)

    def _lengths(self, rows: Sequence[Row], weighting: Weighting) -> Floats:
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
            return Counted([row.tfs for row in rows], self._lengths(rows, weighting))

        clauses = MAX_CLAUSES - CLAUSES_PER_CONDITION * sum(len(rule.alternatives) for rule in self.policy.conditions)
        bound = bounding(weighting, self.publication.manifest, self.average_length)
        return Plan(self.size, self.average_length, weighting, self._filters, clauses, *bound, counted)

    def weighted(self, weights: FieldWeights) -> WeightedView:
        from whyrank.cluster.bm25f import ClusterWeighted  # Which builds on this class.

        return ClusterWeighted(self, weights)

    def _narrowed(self, plan: Plan, condition: Condition | None) -> Plan:
        if not condition:
            return plan
        clauses = plan.clauses - CLAUSES_PER_DEMAND * (len(condition.required) + len(condition.excluded))
        if clauses < 1:
            most = (plan.clauses - 1) // CLAUSES_PER_DEMAND
            raise InputError(f"A cluster serves {most} phrases, required words and excluded words at most. Use fewer.")
        return replace(plan, filters=[*plan.filters, condition_filter(condition, self.publication)], clauses=clauses)

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        return self.scores_by(self.plan(weighting), self.dfs, counts, numbers)

    def scores_by(self, plan: Plan, dfs_of: Dfs, counts: TermCounts, numbers: Integers) -> Floats:
        distinct, places = np.unique(numbers, return_inverse=True)
        rows = dict(zip(distinct.tolist(), self.publication.rows(distinct.tolist()), strict=True))
        return row_scores(rows, counts, dict(zip(counts, dfs_of(list(counts)), strict=True)), plan)[places]

    def matching(self, condition: Condition) -> Integers:
        return self._first_meeting(condition, None)

    def _first_meeting(self, condition: Condition, most: int | None) -> Integers:
        query = self.eligible_and(condition_filter(condition, self.publication))
        pages = self.publication.pages({"query": query, **NUMBERS}, most)
        return np.array([hit.sort[0] for page in pages for hit in page], np.int64)

    def spelt_words(self) -> bytes | None:
        return self.publication.spelt_words if self.publication.manifest.format > 1 else None

    def holds_tokens(self, tokens: Sequence[str]) -> list[bool]:
        if not self.policy:
            return [True] * len(tokens)
        filters = [condition_filter(Condition((Phrase((token,)),)), self.publication) for token in tokens]
        return list(map(bool, self.counts(filters)))

    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        asked = [(terms_of(query), condition_of(query) if condition_of else None) for query in queries]
        return self.top_by(self.plan(weighting), self.dfs, asked, k, threads)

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
        others = np.setdiff1d(self._first_meeting(condition, k), hits.numbers)[: k - len(hits.numbers)]
        return Scored(np.append(hits.numbers, others), np.append(hits.scores, np.zeros(len(others))))

    def _chunk(self, number: int) -> Chunk:
        return self.publication.chunk(number)

    def doc_ids(self, numbers: Integers) -> list[str]:
        return self.publication.doc_ids.get(numbers.tolist())

    def _documents(self, doc_ids: Sequence[str]) -> list[Document | None]:
        return [source.document if source else None for source in self.publication.sources.get(doc_ids)]

    def _chunks_of(self, doc_id: str) -> range:
        [source] = self.publication.sources.get([doc_id])
        return range(source.first, source.first + len(source.spans)) if source else range(0)

    def _finish(self, searches: list[Search]) -> list[Scored]:
        """Each round is one multi-search, for the queries that are not yet settled."""
        waiting = searches
        while asked := [(search, bodies) for search in waiting if (bodies := search.requests())]:
            replies = iter(self.publication.search([body for _, bodies in asked for body in bodies]))
            for search, bodies in asked:
                search.take(list(islice(replies, len(bodies))))
            waiting = [search for search, _ in asked]
        # Spares a request when the hits are read.
        self.publication.doc_ids.keep({at.number: at.doc_id for search in searches for at in search.leaders})
        first = (at for search in searches for at in search.leaders[:_READ_HITS])
        self.publication.encoded_rows.keep({at.number: at.encoded_row for at in first})
        return [search.top() for search in searches]

    def _check_servable(self, weighting: Weighting) -> None:
        if weighting.uses_norms and self.policy:
            raise InputError(
                "A cluster cannot serve tfidf under a policy exactly: a policy changes every chunk's vector length. "
                "Use bm25 or keyword, publish the eligible documents under their own name, or search a local index."
            )

    def eligible_and(self, *filters: dict[str, Any]) -> dict[str, Any]:
        """The query for the eligible chunks that pass some filters."""
        return {"bool": {"filter": [CHUNKS, *self._filters, *filters]}}

    def _counting(self, *filters: dict[str, Any]) -> dict[str, Any]:
        return {"query": self.eligible_and(*filters), "size": 0, "track_total_hits": True}

    def counts(self, filters: Iterable[dict[str, Any]]) -> list[int]:
        """How many eligible chunks pass each filter."""
        return list(map(_count, self.publication.search(list(map(self._counting, filters)))))

    def _eligible_dfs(self, terms: list[str]) -> list[int]:
        known = [term for term, df in zip(terms, self.publication.dfs(terms), strict=True) if df]
        dfs = dict(zip(known, self.counts(map(holding, known)), strict=True))
        return [dfs.get(term, 0) for term in terms]


def _count(reply: Any) -> int:
    return int(reply["hits"]["total"]["value"])
