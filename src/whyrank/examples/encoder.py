"""A tiny learned encoder: a picture and a phrase each become a vector, and their dot product is the score.

A picture passes two convolutions and is pooled over position. A phrase is the sum of its words' vectors.
Training raises the softmax share of each picture's own phrase among all the phrases.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy.special import log_softmax

from whyrank import progress
from whyrank.errors import import_extra
from whyrank.examples.scenes import TRUTHS, VOCABULARY, Scene
from whyrank.sources.pictures.pixels import Pixels

Tensor = NDArray[np.float32]

SIDE = 32
_WINDOW, _STRIDE = 4, 2  # Of both convolutions.
_CHANNELS = (4, 16, 48)
_BATCH = 32
_RATE = 0.012
_WORDS = [word for words in VOCABULARY for word in words]
_PHRASE_WORDS = np.array([[word in truth for word in _WORDS] for truth in TRUTHS], dtype=np.float32)


@dataclass(frozen=True)
class Encoder:
    weights: list[Tensor]  # Filters and biases of each convolution, then the words' vectors.

    @property
    def parameters(self) -> int:
        return sum(weight.size for weight in self.weights)

    def scores(self, pictures: Sequence[Pixels]) -> Tensor:
        """A row for each picture and a column for each of TRUTHS, normalised so that pictures can be compared."""
        return _forward(self.weights, _inputs(pictures))[0]


def train_encoder(scenes: Sequence[Scene], *, seed: int, updates: int) -> Encoder:
    """Adam with a falling rate, on batches that are turned and mirrored at random."""
    rng = np.random.default_rng(seed)
    inputs = _inputs([scene.pixels for scene in scenes])
    targets = np.array([TRUTHS.index(scene.truth) for scene in scenes])
    weights = _initial_weights(rng)
    means, squares = ([np.zeros_like(weight) for weight in weights] for _ in range(2))
    with progress.task("Training the picture encoder", updates) as advance:
        for step in range(1, updates + 1):
            chosen = rng.integers(len(scenes), size=_BATCH)
            batch = np.rot90(inputs[chosen], int(rng.integers(4)), axes=(1, 2))[:, :: rng.choice([-1, 1])]
            rate = _RATE * min(1, 2 * (1 - step / updates)) * math.sqrt(1 - 0.99**step) / (1 - 0.9**step)
            gradients = _gradients(weights, batch, targets[chosen])
            for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                weight -= rate * mean / (np.sqrt(square) + 1e-8)
            advance(1)
    return Encoder(weights)


def _inputs(pictures: Sequence[Pixels]) -> Tensor:
    """Colour, and each pixel's distance from the median colour, which lets one filter serve objects of any colour."""
    pillow = import_extra("PIL.Image", extra="images")
    reduced = [np.asarray(pillow.fromarray(pixels[..., :3]).resize((SIDE, SIDE))) for pixels in pictures]
    colours = np.array(reduced, dtype=np.float32) / 255
    contrast = np.linalg.norm(colours - np.median(colours, axis=(1, 2), keepdims=True), axis=3, keepdims=True)
    contrast /= contrast.max(axis=(1, 2), keepdims=True) + 1e-6
    colours = (colours - colours.mean(axis=3, keepdims=True)) * contrast
    return np.concatenate([colours, 2 * contrast - 0.5], axis=3)


def _initial_weights(rng: np.random.Generator) -> list[Tensor]:
    weights = []
    for before, after in itertools.pairwise(_CHANNELS):
        fan_in = _WINDOW**2 * before
        weights += [rng.normal(0, math.sqrt(2 / fan_in), (fan_in, after)), np.zeros(after)]
    weights.append(rng.normal(0, 0.05, (2 * _CHANNELS[-1], len(_WORDS))))
    return [weight.astype(np.float32) for weight in weights]


def _patches(maps: Tensor) -> Tensor:
    windows = sliding_window_view(maps, (_WINDOW, _WINDOW), axis=(1, 2))[:, ::_STRIDE, ::_STRIDE]
    patches: Tensor = windows.transpose(0, 1, 2, 4, 5, 3).reshape(*windows.shape[:3], -1)
    return patches


def _rows(maps: Tensor) -> Tensor:
    return maps.reshape(-1, maps.shape[-1])


def _convolve(patches: Tensor, filters: Tensor, biases: Tensor) -> Tensor:
    maps: Tensor = np.maximum(_rows(patches) @ filters + biases, 0).reshape(*patches.shape[:3], -1)
    return maps


def _forward(weights: list[Tensor], inputs: Tensor) -> tuple[Tensor, ...]:
    """The log-softmax scores, then every intermediate value that the gradients need."""
    first_patches = _patches(inputs)
    first = _convolve(first_patches, weights[0], weights[1])
    second_patches = _patches(first)
    second = _convolve(second_patches, weights[2], weights[3])
    vectors = np.concatenate([second.mean(axis=(1, 2)), second.max(axis=(1, 2))], axis=1)
    scores = log_softmax(vectors @ weights[4] @ _PHRASE_WORDS.T, axis=1)
    return scores, first_patches, first, second_patches, second, vectors


def _gradients(weights: list[Tensor], inputs: Tensor, targets: NDArray[np.int64]) -> list[Tensor]:
    """Of the mean cross-entropy, in the order of the weights."""
    scores, first_patches, first, second_patches, second, vectors = _forward(weights, inputs)
    by_word = (np.exp(scores) @ _PHRASE_WORDS - _PHRASE_WORDS[targets]) / len(targets)
    by_mean, by_peak = np.split((by_word @ weights[4].T)[:, None, None], 2, axis=3)
    peaks = second == second.max(axis=(1, 2), keepdims=True)
    side = second.shape[1]
    by_second = _rows((by_mean / side**2 + by_peak * peaks) * (second > 0))
    by_patch = (by_second @ weights[2].T).reshape(*second.shape[:3], _WINDOW, _WINDOW, -1)
    by_first = np.zeros_like(first)
    for row, column in np.ndindex(_WINDOW, _WINDOW):
        rows, columns = (slice(start, start + _STRIDE * side, _STRIDE) for start in (row, column))
        by_first[:, rows, columns] += by_patch[:, :, :, row, column]
    by_first = _rows(by_first * (first > 0))
    return [
        _rows(first_patches).T @ by_first,
        by_first.sum(axis=0),
        _rows(second_patches).T @ by_second,
        by_second.sum(axis=0),
        vectors.T @ by_word,
    ]
