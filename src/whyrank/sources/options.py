"""How sources are to be read, and what a program may hand over beside documents."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from msgspec import Struct, field

from whyrank import limits
from whyrank.errors import InputError
from whyrank.sources.files import unpacked_limit

Omit = Callable[[str], None]  # Hears of each part of a file that its reader leaves out.
ReadFunction = Callable[[Path], Any]
UNHIDE = "To read them, unhide them."


def counted(names: list[str]) -> str:
    """For a message on what was left out.

    >>> counted(list("ABCDEF"))
    '6 (A, B, C, D, E, …)'
    """
    return f"{len(names):,} ({', '.join(names[:5])}{', …' if names[5:] else ''})"


class UserReader(Struct, frozen=True, dict=True):
    """A user's own reader. An index stores its name, but never the function, which must be given each time."""

    suffix: str
    name: str

    @classmethod
    def of(cls, suffix: str, function: ReadFunction) -> "UserReader":
        named = function if hasattr(function, "__qualname__") else type(function)
        reader = cls(suffix, named.__name__ if ":" in named.__name__ else f"{named.__module__}:{named.__qualname__}")
        vars(reader)["function"] = function
        return reader

    @property
    def function(self) -> ReadFunction | None:
        return vars(self).get("function")


class ReadOptions(Struct, frozen=True):
    """What the user chose. An index remembers it."""

    id_field: str | None = None
    text_field: tuple[str, ...] = ()  # Several are joined by a blank line.
    title_field: str | None = None
    encoding: str = "utf-8"
    include: tuple[str, ...] = ()  # Patterns in the syntax of .gitignore.
    exclude: tuple[str, ...] = ()
    images: str | None = None  # How pictures are described; None skips them.
    ocr: bool = False
    readers: tuple[UserReader, ...] = ()


class WholeFileError(InputError):
    """A limit on a file with all that lies within it. The outermost file is refused."""


@dataclass(eq=False)
class Nest:
    """A file with the archives, messages and documents within it, and what they have used of the limits together."""

    outermost: Path
    depth: int = 0
    unpacked: int = 0  # Bytes.
    members: int = 0

    @cached_property
    def _limit(self) -> int:
        return unpacked_limit(self.outermost)

    def reserve(self, size: int, members: int = 0) -> None:
        """Count bytes and files that are about to be unpacked."""
        self.unpacked, self.members = self.unpacked + size, self.members + members
        if self.members > limits.MEMBERS:
            problem = f"holds more than the limit of {limits.MEMBERS:,} files"
        elif self.unpacked > self._limit:
            problem = f"unpacks to more than the limit of {self._limit / limits.MEGABYTE:.3g} MB"
            problem += " for a file of its size" * (self._limit < limits.UNPACKED_BYTES)
        else:
            return
        raise WholeFileError(f"{problem}. Unpack or split it first.", file=self.outermost)


class ReaderOptions(ReadOptions, frozen=True):
    """What a reader is given: the user's choices, and what it needs to know of the index."""

    analyzer: str = "english"
    cache: Path | None = None  # The folder in which results of OCR are kept.
    nest: Nest | None = None


def user_readers(functions: Mapping[str, ReadFunction] | tuple[UserReader, ...] | None) -> tuple[UserReader, ...]:
    """Check a mapping from suffixes to functions, for `ReadOptions.readers`.

    >>> user_readers({"PDF": len})
    (UserReader(suffix='.pdf', name='builtins:len'),)
    """
    if isinstance(functions, tuple) and all(isinstance(reader, UserReader) for reader in functions):
        return functions
    if not isinstance(functions, Mapping | None):
        raise InputError('readers must map suffixes to functions, as in readers={".pdf": read_pdf}.')
    readers = {}
    for given, function in (functions or {}).items():
        suffix = "." + str(given).lower().removeprefix("*").removeprefix(".")
        if Path(f"file{suffix}").suffix != suffix or suffix == ".gz":
            raise InputError(f'"{given}" cannot have a reader. Give the last suffix before any .gz, such as ".pdf".')
        if not callable(function):
            raise InputError(f'The reader for "{suffix}" must be a function of a path, not {function!r:.60}.')
        readers[suffix] = UserReader.of(suffix, function)
    return tuple(readers[suffix] for suffix in sorted(readers))


# What a program may hand over beside documents: a file by its content, and metadata for files.

Describe = Callable[[str], Mapping[str, Any] | None]  # From a file's path below its source, to its metadata.
# The path of a table, the same as a mapping from path patterns to fields, or a function.
Metadata = str | os.PathLike[str] | Mapping[str, Mapping[str, Any]] | Describe


class File(Struct, frozen=True):
    """Read as if it were a file called `name`, whose suffix tells its kind, and which its citations will show.

    `content` is bytes, text such as Markdown or HTML, a `Path`, or an open file. `metadata` goes to its documents.
    """

    name: str
    content: bytes | str | os.PathLike[str] | IO[Any]
    metadata: Mapping[str, Any] = field(default_factory=dict)
