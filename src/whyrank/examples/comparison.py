"""The fixed threshold, the adaptive one and the learned encoder, side by side on unseen scenes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from whyrank import progress
from whyrank.errors import InputError
from whyrank.examples.encoder import Encoder, train_encoder
from whyrank.examples.scenes import TRUTHS, Scene, Truth, generate
from whyrank.sources.pictures.describe import Describer
from whyrank.sources.pictures.pixels import Floats

_TRAINING_GALLERIES = 20  # Of each kind of scene.


@dataclass(frozen=True)
class Row:
    """One describer on one kind of scene. The figures are shares of `count`."""

    describer: str
    scenes: str
    count: int
    colour: float
    size: float
    shape: float
    all_three: float
    success_at_1: float


def compare_describers(*, seed: int = 2026, galleries: int = 5, updates: int = 600) -> list[Row]:
    """A gallery holds one scene of each truth, and is searched with each truth's phrase.

    The encoder trains on plain and hard scenes of another seed.
    """
    if galleries < 1 or updates < 1 or seed < 0:
        raise InputError("galleries and updates must be 1 or more, and the seed 0 or more.")
    count = _TRAINING_GALLERIES * len(TRUTHS)
    training = [scene for hard in (False, True) for scene in generate(count, seed=seed + 1, hard=hard)]
    encoder = train_encoder(training, seed=seed, updates=updates)
    rows = []
    for kind in ("plain", "hard"):
        scenes = generate(galleries * len(TRUTHS), seed=seed, hard=kind == "hard")
        for threshold in ("fixed", "adaptive"):
            rows.append(measure(threshold, kind, scenes, *_described(Describer("en", threshold), scenes)))
        rows.append(measure("learned", kind, scenes, *_encoded(encoder, scenes)))
    return rows


def measure(describer: str, kind: str, scenes: Sequence[Scene], seen: Sequence[Truth], scores: Floats) -> Row:
    """`scores` has a row for each scene and a column for each of TRUTHS. A tie goes to the earlier scene."""
    right = np.array(seen) == np.array([scene.truth for scene in scenes])
    found = [
        scenes[start + best].truth == truth
        for start in range(0, len(scenes), len(TRUTHS))
        for truth, best in zip(TRUTHS, scores[start : start + len(TRUTHS)].argmax(axis=0), strict=True)
    ]
    colour, size, shape = right.mean(axis=0).tolist()
    return Row(
        describer, kind, len(scenes), colour, size, shape, float(right.all(axis=1).mean()), float(np.mean(found))
    )


def _described(describer: Describer, scenes: Sequence[Scene]) -> tuple[list[Truth], Floats]:
    """A phrase scores the number of words that it shares with the query."""
    seen: list[Truth] = []
    with progress.task(f"Describing scenes ({describer.threshold})", len(scenes)) as advance:
        for scene in scenes:
            try:
                description = describer.describe(scene.pixels)
                seen.append((description.colour, description.size, description.shape))
            except InputError:  # No object found: wrong on every attribute.
                seen.append(("", "", ""))
            advance(1)
    return seen, (np.array(seen)[:, None] == np.array(TRUTHS)).sum(axis=2).astype(np.float64)


def _encoded(encoder: Encoder, scenes: Sequence[Scene]) -> tuple[list[Truth], Floats]:
    scores = encoder.scores([scene.pixels for scene in scenes]).astype(np.float64)
    return [TRUTHS[best] for best in scores.argmax(axis=1)], scores
