"""Many strings as two arrays: their UTF-8 bytes, each followed by NUL, and where each starts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from whyrank.index.container import narrowed


def string_bounds(spellings: NDArray[Any]) -> NDArray[Any]:
    return np.append(0, np.flatnonzero(spellings == 0) + 1)


def pack_strings(name: str, spellings: NDArray[Any]) -> dict[str, NDArray[Any]]:
    return {name: spellings, f"{name}_bounds": narrowed(string_bounds(spellings))}


def terminated(strings: Sequence[str]) -> bytes:
    return "\0".join([*strings, ""]).encode()


def all_strings(spellings: NDArray[Any] | memoryview) -> list[str]:
    return str(spellings, "utf-8").split("\0")[:-1]  # type: ignore[arg-type]


class Strings:
    def __init__(self, arrays: Mapping[str, NDArray[Any]], name: str) -> None:
        # Indexing a memoryview takes a third of the time of indexing an array.
        self._spellings = arrays[name].data
        self._bounds = arrays[f"{name}_bounds"].data

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, number: int) -> str:
        return str(self._spellings[self._bounds[number] : self._bounds[number + 1] - 1], "utf-8")

    def all(self) -> list[str]:
        return all_strings(self._spellings)
