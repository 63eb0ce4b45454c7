"""Names for the array types that the engine passes around."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


class Scored(NamedTuple):
    """Chunk numbers, best first, and their scores."""

    numbers: Integers
    scores: Floats
