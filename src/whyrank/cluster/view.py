"""An index on a cluster: the version that its name stands for, and that version under a policy."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from whyrank.cluster import layout
from whyrank.cluster.address import parse_address
from whyrank.cluster.bm25f import ClusterWeighted
from whyrank.cluster.candidates import Searcher
from whyrank.cluster.client import Client, ClusterError
from whyrank.cluster.filters import PublishedFields, condition_filter
from whyrank.cluster.publication import Publication
from whyrank.errors import InputError
from whyrank.index.format.manifest import SavedSetup
from whyrank.index.policy import Policy
from whyrank.index.views.bm25f import FieldWeights, WeightedView
from whyrank.index.views.view import Store, View
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import Condition, Phrase
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Weighting

FOLLOW_SECONDS = 0.5  # A reader looks the name up again before a search, if it has not done so for this long.
_KEPT_VIEWS = 256


class ClusterView(View):
    def __init__(self, publication: Publication, policy: Policy) -> None:
        self.publication, manifest = publication, publication.manifest
        self.settings, self.version = manifest.settings, manifest.version
        self.fields = fields = PublishedFields(publication)
        applied = Policy(tuple(rule for rule in policy.conditions if str(rule) in manifest.applied))
        further = Policy(tuple(rule for rule in policy.conditions if rule not in applied.conditions))
        further = further.resolved(fields, fields.names_under) if manifest.documents else further.resolved_among(fields)
        self.policy = applied.resolved_among(fields) & further
        self.searcher = Searcher(publication, fields.filters(further), len(further.tests))
        self.size, self.total_length = self.searcher.size, self.searcher.total_length

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return self.searcher.dfs(terms)

    def repeats(self, terms: Sequence[str]) -> list[int]:
        return self.searcher.dfs(terms, repeated=True)

    def tfs(self, number: int, terms: Sequence[str]) -> list[int]:
        [row] = self.publication.rows([number])
        return [row.tfs.get(term, 0) for term in terms]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        return self.searcher.lengths(self.publication.rows(numbers.tolist()), weighting)

    def weighted(self, weights: FieldWeights) -> WeightedView:
        return ClusterWeighted(self, self.searcher, weights)

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        return self.searcher.scores_by(self.searcher.plan(weighting), self.dfs, counts, numbers)

    def matching(self, condition: Condition) -> Integers:
        return self.searcher.first_meeting(condition, None)

    def spelt_words(self) -> bytes | None:
        return self.publication.spelt_words() if self.publication.manifest.format > 1 else None

    def holds_tokens(self, tokens: Sequence[str]) -> list[bool]:
        if not self.searcher.filters:
            return [True] * len(tokens)
        filters = [condition_filter(Condition((Phrase((token,)),)), self.publication) for token in tokens]
        return list(map(bool, self.searcher.counts(filters)))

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
        return self.searcher.top_by(self.searcher.plan(weighting), self.dfs, asked, k, threads)

    def _chunk(self, number: int) -> Chunk:
        return self.publication.chunks([number])[0]

    def _chunks(self, numbers: list[int]) -> list[Chunk]:
        return self.publication.chunks(numbers)

    def doc_ids(self, numbers: Integers) -> list[str]:
        return self.publication.doc_ids(numbers.tolist())

    def _documents(self, doc_ids: Sequence[str]) -> list[Document | None]:
        return [source.document if source else None for source in self.publication.sources(doc_ids)]

    def _chunks_of(self, doc_id: str) -> range:
        [source] = self.publication.sources([doc_id])
        return range(source.first, source.first + len(source.spans)) if source else range(0)


class ClusterStore(Store):
    """Safe to share between threads. A view never mixes two versions, since it names the index and not the alias."""

    def __init__(self, url: str) -> None:
        self._client = Client(parse_address(url))
        self._lock, self._looked_up = threading.Lock(), time.monotonic()
        self._hold(self._latest())

    @property
    def head(self) -> object:
        return self._state

    @property
    def setup(self) -> SavedSetup:
        return self._state[1]

    def view(self, policy: Policy) -> ClusterView:
        return self._state[2](policy)

    def follow(self) -> None:
        if time.monotonic() - self._looked_up > FOLLOW_SECONDS:
            self.refresh()

    def refresh(self) -> bool:
        with self._lock:  # So that a late answer never brings an older version back.
            asked, latest = time.monotonic(), self._latest()
            if moved := latest.index != self._state[0].index:
                self._hold(latest)
            self._looked_up = asked
        return moved

    def _hold(self, publication: Publication) -> None:
        self._state = publication, publication.setup(), lru_cache(_KEPT_VIEWS)(partial(ClusterView, publication))

    def counts(self) -> dict[str, int]:
        manifest = self._state[0].manifest
        return {"documents": manifest.documents, "chunks": manifest.chunks, "terms": manifest.terms}

    def _latest(self) -> Publication:
        address = self._client.address
        remedy = f"Publish with: whyrank publish SOURCE {address}"
        try:
            # `local`: a node that has lost its cluster manager can still be searched.
            found = self._client.request("GET", f"/{address.name}/_mapping?local=true")
        except ClusterError as error:
            if error.status == 404:
                raise InputError(f"{address} does not exist. {remedy}") from None
            raise
        marks = [layout.mark_of(described) for described in found.values() if isinstance(described, dict)]
        if len(marks) != 1 or not marks[0]:
            raise InputError(f"{address} was not published by whyrank. Check the name.")
        return Publication(self._client, next(iter(found)), layout.manifest_of(marks[0], address))
