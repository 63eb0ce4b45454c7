"""An index's segments as the kernels read them: one row of addresses and sizes for each.

Numba takes long to accept a list of arrays, and no time to accept a table of numbers. So the kernels get addresses,
and this table keeps alive the arrays that they point into.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple, Protocol
from zlib import crc32

import numpy as np

from whyrank.scoring.arrays import Integers
from whyrank.scoring.kernels import decode, terms
from whyrank.scoring.kernels.accumulate import WINDOW
from whyrank.scoring.kernels.jit import Array
from whyrank.text.analyzers import Analyzer

ALL = np.empty(0, np.uint8)  # To a kernel, the bits that say that every chunk is eligible.


def spelled(asked: Sequence[str]) -> tuple[Array, Array]:
    """Terms as the kernels look them up: their hashes, and their bytes with NUL after each."""
    encoded = [b"\xff" if "\0" in term else term.encode() for term in asked]
    return np.array(list(map(crc32, encoded)), np.int64), np.frombuffer(b"\0".join([*encoded, b""]), np.uint8)


class Words(Protocol):
    """A segment's words, as `index/format/sequences.py` has them."""

    sequences: Array  # Some bytes past its end may be read.
    bounds: Integers
    spellings: Array  # With NUL after each.

    @property
    def spelling_bounds(self) -> Any: ...

    def __len__(self) -> int: ...

    def number(self, word: str) -> int: ...


class PostingArrays(NamedTuple):
    lists: tuple[Array, ...]  # `PackedLists.tables`.
    hashes: Array
    spellings: Array
    spelling_bounds: Array


class SegmentArrays(NamedTuple):
    postings: PostingArrays
    fields: Sequence[tuple[int, PostingArrays]]  # Those of the leads, each with its mark. The highest comes last.
    chunks: int
    longest_short: int
    words: Callable[[], Words]
    damaged: Callable[[str], Exception]


class JoinedTerms(NamedTuple):
    """For each term of each segment, end to end."""

    numbers: Array  # The place here of the first that is spelled the same.
    dfs: Array  # In all segments. Deleted chunks count too.


class SegmentTable:
    def __init__(self, segments: Sequence[SegmentArrays], analyzer: Analyzer, tie_ranks: Integers) -> None:
        self.segments, self.analyzer = segments, analyzer
        self._held: list[Array] = []
        self.rows = rows = self._rows([segment.postings for segment in segments])
        fields = [list(zip(*field, strict=True)) for field in zip(*(each.fields for each in segments), strict=True)]
        self.field_marks = np.array([marks[0] for marks, _ in fields], np.uint8)
        self.field_rows = np.array([self._rows(arrays) for _, arrays in fields], np.int64).reshape(-1, *rows.shape)
        self.terms = int(rows[:, decode.TERMS].sum())  # At least the number of distinct terms.
        self.postings = sum(len(segment.postings.lists[0]) for segment in segments)
        self.slots = len(tie_ranks)
        by_rank = np.empty(self.slots, np.uint32)
        by_rank[tie_ranks] = np.arange(self.slots)
        least_rank_from = np.minimum.accumulate(np.minimum.reduceat(tie_ranks, range(0, self.slots, WINDOW))[::-1])[
            ::-1
        ]
        self.ties = (tie_ranks.astype(np.uint32), by_rank, least_rank_from.astype(np.uint32))

    def _rows(self, postings: Sequence[PostingArrays]) -> Array:
        rows = np.zeros((len(postings), decode.COLUMNS), np.int64)
        for row, segment, own in zip(rows, self.segments, postings, strict=True):
            lows, highs, bits, *bounds = own.lists
            row[[decode.LOWS, decode.HIGHS, decode.BITS, decode.SPELLINGS]] = [
                self._address(array) for array in (lows, highs, bits, own.spellings)
            ]
            row[[decode.BOUNDS, decode.HIGH_BOUNDS, decode.BIT_BOUNDS, decode.HASHES, decode.SPELLING_BOUNDS]] = [
                self._address(array.astype(np.uint32, copy=False))
                for array in (*bounds, own.hashes, own.spelling_bounds)
            ]
            row[decode.HIGH_WIDTH], row[decode.TERMS] = highs.itemsize, len(own.hashes)
            row[decode.CHUNKS], row[decode.SHORT] = segment.chunks, segment.longest_short
        rows[1:, decode.BASE] = rows[:-1, decode.CHUNKS].cumsum()
        rows[1:, decode.FIRST_TERM] = rows[:-1, decode.TERMS].cumsum()
        return rows

    def _address(self, array: Array) -> int:
        self._held.append(array)
        return array.ctypes.data

    def frequencies(self, asked: Sequence[str], bits: Integers | None) -> list[list[int]]:
        """The terms' dfs, and how many chunks hold each more than once."""
        found = np.zeros((2, len(asked)), np.int64)
        self.check(decode.count_postings(self.rows, *spelled(asked), ALL if bits is None else bits, found))
        counted: list[list[int]] = found.tolist()
        return counted

    def check(self, fault: int) -> None:
        """A kernel returns 0, or the place from 1 of a segment whose postings made no sense."""
        if fault:
            raise self.segments[fault - 1].damaged("its postings do not agree with its other arrays")

    @cached_property
    def words(self) -> tuple[list[Words], Array]:
        """Each segment's words; and a row for each, of its first chunk, its sequences' address and their bounds'."""
        words = [segment.words() for segment in self.segments]
        bases = accumulate((segment.chunks for segment in self.segments), initial=0)
        rows = [
            (base, self._address(own.sequences), self._address(own.bounds.astype(np.uint32, copy=False)))
            for base, own in zip(bases, words, strict=False)
        ]
        return words, np.array(rows, np.int64)

    @cached_property
    def joined(self) -> JoinedTerms:
        return JoinedTerms(*terms.join_terms(self.rows))
