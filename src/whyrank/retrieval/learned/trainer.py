"""Training a token-mean model, a few updates at a time. The same input and seed give the same vectors."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from numbers import Integral, Real

import numpy as np
from scipy import sparse

from whyrank import limits, progress
from whyrank.errors import InputError
from whyrank.retrieval.checks import checked_count
from whyrank.retrieval.learned.bags import Texts, texts_of
from whyrank.retrieval.learned.batches import DOCUMENTS, mini_batches
from whyrank.retrieval.learned.model import TokenMeans, query_hash
from whyrank.retrieval.learned.objective import Batch, loss_and_gradient
from whyrank.retrieval.vectors.exact import Vectors
from whyrank.scoring.arrays import Integers
from whyrank.text.analyzers import Recipe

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
