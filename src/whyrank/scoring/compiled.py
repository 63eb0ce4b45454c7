"""The compiled path: keeps the weighted postings of the terms asked for so far, and feeds them to the kernels."""

import threading
from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np

from whyrank.scoring.arrays import Scored
from whyrank.scoring.kernels.accumulate import WINDOW
from whyrank.scoring.kernels.admit import LEVELS, admit
from whyrank.scoring.kernels.search import search
from whyrank.scoring.plain import Corpus, WeightedPostings
from whyrank.scoring.weightings import Weighting

# A term in one chunk of so many gets a bitmap, which is then at most 2.7 times the size of its postings.
BITMAP_SHARE = 128
_UNKNOWN = -1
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
        self._arena = (np.empty(postings, np.uint32), np.empty(postings), self._extents, bounds, bitmaps)
        self._idfs: list[float] = []
        self._places: dict[str, int] = {}
        self._used_postings = self._used_bitmaps = 0
        self._lock = threading.Lock()

    def top(self, queries: Iterable[Mapping[str, float]], k: int) -> list[Scored]:
        places: list[int] = []
        weights: list[float] = []
        ends = []
        known, idfs, in_query = self._places, self._idfs, self._weighting.in_query
        for query in queries:
            found, counts = [], []
            for term in sorted(query):
                place = known.get(term)
                if place is None:
                    place = self._admit(term)
                if place != _UNKNOWN:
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

    def _admit(self, term: str) -> int:
        with self._lock:
            if term in self._places:
                return self._places[term]
            postings = self._weighted_postings(term)
            place = self._store(postings) if len(postings.numbers) else _UNKNOWN
            if place != _UNKNOWN or len(self._places) < _REMEMBERED_TERMS:
                self._places[term] = place
            return place

    def _store(self, postings: WeightedPostings) -> int:
        place, first, df = len(self._idfs), self._used_postings, len(postings.numbers)
        common = df >= self._common_df
        self._extents[place] = first, first + df, self._used_bitmaps if common else -1
        admit(self._arena, place, postings.numbers, postings.weights)
        self._used_postings += df
        self._used_bitmaps += common
        self._idfs.append(postings.idf)
        return place
