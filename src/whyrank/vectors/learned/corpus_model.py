"""The model that `adapted` trains on the eligible chunks alone, and its place in an index's cache."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from whyrank import progress
from whyrank.errors import InputError
from whyrank.index.views.view import LocalView
from whyrank.saving import replacing
from whyrank.scoring.arrays import Integers
from whyrank.vectors.learned.bags import texts_of
from whyrank.vectors.learned.model import TokenMeans, model_bytes, read_model
from whyrank.vectors.learned.trainer import DIM, DOCUMENTS, Trainer

_RECIPE = 2  # Part of a cached model's name. Raise it with any change to what training gives.
_SHARPNESS = 6.0
_RATE = 0.2
_FEWEST_UPDATES = 150
_ROUNDS = 6  # Of the chunks, where that is more.
# These bound time and memory whatever the corpus's size.
_MOST_CHUNKS = 100_000
_MOST_TOKENS = 100_000
_KEPT_MODELS = 4

_HELD: WeakValueDictionary[tuple[LocalView, int], TokenMeans] = WeakValueDictionary()  # While a method has it.
_TRAINING = threading.Lock()  # One at a time, since training takes many times a model's memory.


def corpus_model(view: LocalView, seed: int) -> TokenMeans:
    """Specs that differ in anything but the seed share one model."""
    with _TRAINING:
        if (model := _HELD.get((view, seed))) is None:
            model = _HELD[view, seed] = _cached(view, seed)
        return model


def _cached(view: LocalView, seed: int) -> TokenMeans:
    """A cache that is damaged or cannot be written costs only the time to train again."""
    if view.cache is None:
        return _trained(view, seed)
    inputs = [_RECIPE, view.version, sorted(view.policy.rules()), seed]
    if any(condition.builtin for rule in view.policy.conditions for condition in rule.alternatives):
        inputs.append(view.doc_ids(view.numbers))  # The version does not cover files' paths and times.
    key = xxh3_64_hexdigest(msgspec.json.encode(inputs))
    file = view.cache / "adapted" / f"{key}.model"
    with suppress(InputError):
        model = read_model(file)
        with suppress(OSError):
            os.utime(file)  # The model that was used longest ago is the first to go.
        return model
    model = _trained(view, seed)
    with suppress(OSError, InputError):
        _keep(model, file)
    return model


def _trained(view: LocalView, seed: int) -> TokenMeans:
    numbers, dfs, recipe = view.numbers, view.vocabulary, view.settings.recipe
    if len(numbers) > _MOST_CHUNKS:
        numbers = numbers[np.sort(np.random.default_rng(seed).choice(len(numbers), _MOST_CHUNKS, replace=False))]
    common = set(sorted(dfs, key=lambda term: (-dfs[term], term))[:_MOST_TOKENS])
    tokens, texts = texts_of(_terms(view, numbers, common))
    if not tokens:
        return TokenMeans((), np.zeros((0, DIM), np.float32), recipe)
    trainer = Trainer(tokens, texts, recipe=recipe, seed=seed, sharpness=_SHARPNESS)
    trainer.step(max(_FEWEST_UPDATES, _ROUNDS * len(numbers) // DOCUMENTS), _RATE)
    return trainer.model


def _terms(view: LocalView, numbers: Integers, kept: set[str]) -> list[list[str]]:
    """From the stored text, since postings do not hold the order of terms."""
    read = {}
    with progress.task("Reading chunks", len(numbers)) as advance:
        for number in sorted(numbers.tolist()):  # As they are stored, so that each block is unpacked once.
            chunk = view.chunk(number)
            terms = view.settings.chunk_terms(chunk)
            read[number] = [term for term in terms if term in kept]
            advance(1)
    return [read[number] for number in numbers.tolist()]


def _keep(model: TokenMeans, file: Path) -> None:
    for folder in (file.parent.parent, file.parent):  # Never the index's own folder, if that has gone.
        folder.mkdir(folder.parent.stat().st_mode & 0o777, exist_ok=True)
    with replacing(file) as draft:
        draft.write_bytes(model_bytes(model))
    ours = [other for other in file.parent.iterdir() if other.suffix in (".model", ".draft") and other != file]
    for other in sorted(ours, key=lambda other: -other.stat().st_mtime_ns)[_KEPT_MODELS - 1 :]:
        other.unlink(missing_ok=True)
