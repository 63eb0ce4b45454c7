"""The compiled path: keeps the weighted postings of the terms asked for so far, and feeds them to the kernels."""

import threading
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from whyrank.scoring.arrays import Scored
from whyrank.scoring.kernels.accumulate import WINDOW
from whyrank.scoring.kernels.admit import LEVELS, admit
from whyrank.scoring.kernels.jit import Array
from whyrank.scoring.kernels.search import search
from whyrank.scoring.plain import Corpus, PostingLists
from whyrank.scoring.weightings import Weighting

# A term in one chunk of so many gets a bitmap, which is then at most 2.7 times the size of its postings.
BITMAP_SHARE = 128
_ADMITTED_TERMS = 24  # Enough to share the cost of NumPy's calls, few enough for their postings to stay in the cache.
_REMEMBERED_TERMS = 2_000_000  # Unknown terms are not remembered past this, so that queries cannot fill the memory.


class CompiledScorer:
    """Scores under one snapshot, policy and weighting. Safe to share between threads.

    Room for every posting is reserved at once. The system backs only the pages that are written, and since no array
    ever moves, a kernel can read while another thread adds a term.
    """

    def __init__(self, weighting: Weighting, corpus: Corpus) -> None:
        tie_ranks, terms, postings = corpus.tie_ranks(np.arange(corpus.slots)), corpus.terms, corpus.postings
        self._weighting = weighting
        self._weighted_postings = corpus.weighted_postings
        self._slots = corpus.slots
        least_rank_from = np.minimum.accumulate(tie_ranks[::-1])[::-1][::WINDOW]  # For each window.
        self._ties = tuple(ranks.astype(np.uint32) for ranks in (tie_ranks, np.argsort(tie_ranks), least_rank_from))
        self._common_df = corpus.slots // BITMAP_SHARE + 1
        self._extents = np.empty((terms, 3), np.int64)
        bitmaps = np.empty((min(terms, postings // self._common_df), corpus.slots // 32 + 1, 2), np.uint32)
        bounds = np.empty((terms, LEVELS))
        self._arena: tuple[Array, ...] = (
            np.empty(postings, np.uint32),
            np.empty(postings),
            self._extents,
            bounds,
            bitmaps,
        )
        self._idfs: list[float] = []
        self._places: dict[str, int | None] = {}  # None for a term that no chunk holds.
        self._used_postings = self._used_bitmaps = 0
        self._lock = threading.Lock()

    def top(self, queries: Iterable[Mapping[str, float]], k: int) -> list[Scored]:
        batch, known = list(queries), self._places
        if unseen := [term for query in batch for term in query if term not in known]:
            self._admit(unseen)
        places: list[int] = []
        weights: list[float] = []
        ends, idfs, in_query = [], self._idfs, self._weighting.in_query
        for query in batch:
            found, counts = [], []
            for term in sorted(query):  # The kernel puts the rarest first, and keeps this order between equals.
                if (place := known.get(term)) is not None:
                    found.append(place)
                    counts.append(query[term])
            places += found
            weights += in_query(counts, [idfs[place] for place in found])
            ends.append(len(places))
        numbers, scores, stops = search(
            self._arena,
            self._ties,
            np.array(places, np.int64),
            np.array(weights, np.float64),
            np.array(ends, np.int64),
            min(k, self._slots),
            self._weighting.step,
        )
        return [Scored(numbers[a:b], scores[a:b]) for a, b in pairwise(stops.tolist())]

    def _admit(self, terms: list[str]) -> None:
        with self._lock:
            unseen = [term for term in dict.fromkeys(terms) if term not in self._places]
            for start in range(0, len(unseen), _ADMITTED_TERMS):
                group = unseen[start : start + _ADMITTED_TERMS]
                self._store(group, self._weighted_postings(group))

    def _store(self, terms: list[str], lists: PostingLists) -> None:
        first_place, first = len(self._idfs), self._used_postings
        places: dict[str, int | None] = {}
        for term, idf, (start, end) in zip(terms, lists.idfs, pairwise(lists.bounds), strict=True):
            if start < end:
                common = end - start >= self._common_df
                places[term] = place = len(self._idfs)
                self._extents[place] = first + start, first + end, self._used_bitmaps if common else -1
                self._used_bitmaps += common
                self._idfs.append(idf)
            elif len(self._places) < _REMEMBERED_TERMS:
                places[term] = None
        self._used_postings += lists.bounds[-1]
        numbers, weights = self._arena[:2]
        numbers[first : self._used_postings], weights[first : self._used_postings] = lists.numbers, lists.weights
        admit(self._arena, first_place, len(self._idfs))
        self._places.update(places)  # Last, since other threads read it without the lock.
