"""A segment's terms, and for each the chunks that hold it and its counts there.

The code is like Elias and Fano's. A chunk number is cut into its low byte and the rest, its high part. A short list
stores its high parts as they are; a long one stores the steps between them in unary, a one after so many zeros. The
counts, less one, follow in unary. A posting takes about a byte and a half.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import Any, Protocol
from weakref import proxy
from zlib import crc32

import msgspec
import numpy as np
import zstandard
from numpy.typing import NDArray

from whyrank.errors import StorageError
from whyrank.index.format.container import Arrays, Strings, narrowed
from whyrank.scoring.arrays import Integers

Tables = Mapping[str, NDArray[Any]]

# A small segment, which the kernels seldom serve, is unpacked whole once its single lists have taken as long as that.
_KEPT_POSTINGS = 1_000_000
_POSTINGS_A_LIST = 400
_DECODED_LISTS = 64


def term_hash(term: str) -> int:
    """Terms stand in order of hash and spelling, so a sum over a chunk's terms does not depend on the layout."""
    return crc32(term.encode())


def damaged(file: object, fault: object) -> StorageError:
    return StorageError(
        f"{file} is damaged: {fault}. Restore the index from a backup, "
        "or build it again with: whyrank index SOURCE --out INDEX --rebuild"
    )


def longest_short_list(chunks: int) -> int:
    """Up to this length, a byte for each high part takes less room than unary steps through all the chunks."""
    return (chunks >> 8) // 7


def pack_postings(bounds: Integers, chunks: Integers, counts: Integers, slots: int) -> dict[str, NDArray[Any]]:
    """Term t's postings lie between `bounds[t]` and `bounds[t + 1]`."""
    bounds, highs = bounds.astype(np.int64), chunks.astype(np.int64) >> 8
    dfs = np.diff(bounds)
    in_long, step_places, count_places, unary_bounds = _unary_places(bounds, longest_short_list(slots))
    steps = np.diff(highs, prepend=0)
    steps[bounds[:-1]] = highs[bounds[:-1]]
    widths = np.empty(unary_bounds[-1], np.int64)
    widths[step_places], widths[count_places] = steps[in_long] + 1, counts
    ends = np.append(0, np.cumsum(widths))
    bits = np.zeros(ends[-1], bool)
    bits[ends[1:] - 1] = True
    return {
        "posting_bounds": np.append(0, np.cumsum(dfs)),
        "posting_lows": chunks.astype(np.uint8),
        "posting_highs": narrowed(highs[~in_long]),
        "posting_bits": np.packbits(bits, bitorder="little"),
        "posting_bit_bounds": ends[unary_bounds],
    }


def _unary_places(bounds: Integers, longest_short: int) -> tuple[Any, Integers, Integers, Integers]:
    """Which postings are in long lists; where their steps and all counts stand among the unary numbers, and terms."""
    dfs = np.diff(bounds)
    long = dfs > longest_short
    steps_before = np.append(0, np.cumsum(dfs * long))
    count_places = np.arange(bounds[-1]) + steps_before[1:].repeat(dfs)
    step_places = np.arange(steps_before[-1]) + bounds[:-1][long].repeat(dfs[long])
    return long.repeat(dfs), step_places, count_places, bounds + steps_before


class Lists(Protocol):
    @property
    def packed(self) -> "PackedLists":
        """As the kernels read them."""

    def of(self, term: int) -> tuple[Integers, Integers]: ...

    def all(self) -> tuple[Integers, Integers]: ...


class PackedLists:
    """A method raises ValueError if the arrays do not agree."""

    def __init__(self, arrays: Tables, slots: int) -> None:
        self._arrays, self._slots = arrays, slots
        self._longest_short = longest_short_list(slots)
        self._asked = 0
        self._whole: tuple[Integers, Integers] | None = None

    @property
    def packed(self) -> "PackedLists":
        return self

    @cached_property
    def tables(self) -> tuple[NDArray[Any], ...]:
        """The low bytes, the short lists' high parts and the bits; then the bounds that divide each of them."""
        arrays = self._arrays
        bounds = arrays["posting_bounds"]
        high_bounds = np.zeros_like(bounds)
        dfs = np.diff(bounds)
        np.cumsum(dfs * (dfs <= self._longest_short), dtype=bounds.dtype, out=high_bounds[1:])
        lows, highs, bits = arrays["posting_lows"], arrays["posting_highs"], arrays["posting_bits"]
        return lows, highs, bits, bounds, high_bounds, arrays["posting_bit_bounds"]

    def of(self, term: int) -> tuple[Integers, Integers]:
        """One term's chunks and counts."""
        lows, highs, bits, bounds, high_bounds, bit_bounds = self.tables
        start, end = bounds[term : term + 2].tolist()
        self._asked += 1
        if self._whole is None and len(lows) <= min(_KEPT_POSTINGS, self._asked * _POSTINGS_A_LIST):
            self._whole = self.all()
        if self._whole:
            return self._whole[0][start:end], self._whole[1][start:end]
        first, last = bit_bounds[term : term + 2].tolist()
        own = np.unpackbits(bits[first >> 3 : (last + 7) >> 3], bitorder="little")[first & 7 :][: last - first]
        ones, df = own.view(bool).nonzero()[0], end - start
        if len(ones) != df * (1 + (df > self._longest_short)):
            raise ValueError("its postings do not agree with their counts")
        counts = ones + 1
        counts[1:] -= counts[:-1]
        if df > self._longest_short:
            high = ones[:df] - np.arange(df)
        else:
            high = highs[high_bounds[term] : high_bounds[term + 1]].astype(np.int64)
        return self._checked(high << 8 | lows[start:end]), counts[-df:]

    def all(self) -> tuple[Integers, Integers]:
        """Every term's chunks and counts, end to end."""
        lows, highs, bits, bounds, _, bit_bounds = self.tables
        bounds = bounds.astype(np.int64)
        in_long, step_places, count_places, unary_bounds = _unary_places(bounds, self._longest_short)
        ends = np.append(0, np.unpackbits(bits, bitorder="little").view(bool).nonzero()[0] + 1)
        if len(ends) != unary_bounds[-1] + 1 or not np.array_equal(ends[unary_bounds], bit_bounds):
            raise ValueError("its postings do not agree with their counts")
        zeros = ends - np.arange(len(ends))
        high, dfs = np.empty(len(lows), np.int64), np.diff(bounds)
        long = dfs > self._longest_short
        high[in_long] = zeros[step_places + 1] - zeros[unary_bounds[:-1][long]].repeat(dfs[long])
        high[~in_long] = highs
        return narrowed(self._checked(high << 8 | lows)), narrowed(np.diff(ends)[count_places])

    def _checked(self, chunks: Integers) -> Integers:
        if chunks.max(initial=-1) >= self._slots or chunks.min(initial=0) < 0:
            raise ValueError("a posting names a chunk that does not exist")
        return chunks


class Postings:
    """Those of a segment's whole chunks, or of one field of their leads."""

    def __init__(self, arrays: Arrays, file: object) -> None:
        self.arrays, self.file = arrays, file
        self.chunks = arrays.entries["chunk_lengths"].count
        self.lists: Lists = PackedLists(arrays, self.chunks)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Report arrays that make no sense as damage to this file."""
        try:
            yield
        except (ValueError, LookupError, RecursionError, msgspec.MsgspecError, zstandard.ZstdError) as error:
            raise damaged(self.file, error) from error

    @cached_property
    def terms(self) -> Strings:
        return Strings(self.arrays, "terms")

    @property
    def hashes(self) -> Integers:
        return self.arrays["term_hashes"]

    @property
    def lengths(self) -> Integers:
        return self.arrays["chunk_lengths"]

    @property
    def posting_bounds(self) -> Integers:
        return self.arrays["posting_bounds"]

    def term_place(self, term: str, hashed: int) -> int | None:
        hashes = self._hashes
        place = bisect_left(hashes, hashed)
        while place < len(hashes) and hashes[place] == hashed:
            if self.terms[place] == term:
                return place
            place += 1
        return None

    @cached_property
    def _hashes(self) -> memoryview:
        return self.hashes.data

    def df(self, term: str, hashed: int) -> int:
        """Deleted documents count too."""
        place, bounds = self.term_place(term, hashed), self.posting_bounds
        return 0 if place is None else bounds.item(place + 1) - bounds.item(place)

    def postings(self, term: str, hashed: int) -> tuple[Integers, Integers] | None:
        """The chunks that hold a term, ascending, and its counts there."""
        place = self.term_place(term, hashed)
        if place is None:
            return None
        with self.reading():
            return self.lists.of(place)

    def all_postings(self) -> tuple[Integers, Integers]:
        """Every term's chunks and counts, which `posting_bounds` divides. They are decoded at each call."""
        with self.reading():
            return self.lists.all()

    def count(self, term: str, hashed: int, chunk: int) -> int:
        chunks, counts = self._list(term, hashed)
        place = bisect_left(chunks, chunk)
        return counts[place] if place < len(chunks) and chunks[place] == chunk else 0

    @cached_property
    def _list(self) -> Callable[[str, int], tuple[Sequence[int], Sequence[int]]]:
        """Explaining a ranking asks for the same few terms at every hit."""
        own = proxy(self)

        def decoded(term: str, hashed: int) -> tuple[Sequence[int], Sequence[int]]:
            found = own.postings(term, hashed)
            return (found[0].astype(np.uint32).data, found[1].astype(np.uint32).data) if found else ((), ())

        return lru_cache(_DECODED_LISTS)(decoded)
