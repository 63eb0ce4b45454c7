"""The compiled way to make postings. Kernels find and number the tokens; Python sees each distinct token once."""

import sys
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain, compress
from typing import NamedTuple

import numpy as np

from whyrank import limits
from whyrank.index.numbering import PADDING, Numbering
from whyrank.index.postings import Postings
from whyrank.index.strings import string_bounds, terminated
from whyrank.scoring.arrays import Integers
from whyrank.scoring.kernels import scan, spellings
from whyrank.scoring.kernels.invert import count_terms, fill_postings
from whyrank.text import tokens as grammar
from whyrank.text.analyzers import Analyzer

_VOCABULARY_TOKENS = 1_000_000  # Past this the vocabulary starts afresh, so that memory does not grow with the corpus.


class Folded(NamedTuple):
    """Some chunks, ready for the scanner: folded, in UTF-8, each followed by a space."""

    text: bytes
    ends: Integers


def fold_chunks(titles: Sequence[str], texts: Sequence[str], analyzer: Analyzer, title_weight: int) -> Folded:
    if title_weight and any(titles):
        texts = [f"{title}\n" * title_weight + text for title, text in zip(titles, texts, strict=True)]
    # The scanner lowers ASCII itself, away from the GIL.
    encoded = [(text if text.isascii() else analyzer.fold(text)).encode() for text in texts]
    ends = np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)) + 1)
    return Folded(b" ".join([*encoded, bytes(PADDING)]), ends)


@cache
def _character_classes() -> Integers:
    points = np.arange(sys.maxunicode + 1, dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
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
    """The tokens seen so far, and the terms of each. Arrays are replaced, never changed, so readers need no lock."""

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
        self.hashes = np.append(self.hashes, spellings.crc32(self.spellings, new_bounds))
        return numbers


class Inverter:
    """Serves all the segments of one build, from any number of threads."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._classes = _character_classes()
        self._vocabulary = _Vocabulary(analyzer)
        self._lock = threading.Lock()

    def invert(self, batches: Iterable[Folded]) -> Postings:
        with self._lock:
            if len(self._vocabulary.tokens) > _VOCABULARY_TOKENS:
                self._vocabulary = _Vocabulary(self._analyzer)
            known = self._vocabulary
            tokens, token_counts = map(np.concatenate, zip(*map(self._number_tokens, batches), strict=True))
            overlong = known.analyze_new_tokens()
            stream = (tokens, token_counts, known.term_bounds, known.token_terms)
            spelled, hashes = (known.spellings, known.spelling_bounds), known.hashes
        dfs, lengths = count_terms(*stream, len(hashes))
        terms = _in_term_order(np.flatnonzero(dfs), hashes, *spelled)
        bounds = np.append(0, np.cumsum(dfs[terms], dtype=np.int64))
        cursors = np.zeros((len(hashes), 2), np.uint32)
        cursors[terms, 0] = bounds[:-1]
        pairs = np.zeros((bounds[-1], 2), np.uint32)
        fill_postings(*stream, cursors, pairs)
        return Postings(
            spellings.gather(*spelled, terms), hashes[terms], bounds, pairs[:, 0], pairs[:, 1], lengths, overlong
        )

    def _number_tokens(self, batch: Folded) -> tuple[Integers, Integers]:
        text = scan.lower_ascii(np.frombuffer(batch.text, np.uint8))
        spans = np.empty((len(text), 2), np.uint32)
        token_counts = np.empty(len(batch.ends), np.int64)
        count = scan.scan(text, batch.ends, self._classes, spans, token_counts)
        return self._vocabulary.tokens.number(text, spans[:count]), token_counts


def _in_term_order(terms: Integers, hashes: Integers, spelled: Integers, bounds: Integers) -> Integers:
    """The twin of sorting by `postings.term_order`."""
    keys = np.sort(hashes[terms].astype(np.uint64) << np.uint64(32) | terms.astype(np.uint64))
    terms = np.asarray(keys & np.uint64(0xFFFFFFFF), np.int64)
    same = np.flatnonzero(hashes[terms[1:]] == hashes[terms[:-1]])
    colliding = np.union1d(same, same + 1)
    terms[colliding] = sorted(terms[colliding], key=lambda t: (hashes[t], spelled[bounds[t] : bounds[t + 1]].tobytes()))
    return terms
