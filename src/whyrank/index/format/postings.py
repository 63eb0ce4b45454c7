"""A segment's postings and words, and the plain way to make them. `inverter.py` holds the compiled way."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from whyrank import limits
from whyrank.index.format.container import pack_strings, terminated
from whyrank.index.format.posting_lists import pack_postings
from whyrank.index.format.sequences import encode_numbers
from whyrank.text.analyzers import Analyzer
from whyrank.text.phrases import as_words, tokens_in_order


class Postings(NamedTuple):
    arrays: dict[str, NDArray[Any]]  # By their names in docs/formats.md.
    overlong: list[str]  # The tokens that were too long to be terms.


def term_hash(term: str) -> int:
    return crc32(term.encode())


def term_order(term: str) -> tuple[int, str]:
    """The same in every segment, so that a sum over a chunk's terms does not depend on the layout."""
    return term_hash(term), term


class _Numbers(dict[str, int]):
    """Numbers words in the order first seen. The empty one, which ends a title, is 0."""

    def __missing__(self, word: str) -> int:
        number = self[word] = len(self)
        return number


class WordSequences:
    """Collects chunks' words, for the arrays that `sequences.Words` reads."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._numbers = _Numbers({"": 0})
        self._sequence: list[int] = []
        self._ends = [0]

    def add(self, title: list[str], text: list[str]) -> None:
        """One chunk's tokens."""
        words = as_words(self._analyzer, [*title, "", *text] if title else text)
        self._sequence += map(self._numbers.__getitem__, words)
        self._ends.append(len(self._sequence))

    def arrays(self) -> dict[str, NDArray[Any]]:
        sequence, words = np.array(self._sequence, np.int64), list(self._numbers)
        order = 1 + np.argsort(-np.bincount(sequence, minlength=1)[1:], kind="stable")
        numbers = np.zeros(len(words), np.int64)
        numbers[order] = np.arange(1, len(words))
        octets, ends = encode_numbers(numbers[sequence])
        spellings = np.frombuffer(terminated([words[word] for word in order.tolist()]), np.uint8)
        return {"words": spellings, "sequences": octets, "sequence_bounds": np.append(0, ends)[self._ends]}


def invert_plainly(titles: Sequence[str], texts: Sequence[str], analyzer: Analyzer, title_weight: int) -> Postings:
    by_term: defaultdict[str, list[int]] = defaultdict(list)
    lengths, sequences = [], WordSequences(analyzer)
    overlong: set[str] = set()
    for chunk, (title, text) in enumerate(zip(titles, texts, strict=True)):
        in_title = tokens_in_order(analyzer, title) if title and title_weight else []
        in_text = tokens_in_order(analyzer, text)
        sequences.add(in_title, in_text)
        tokens = in_title * title_weight + in_text
        if max(map(len, tokens), default=0) > limits.TERM_CHARACTERS:
            overlong.update(token for token in tokens if len(token) > limits.TERM_CHARACTERS)
        counts = Counter(chain.from_iterable(map(analyzer.token_terms, tokens)))
        lengths.append(counts.total())
        for term, count in counts.items():
            by_term[term] += (chunk, count)
    terms = sorted(by_term, key=term_order)
    pairs = np.fromiter(chain.from_iterable(map(by_term.__getitem__, terms)), np.uint32).reshape(-1, 2)
    bounds = np.cumsum([0, *(len(by_term[term]) // 2 for term in terms)])
    arrays = {
        **pack_strings("terms", np.frombuffer(terminated(terms), np.uint8)),
        "term_hashes": np.fromiter(map(term_hash, terms), np.uint32),
        **pack_postings(bounds, pairs[:, 0], pairs[:, 1], len(texts)),
        "chunk_lengths": np.array(lengths, np.int64),
        **sequences.arrays(),
    }
    return Postings(arrays, sorted(overlong))
