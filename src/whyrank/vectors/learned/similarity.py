"""Three ways to compare two means, and how each splits among the query's tokens."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from whyrank.errors import InputError
from whyrank.scoring.arrays import Floats
from whyrank.vectors.exact import Vectors, divisors


class Similarity(NamedTuple):
    formula: str
    # Of each chunk's mean, given the query's. Sums run along rows, so no row's score depends on another.
    scores: Callable[[Vectors, Floats], Floats]
    # Of a token's vector, given the query's mean and the chunk's. Weighted by shares, these sum to the score.
    part: Callable[[Floats, Floats, Floats], float]
    part_formula: str
    # The vectors whose lengths the formulas use, given the two means.
    measured: Callable[[Floats, Floats], Mapping[str, Floats]] = lambda query, chunk: {}


def _length(vector: Floats) -> float:
    return float(divisors(vector)[0])


def _dots(chunks: Vectors, query: Floats) -> Floats:
    return np.asarray((chunks * query).sum(axis=1))


def _cosines(chunks: Vectors, query: Floats) -> Floats:
    return np.asarray(_dots(chunks, query) / (divisors(chunks)[:, 0] * _length(query)))


def _negated_distances(chunks: Vectors, query: Floats) -> Floats:
    return np.asarray(0.0 - np.sqrt(np.square(chunks - query).sum(axis=1)))


SIMILARITIES: Mapping[str, Similarity] = {
    "dot": Similarity(
        "query mean · chunk mean",
        _dots,
        lambda token, query, chunk: float((token * chunk).sum()),
        "its vector · chunk mean",
    ),
    "cosine": Similarity(
        "query mean · chunk mean / (query mean's length × chunk mean's length)",
        _cosines,
        lambda token, query, chunk: float((token * chunk).sum()) / (_length(query) * _length(chunk)),
        "its vector · chunk mean / (query mean's length × chunk mean's length)",
        lambda query, chunk: {"query mean": query, "chunk mean": chunk},
    ),
    "distance": Similarity(
        "− length of the difference, query mean − chunk mean",
        _negated_distances,
        lambda token, query, chunk: float(((token - chunk) * (chunk - query)).sum()) / _length(chunk - query),
        "(chunk mean − its vector) · difference / the difference's length",
        lambda query, chunk: {"difference": query - chunk},
    ),
}


def similarity_named(name: str) -> Similarity:
    found = SIMILARITIES.get(name.strip().lower())
    if found is None:
        raise InputError(f'There is no similarity "{name}". Use one of: {", ".join(SIMILARITIES)}.')
    return found
