"""What an index remembers of its sources: which files it read and how, and the metadata that they were given."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from whyrank.index.format.postings import damaged
from whyrank.sources.options import ReadOptions

# Ends the source of documents that `add` read from inside an indexed folder: they are not those that `index` recorded.
ADDED = "\0added"


class FileState(Struct, frozen=True, array_like=True, gc=False):
    name: str
    stamp: tuple[int, ...]  # Size, inode and times; empty where they prove nothing.
    digest: str
    documents: int  # If the index holds another number of them, `add` or `remove` has been at work.
    reader: str = ""  # The version of the reader.
    modified: int = 0  # As its documents' origins have it.
    seen: tuple[int, ...] = ()  # Size and time in nanoseconds, which a copy of the file may keep.


class Tags(Struct, frozen=True, omit_defaults=True):
    """Metadata from outside the files. Each value is a JSON object, in which null takes a field away."""

    table: str = ""  # The path of the table that gave `files`, if one did. It is read again at each `index`.
    files: dict[str, str] = field(default_factory=dict)  # By path.
    documents: dict[str, str] = field(default_factory=dict)  # By id. Given through `update`, and applied last.


class SourceRecord(Struct, frozen=True, omit_defaults=True):
    """Files go by their names below the roots, so sources that move are not read again."""

    roots: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    files: dict[str, FileState] = field(default_factory=dict)
    tags: Tags = field(default_factory=Tags)
    empty_roots: tuple[str, ...] = ()  # Those that had no file to read.
    mounts: tuple[str, ...] = ()  # The folders within the roots that were mount points, or links before format 3.
    has_added_files: bool = False  # Whether a file came in through `add` or `update`.
    added: dict[str, str] = field(default_factory=dict)  # Where those lay that are outside the roots, by their names.
    skipped: dict[str, FileState] = field(default_factory=dict)  # The files that could not be read.
    seen: tuple[dict[str, str], ...] = ()  # For each root, its `Listing.seen`.
    table_digest: str = ""
    denied: int = 0  # The mode bits that the index must not have, since some source lacked them.
    rules: tuple[str, ...] = ()  # The sources' `Listing.rules`.
    policy: tuple[str, ...] = ()  # The rules that a document must pass to have a say in the language.

    def names_with_documents(self) -> set[str]:
        return {state.name for state in self.files.values() if state.documents}

    def with_paths(self, changed: Callable[[str], str]) -> "SourceRecord":
        return replace(
            self,
            roots=tuple(map(changed, self.roots)),
            empty_roots=tuple(map(changed, self.empty_roots)),
            added={name: changed(path) for name, path in self.added.items()},
            tags=replace(self.tags, table=self.tags.table and changed(self.tags.table)),
        )


class StoredRecord:
    """A record as it is saved, with paths that start at the index's folder. Searching never decodes it."""

    def __init__(self, content: bytes, folder: Path | None) -> None:
        self.content, self._folder = content, folder

    @classmethod
    def of(cls, record: SourceRecord, folder: Path | None) -> "StoredRecord":
        def relative(path: str) -> str:
            with suppress(ValueError):  # On Windows, no path leads to another drive.
                return os.path.relpath(path, start)
            return path

        start = folder and folder.resolve()
        stored = cls(msgspec.msgpack.encode(record.with_paths(relative) if folder else record), folder)
        stored.record = record
        return stored

    @cached_property
    def record(self) -> SourceRecord:
        """Its paths are absolute."""
        try:
            record = msgspec.msgpack.decode(self.content, type=SourceRecord) if self.content else SourceRecord()
        except (msgspec.MsgspecError, ValueError) as error:
            raise damaged("The index's list of sources", error) from error
        start = self._folder.resolve() if self._folder else Path()
        return record.with_paths(lambda path: os.path.normpath(start / path))
