"""A snapshot under a policy: statistics and postings of the eligible chunks alone."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from whyrank.index.format.postings import term_hash
from whyrank.index.format.snapshot import Snapshot
from whyrank.index.policy import Policy, eligibility
from whyrank.index.policy.fields import Fields
from whyrank.index.views.corpus import Frequencies, LocalCorpus
from whyrank.index.views.view import View
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Flags, Floats, Integers, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.scorer import Q, Scorer, TermCounts
from whyrank.scoring.weightings import Weighting

if TYPE_CHECKING:
    from whyrank.index.views.fields import FieldWeights
    from whyrank.index.views.view import WeightedView

T = TypeVar("T")

_REMEMBERED = 100_000


class LocalView(View):
    """A view itself takes a bit for each chunk. What is large is in a cache that all views of a snapshot share."""

    def __init__(self, snapshot: Snapshot, policy: Policy, *, cache: Path | None = None) -> None:
        self.snapshot = snapshot
        self.policy = eligibility.resolved(policy, snapshot)
        self.cache = cache  # Where methods may keep what is slow to compute; None for an index in memory.
        self.settings, self.version = snapshot.settings, snapshot.version
        self.corpus = LocalCorpus(snapshot, _eligible_chunks(snapshot, self.policy))
        self.size, self.total_length = self.corpus.size, self.corpus.total_length

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something large that belongs to this view, made again if it has been dropped. It must not hold the view."""
        return self.snapshot.kept((self.corpus, key), make)

    @property
    def fields(self) -> Fields:
        return eligibility.own_fields(self.snapshot)

    @property
    def eligible(self) -> Flags:
        """By chunk number."""
        return self.corpus.eligible

    def postings(self, terms: Sequence[str]) -> tuple[list[int], Integers, Integers]:
        """The terms' bounds, then end to end each term's eligible chunks, ascending, and its counts there."""
        return self.corpus.postings(terms)

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return self.kept(Frequencies, lambda: Frequencies(self.corpus)).of(terms)

    def tfs(self, number: int, terms: Sequence[str]) -> list[int]:
        segment, local = self.snapshot.place(number)
        return [segment.count(term, term_hash(term), local) for term in terms]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        return self.scorer(weighting).lengths.take(numbers).astype(float)

    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        return self.scorer(weighting).top(queries, terms_of, k, threads, condition_of)

    def top_texts(self, texts: Sequence[str], weighting: Weighting, k: int, threads: int = 1) -> list[Scored]:
        return self.scorer(weighting).top_texts(texts, self.settings.analyzer, k, threads)

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        return self.scorer(weighting).score(counts, numbers)

    def weighted(self, weights: "FieldWeights") -> "WeightedView":
        from whyrank.index.views.bm25f import FieldedView

        return FieldedView(self, weights)

    def matching(self, condition: Condition) -> Integers:
        return np.flatnonzero(self.corpus.meeting(condition))

    @property
    def words_at_hand(self) -> bool:
        return all(part.segment.words_at_hand for part in self.snapshot.parts)

    def spelt_words(self) -> bytes:
        return self.snapshot.spelt_words

    def holds_tokens(self, tokens: Sequence[str]) -> list[bool]:
        if self.corpus.bits is None:
            return [True] * len(tokens)
        return list(map(self.kept("words", lambda: lru_cache(_REMEMBERED)(self.corpus.holds_word)), tokens))

    def scorer(self, weighting: Weighting) -> Scorer:
        return self.kept(weighting, lambda: Scorer(weighting, self.corpus))

    def chunk(self, number: int) -> Chunk:
        return self.snapshot.chunk(number)

    def doc_ids(self, numbers: Integers) -> list[str]:
        return self.snapshot.doc_ids(numbers)

    def document(self, doc_id: str) -> Document | None:
        return self.snapshot.document(doc_id)

    def chunks_of(self, doc_id: str) -> range:
        return self.snapshot.chunks_of(doc_id)

    @property
    def numbers(self) -> Integers:
        """The eligible chunks in order of document id and start, which no load order or history changes."""
        return self.kept("numbers", self._in_id_order)

    def _in_id_order(self) -> Integers:
        eligible = np.flatnonzero(self.eligible)
        return eligible[np.argsort(self.snapshot.all_tie_ranks[eligible])]

    @property
    def vocabulary(self) -> dict[str, int]:
        """Every term of the eligible chunks, with its df."""
        return self.kept("vocabulary", self.corpus.vocabulary)


def _eligible_chunks(snapshot: Snapshot, policy: Policy) -> Flags | None:
    """None where all are."""
    parts = snapshot.parts
    if not (parts and (policy or any(part.deleted for part in parts))):
        return None
    return np.concatenate([part.segment.of_chunks(eligibility.eligible_documents(part, policy)) for part in parts])
