"""The user's own functions, and a cache, which all the methods of one `Index` share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from whyrank.errors import InputError
from whyrank.vectors.encoders.encoder import encoding_of

Encode = Any  # One of the forms that `encoding_of` takes.
Retrieve = Callable[[str], Any]  # From a query to hits, best first.
Rerank = Callable[[str, list[str]], Any]  # From a query and texts to one score for each.


@dataclass
class Resources:
    encoder: Encode | None = None
    methods: Mapping[str, Retrieve] = field(default_factory=dict)
    rerankers: Mapping[str, Rerank] = field(default_factory=dict)
    cache: dict[Any, Any] = field(default_factory=dict)  # What is slow to compute, and outlives an update.

    def __post_init__(self) -> None:
        if self.encoder is not None:
            encoding_of(self.encoder)  # So that a wrong one is refused at once.
        self.methods, self.rerankers = _named("methods", self.methods), _named("rerankers", self.rerankers)
        for name in sorted(self.methods.keys() & self.rerankers.keys()):
            raise InputError(f'"{name}" is in both methods and rerankers. Give each function a name of its own.')


def _named(argument: str, functions: Any) -> dict[str, Any]:
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise InputError(f'{argument} must map names to functions, as in {argument}={{"mine": function}}.')
    for name in functions:
        if not (isinstance(name, str) and re.fullmatch(r"\w+|[\w.]+:[\w.]+", name)):
            raise InputError(f"{name!r} in {argument} cannot stand in a method. Use letters, digits and _.")
    return {name if ":" in name else name.lower(): function for name, function in functions.items()}
