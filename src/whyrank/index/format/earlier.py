"""Reads what only the segments of earlier formats hold, and makes up for what they lack.

Format 1 stores every chunk number and count whole, and no words. Format 2 is format 3 without leads.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

import numpy as np

from whyrank.index.format.container import divides, terminated
from whyrank.index.format.postings import PackedLists, Tables, pack_postings
from whyrank.index.format.sequences import Words, encode_numbers
from whyrank.index.settings import Settings
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.arrays import Integers
from whyrank.text.phrases import phrase_tokens


class RawLists:
    """The postings of format 1."""

    def __init__(self, arrays: Tables, slots: int) -> None:
        self._arrays, self._slots = arrays, slots

    @cached_property
    def packed(self) -> PackedLists:
        return PackedLists(pack_postings(self._arrays["posting_bounds"], *self.all(), self._slots), self._slots)

    def of(self, term: int) -> tuple[Integers, Integers]:
        own = slice(*self._arrays["posting_bounds"][term : term + 2].tolist())
        return self._arrays["posting_chunks"][own], self._arrays["posting_counts"][own]

    def all(self) -> tuple[Integers, Integers]:
        return self._arrays["posting_chunks"], self._arrays["posting_counts"]

    def agree(self, terms: int) -> bool:
        chunks, counts = self.all()
        in_range = not len(chunks) or int(chunks.max()) < self._slots
        counted = len(counts) == len(chunks) and counts.itemsize <= 4 and counts.min(initial=1) > 0
        return bool(divides(self._arrays["posting_bounds"], terms, len(chunks)) and in_range and counted)


def words_from_text(documents: Iterable[tuple[Document, Sequence[Span]]], settings: Settings) -> Words:
    """The words of a segment of format 1, from each of its documents and their chunks."""
    numbers, sequence, sizes = {"": 0}, list[int](), []
    for document, spans in documents:
        title = phrase_tokens(settings.analyzer, document.title) if settings.title_weight else ()
        for start, end in spans:
            words = (*title, *[""] * bool(title), *phrase_tokens(settings.analyzer, document.text[start:end]))
            sequence += [numbers.setdefault(word, len(numbers)) for word in words]
            sizes.append(len(words))
    octets, ends = encode_numbers(np.array(sequence, np.int64))
    spellings = np.frombuffer(terminated([*numbers][1:]), np.uint8)
    return Words(spellings, octets, np.append(0, ends)[[*accumulate(sizes, initial=0)]], len(sizes))
