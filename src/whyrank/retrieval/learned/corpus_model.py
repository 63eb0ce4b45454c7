"""The model that `adapted` trains on the eligible chunks alone, and its place in an index's cache."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from whyrank.errors import InputError
from whyrank.index.local import LocalView
from whyrank.retrieval.learned.bags import chunk_bags
from whyrank.retrieval.learned.model import TokenMeans
from whyrank.retrieval.learned.model_file import model_bytes, read_model
from whyrank.retrieval.learned.trainer import DIM, Trainer

_RECIPE = 1  # Part of a cached model's name. Raise it with any change to what training gives.
_SHARPNESS = 6.0
_RATE = 0.2
# With the trainer's bound on updates, these bound time and memory whatever the corpus's size.
_MOST_CHUNKS = 100_000
_MOST_TOKENS = 100_000
_KEPT_MODELS = 4


def corpus_model(view: LocalView, seed: int) -> TokenMeans:
    """A cache that is damaged or cannot be written costs only the time to train again."""
    if view.cache is None:
        return _trained(view, seed)
    key = xxh3_64_hexdigest(msgspec.json.encode([_RECIPE, view.version, sorted(view.policy.rules()), seed]))
    file = view.cache / "adapted" / f"{key}.model"
    with suppress(InputError):
        model = read_model(file)
        with suppress(OSError):
            os.utime(file)  # The model that was used longest ago is the first to go.
        return model
    model = _trained(view, seed)
    with suppress(OSError):
        _keep(model, file)
    return model


def _trained(view: LocalView, seed: int) -> TokenMeans:
    numbers, dfs, recipe = view.numbers, view.vocabulary, view.settings.recipe
    if len(numbers) > _MOST_CHUNKS:
        numbers = numbers[np.sort(np.random.default_rng(seed).choice(len(numbers), _MOST_CHUNKS, replace=False))]
    tokens = sorted(sorted(dfs, key=lambda term: (-dfs[term], term))[:_MOST_TOKENS])
    bags = chunk_bags(view, numbers, {token: column for column, token in enumerate(tokens)})
    if not bags.nnz:
        return TokenMeans((), np.zeros((0, DIM), np.float32), recipe)
    met = np.unique(bags.indices)  # A token outside the sample would keep its random vector.
    trainer = Trainer([tokens[column] for column in met], bags[:, met], recipe=recipe, seed=seed, sharpness=_SHARPNESS)
    trainer.step(trainer.default_updates, _RATE)
    return trainer.model


def _keep(model: TokenMeans, file: Path) -> None:
    """There is no sync: a file that a crash cuts short fails its checksum."""
    for folder in (file.parent.parent, file.parent):  # Never the index's own folder, if that has gone.
        folder.mkdir(exist_ok=True)
    draft = file.with_name(f"{secrets.token_hex(8)}.draft")
    try:
        draft.write_bytes(model_bytes(model))
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
    ours = [other for other in file.parent.iterdir() if other.suffix in (".model", ".draft") and other != file]
    for other in sorted(ours, key=lambda other: -other.stat().st_mtime_ns)[_KEPT_MODELS - 1 :]:
        other.unlink(missing_ok=True)
