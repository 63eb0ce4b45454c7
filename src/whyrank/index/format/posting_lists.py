"""A segment's postings as they are stored: for each term, the chunks that hold it and its counts there.

Format 2 uses a code like Elias and Fano's. A chunk number is cut into its low byte and the rest, its high part. A short
list stores its high parts as they are; a long one stores the steps between them in unary, a one after so many zeros.
The counts, less one, follow in unary. A posting takes about a byte and a half.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrank.index.format.container import narrowed
from whyrank.scoring.arrays import Integers

Tables = Mapping[str, NDArray[Any]]

# A small segment, which the kernels seldom serve, is unpacked whole once its single lists have taken as long as that.
_KEPT_POSTINGS = 1_000_000
_POSTINGS_A_LIST = 400


def longest_short_list(chunks: int) -> int:
    """Up to this length, a byte for each high part takes less room than unary steps through all the chunks."""
    return (chunks >> 8) // 7


def pack_postings(bounds: Integers, chunks: Integers, counts: Integers, slots: int) -> dict[str, NDArray[Any]]:
    """The arrays of format 2. Term t's postings lie between `bounds[t]` and `bounds[t + 1]`."""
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


class PackedLists:
    """The postings of format 2. A method raises ValueError if the arrays do not agree."""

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


class RawLists:
    """The postings of format 1, which stores every chunk number and count whole."""

    def __init__(self, arrays: Tables, slots: int) -> None:
        self._arrays, self._slots = arrays, slots

    @cached_property
    def packed(self) -> PackedLists:
        """The kernels read only format 2."""
        return PackedLists(pack_postings(self._arrays["posting_bounds"], *self.all(), self._slots), self._slots)

    def of(self, term: int) -> tuple[Integers, Integers]:
        own = slice(*self._arrays["posting_bounds"][term : term + 2].tolist())
        return self._arrays["posting_chunks"][own], self._arrays["posting_counts"][own]

    def all(self) -> tuple[Integers, Integers]:
        return self._arrays["posting_chunks"], self._arrays["posting_counts"]
