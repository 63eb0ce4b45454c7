"""A segment's words, and each chunk's words in order, which is what phrases are found in.

A word is a token as `text.phrases` gives it. Words are numbered from 1, commonest first, and a chunk is the numbers of
its words in LEB128: seven bits a byte, with the top bit set on all but a number's last byte. The lines of the lead come
first, each followed by 0. So a phrase is a run of bytes, and finding it needs no decoding.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrank.index.format.container import divides, string_bounds
from whyrank.scoring.arrays import Integers

_PADDING = 32  # The kernels read so many bytes at a time.
_SCANNED_LOOKUPS = 100  # Scanning the words so many times takes about as long as making a dictionary of them.


def encode_numbers(numbers: Integers) -> tuple[NDArray[np.uint8], Integers]:
    """The bytes, and where each number's end.

    >>> encode_numbers(np.array([5, 300]))[0].tolist()
    [5, 172, 2]
    """
    sizes = 1 + np.searchsorted(1 << np.arange(7, 36, 7), numbers, side="right")
    ends = np.cumsum(sizes)
    octets = np.empty(int(sizes.sum()), np.uint8)
    for place in range(int(sizes.max(initial=0))):
        some = np.flatnonzero(sizes > place)
        octets[ends[some] - sizes[some] + place] = (numbers[some] >> 7 * place & 127) | (sizes[some] > place + 1) << 7
    return octets, ends


def decode_numbers(octets: NDArray[np.uint8]) -> Integers:
    """
    >>> decode_numbers(np.array([5, 172, 2], np.uint8)).tolist()
    [5, 300]
    """
    lasts = np.flatnonzero(octets < 128)
    sizes, numbers = np.diff(lasts, prepend=-1), octets[lasts].astype(np.int64)
    for back in range(1, min(int(sizes.max(initial=0)), 5)):
        some = np.flatnonzero(sizes > back)
        numbers[some] = numbers[some] << 7 | octets[lasts[some] - back] & 127
    return numbers


class Words:
    """Raises ValueError if the arrays do not agree."""

    def __init__(
        self, spellings: NDArray[np.uint8], sequences: NDArray[np.uint8], bounds: Integers, chunks: int
    ) -> None:
        self.spellings, self.bounds = spellings, bounds
        self.sequences = np.append(sequences, np.zeros(_PADDING, np.uint8))[: len(sequences)]
        self._text = b"\0" + spellings.tobytes()
        self._text.decode()
        self._numbers: dict[str, int] | None = None
        self._lookups = 0
        ended = spellings.itemsize == sequences.itemsize == 1 and not self._text[-1] and sequences[-1:].sum() < 128
        if not (ended and divides(bounds, chunks, len(sequences))):
            raise ValueError("its words do not agree with their sequences")

    def all(self) -> list[str]:
        """Word n is at place n - 1."""
        return self._text.decode().split("\0")[1:-1]

    def __len__(self) -> int:
        return len(self.spelling_bounds) - 1

    @cached_property
    def spelling_bounds(self) -> Any:
        return string_bounds(self.spellings).data

    def number(self, word: str) -> int:
        """0 for a word that is not here."""
        if self._numbers is not None:
            return self._numbers.get(word, 0)
        self._lookups += 1
        if self._lookups > _SCANNED_LOOKUPS:
            self._numbers = {word: number for number, word in enumerate(self.all(), 1)}
        place = -1 if "\0" in word else self._text.find(b"\0%b\0" % word.encode(errors="surrogatepass"))
        return self._text.count(0, 0, place + 1)

    def of(self, chunk: int) -> Integers:
        """The numbers of one chunk's words."""
        return decode_numbers(self.sequences[self.bounds[chunk] : self.bounds[chunk + 1]])

    def holding(self, phrase: Sequence[str]) -> Integers:
        """The chunks that hold these words in a row, in ascending order."""
        numbers = np.array([self.number(word) for word in phrase], np.int64)
        if not (len(numbers) and numbers.all()):
            return np.empty(0, np.int64)
        octets, ends = encode_numbers(numbers)
        rarest = int(np.append(0, ends)[numbers.argmax()])
        text, spare = self.sequences, max(0, len(self.sequences) - len(octets) + 1)
        starts = np.flatnonzero(text[rarest : rarest + spare] == octets[rarest])
        for place, octet in enumerate(octets):
            starts = starts[text[starts + place] == octet]
        starts = starts[text[starts - 1] < 128]  # Not the tail of a longer number.
        chunks = self.bounds.searchsorted(starts.astype(self.bounds.dtype), side="right") - 1
        return np.unique(chunks[starts + len(octets) <= self.bounds[chunks + 1]])
