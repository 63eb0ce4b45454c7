"""What training minimises: the mean cross-entropy of a softmax over each query's scores."""

from typing import NamedTuple

import numpy as np

from whyrank.retrieval.learned.bags import Bags, shares
from whyrank.retrieval.vectors.exact import Vectors, divisors
from whyrank.scoring.arrays import Integers


class Batch(NamedTuple):
    """The first rows of `texts` are queries, one for each target. The rest are the documents that they choose among."""

    texts: Bags
    targets: Integers  # For each query, the place of its document among the documents.


def loss_and_gradient(table: Vectors, batch: Batch, *, sharpness: float | None = None) -> tuple[float, Vectors]:
    """A score is the dot product of two means or, given a sharpness, that many times their cosine.

    With a table of zeros every document is as good as the next, and the loss is ln(documents):

    >>> from whyrank.retrieval.learned.bags import texts_of
    >>> batch = Batch(texts_of([["a"], ["a"], ["b"]])[1].bags, targets=np.array([0]))
    >>> round(loss_and_gradient(np.zeros((2, 4)), batch)[0], 6)
    0.693147
    """
    pairs = len(batch.targets)
    weights = shares(batch.texts, table.dtype)
    means = weights @ table
    if sharpness:
        lengths = divisors(means)
        means /= lengths
    queries, documents = means[:pairs], means[pairs:]
    loss, by_score = _cross_entropy((queries * (sharpness or 1)) @ documents.T, batch.targets)
    by_mean = np.concatenate([by_score @ documents, by_score.T @ queries])
    if sharpness:
        by_mean = sharpness * (by_mean - means * (by_mean * means).sum(axis=1, keepdims=True)) / lengths
    # One product over both kinds of row: a token's gradients from the query and the document side add up here.
    return loss, weights.T @ by_mean


def _cross_entropy(scores: Vectors, targets: Integers) -> tuple[float, Vectors]:
    """The mean over the rows, and its gradient by each score."""
    right = np.arange(len(targets)), targets
    shifted = scores - scores.max(axis=1, keepdims=True)
    # The floor keeps clear of subnormal numbers, which are slow, and is too low to show in a sum that holds a 1.
    softmax = np.exp(np.maximum(shifted, -50))
    totals = softmax.sum(axis=1)
    loss = float(np.mean(np.log(totals) - shifted[right], dtype=np.float64))
    softmax /= totals[:, None] * len(targets)
    softmax[right] -= 1 / len(targets)
    return loss, softmax
