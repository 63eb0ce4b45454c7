"""The arrays that the engine passes around: above all `Scored`, the one list of hits, and how to get a longer one."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


class Scored(Struct, frozen=True, gc=False):
    """Chunk numbers, best first, and their scores."""

    numbers: Integers
    scores: Floats
    copies: Mapping[int, Sequence[int]] | None = None  # The chunks that each collapsed hit stands for.
    reason: str | None = None  # Why the search's options left no hit, as a key of `REASONS`.

    def at(self, places: Sequence[int] | slice | Integers | Flags) -> "Scored":
        chosen = places if isinstance(places, slice | np.ndarray) else list(places)
        return Scored(self.numbers[chosen], self.scores[chosen], self.copies)


class AllScores(NamedTuple):
    """A score for each of `view.numbers`, and which of those chunks are hits."""

    scores: Floats
    hits: Flags


def depths(first: int) -> Iterator[int]:
    """The depths of a search that is repeated until it has found enough. Together they cost a third more than the last.

    >>> [depth for depth, _ in zip(depths(10), range(3))]
    [10, 40, 160]
    """
    while True:
        yield first
        first *= 4


def deeper(
    search: Callable[[int], Scored], depth: int, until: float = float("inf"), *, first: Scored | None = None
) -> Iterator[Scored]:
    """Ever longer rankings, until one holds every hit or reaches `until`. `first` is that of `depth`, if known."""
    for asked in depths(depth):
        scored = search(asked) if first is None or asked > depth else first
        yield scored
        if len(scored.numbers) < asked or asked >= until:
            return
