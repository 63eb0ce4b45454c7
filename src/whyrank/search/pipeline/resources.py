"""The user's own functions, and a cache, which all the methods of one `Index` share."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_hexdigest

from whyrank.errors import InputError
from whyrank.saving import replacing
from whyrank.vectors.encoders.encoder import encoding_of

if TYPE_CHECKING:
    from tempfile import TemporaryDirectory

CARRIED = "index:"  # Starts the name of a file that an index carries, as in synonyms(file=index:synonyms.txt).

Encode = Any  # One of the forms that `encoding_of` takes.
Retrieve = Callable[[str], Any]  # From a query to hits, best first.
Rerank = Callable[[str, list[str]], Any]  # From a query and texts to one score for each.


@dataclass
class Resources:
    encoder: Encode | None = None
    methods: Mapping[str, Retrieve] = field(default_factory=dict)
    rerankers: Mapping[str, Rerank] = field(default_factory=dict)
    cache: dict[Any, Any] = field(default_factory=dict)  # What is slow to compute, and outlives an update.
    carried: Mapping[str, bytes] = field(default_factory=dict)  # The files of the index's setup, by name.

    def __post_init__(self) -> None:
        if self.encoder is not None:
            encoding_of(self.encoder)  # So that a wrong one is refused at once.
        self.methods, self.rerankers = _named("methods", self.methods), _named("rerankers", self.rerankers)
        for name in sorted(self.methods.keys() & self.rerankers.keys()):
            raise InputError(f'"{name}" is in both methods and rerankers. Give each function a name of its own.')

    def located(self, path: str) -> str:
        """Where a file that a method names can be read. One that the index carries is put in a private folder."""
        if (content := self.carried.get(path)) is None:
            return path
        file = Path(self._scratch.name, xxh3_64_hexdigest(content), Path(path.removeprefix(CARRIED)).name)
        if not file.exists():
            file.parent.mkdir(exist_ok=True)
            with replacing(file) as draft:
                draft.write_bytes(content)
        return str(file)

    @cached_property
    def _scratch(self) -> "TemporaryDirectory[str]":
        from tempfile import TemporaryDirectory

        return TemporaryDirectory(prefix="whyrank-")


def _named(argument: str, functions: Any) -> dict[str, Any]:
    if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
        raise InputError(f'{argument} must map names to functions, as in {argument}={{"mine": function}}.')
    for name in functions:
        if not (isinstance(name, str) and re.fullmatch(r"\w+|[\w.]+:[\w.]+", name)):
            raise InputError(f"{name!r} in {argument} cannot stand in a method. Use letters, digits and _.")
    return {name if ":" in name else name.lower(): function for name, function in functions.items()}
