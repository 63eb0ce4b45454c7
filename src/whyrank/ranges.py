"""Many ranges of whole numbers as one array, made without a loop."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def end_to_end(starts: NDArray[Any], sizes: NDArray[Any]) -> NDArray[np.int64]:
    """
    >>> end_to_end(np.array([10, 5, 20]), np.array([2, 0, 1])).tolist()
    [10, 11, 20]
    """
    places: NDArray[np.int64] = (starts - (sizes.cumsum(dtype=np.int64) - sizes)).repeat(sizes)
    places += np.arange(len(places))
    return places
