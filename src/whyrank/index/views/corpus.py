"""The eligible chunks of a snapshot, as a scorer reads them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import filterfalse, pairwise
from typing import TYPE_CHECKING, TypeVar
from weakref import proxy

import numpy as np

from whyrank.index.format.postings import term_hash
from whyrank.index.format.segment import Segment
from whyrank.index.format.snapshot import Snapshot
from whyrank.scoring.arrays import Flags, Floats, Integers
from whyrank.scoring.conditions import AnyTerm, Clause, Condition, Phrase, clause_terms
from whyrank.scoring.weightings import MARKS, smoothed_idf

if TYPE_CHECKING:
    from whyrank.scoring.segments import SegmentTable

T = TypeVar("T")

_NONE: Integers = np.empty(0, np.uint8)
_REMEMBERED_DFS = 200_000  # Past this, all are forgotten.
_SAMPLED_CHUNKS = 8  # Of the chunks with a word's stem, one of the first few usually spells it so.


class LocalCorpus:
    """It holds a bit for each chunk, and nothing that grows with use."""

    def __init__(self, snapshot: Snapshot, eligible: Flags | None) -> None:
        """`eligible` is None where every chunk is. The caller keeps the snapshot, whose cache keeps the scorers."""
        self._snapshot: Snapshot = proxy(snapshot)
        self.slots = snapshot.slots
        self.size = self.slots if eligible is None else int(np.count_nonzero(eligible))
        self.bits = None if eligible is None or self.size == self.slots else np.packbits(eligible, bitorder="little")
        if eligible is None:
            self.total_length = snapshot.total_length
        else:
            self.total_length = int((snapshot.lengths * eligible).sum(dtype=np.uint64))

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """Something large that belongs to these chunks, made again if it has been dropped. It must hold no view."""
        return self._snapshot.kept((self, key), make)

    @property
    def average_length(self) -> float:
        return self.total_length / self.size if self.size else 0.0

    @property
    def lengths(self) -> Integers:
        return self._snapshot.lengths

    @property
    def eligible(self) -> Flags:
        if self.bits is None:
            return np.ones(self.slots, bool)
        return np.unpackbits(self.bits, count=self.slots, bitorder="little").view(bool)

    @property
    def table(self) -> "SegmentTable | None":
        return self._snapshot.table

    def count_queries(self, queries: int) -> None:
        self._snapshot.count_queries(queries)

    def tie_ranks(self, numbers: Integers) -> Integers:
        return self._snapshot.tie_ranks(numbers)

    def segments(self) -> Iterator[tuple[Segment, int]]:
        """Each with the number of its first chunk."""
        return zip((part.segment for part in self._snapshot.parts), self._snapshot.bases, strict=False)

    def postings(self, terms: Sequence[str]) -> tuple[list[int], Integers, Integers]:
        """The terms' bounds, then end to end each term's eligible chunks, ascending, and its counts there."""
        chunks, counts, bases, sizes, bounds = [_NONE], [_NONE], [0], [0], [0]
        for term in terms:
            hashed, end = term_hash(term), bounds[-1]
            for segment, base in self.segments():
                if found := segment.postings(term, hashed):
                    chunks.append(found[0])
                    counts.append(found[1])
                    bases.append(base)
                    sizes.append(len(found[0]))
                    end += sizes[-1]
            bounds.append(end)
        numbers, tfs = np.array(bases).repeat(sizes), np.concatenate(counts)
        numbers += np.concatenate(chunks, dtype=np.int64, casting="unsafe")
        if self.bits is None:
            return bounds, numbers, tfs
        kept = np.flatnonzero(self.eligible.take(numbers))
        return kept.searchsorted(bounds).tolist(), numbers.take(kept), tfs.take(kept)

    def marks(self, terms: Sequence[str], bounds: Sequence[int], numbers: Integers) -> Integers:
        """For each posting that `postings` gave: whether its term stands in the chunk's lead, and where."""
        marks = np.zeros(len(numbers), np.uint8)
        for term, (start, end) in zip(terms, pairwise(bounds), strict=True):
            hashed, own = term_hash(term), numbers[start:end]
            for segment, base in self.segments() if len(own) else ():
                for name, field in segment.fields.items():
                    if found := field.postings(term, hashed):
                        leading = found[0].astype(np.int64) + base
                        places = np.minimum(own.searchsorted(leading), len(own) - 1)
                        marks[start + places[own[places] == leading]] = MARKS[name]
        return marks

    def frequencies(self, terms: Sequence[str], *, repeats: bool) -> list[list[int]]:
        """The terms' dfs; then, if asked or if it costs little more, the numbers of chunks that hold them twice."""
        if (table := self.table) is not None:
            return table.frequencies(terms, self.bits)
        if repeats or self.bits is not None:
            bounds, _, tfs = self.postings(terms)
            return [np.diff(bounds).tolist(), [int(np.count_nonzero(tfs[a:b] > 1)) for a, b in pairwise(bounds)]]
        parts, hashed = self._snapshot.parts, zip(terms, map(term_hash, terms), strict=True)
        return [[sum([part.segment.df(*pair) for part in parts]) for pair in hashed]]

    def vocabulary(self) -> dict[str, int]:
        """Every term of the eligible chunks, with its df."""
        dfs: dict[str, int] = {}
        eligible = self.eligible
        for segment, base in self.segments():
            bounds, own = segment.posting_bounds.astype(np.int64), eligible[base : base + segment.chunks]
            if not own.all():
                bounds = np.append(0, np.cumsum(own[segment.all_postings()[0]]))[bounds]
            for term, df in zip(segment.terms.all(), np.diff(bounds).tolist(), strict=True):
                if df:
                    dfs[term] = dfs.get(term, 0) + df
        return dfs

    def norms(self) -> Floats:
        """Each chunk's tf × idf vector length. Squares are added in the segments' term order, which all share."""
        dfs = self.vocabulary()
        idfs = {df: smoothed_idf(df, self.size) for df in {0, *dfs.values()}}
        norms = [np.empty(0)]
        for segment, _ in self.segments():
            chunks, counts = segment.all_postings()
            term_idfs = np.array([idfs[dfs.get(term, 0)] for term in segment.terms.all()], float)
            weights = counts * term_idfs.repeat(np.diff(segment.posting_bounds).astype(np.int64))
            norms.append(np.sqrt(np.bincount(chunks, weights * weights, segment.chunks)))
        return np.concatenate(norms)

    def holds_word(self, word: str) -> bool:
        snapshot, phrase = self._snapshot, Phrase((word,))
        for term in clause_terms(snapshot.settings.analyzer, phrase)[:1]:
            numbers = self.postings([term])[1]
            for segment, local in map(snapshot.place, numbers[:_SAMPLED_CHUNKS].tolist()):
                words = segment.words(snapshot.settings)
                if (number := words.number(word)) and number in words.of(local):
                    return True
            if len(numbers) <= _SAMPLED_CHUNKS:
                return False
        return bool(self.meeting(Condition((phrase,))).any())

    def meeting(self, condition: Condition) -> Flags:
        """Which chunks are eligible and meet the condition."""
        flags = self.eligible
        for clause in condition.required:
            flags &= self._holding(clause)
        for clause in condition.excluded:
            flags &= ~self._holding(clause)
        return flags

    def _holding(self, clause: Clause) -> Flags:
        flags = np.zeros(self.slots, bool)
        if isinstance(clause, AnyTerm):
            flags[self.postings(clause.terms)[1]] = True
        else:
            for segment, base in self.segments():
                flags[base + segment.words(self._snapshot.settings).holding(clause.tokens)] = True
        return flags


class Frequencies:
    """Remembers the dfs and repeats that were asked for, and finds all the new ones of a call together."""

    def __init__(self, corpus: LocalCorpus) -> None:
        self._corpus = corpus
        self._known: tuple[dict[str, int], dict[str, int]] = {}, {}

    def of(self, terms: Sequence[str], *, repeats: bool = False) -> list[int]:
        if len(self._known[0]) > _REMEMBERED_DFS:
            self._known = {}, {}
        known = self._known
        if new := [*{*filterfalse(known[repeats].__contains__, terms)}]:
            for kind, counts in zip(known, self._corpus.frequencies(new, repeats=repeats), strict=False):
                kind.update(zip(new, counts, strict=True))
        return list(map(known[repeats].__getitem__, terms))
