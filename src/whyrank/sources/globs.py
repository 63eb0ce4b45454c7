"""Patterns for paths, as rules and tables of metadata write them."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable
from itertools import product

from whyrank.errors import InputError

MAX_WILDCARDS = 1000  # In one rule, or one row of a table.
MAX_ANY_FOLDERS = 3  # Of `**/` in one pattern.


class Globs:
    """`*` stands for any text, slashes included, `?` for one character, and `**/` for any folders or none.

    >>> globs = Globs(["hr/*", "**/plan [v?].md"])
    >>> [globs.match(path) for path in ("hr/pay/a.md", "plan [v2].md", "it/hr/a.md", "HR/a.md")]
    [True, True, False, False]
    """

    def __init__(self, patterns: Iterable[str] = (), *, literal: Iterable[str] = ()) -> None:
        spelled = {_normal(pattern) for pattern in patterns}
        if sum(pattern.count("*") + pattern.count("?") for pattern in spelled) > MAX_WILDCARDS:
            raise InputError(f"Patterns may have {MAX_WILDCARDS:,} wildcards in all. Use fewer, or name a folder.")
        self.exact = frozenset(pattern for pattern in spelled if not {"*", "?"} & set(pattern)).union(literal)
        wild = sorted(variant for pattern in spelled - self.exact for variant in _variants(pattern))
        # Brackets are text: far more file names hold them than patterns mean them.
        self.wild = re.compile("|".join(fnmatch.translate(each.replace("[", "[[]")) for each in wild)) if wild else None

    def match(self, path: str) -> bool:
        return path in self.exact or bool(self.wild and self.wild.match(path))


def _normal(pattern: str) -> str:
    pattern = unicodedata.normalize("NFC", pattern).removeprefix("./") or "*"
    return pattern + "*" if pattern.endswith("/") else pattern


def _variants(pattern: str) -> list[str]:
    first, *rest = pattern.split("**/")
    if len(rest) > MAX_ANY_FOLDERS:
        raise InputError(f'The pattern "{pattern:.80}" has **/ more than {MAX_ANY_FOLDERS} times. Write * instead.')
    return [first + "".join(pieces) for pieces in product(*((piece, f"*/{piece}") for piece in rest))]
