"""The compiled way to make postings. Kernels find and number the tokens; Python sees each distinct token once."""

import sys
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from whyrank import limits
from whyrank.index.format.container import pack_strings, string_bounds, terminated
from whyrank.index.format.posting_lists import longest_short_list
from whyrank.index.format.postings import Postings
from whyrank.scoring.arrays import Integers
from whyrank.scoring.kernels import scan
from whyrank.scoring.kernels.intern import intern, rehash
from whyrank.scoring.kernels.invert import count_terms, count_words, fill_postings, pack_lists, write_sequences
from whyrank.text import tokens as grammar
from whyrank.text.analyzers import Analyzer

# Numbers distinct byte strings in the order first seen, on the compiled path.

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


_RESERVED_TOKENS = 10_000_000  # Only the pages that are written cost memory, and the system gets them back.
_ANALYZED_TOKENS = 20_000  # So many new tokens are stemmed at a time.
_VOCABULARY_TOKENS = 250_000  # Past this the vocabulary starts afresh, so that memory does not grow with the corpus.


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


class _Vocabulary:
    """The tokens seen so far, and the terms of each. Arrays are replaced, never changed, so threads can share them."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self.tokens, self._terms = Numbering(), Numbering()
        self._analyzed_bytes = 0
        self.term_bounds: Integers = np.zeros(1, np.uint32)
        self.token_terms: Integers = np.zeros(0, np.uint32)
        self.spellings = self._terms.spellings
        self.spelling_bounds: Integers = np.zeros(1, np.int64)
        self.hashes: Integers = np.zeros(0, np.uint32)

    def analyze_new_tokens(self) -> list[str]:
        """Returns those that are too long."""
        new = self.tokens.spellings[self._analyzed_bytes :].tobytes().decode().split("\0")[:-1]
        self._analyzed_bytes = len(self.tokens.spellings)
        long = np.fromiter(map(len, new), np.int64, len(new)) > limits.TERM_CHARACTERS
        # Most tokens are plain words, with one term each, and are stemmed in one call.
        simple = np.fromiter(map(str.isalnum, new), bool, len(new)) & ~long
        simple &= ~np.fromiter(map(self._analyzer.stop_words.__contains__, new), bool, len(new))
        stems = self._analyzer.stems(list(compress(new, simple.tolist())))
        others = list(map(self._analyzer.terms_of, compress(new, (~simple).tolist())))
        numbers = self._number_terms([*stems, *chain.from_iterable(others)])
        counts = simple.astype(np.int64)
        counts[~simple] = np.fromiter(map(len, others), np.int64, len(others))
        in_order, of_simple = np.empty_like(numbers), np.repeat(simple, counts)
        in_order[of_simple], in_order[~of_simple] = numbers[: len(stems)], numbers[len(stems) :]
        self.term_bounds = np.append(self.term_bounds, (len(self.token_terms) + counts.cumsum()).astype(np.uint32))
        self.token_terms = np.append(self.token_terms, in_order)
        return [new[token] for token in np.flatnonzero(long)]

    def _number_terms(self, terms: list[str]) -> Integers:
        text = np.frombuffer(bytearray(terminated(terms) + bytes(PADDING)), np.uint8)
        bounds = string_bounds(text[:-PADDING])
        spans = np.column_stack([bounds[:-1], bounds[1:] - 1]).astype(np.uint32)
        numbers = self._terms.number(text, spans)
        known, self.spellings = len(self.spellings), self._terms.spellings
        new_bounds = known + string_bounds(self.spellings[known:])
        self.spelling_bounds = np.append(self.spelling_bounds, new_bounds[1:])
        self.hashes = np.append(self.hashes, scan.crc32(self.spellings, new_bounds))
        return numbers


class Inverter:
    """Takes the chunks of one segment after another. Only their tokens' numbers are kept, so text can stream."""

    def __init__(self, analyzer: Analyzer, title_weight: int) -> None:
        self._analyzer, self._title_weight = analyzer, title_weight
        self._classes = _character_classes()
        self._vocabulary = _Vocabulary(analyzer)
        self._start_segment()

    def _start_segment(self) -> None:
        self._tokens, self._count = np.empty(_RESERVED_TOKENS, np.uint32), 0
        self._overlong: list[str] = []
        self._token_counts: list[Integers] = []  # Two for each chunk: of its title, and of its text.

    def add(self, titles: Sequence[str], texts: Sequence[str]) -> None:
        titled = self._title_weight and any(titles)
        # The scanner lowers ASCII itself, away from the GIL.
        encoded = [
            (text if text.isascii() else self._analyzer.fold(text)).encode()
            for text in (chain.from_iterable(zip(titles, texts, strict=True)) if titled else texts)
        ]
        ends = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1)
        ends = ends if titled else np.append(0, ends).repeat(2)[1:-1]
        text = scan.lower_ascii(np.frombuffer(b" ".join([*encoded, bytes(PADDING)]), np.uint8))
        spans, token_counts = np.empty((len(text), 2), np.uint32), np.empty(len(ends), np.int64)
        count = scan.scan(text, ends, self._classes, spans, token_counts)
        known, end = self._vocabulary, self._count + count
        if end > len(self._tokens):
            self._tokens = np.resize(self._tokens, 2 * end)
        self._tokens[self._count : end], self._count = known.tokens.number(text, spans[:count]), end
        self._token_counts.append(token_counts)
        if len(known.tokens) - len(known.term_bounds) >= _ANALYZED_TOKENS:
            self._overlong += known.analyze_new_tokens()

    def finisher(self) -> Callable[[], Postings]:
        """Ends a segment. The function that makes its postings may run on another thread, beside the next segment."""
        known = self._vocabulary
        overlong = self._overlong + known.analyze_new_tokens()
        tokens, token_counts = self._tokens[: self._count], np.concatenate(self._token_counts)
        self._start_segment()
        if len(known.tokens) > _VOCABULARY_TOKENS:
            self._vocabulary = _Vocabulary(self._analyzer)
        terms = _Terms(known.term_bounds, known.token_terms, known.spellings, known.spelling_bounds, known.hashes)
        spelled, title_weight = known.tokens.spellings, self._title_weight

        def finish() -> Postings:
            arrays = _term_arrays(tokens, token_counts, terms, title_weight)
            return Postings(arrays | _word_arrays(tokens, token_counts, spelled), overlong)

        return finish


class _Terms(NamedTuple):
    """Token t gives the terms `of_tokens[bounds[t]:bounds[t + 1]]`."""

    bounds: Integers
    of_tokens: Integers
    spellings: Integers
    spelling_bounds: Integers
    hashes: Integers


def _word_arrays(tokens: Integers, token_counts: Integers, spelled: Integers) -> dict[str, Integers]:
    bounds = string_bounds(spelled)
    seen, numbers = count_words(tokens, len(bounds) - 1)
    words = seen[np.argsort(-numbers[seen].astype(np.int64), kind="stable")].astype(np.int64)
    numbers[words] = np.arange(1, len(words) + 1)
    sequences, sequence_bounds = write_sequences(tokens, token_counts, numbers)
    return {
        "words": scan.gather(spelled, bounds, words),
        "sequences": sequences,
        "sequence_bounds": sequence_bounds,
    }


def _term_arrays(tokens: Integers, token_counts: Integers, known: _Terms, title_weight: int) -> dict[str, Integers]:
    stream = (tokens, token_counts, title_weight, known.bounds, known.of_tokens)
    cursors, lengths = count_terms(*stream, len(known.hashes))
    terms = _in_term_order(np.flatnonzero(cursors[:, 0]), known.hashes, known.spellings, known.spelling_bounds)
    bounds = np.append(0, np.cumsum(cursors[terms, 0], dtype=np.int64))
    cursors[terms, 0], cursors[:, 1] = bounds[:-1], 0
    pairs = np.zeros((bounds[-1], 2), np.uint32)
    fill_postings(*stream, cursors, pairs)
    packed = pack_lists(bounds, pairs, longest_short_list(len(lengths)))
    return {
        **pack_strings("terms", scan.gather(known.spellings, known.spelling_bounds, terms)),
        "term_hashes": known.hashes[terms],
        "posting_bounds": bounds,
        **dict(zip(("posting_lows", "posting_highs", "posting_bits", "posting_bit_bounds"), packed, strict=True)),
        "chunk_lengths": lengths,
    }


def _in_term_order(terms: Integers, hashes: Integers, spelled: Integers, bounds: Integers) -> Integers:
    """The same as sorting by `postings.term_order`."""
    keys = np.sort(hashes[terms].astype(np.uint64) << np.uint64(32) | terms.astype(np.uint64))
    terms = np.asarray(keys & np.uint64(0xFFFFFFFF), np.int64)
    same = np.flatnonzero(hashes[terms[1:]] == hashes[terms[:-1]])
    colliding = np.union1d(same, same + 1)
    terms[colliding] = sorted(terms[colliding], key=lambda t: (hashes[t], spelled[bounds[t] : bounds[t + 1]].tobytes()))
    return terms
