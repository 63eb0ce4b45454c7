"""The compiled path: keeps the weighted postings of the terms asked for so far, and feeds them to the kernels."""

import struct
import threading
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, partial
from itertools import accumulate, chain, compress, filterfalse, pairwise, repeat

import numpy as np

from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import AnyTerm, Condition, Phrase, clause_terms
from whyrank.scoring.kernels import admit, blockmax
from whyrank.scoring.kernels.conjunction import conjunction, score_chunks
from whyrank.scoring.kernels.decode import mark_postings, read_postings
from whyrank.scoring.kernels.jit import Array
from whyrank.scoring.kernels.search import search
from whyrank.scoring.kernels.tally import tally
from whyrank.scoring.plain import Corpus, best
from whyrank.scoring.segments import ALL, SegmentTable, spelled
from whyrank.scoring.weightings import Bm25, TfIdf, Weighting
from whyrank.text.tokens import PLAIN_WORD

TermCounts = Mapping[str, float]

# A term in one chunk of so many gets a bitmap and maxima, which then take at most 3 times the room of its postings.
BITMAP_SHARE = 128
_ADMITTED_TERMS = 128  # Enough to share the cost of the calls, few enough for their postings to stay in the cache.
_REMEMBERED_TERMS = 2_000_000  # Unknown terms are not remembered past this, so that queries cannot fill the memory.
_REMEMBERED_WORDS, _REMEMBERED_LENGTH = 200_000, 100
_pack_term = struct.Struct("=dd").pack
_MOST_OPTIONAL_TERMS = 8  # Beside a phrase of stop words. Each takes a search of its own.
_UNKNOWN = -1
_NO_WORDS = np.empty((0, 3), np.int64)


class CompiledScorer:
    """Scores under one snapshot, policy and weighting. Safe to share between threads.

    Room for every posting is reserved at once. The system backs only the pages that are written, and since no array
    ever moves, a kernel can read while another thread adds a term.
    """

    def __init__(self, weighting: Weighting, corpus: Corpus, table: SegmentTable, lengths: Floats | Integers) -> None:
        self._weighting, self._table = weighting, table
        self._eligible = ALL if corpus.bits is None else corpus.bits
        self._idf = cache(partial(weighting.idf, chunks=corpus.size))
        self._formula = _formula(weighting, corpus, lengths)
        self._common_df = table.slots // BITMAP_SHARE + 1
        rows, postings = min(table.terms, table.postings // self._common_df), table.postings
        blocks = (table.slots // (admit.BLOCK * blockmax.LANES) + 1) * blockmax.LANES
        self._arena: tuple[Array, ...] = (
            np.empty(postings, np.uint32),
            np.empty(postings),
            np.empty(postings, np.uint8),
            np.empty((table.terms, 3), np.int64),
            np.empty((table.terms, admit.LEVELS)),
            np.zeros((rows, blocks * admit.BLOCK // 32, 2), np.uint32),
            np.zeros((rows, blocks), np.uint8),
        )
        self._idfs: list[float] = []
        self._places: dict[str, int] = {}
        self._words: dict[str, bytes] = {}  # What stands between two spaces, and the places of its known terms.
        self._spellings = np.empty(sum(len(segment.postings.spellings) for segment in table.segments), np.uint8)
        self._spelling_starts = np.zeros(table.terms + 1, np.int64)
        self._used_postings = self._used_rows = 0
        self._has_all = False
        self._lock = threading.Lock()

    def top(self, queries: Sequence[TermCounts], k: int) -> list[Scored]:
        return self._top(*self._weighted(queries), k)

    def top_texts(self, texts: Sequence[str], k: int) -> list[Scored]:
        """As `top` for each text's counts. Only for BM25, and an analyzer whose tokens never span a space."""
        try:
            packed = _packed(texts, self._words)
        except KeyError:
            packed = _packed(texts, self._learn(texts))
        for at, text in enumerate(texts):
            if not packed[at] or text.isupper():
                packed[at] = self._pack([self._table.analyzer.counts(text).items()])[0]
        typed, ends = np.frombuffer(b"".join(packed)), np.array([*accumulate(map(len, packed))], np.int64)
        places, counts = np.empty(len(typed), np.int64), np.empty(len(typed))
        tally(typed, ends, self._spellings, self._spelling_starts, places, counts)
        return self._top(places, counts, ends, k)

    def _pack(self, rows: Sequence[Collection[tuple[str, float]]]) -> list[bytes]:
        """For each row, the places and weights of its known terms."""
        places = iter(self._places_of([term for row in rows for term, _ in row]))
        pairs = (zip(row, places, strict=False) for row in rows)
        return [b"".join([_pack_term(at, weight) for (_, weight), at in row if at != _UNKNOWN]) for row in pairs]

    def _learn(self, texts: Sequence[str]) -> dict[str, bytes]:
        """The packed terms of each word of these texts."""
        known, analyzer, words, plain, others = self._words, self._table.analyzer, {}, [], []
        for word in set(" ".join(texts).split()):
            if word in known:
                words[word] = known[word]
            elif PLAIN_WORD.fullmatch(word) and word.lower() not in analyzer.stop_words:
                plain.append(word)  # Most have one term each, and are stemmed in one call.
            else:
                others.append(word)
        for word, at in zip(plain, self._places_of(analyzer.stems(list(map(str.lower, plain)))), strict=True):
            words[word] = b"" if at == _UNKNOWN else _pack_term(at, 1.0)
        if others:
            rows = [[pair for token in analyzer.tokens(w) for pair in analyzer.weighted_terms(token)] for w in others]
            words.update(zip(others, self._pack(rows), strict=True))
        for word in plain + others if len(known) < _REMEMBERED_WORDS else ():
            if len(word) <= _REMEMBERED_LENGTH:
                known[word] = words[word]
        return words

    def _top(self, places: Integers, weights: Floats, ends: Integers, k: int) -> list[Scored]:
        table, k = self._table, min(k, self._table.slots)
        numbers, scores = np.empty(len(ends) * k, np.uint32), np.empty(len(ends) * k)
        search(self._arena, table.ties, places, weights, ends, k, self._weighting.step, numbers, scores)
        return [Scored(numbers[a:b], scores[a:b]) for a, b in pairwise([0, *ends.tolist()])]

    def score(self, query: TermCounts, numbers: Integers) -> Floats:
        if len(numbers) and not 0 <= numbers.min() <= numbers.max() < self._table.slots:
            raise IndexError("no such chunk")
        places, weights, _ = self._weighted([query])
        return score_chunks(self._arena, places, weights, numbers.astype(np.uint32))

    def top_where(
        self, queries: Sequence[TermCounts], conditions: Sequence[Condition | None], k: int
    ) -> list[Scored | None]:
        """None for a query whose condition the kernels do not serve."""
        unconditional = iter(
            self.top([q for q, condition in zip(queries, conditions, strict=True) if not condition], k)
        )
        places, weights, ends = self._weighted(queries)
        return [
            self._top_where(places[a:b], weights[a:b], condition, k) if condition else next(unconditional)
            for (a, b), condition in zip(pairwise([0, *ends.tolist()]), conditions, strict=True)
        ]

    def _top_where(self, places: Integers, weights: Floats, condition: Condition, k: int) -> Scored | None:
        table = self._table
        required, phrases = [], []
        excluded: list[str] = []
        for clause in condition.required:
            if isinstance(clause, Phrase):
                required += clause_terms(table.analyzer, clause)
                phrases.append(clause.tokens)
            elif len(clause.terms) == 1:
                required += clause.terms
            else:
                return None
        required_phrases = len(phrases)
        for clause in condition.excluded:
            if isinstance(clause, AnyTerm):
                excluded += clause.terms
            else:
                phrases.append(clause.tokens)
        if not required and (len(places) > _MOST_OPTIONAL_TERMS or excluded or not required_phrases):
            return None
        needed = self._places_of(required)
        if _UNKNOWN in needed:
            return Scored(np.empty(0, np.uint32), np.empty(0))
        words, rows = table.words if phrases else ([], _NO_WORDS)
        tokens = list(chain.from_iterable(phrases))
        word_numbers = np.array([own.number(token) for own in words for token in tokens], np.int64)

        def holding(needed: list[int], places: Integers, weights: Floats) -> tuple[Integers, Floats]:
            found: tuple[Integers, Floats] = conjunction(
                self._arena, table.ties, self._eligible, places, weights, min(k, table.slots),
                np.array(needed, np.int64), np.array(self._places_of(excluded), np.int64),
                rows, word_numbers.reshape(len(words), len(tokens)),
                np.array([*accumulate(map(len, phrases))], np.int64), required_phrases,
            )  # fmt: skip
            return found

        if needed or not len(places):
            return Scored(*holding(needed, places, weights))
        # A phrase of stop words demands no term. A hit is among the best that hold some term, or else it scores 0.
        parts = [holding([place], places, weights) for place in places.tolist() if place != _UNKNOWN]
        if all(np.count_nonzero(scores) < k for _, scores in parts):
            parts.append(holding([], places[:0], weights[:0]))
        numbers, firsts = np.unique(np.concatenate([numbers for numbers, _ in parts]), return_index=True)
        return best(numbers, np.concatenate([scores for _, scores in parts])[firsts], k, table.ties[0].take)

    def _weighted(self, queries: Sequence[TermCounts]) -> tuple[Integers, Floats, Integers]:
        """The terms' places and their weights in the query, end to end, and where each query ends."""
        # The kernel puts the rarest first, and keeps this order between equals.
        ordered = list(map(sorted, queries))
        places = self._places_of(list(chain.from_iterable(ordered)))
        weights = [query[term] for query, terms in zip(queries, ordered, strict=True) for term in terms]
        ends = list(accumulate(map(len, ordered)))
        if not isinstance(self._weighting, Bm25):  # Whose weights in the query are the counts themselves.
            for start, end in pairwise([0, *ends]):
                known = [at for at in range(start, end) if places[at] != _UNKNOWN]
                found = self._weighting.in_query(
                    [weights[at] for at in known], [self._idfs[places[at]] for at in known]
                )
                for at, weight in zip(known, found, strict=True):
                    weights[at] = weight
        return np.array(places, np.int64), np.array(weights, np.float64), np.array(ends, np.int64)

    def prepare(self, terms: Sequence[str], words: Sequence[str]) -> None:
        """These are all the terms that there are, and the words that queries are likely to have."""
        for start in range(0, len(terms), _ADMITTED_TERMS):  # Searches get their turn in between.
            self._admit(terms[start : start + _ADMITTED_TERMS])
        self._has_all = True
        if self._table.analyzer.general:
            self._learn([*filter(PLAIN_WORD.fullmatch, words), *self._table.analyzer.stop_words])

    def _places_of(self, terms: list[str]) -> list[int]:
        if not (self._has_all or all(map(self._places.__contains__, terms))):
            self._admit(terms)
        return list(map(self._places.get, terms, repeat(_UNKNOWN)))

    def _admit(self, terms: Iterable[str]) -> None:
        with self._lock:
            unseen = list(dict.fromkeys(filterfalse(self._places.__contains__, terms)))
            for start in range(0, len(unseen), _ADMITTED_TERMS):
                self._store(unseen[start : start + _ADMITTED_TERMS])

    def _store(self, terms: list[str]) -> None:
        table, (numbers, weights, marks), spellings = self._table, self._arena[:3], spelled(terms)
        bounds = np.full(len(terms) + 1, self._used_postings, np.int64)
        table.check(read_postings(table.rows, *spellings, self._eligible, numbers, weights, bounds))
        if self._weighting.bonuses:
            table.check(mark_postings(table.field_rows, table.field_marks, *spellings, numbers, bounds, marks))
        dfs = (bounds[1:] - bounds[:-1]).tolist()
        idfs, first = list(map(self._idf, dfs)), len(self._idfs)
        arguments = (bounds, np.array(idfs), first, self._used_rows, self._common_df)
        self._used_rows, self._used_postings = admit.admit(self._arena, self._formula, *arguments), int(bounds[-1])
        self._idfs += compress(idfs, dfs)
        known = [term.encode() + b"\0" for term in compress(terms, dfs)]
        starts = [*accumulate(map(len, known), initial=int(self._spelling_starts[first]))]
        self._spellings.data[starts[0] : starts[-1]] = b"".join(known)
        self._spelling_starts[first : len(self._idfs) + 1] = starts
        places = dict.fromkeys(terms if len(self._places) < _REMEMBERED_TERMS else (), _UNKNOWN)
        places.update(zip(compress(terms, dfs), range(first, len(self._idfs)), strict=True))
        self._places.update(places)  # Last, since other threads read it without the lock.


def _packed(texts: Sequence[str], words: dict[str, bytes]) -> list[bytes]:
    places_of = words.__getitem__
    return [b"".join(map(places_of, text.split())) for text in texts]


def _formula(weighting: Weighting, corpus: Corpus, lengths: Floats | Integers) -> tuple[Array, ...]:
    """For `admit`: the counts of terms, the norms, and the kind of formula with its parameters."""
    parameters: tuple[float, ...] = (admit.TFIDF if isinstance(weighting, TfIdf) else admit.PRESENCE, 0, 0, 0)
    if isinstance(weighting, Bm25):
        kind, bonuses = (admit.MARKED_BM25, weighting.bonuses) if weighting.bonuses else (admit.BM25, ())
        parameters = (kind, corpus.average_length, weighting.k1, weighting.b, *bonuses)
    return corpus.lengths, lengths if weighting.uses_norms else np.empty(0), np.array(parameters, float)
