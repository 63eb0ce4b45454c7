import numpy as np
import pytest

from whyrank.examples import encoder
from whyrank.examples.scenes import generate


def test_gradients_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    weights = [weight.astype(np.float64) for weight in encoder._initial_weights(rng)]
    inputs, targets = rng.normal(size=(2, 32, 32, 4)), np.array([3, 20])

    def loss():
        return -encoder._forward(weights, inputs)[0][[0, 1], targets].mean()

    for weight, gradient in zip(weights, encoder._gradients(weights, inputs, targets), strict=True):
        before, direction = loss(), rng.normal(size=weight.shape)
        weight += 1e-8 * direction
        assert (loss() - before) / 1e-8 == pytest.approx(np.sum(gradient * direction), rel=1e-3)


def test_the_same_seed_trains_the_same_encoder():
    scenes = generate(8, seed=0, hard=True)
    first, again, other = (encoder.train_encoder(scenes, seed=seed, updates=3).weights[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
