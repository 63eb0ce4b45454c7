import math

import numpy as np
import pytest

from whyrank.vectors.learned.bags import texts_of
from whyrank.vectors.learned.trainer import Batch, loss_and_gradient

# Tokens repeat, and stand on both sides, where their gradients must add up.
QUERIES = ["a b b", "c", "d a"]
DOCUMENTS = ["a c c e", "b d", "e e f a", ""]


@pytest.mark.parametrize("sharpness", [None, 6.0])
def test_the_gradient_agrees_with_finite_differences(sharpness):
    tokens, texts = texts_of(text.split() for text in QUERIES + DOCUMENTS)
    batch, table = Batch(texts.bags, np.array([0, 2, 0])), np.random.default_rng(1).normal(size=(len(tokens), 3))
    expected = np.zeros_like(table)
    for place in np.ndindex(table.shape):
        nudge = np.zeros_like(table)
        nudge[place] = 1e-6
        above, below = (loss_and_gradient(table + sign * nudge, batch, sharpness=sharpness)[0] for sign in (1, -1))
        expected[place] = (above - below) / 2e-6
    assert loss_and_gradient(table, batch, sharpness=sharpness)[1] == pytest.approx(expected, abs=1e-7)


def test_the_loss_is_the_mean_cross_entropy_over_every_document():
    _, texts = texts_of([["a"], ["b"], ["a"], ["a", "b"]])
    # With a = 2 and b = 0, the query a scores 4 and 2, and the query b scores 0 and 0.
    loss, _ = loss_and_gradient(np.array([[2.0], [0.0]]), Batch(texts.bags, np.array([0, 1])))
    assert loss == pytest.approx((math.log(1 + math.exp(-2)) + math.log(2)) / 2)
