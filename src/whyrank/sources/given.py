"""What a program may hand over beside documents: a file by its content, and metadata for files."""

import os
from collections.abc import Callable, Mapping
from typing import IO, Any

from msgspec import Struct, field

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
