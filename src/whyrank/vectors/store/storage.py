"""The tables and packs of one encoder: in memory, and in a saved index's folder if there is one.

Processes share the folder without a lock. Files are only added whole, and one is deleted only after what is still
needed of it has been written again. The worst that a race or a crash can cost is encoding a text twice.
"""

import os
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from whyrank.errors import InputError
from whyrank.scoring.arrays import Integers
from whyrank.vectors.encoders.encoder import Encoded
from whyrank.vectors.store import packs, tables
from whyrank.vectors.store.tables import Rows, Table

_ABANDONED_SECONDS = 3600


class Storage:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.tables: dict[str, Table] = {}
        self.loose: dict[bytes, Encoded] = {}  # The packs' vectors, by key.
        self.faults: dict[str, str] = {}
        self._packs: set[str] = set()

    def names(self) -> list[str]:
        """Of the finished files. A draft's name starts with a dot."""
        return [name for name in self._listed() if not name.startswith(".")]

    def load(self, wanted: Callable[[str], bool]) -> None:
        """Read the files that are wanted, and not yet held."""
        for name in filter(wanted, self.names()):
            if self.folder is None or name in self.tables or name in self._packs:
                continue
            with suppress(OSError):  # Another process may have joined it to others since.
                if name.endswith(tables.SUFFIX) and (table := tables.read_table(self.folder / name)) is not None:
                    self.tables[name] = table
                elif name.endswith(packs.SUFFIX) and (entries := packs.read_pack(self.folder / name)) is not None:
                    self.loose.update(entries)
                    self._packs.add(name)
                elif name.endswith((tables.SUFFIX, packs.SUFFIX)):
                    self.faults["damaged"] = f"{self.folder / name} was damaged, so its chunks were encoded again."
                    self.drop([name])

    def add_pack(self, entries: Mapping[bytes, Encoded]) -> None:
        self.loose.update(entries)
        self.saving(lambda folder: self._packs.add(packs.write_pack(folder, entries)))

    def add_table(self, segment: str, parts: Iterable[Rows], blank: Integers) -> str:
        name, pieces = tables.packed(segment, parts, blank)
        saved = self.saving(lambda folder: tables.write(folder / name, pieces))
        mapped = None
        with suppress(OSError):
            mapped = tables.read_table(self.folder / name) if self.folder and saved else None
        self.tables[name] = Table(name, b"".join(pieces)) if mapped is None else mapped
        return name

    def saving(self, write: Callable[[Path], object]) -> bool:
        """A folder that cannot be written costs only a warning."""
        try:
            if self.folder:
                write(self.folder)
                return True
        except (OSError, InputError) as error:
            cause = getattr(error.__cause__ or error, "strerror", error)
            self.faults["unsaved"] = (
                f"Vectors could not be saved in {self.folder} ({cause}), so the next run makes them again."
            )
        return False

    def drop(self, names: Collection[str]) -> None:
        """Forget tables or packs, and delete their files and those derived from them, unless a save has failed."""
        for name in names:
            self.tables.pop(name, None)
        if self.folder is None or not names or "unsaved" in self.faults:
            return
        stems = {name.partition(".")[0] for name in names}
        for name in self._listed():
            with suppress(OSError):
                path = self.folder / name
                abandoned = name.startswith(".") and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS
                if abandoned or name.partition(".")[0] in stems:
                    path.unlink()

    def drop_packs(self) -> None:
        self.drop(self._packs)
        self.loose, self._packs = {}, set()

    def _listed(self) -> list[str]:
        try:
            return sorted(os.listdir(self.folder)) if self.folder else []  # noqa: PTH208
        except OSError:
            return []
