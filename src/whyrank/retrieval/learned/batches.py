"""Mini-batches: labelled pairs, and pairs that the corpus makes by itself."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from whyrank.retrieval.learned.bags import Bags
from whyrank.retrieval.learned.objective import Batch
from whyrank.scoring.arrays import Integers

DOCUMENTS = 512  # In a batch. Each is a wrong answer to every query but its own.
_LABELLED = 64  # Pairs in a batch. The rest come from the corpus, which alone can teach words that no query has.
_QUERY_TOKENS = 12
_QUERY_SHARE = 0.3  # The most that a short document gives up.


def mini_batches(documents: Bags, queries: Bags, targets: Integers, random: np.random.Generator) -> Iterator[Batch]:
    """Without end. `targets` gives the row of each query's document."""
    readable = np.flatnonzero(np.diff(documents.indptr))
    for pairs, others in zip(
        _rounds(np.arange(len(targets)), _LABELLED, random), _rounds(readable, DOCUMENTS, random), strict=True
    ):
        answers, places = np.unique(targets[pairs], return_inverse=True)
        drawn, rests = split(documents[np.setdiff1d(others, answers)], random)
        texts = sparse.vstack([queries[pairs], drawn, documents[answers], rests], format="csr")
        yield Batch(texts, np.append(places, len(answers) + np.arange(drawn.shape[0])))


def _rounds(rows: Integers, size: int, random: np.random.Generator) -> Iterator[Integers]:
    """Every row once, in even parts of at most that size; then again in another order."""
    while True:
        yield from np.array_split(random.permutation(rows), max(1, -(-len(rows) // size)))


def split(documents: Bags, random: np.random.Generator) -> tuple[Bags, Bags]:
    """A few of each document's tokens, to stand for a query, and the rest, to stand for its answer.

    Occurrences are drawn, not terms. A word that a document repeats tends to land on both sides, which teaches
    matching; any other lands on one side only, which teaches what it goes with.
    """
    lengths = np.maximum(documents.sum(axis=1), 1)
    chances = np.minimum(_QUERY_TOKENS / lengths, _QUERY_SHARE).repeat(np.diff(documents.indptr))
    drawn = documents.copy()
    drawn.data[:] = random.binomial(documents.data.astype(np.int64), chances)
    drawn.eliminate_zeros()
    return drawn, documents - drawn
