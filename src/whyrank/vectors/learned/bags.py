"""Texts as bags of tokens: a sparse matrix with a row for each text and a count in each token's column.

Columns ascend within a row, so a sum over a text's tokens has one order, whatever the order of its words.
"""

from array import array
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from whyrank.index.views.view import LocalView
from whyrank.scoring.arrays import Integers

Bags: TypeAlias = Any  # A `scipy.sparse.csr_array`.


class Texts(NamedTuple):
    """Bags, and the order of their tokens, from which training cuts its queries."""

    bags: Bags
    sequence: Integers  # Each token's column, text after text.
    bounds: Integers  # Of each text in the sequence.


def texts_of(texts: Iterable[Sequence[str]]) -> tuple[list[str], Texts]:
    """The texts' vocabulary, sorted, and the texts in its columns.

    >>> tokens, texts = texts_of([["b", "a", "b"], []])
    >>> tokens, texts.bags.toarray().tolist(), texts.sequence.tolist()
    (['a', 'b'], [[1.0, 2.0], [0.0, 0.0]], [1, 0, 1])
    """
    seen: dict[str, int] = {}
    columns, ends = array("i"), [0]
    for text in texts:
        columns.extend([seen.setdefault(token, len(seen)) for token in text])
        ends.append(len(columns))
    tokens, bounds = sorted(seen), np.array(ends)
    sequence = np.argsort(np.array([seen[token] for token in tokens], int)).astype(np.int32)[np.asarray(columns)]
    return tokens, Texts(counted(sequence, bounds, len(tokens)), sequence, bounds)


def counted(sequence: Integers, bounds: Integers, tokens: int) -> Bags:
    ones = np.ones(len(sequence), np.float32)
    bags = sparse.csr_array((ones, sequence.copy(), bounds.copy()), shape=(len(bounds) - 1, tokens))
    bags.sum_duplicates()  # In place, hence the copies. It also sorts each row.
    return bags


def chunk_bags(view: LocalView, numbers: Integers, columns: Mapping[str, int]) -> Bags:
    """A row for each of these chunks, read from the postings. Terms that have no column are left out."""
    row_of = np.full(view.snapshot.slots, -1, np.int32)
    row_of[numbers] = np.arange(len(numbers))
    found: list[tuple[Any, Any, Any]] = [(np.empty(0, np.float32), np.empty(0, np.int32), np.empty(0, np.int32))]
    for part, base in zip(view.snapshot.parts, view.snapshot.bases, strict=False):
        segment = part.segment
        of_terms = np.array([columns.get(term, -1) for term in segment.terms.all()], np.int32)
        across = of_terms.repeat(np.diff(segment.posting_bounds).astype(np.int64))
        chunks, tfs = segment.all_postings()
        down = row_of[base:][chunks]
        kept = (across >= 0) & (down >= 0)
        found.append((tfs[kept].astype(np.float32), down[kept], across[kept]))
    counts, down, across = map(np.concatenate, zip(*found, strict=True))
    bags = sparse.csr_array((counts, (down, across)), shape=(len(numbers), len(columns)))
    bags.sort_indices()
    return bags


def shares(bags: Bags, dtype: Any = np.float64) -> Bags:
    """Each count over its row's total, so that `shares(bags) @ table` holds each text's mean token vector."""
    counts = bags.data.astype(dtype)
    totals = np.asarray(bags.sum(axis=1), dtype).repeat(np.diff(bags.indptr))
    return sparse.csr_array((counts / np.maximum(totals, 1), bags.indices, bags.indptr), shape=bags.shape)
