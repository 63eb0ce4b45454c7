"""A published version under a policy: statistics and candidates of the eligible chunks alone."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

from whyrank import progress
from whyrank.cluster.candidates import MAX_CLAUSES, Plan, Search, bounding, first_page, holding, row_lengths
from whyrank.cluster.fields import CLAUSES_PER_CONDITION, code_filter, too_varied
from whyrank.cluster.publication import Memo, Publication
from whyrank.errors import InputError
from whyrank.index.policy import Condition, Policy
from whyrank.index.view import View
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Weighting

_MAX_CONDITIONS = 100
SLICE_QUERIES = 50
UNDER_WAY = 2  # Slices, at least: the cluster works on one while another is scored here.
_READ_HITS = 20  # Of a longer ranking, usually only the ids are read.
_SLICE_HITS = 10_000  # Bounds the size of a reply.


class ClusterView(View):
    def __init__(self, publication: Publication, policy: Policy) -> None:
        self._publication = publication
        manifest = publication.manifest
        self.policy, self.settings, self.version = policy, manifest.settings, manifest.version
        self.size, self.total_length = manifest.chunks, manifest.total_length
        self._filters: list[dict[str, Any]] = []
        self._dfs: Callable[[Sequence[str]], list[int]] = publication.dfs
        if policy and manifest.documents:
            if len(policy.conditions) > _MAX_CONDITIONS:
                raise InputError(f"A cluster serves a policy of {_MAX_CONDITIONS} rules at most. Use fewer.")
            policy.check_fields({name for entry in manifest.fields for name in entry.names})
            self._filters = [self._filter(condition) for condition in policy.conditions]
            [reply] = publication.search([self._counting() | {"aggs": {"length": {"sum": {"field": "length"}}}}])
            self.size, self.total_length = _count(reply), int(reply["aggregations"]["length"]["value"])
            self._dfs = Memo(self._eligible_dfs, 100_000).get

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return self._dfs(terms)

    def tfs(self, number: int, terms: Sequence[str]) -> list[int]:
        [row] = self._publication.rows([number])
        return [row.tfs.get(term, 0) for term in terms]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        self._check_servable(weighting)
        return row_lengths(self._publication.rows(numbers.tolist()), weighting)

    def top(
        self, queries: Sequence[Q], terms_of: Callable[[Q], TermCounts], weighting: Weighting, k: int, threads: int = 1
    ) -> list[Scored]:
        self._check_servable(weighting)
        clauses = MAX_CLAUSES - CLAUSES_PER_CONDITION * len(self._filters)
        bound = bounding(weighting, self._publication.manifest, self.average_length)
        plan = Plan(self, weighting, self._filters, clauses, *bound)

        counts = [terms_of(query) for query in queries]
        terms = sorted({term for query in counts for term in query})
        dfs = dict(zip(terms, self.dfs(terms), strict=True))  # Once, so that slices do not each fetch the same.

        def rank(some: Sequence[TermCounts]) -> list[Scored]:
            return self._finish([Search(plan, query, dfs, k) for query in some])

        size = min(SLICE_QUERIES, _SLICE_HITS // first_page(k, plan))
        if len(queries) <= size:
            return rank(counts)
        rankings = []
        with ThreadPoolExecutor(max(threads, UNDER_WAY)) as pool, progress.task("Searching", len(queries)) as advance:
            slices = (counts[start : start + size] for start in range(0, len(queries), size))
            for part in pool.map(rank, slices):
                rankings += part
                advance(len(part))
        return rankings

    def chunk(self, number: int) -> Chunk:
        [row] = self._publication.rows([number])
        cut = self._publication.document_at(number - row.position)
        return cut.chunk(row.position, whole=self.settings.chunker.keeps_whole(cut.document))

    def doc_ids(self, numbers: Integers) -> list[str]:
        return self._publication.doc_ids.get(numbers.tolist())

    def document(self, doc_id: str) -> Document | None:
        source = self._publication.source_of(doc_id)
        return source.document if source else None

    def chunks_of(self, doc_id: str) -> range:
        source = self._publication.source_of(doc_id)
        return range(source.first, source.first + len(source.spans)) if source else range(0)

    def _finish(self, searches: list[Search]) -> list[Scored]:
        """Each round is one multi-search, for the queries that are not yet settled."""
        waiting = searches
        while asked := [(search, bodies) for search in waiting if (bodies := search.requests())]:
            replies = iter(self._publication.search([body for _, bodies in asked for body in bodies]))
            for search, bodies in asked:
                search.take(list(islice(replies, len(bodies))))
            waiting = [search for search, _ in asked]
        # Spares a request when the hits are read.
        self._publication.doc_ids.keep({at.number: at.doc_id for search in searches for at in search.leaders})
        first = (at for search in searches for at in search.leaders[:_READ_HITS])
        self._publication.encoded_rows.keep({at.number: at.encoded_row for at in first})
        return [search.top() for search in searches]

    def _check_servable(self, weighting: Weighting) -> None:
        if weighting.uses_norms and self.policy:
            raise InputError(
                "A cluster cannot serve tfidf under a policy exactly: a policy changes every chunk's vector length. "
                "Use bm25 or keyword, publish the eligible documents under their own name, or search a local index."
            )

    def _filter(self, condition: Condition) -> dict[str, Any]:
        entries = enumerate(self._publication.manifest.fields)
        place, entry = next((place, entry) for place, entry in entries if condition.names(entry.names[0]))
        if entry.first_code is None:
            raise InputError(too_varied(condition.field))
        return code_filter(condition, entry.first_code, self._publication.field_values(place))

    def _counting(self, *filters: dict[str, Any]) -> dict[str, Any]:
        return {"query": {"bool": {"filter": [*self._filters, *filters]}}, "size": 0, "track_total_hits": True}

    def _eligible_dfs(self, terms: list[str]) -> list[int]:
        known = [term for term, df in zip(terms, self._publication.dfs(terms), strict=True) if df]
        replies = self._publication.search([self._counting(holding(term)) for term in known])
        dfs = dict(zip(known, map(_count, replies), strict=True))
        return [dfs.get(term, 0) for term in terms]


def _count(reply: Any) -> int:
    return int(reply["hits"]["total"]["value"])
