"""The compiled way to make postings: kernels find, number and count the tokens. It writes the plain way's bytes."""

import string
import sys
from collections.abc import Sequence
from functools import cache

import numpy as np

from whyrank.index.format.container import string_bounds, terminated
from whyrank.index.format.postings import longest_short_list
from whyrank.index.write.inverter import Arrays, Inverter, Numbering, Ragged
from whyrank.scoring.arrays import Integers
from whyrank.scoring.kernels import invert, scan
from whyrank.scoring.kernels.intern import intern, rehash
from whyrank.text import tokens as grammar
from whyrank.text.analyzers import auto

_PADDING = 8  # Spare bytes that must follow the text, since the kernel reads 8 at a time.


class _Interning(Numbering):
    def __init__(self) -> None:
        self._slots = np.zeros((1 << 16, 2), np.uint64)
        self._spellings = np.empty(1 << 20, np.uint8)
        self._used = np.zeros(2, np.int64)

    def __len__(self) -> int:
        return int(self._used[0])

    @property
    def spellings(self) -> Integers:
        return self._spellings[: self._used[1]]

    def number(self, strings: Sequence[str]) -> Integers:
        text = np.frombuffer(bytearray(terminated(strings) + bytes(_PADDING)), np.uint8)
        bounds = string_bounds(text[:-_PADDING])
        return self.number_spans(text, np.column_stack([bounds[:-1], bounds[1:] - 1]).astype(np.uint32))

    def number_spans(self, text: Integers, spans: Integers) -> Integers:
        octets = np.ndarray(len(text) - _PADDING + 1, "<u8", text, strides=(1,))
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


@cache
def _character_classes() -> Integers:
    points = str(np.arange(sys.maxunicode + 1, dtype="<u4").data, "utf-32-le", "surrogatepass")
    classes = np.full(len(points), scan.OTHER, np.uint8)
    for pattern, kind in [
        (grammar.LETTER, scan.LETTER),
        (grammar.MARK, scan.MARK),
        (grammar.UNSPACED, scan.UNSPACED),
        (grammar.HAN, scan.HAN),
    ]:
        for run in grammar.unicode_pattern(f"{pattern}+").finditer(points):
            classes[run.start() : run.end()] = kind
    return classes


@cache
def _byte_bits(keeps_case: bool) -> Integers:
    bits = np.zeros(256, np.uint8)
    for characters, bit in [
        (string.digits, scan.DIGIT),
        (string.ascii_letters, scan.ALPHA),
        (auto.SIGNS, scan.SIGN),
        (f"{string.digits}{string.ascii_letters}{auto.SIGNS})]", scan.BEFORE_SIGN),
        (auto.SYMBOLS, scan.SYMBOL),
        (auto.OPERATORS, scan.OPERATOR),
        (string.digits + string.ascii_letters + string.punctuation.replace("`", ""), scan.VISIBLE),
    ]:
        bits[list(characters.encode())] |= bit
    return bits if keeps_case else bits[:0]


class CompiledInverter(Inverter):
    """Only for an analyzer that is `general`."""

    numbering = _Interning
    tokens: _Interning

    def scan(self, lines: Sequence[str]) -> tuple[Integers, Integers]:
        fold, keeps_case = self.settings.analyzer.fold, self.settings.analyzer.keeps_case
        encoded = [(line if line.isascii() else fold(line)).encode() for line in lines]
        ends = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1)
        text = np.frombuffer(bytearray(b" ").join([*encoded, b" " * _PADDING]), np.uint8)
        text = text if keeps_case else scan.lower_ascii(text)
        spans, sizes = np.empty((len(text), 2), np.uint32), np.empty(len(ends), np.int64)
        count = scan.scan(text, ends, _character_classes(), _byte_bits(keeps_case), spans, sizes)
        return self.tokens.number_spans(text, spans[:count]), sizes

    def count(self, numbers: Integers, limit: int) -> tuple[Integers, Integers]:
        return invert.count_numbers(numbers, limit)

    def gather(self, octets: Ragged, rows: Integers) -> Integers:
        return invert.gather(*octets, rows.astype(np.uint32, copy=False))

    def running_sizes(self, rows: Ragged, lines: Ragged) -> Integers:
        return invert.running_sizes(rows.bounds, *lines)

    def hashes(self, terms: Ragged) -> Integers:
        return invert.crc32(*terms)

    def invert(
        self, lines: Ragged, rows: Integers, owners: Integers, chunks: int, terms: Ragged, order: Integers
    ) -> tuple[Integers, Arrays]:
        stream = (*lines, rows, owners, terms.values, terms.bounds.astype(np.uint32))
        cursors, lengths = invert.count_terms(*stream, len(order), chunks)
        held = order[cursors[order, 0] > 0]
        bounds = np.append(0, np.cumsum(cursors[held, 0], dtype=np.int64))
        cursors[held, 0], cursors[:, 1] = bounds[:-1], 0
        pairs = np.zeros((bounds[-1], 2), np.uint32)
        invert.fill_postings(*stream, cursors, pairs)
        names = ("posting_lows", "posting_highs", "posting_bits", "posting_bit_bounds")
        packed = dict(zip(names, invert.pack_lists(bounds, pairs, longest_short_list(chunks)), strict=True))
        return held, packed | {"posting_bounds": bounds, "chunk_lengths": lengths}
