"""Mini-batches: labelled pairs, and pairs that the corpus makes by itself."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from whyrank.retrieval.learned.bags import Bags, Texts, counted
from whyrank.retrieval.learned.objective import Batch
from whyrank.scoring.arrays import Integers

DOCUMENTS = 512  # In a batch. Each is a wrong answer to every query but its own.
_LABELLED = 64  # Pairs in a batch. The rest come from the corpus, which alone can teach words that no query has.
_QUERY_TOKENS = 10
_QUERY_SHARE = 0.3  # The most that a short document gives up.
_OPENINGS = 0.3  # The share of queries that are cut from the start, where a text tends to name its subject.


def mini_batches(texts: Texts, targets: Integers, random: np.random.Generator) -> Iterator[Batch]:
    """Without end. The texts are a query for each target, and then the documents, whose places the targets give."""
    bags, first = texts.bags, len(targets)
    readable = np.flatnonzero(np.diff(texts.bounds[first:]))
    for pairs, others in zip(
        _rounds(np.arange(first), _LABELLED, random), _rounds(readable, DOCUMENTS, random), strict=True
    ):
        answers, places = np.unique(targets[pairs], return_inverse=True)
        spans, rests = split(texts, first + np.setdiff1d(others, answers), random)
        stacked = sparse.vstack([bags[pairs], spans, bags[first + answers], rests], format="csr")
        yield Batch(stacked, np.append(places, len(answers) + np.arange(spans.shape[0])))


def _rounds(rows: Integers, size: int, random: np.random.Generator) -> Iterator[Integers]:
    """Every row once, in even parts of at most that size; then again in another order."""
    while True:
        yield from np.array_split(random.permutation(rows), max(1, -(-len(rows) // size)))


def split(texts: Texts, rows: Integers, random: np.random.Generator) -> tuple[Bags, Bags]:
    """A span of each of these texts, to stand for a query, and the rest, to stand for its answer. Neither is empty.

    A word that a text repeats tends to land on both sides, which teaches matching; any other lands on one side only,
    which teaches what it goes with. A text of one token is both its query and its answer.
    """
    lengths = texts.bounds[rows + 1] - texts.bounds[rows]
    sizes = np.clip((_QUERY_SHARE * lengths).astype(int), 1, _QUERY_TOKENS)
    offsets = np.where(random.random(len(rows)) < _OPENINGS, 0, random.integers(0, lengths - sizes + 1))
    bounds = np.append(0, np.cumsum(sizes))
    places = np.arange(bounds[-1]) + (texts.bounds[rows] + offsets - bounds[:-1]).repeat(sizes)
    spans = counted(texts.sequence[places], bounds, texts.bags.shape[1])
    return spans, texts.bags[rows] - spans.multiply((lengths > 1)[:, None])
