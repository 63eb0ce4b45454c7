"""A segment's postings, and the plain way to make them. `inverter.py` holds the compiled way."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple
from zlib import crc32

import numpy as np

from whyrank import limits
from whyrank.index.strings import terminated
from whyrank.scoring.arrays import Integers
from whyrank.text.analyzers import Analyzer


class Postings(NamedTuple):
    """Terms stand in `term_order`. Term t's chunks and counts lie between `bounds[t]` and `bounds[t + 1]`."""

    terms: Integers  # UTF-8 bytes, with NUL after each term.
    hashes: Integers
    bounds: Integers
    chunks: Integers
    counts: Integers
    lengths: Integers  # Of each chunk, in terms.
    overlong: list[str]  # The tokens that were too long to be terms.


def term_hash(term: str) -> int:
    return crc32(term.encode())


def term_order(term: str) -> tuple[int, str]:
    """The same in every segment, so that a sum over a chunk's terms does not depend on the layout."""
    return term_hash(term), term


def invert_plainly(titles: Sequence[str], texts: Sequence[str], analyzer: Analyzer, title_weight: int) -> Postings:
    by_term: defaultdict[str, list[int]] = defaultdict(list)
    lengths = []
    overlong: set[str] = set()
    for chunk, (title, text) in enumerate(zip(titles, texts, strict=True)):
        tokens = analyzer.tokens(title) * title_weight + analyzer.tokens(text)
        if max(map(len, tokens), default=0) > limits.TERM_CHARACTERS:
            overlong.update(token for token in tokens if len(token) > limits.TERM_CHARACTERS)
        counts = Counter(chain.from_iterable(map(analyzer.token_terms, tokens)))
        lengths.append(counts.total())
        for term, count in counts.items():
            by_term[term] += (chunk, count)
    terms = sorted(by_term, key=term_order)
    pairs = np.fromiter(chain.from_iterable(map(by_term.__getitem__, terms)), np.uint32).reshape(-1, 2)
    return Postings(
        terms=np.frombuffer(terminated(terms), np.uint8),
        hashes=np.fromiter(map(term_hash, terms), np.uint32),
        bounds=np.cumsum([0, *(len(by_term[term]) // 2 for term in terms)]),
        chunks=pairs[:, 0],
        counts=pairs[:, 1],
        lengths=np.array(lengths, np.int64),
        overlong=sorted(overlong),
    )
