"""Training a token-mean model, a few updates at a time. The same input and seed give the same vectors."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np
from scipy import sparse

from whyrank import limits, progress
from whyrank.checks import checked_count
from whyrank.errors import InputError
from whyrank.ranges import end_to_end
from whyrank.scoring.arrays import Integers
from whyrank.text.analyzers import Recipe
from whyrank.vectors.exact import Vectors, divisors
from whyrank.vectors.learned.bags import Bags, Texts, counted, shares, texts_of
from whyrank.vectors.learned.model import TokenMeans, query_hash

# What training minimises: the mean cross-entropy of a softmax over each query's scores.


class Batch(NamedTuple):
    """The first rows of `texts` are queries, one for each target. The rest are the documents that they choose among."""

    texts: Bags
    targets: Integers  # For each query, the place of its document among the documents.


def loss_and_gradient(table: Vectors, batch: Batch, *, sharpness: float | None = None) -> tuple[float, Vectors]:
    """A score is the dot product of two means or, given a sharpness, that many times their cosine.

    With a table of zeros every document is as good as the next, and the loss is ln(documents):

    >>> from whyrank.vectors.learned.bags import texts_of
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


# Mini-batches: labelled pairs, and pairs that the corpus makes by itself.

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
    places = end_to_end(texts.bounds[rows] + offsets, sizes)
    spans = counted(texts.sequence[places], bounds, texts.bags.shape[1])
    return spans, texts.bags[rows] - spans.multiply((lengths > 1)[:, None])


DIM = 128
RATE = 1.0

_INITIAL_SPREAD = 0.1  # Small enough that every document starts out about as good as the next.
# A plain gradient shrinks with the number of pairs and the length of texts. Past these sizes it hardly moves.
_FULL_BATCH_PAIRS = 100
_FULL_BATCH_POSTINGS = 3000
_DIVERGED_LOSS = 100.0  # Guessing among a million documents costs 14.
_LARGEST_COORDINATE = 1e6
_ROUNDS = 30
_FEWEST_UPDATES, _MOST_UPDATES = 300, 2000


class Trainer:
    """A small labelled problem gets full-batch gradient descent, and any other mini-batches with Adagrad.

    `step(a)` and then `step(b)` equals `step(a + b)`. `losses` starts with the loss before any update.
    """

    def __init__(
        self,
        tokens: Sequence[str],
        texts: Texts,
        targets: Sequence[int] = (),
        *,
        recipe: Recipe,
        dim: int = DIM,
        seed: int = 0,
        queries: Iterable[str] = (),
        sharpness: float | None = None,
    ) -> None:
        """`texts` are a query for each target and then the documents. `queries` is their wording, for the record."""
        self.tokens, self.recipe, self.seed = tuple(tokens), recipe, checked_seed(seed)
        self.dim = checked_count("dim", dim, limits.MODEL_DIMENSIONS)
        self.pairs, self.documents = len(targets), texts.bags.shape[0] - len(targets)
        self._texts, self._whole = texts, Batch(texts.bags, np.array(targets, int))
        self._trained_queries = tuple(sorted(set(map(query_hash, queries))))
        self._sharpness = sharpness
        self._check_size()
        self.full_batch = 0 < self.pairs <= _FULL_BATCH_PAIRS and texts.bags.nnz <= _FULL_BATCH_POSTINGS
        self.reset()

    @classmethod
    def from_tokens(
        cls,
        documents: Iterable[Sequence[str]],
        pairs: Sequence[tuple[Sequence[str], int]] = (),
        *,
        recipe: Recipe,
        dim: int = DIM,
        seed: int = 0,
        queries: Iterable[str] = (),
    ) -> "Trainer":
        """A pair is a query's tokens and the place of its document. With none, the documents teach themselves."""
        tokens, texts = texts_of(chain((query for query, _ in pairs), documents))
        return cls(tokens, texts, [target for _, target in pairs], recipe=recipe, dim=dim, seed=seed, queries=queries)

    def reset(self) -> None:
        """Back to the same initial vectors."""
        random = np.random.default_rng(self.seed)
        precision = np.float64 if self.full_batch else np.float32
        self._table: Vectors = random.standard_normal((len(self.tokens), self.dim), precision)
        self._table *= _INITIAL_SPREAD
        self._squares = np.zeros(len(self.tokens), precision)
        self._batches: Iterator[Batch] = (
            repeat(self._whole) if self.full_batch else mini_batches(self._texts, self._whole.targets, random)
        )
        loss, self._rows, self._gradient = self._measure()
        self.losses = [loss]

    @property
    def updates(self) -> int:
        return len(self.losses) - 1

    @property
    def default_updates(self) -> int:
        """Some thirty rounds of the documents, within bounds."""
        return min(max(_FEWEST_UPDATES, _ROUNDS * self.documents // DOCUMENTS), _MOST_UPDATES)

    @property
    def model(self) -> TokenMeans:
        """The vectors as they are now. Later updates do not reach it."""
        return TokenMeans(self.tokens, self._table.copy(), self.recipe, self._trained_queries)

    def step(self, updates: int = 1, rate: float = RATE) -> None:
        """An update that diverges is taken back and raises an InputError, so the vectors are always sound."""
        if updates != 0:
            updates = checked_count("updates", updates, limits.TRAINING_UPDATES)
        if not (isinstance(rate, Real) and 0 < float(rate) < math.inf):
            raise InputError(f"rate must be a finite number above 0, not {rate!r}. The usual value is {RATE:g}.")
        with progress.task("Training", updates) as advance, np.errstate(all="ignore"):
            for _ in range(updates):
                self._update(float(rate))
                advance(1)

    def _update(self, rate: float) -> None:
        rows, move = self._rows, self._gradient
        before, squares = self._table[rows], self._squares[rows]
        if not self.full_batch:  # Adagrad with one sum for each token: a rare token moves as far as a common one.
            squares = squares + np.einsum("ij,ij->i", move, move) / self.dim
            move = move / np.sqrt(squares + 1e-20)[:, None]
        self._table[rows] = after = before - rate * move
        loss, next_rows, gradient = self._measure()
        if not (loss < _DIVERGED_LOSS and np.abs(after).max() < _LARGEST_COORDINATE):  # Also true of NaN.
            self._table[rows] = before
            raise InputError(
                f"Training diverged at update {self.updates + 1}: the rate {rate:g} is too high. "
                f"Try a lower rate, such as {min(rate / 10, RATE):g}."
            )
        self._squares[rows] = squares
        self._rows, self._gradient = next_rows, gradient
        self.losses.append(loss)

    def _measure(self) -> tuple[float, Integers, Vectors]:
        """The next batch's loss, the table's rows that it uses, and their gradient."""
        texts, targets = next(self._batches)
        rows, columns = np.unique(texts.indices, return_inverse=True)
        narrow = sparse.csr_array((texts.data, columns, texts.indptr), shape=(texts.shape[0], len(rows)))
        loss, gradient = loss_and_gradient(self._table[rows], Batch(narrow, targets), sharpness=self._sharpness)
        return loss, rows, gradient

    def _check_size(self) -> None:
        bags, targets = self._whole
        if not bags[self.pairs :].nnz:
            raise InputError("There is nothing to train on: no eligible document has a searchable word.")
        if not ((targets >= 0) & (targets < self.documents)).all():
            raise InputError(f"A pair names a document that is not among the {self.documents} given.")
        if len(self.tokens) * self.dim > limits.MODEL_PARAMETERS:
            raise InputError(
                f"{len(self.tokens):,} tokens of {self.dim:,} dimensions pass the limit of "
                f"{limits.MODEL_PARAMETERS:,} parameters. Use a lower dim."
            )


def checked_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, Integral) or not 0 <= int(seed) < 2**64:
        raise InputError(f"seed must be a whole number from 0 to 2^64 − 1, not {seed!r}.")
    return int(seed)
