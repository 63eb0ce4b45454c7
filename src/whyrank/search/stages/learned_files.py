"""The small JSON files that `improve` learns, as stages read them."""

import hashlib
import os
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

import msgspec

from whyrank.errors import InputError
from whyrank.sources.files import BOM, read_bytes


class Versioned(msgspec.Struct, frozen=True):
    format: int
    NEWEST: ClassVar[int] = 1

    def text(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self), indent=1).decode() + "\n"


Content = TypeVar("Content", bound=Versioned)


class StoredFile(Generic[Content]):
    def __init__(self, path: Path, kind: type[Content]) -> None:
        if not os.path.exists(path.expanduser()):  # noqa: PTH110 (Path.exists raises for a name that is too long)
            raise InputError("no such file. Check the path, or run `whyrank improve`, which learns it.", file=path)
        self._path, written = path.expanduser().absolute(), read_bytes(path.expanduser()).removeprefix(BOM.encode())
        self._stamp = self._stamped()
        try:
            if (version := msgspec.json.decode(written, type=Versioned).format) > kind.NEWEST:
                raise InputError(
                    f"is of format {version}, and this whyrank reads {kind.NEWEST}. Upgrade whyrank.", file=path
                )
            self.content = msgspec.json.decode(written, type=kind)
        except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
            raise InputError(f"is damaged ({error}). Restore it, or run `whyrank improve` again.", file=path) from None
        self.sha256 = hashlib.sha256(msgspec.json.encode(self.content)).hexdigest()  # Whatever its line ends are.

    def _stamped(self) -> tuple[int, ...]:
        status = self._path.stat() if self._path.exists() else None
        return (status.st_mtime_ns, status.st_size, status.st_ino) if status else ()

    def outdated(self) -> bool:
        return self._stamped() != self._stamp
