"""A snapshot under a policy: statistics and postings of the eligible chunks alone."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from whyrank.index.conditions import AnyTerm, Clause, Condition, clause_terms
from whyrank.index.policy import Policy, eligibility
from whyrank.index.postings import term_hash
from whyrank.index.segment import Segment
from whyrank.index.snapshot import Part, Snapshot
from whyrank.index.view import View
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Flags, Floats, Integers, Scored
from whyrank.scoring.plain import PostingLists, best
from whyrank.scoring.scorer import Q, Scorer, TermCounts
from whyrank.scoring.weightings import Weighting, smoothed_idf

_NONE = np.empty(0, np.uint8)


class LocalView(View):
    def __init__(self, snapshot: Snapshot, policy: Policy, *, cache: Path | None = None) -> None:
        self.snapshot = snapshot
        self.policy = policy = eligibility.resolved(policy, snapshot)
        self.cache = cache  # Where methods may keep what is slow to compute; None for an index in memory.
        self.settings, self.version = snapshot.settings, snapshot.version
        parts = snapshot.parts
        # For each segment, its eligible chunks; None where all are.
        masks = [_eligible_chunks(part, policy) if policy or part.deleted else None for part in parts]
        self._segments = list(zip((part.segment for part in parts), snapshot.bases, masks, strict=False))
        lengths = [segment.lengths if mask is None else segment.lengths[mask] for segment, _, mask in self._segments]
        self.size = sum(map(len, lengths))
        self.total_length = sum(int(part.sum()) for part in lengths)
        self._scorers: dict[Weighting, Scorer] = {}
        self._df = lru_cache(maxsize=100_000)(lambda term: self.postings([term])[0][-1])

    def postings(self, terms: Sequence[str]) -> tuple[list[int], Integers, Integers]:
        """The terms' bounds, then end to end each term's eligible chunks, ascending, and its counts there."""
        chunks, counts, bases, sizes, bounds = [_NONE], [_NONE], [0], [0], [0]
        for term in terms:
            hashed, end = term_hash(term), bounds[-1]
            for segment, base, _ in self._segments:
                if found := segment.posting_range(term, hashed):
                    chunks.append(segment.posting_chunks[found])
                    counts.append(segment.posting_counts[found])
                    bases.append(base)
                    sizes.append(found.stop - found.start)
                    end += sizes[-1]
            bounds.append(end)
        numbers, tfs = np.array(bases).repeat(sizes), np.concatenate(counts)
        numbers += np.concatenate(chunks, dtype=np.int64, casting="unsafe")
        if self.size == self.snapshot.slots:
            return bounds, numbers, tfs
        kept = np.flatnonzero(self._eligible.take(numbers))
        return kept.searchsorted(bounds).tolist(), numbers.take(kept), tfs.take(kept)

    def weighted_postings(self, terms: Sequence[str], weighting: Weighting) -> PostingLists:
        bounds, numbers, counts = self.postings(terms)
        dfs = [end - start for start, end in pairwise(bounds)]
        idfs = [weighting.idf(df, self.size) for df in dfs]
        lengths = self.lengths(numbers, weighting)
        weights = weighting.in_chunks(counts.astype(float), np.array(idfs).repeat(dfs), lengths, self.average_length)
        return PostingLists(idfs, bounds, numbers, weights)

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return [self._df(term) for term in terms]

    def tfs(self, number: int, terms: Sequence[str]) -> list[int]:
        segment, local = self.snapshot.place(number)
        return [segment.count(term, term_hash(term), local) for term in terms]

    def lengths(self, numbers: Integers, weighting: Weighting) -> Floats:
        return self._norms.take(numbers) if weighting.uses_norms else self._lengths.take(numbers).astype(float)

    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        if condition_of is None:
            return self.scorer(weighting).top(queries, terms_of, k, threads)
        rankings = []
        for query in queries:
            condition, scores = condition_of(query) or Condition(), self.scorer(weighting).scores(terms_of(query))
            numbers = self.matching(condition)
            numbers = numbers if condition.required else numbers[scores[numbers] > 0]
            rankings.append(best(numbers, scores[numbers], k, self.snapshot.tie_ranks))
        return rankings

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        return self.scorer(weighting).scores(counts)[numbers]

    def matching(self, condition: Condition) -> Integers:
        numbers: Integers = np.flatnonzero(self._eligible)
        for clause in condition.required:
            numbers = self._meeting(clause, numbers)
        for clause in condition.excluded:
            numbers = np.setdiff1d(numbers, self._meeting(clause, numbers), assume_unique=True)
        return numbers

    def _meeting(self, clause: Clause, numbers: Integers) -> Integers:
        if isinstance(clause, AnyTerm):
            return numbers[np.isin(numbers, self.postings(clause.terms)[1])]
        for term in clause_terms(self.settings.analyzer, clause):
            numbers = self._meeting(AnyTerm((term,)), numbers)
        return numbers[[self.holds(number, clause) for number in numbers.tolist()]]

    def scorer(self, weighting: Weighting) -> Scorer:
        scorer = self._scorers.get(weighting)
        if scorer is None:
            scorer = Scorer(weighting, _Corpus(self, weighting))
            self._scorers = {**dict(list(self._scorers.items())[-2:]), weighting: scorer}  # Each may hold much memory.
        return scorer

    def chunk(self, number: int) -> Chunk:
        return self.snapshot.chunk(number)

    def doc_ids(self, numbers: Integers) -> list[str]:
        return self.snapshot.doc_ids(numbers)

    def document(self, doc_id: str) -> Document | None:
        return self.snapshot.document(doc_id)

    def chunks_of(self, doc_id: str) -> range:
        return self.snapshot.chunks_of(doc_id)

    @cached_property
    def numbers(self) -> Integers:
        """The eligible chunks in order of document id and start, which no load order or history changes."""
        eligible = np.flatnonzero(self._eligible)
        return eligible[np.argsort(self.snapshot.all_tie_ranks[eligible])]

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        """Every term of the eligible chunks, with its df."""
        dfs: dict[str, int] = {}
        for segment, local_dfs in self._local_dfs():
            for term, df in zip(segment.terms.all(), local_dfs.tolist(), strict=True):
                if df:
                    dfs[term] = dfs.get(term, 0) + df
        return dfs

    def _local_dfs(self) -> Iterator[tuple[Segment, Integers]]:
        for segment, _, mask in self._segments:
            bounds = segment.posting_bounds.astype(np.int64)
            if mask is not None:
                bounds = np.append(0, np.cumsum(mask[segment.posting_chunks]))[bounds]
            yield segment, np.diff(bounds)

    @cached_property
    def _eligible(self) -> Flags:
        masks = [np.ones(segment.chunks, bool) if mask is None else mask for segment, _, mask in self._segments]
        return np.concatenate([np.empty(0, bool), *masks])

    @cached_property
    def _lengths(self) -> Integers:
        return np.concatenate([_NONE, *(segment.lengths for segment, _, _ in self._segments)])

    @cached_property
    def _norms(self) -> Floats:
        """Each chunk's tf × idf vector length. Squares are added in the segments' term order, which all share."""
        dfs = self.vocabulary
        idfs = {df: smoothed_idf(df, self.size) for df in {0, *dfs.values()}}
        norms = [np.empty(0)]
        for segment, _, _ in self._segments:
            term_idfs = np.array([idfs[dfs.get(term, 0)] for term in segment.terms.all()], float)
            weights = segment.posting_counts * term_idfs.repeat(np.diff(segment.posting_bounds).astype(np.int64))
            norms.append(np.sqrt(np.bincount(segment.posting_chunks, weights * weights, segment.chunks)))
        return np.concatenate(norms)


class _Corpus:
    """A view as a scorer sees it."""

    def __init__(self, view: LocalView, weighting: Weighting) -> None:
        segments = [part.segment for part in view.snapshot.parts]
        self._view, self._weighting = view, weighting
        self.slots = view.snapshot.slots
        self.terms = sum(len(segment.terms) for segment in segments)
        self.postings = sum(len(segment.posting_chunks) for segment in segments)

    def tie_ranks(self, numbers: Integers) -> Integers:
        return self._view.snapshot.tie_ranks(numbers)

    def weighted_postings(self, terms: Sequence[str]) -> PostingLists:
        return self._view.weighted_postings(terms, self._weighting)


def _eligible_chunks(part: Part, policy: Policy) -> Flags:
    return eligibility.eligible_documents(part, policy).repeat(part.segment.chunks_per_document)
