"""Names for the array types that the engine passes around."""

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


class AllScores(NamedTuple):
    """A score for each of `view.numbers`, and which of those chunks are hits."""

    scores: Floats
    hits: Flags
