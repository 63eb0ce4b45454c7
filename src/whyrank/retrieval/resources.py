"""What an `Index` lends to its methods, beyond one view."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from whyrank.errors import InputError

Encode = Callable[[list[str]], Any]  # From texts to one vector for each: an array, or lists of numbers.


@dataclass(frozen=True)
class Resources:
    encoder: Encode | None = None
    kept: dict[Any, Any] = field(default_factory=dict)  # What is slow to compute, and outlives an update.

    def __post_init__(self) -> None:
        if self.encoder is not None and not callable(self.encoder):
            raise InputError('encoder must be a function from texts to vectors. Name a model as "dense(model=NAME)".')
