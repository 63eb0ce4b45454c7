"""Numbers distinct byte strings in the order first seen, on the compiled path."""

import numpy as np

from whyrank.scoring.arrays import Integers
from whyrank.scoring.kernels.intern import intern, rehash

PADDING = 8  # Spare bytes that must follow the text, since the kernel reads 8 at a time.


class Numbering:
    def __init__(self) -> None:
        self._slots = np.zeros((1 << 16, 2), np.uint64)
        self._spellings = np.empty(1 << 20, np.uint8)
        self._used = np.zeros(2, np.int64)

    def __len__(self) -> int:
        return int(self._used[0])

    @property
    def spellings(self) -> Integers:
        """Every string so far, each followed by NUL."""
        return self._spellings[: self._used[1]]

    def number(self, text: Integers, spans: Integers) -> Integers:
        octets = np.ndarray(len(text) - PADDING + 1, "<u8", text, strides=(1,))
        numbers = np.empty(len(spans), np.uint32)
        done = 0
        while done < len(spans):
            done += intern(text, octets, spans[done:], numbers[done:], self._slots, self._spellings, self._used)
            if done < len(spans):
                self._grow()
        return numbers

    def _grow(self) -> None:
        if 2 * len(self) >= len(self._slots):
            slots, self._slots = self._slots, np.zeros((2 * len(self._slots), 2), np.uint64)
            rehash(slots, self._slots)
        else:
            self._spellings = np.resize(self._spellings, 2 * len(self._spellings))
