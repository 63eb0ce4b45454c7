"""One pass over some source files: lists them, and reads each one whole and as it was at one moment."""

import os
import warnings
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec.structs import force_setattr

from whyrank import limits, progress
from whyrank.errors import InputError
from whyrank.index.changes import Changes, some
from whyrank.index.format.documents import Batch
from whyrank.index.sync.restrictions import Stated, admitted, beyond, described, restrict
from whyrank.index.sync.tagging import Tagger
from whyrank.index.write.builder import batched
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.listing import Listing, list_files, printable
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file
from whyrank.sources.settings_file import FILE, NONE_LIFTED, Restrictions

ATTEMPTS = 3  # To read a file that changes meanwhile.
_HELD_FILE_BYTES = 8 * limits.MEGABYTE
_UNSTEADY = "it kept changing while it was read. Try again when it has been written."
_LATEST_SECOND = 253_402_300_799  # Of the year 9999.

Stamp = tuple[int, ...]


def stamp_of(path: Path) -> Stamp:
    """Size, inode and times; empty if they cannot be had."""
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_size, status.st_ino % (1 << 63), status.st_mtime_ns, status.st_ctime_ns


def modified_second(stamp: Stamp) -> int:
    return min(max(stamp[2] // 10**9, 1), _LATEST_SECOND) if stamp else 0


class RewrittenError(InputError):
    """A file changed after some of its documents had gone into the index, so the whole change must start again."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{_UNSTEADY} Nothing was changed.", file=path)
        self.path = path


def name_taken(file: SourceFile, earlier: str) -> InputError:
    return InputError(
        f'would replace the document "{file.name}" that came from {earlier}, so nothing was changed. To keep both, '
        "name a folder above one of them; to replace it, `remove` it first. In Python, whyrank.File(name, path) "
        "gives a file any name.",
        file=file.path,
    )


@dataclass(frozen=True)
class Intake:
    """All that decides how one change of an index turns files into documents."""

    options: ReadOptions
    tagger: Tagger
    changes: Changes
    analyzer: str
    cache: Path | None = None  # For the results of OCR.
    strict: bool = False
    unsteady: Collection[Path] = ()  # Files that earlier attempts have given up on.
    restrictions: Restrictions = NONE_LIFTED
    denied: set[int] = field(default_factory=set)  # Collects the `Listing.denied` of every source that is read.
    added: dict[str, str] = field(default_factory=dict)  # The `SourceRecord.added` in the making.
    withheld: set[str] = field(default_factory=set)  # Collects the ids of the documents that a folder's rules refuse.

    @property
    def for_readers(self) -> dict[str, Any]:
        return {"analyzer": self.analyzer, "cache": self.cache}

    def unserved(self, name: str, stated: Iterable[Stated]) -> list[Stated]:
        return beyond({*self.restrictions.served, *self.options.exclude}, self.tagger.table, name, stated)

    def withhold(self, document: Document) -> None:
        self.changes.withheld += 1
        self.withheld.add(document.id)

    def finished(self, documents: Iterable[Document], modified: int) -> Iterable[Document]:
        """A file's documents, with its time and their tags."""
        documents = dated(documents, modified)
        return map(self.tagger.tagged, documents) if self.tagger else documents


def dated(documents: Iterable[Document], modified: int) -> Iterator[Document]:
    for document in documents:
        if document.origin:
            force_setattr(document.origin, "modified", modified)  # Nobody else has it yet, and a copy is slow.
        yield document


class SourcePass:
    """A file in a folder that cannot be read is left out whole, and noted."""

    def __init__(self, sources: Sequence[Path], intake: Intake) -> None:
        self._intake, self._changes = intake, intake.changes
        self.listings: list[Listing] = []  # Of each source.
        self.files: dict[str, SourceFile] = {}  # By name, with a number after a name that an earlier source has.
        self.paths: dict[str, str] = {}
        self.policies: dict[str, list[Stated]] = {}  # Those that must be applied as a file is read.
        self.counts: dict[str, int] = {}  # The documents of each file that was read.
        self.stamps: dict[str, Stamp] = {}  # Of each file, as it was read.
        self.excluded: set[str] = set()  # The paths of the files that a whyrank.toml excludes.
        self.unsteady: set[str] = set()  # The files that never held still.
        table = intake.tagger.table
        tables = {Path(table).resolve(), Path(table).parent.resolve() / Path(table).name} if table else set()
        own = {*intake.restrictions.served, *intake.options.exclude, table}
        seen: set[str] = set()
        repeats: Counter[str] = Counter()
        for source in sources:
            self.listings.append(listing := list_files(source, intake.options))
            listed, policies = listing.files, restrict(source, listing, intake.restrictions.lifted, own)
            if listed and not listing.files:
                warnings.warn(f"A {FILE} excludes all of {source}. To read it anyway, give --exclude ''.", stacklevel=1)
            intake.denied.add(listing.denied(source))
            self._changes.other_files += listing.others
            self._changes.files_ignored += listing.ignored
            self._changes.notes += [warning.format(some(names)) for warning, names in listing.named.items()]
            for name, reason in listing.unreadable:
                self._skip(name, InputError(reason, file=source / name))
            root = source.resolve() if source.is_dir() else source.parent.resolve()
            printable_root = printable(root)
            kept = {file.name for file in listing.files}
            self.excluded |= {os.path.join(printable_root, each.name) for each in listed if each.name not in kept}  # noqa: PTH118
            if tables:  # The table of metadata may lie among the files that it describes.
                listing.files = [file for file in listing.files if root / file.name not in tables]
            for file in listing.files:
                if (path := os.path.join(printable_root, file.name)) not in seen:  # noqa: PTH118
                    key = f"{file.name}\0{repeats[file.name]}" if repeats[file.name] else file.name
                    self.files[key], self.paths[key] = file, path
                    self.policies[key] = policies.get(file.name, [])
                    seen.add(path)
                    repeats[file.name] += 1
        if intake.cache and intake.options.ocr and any(intake.denied):  # Its results are kept long before the commit.
            intake.cache.parent.mkdir(0o700, exist_ok=True)

    def batches(self, keys: Sequence[str]) -> Iterator[Batch]:
        with progress.task("Reading files", len(keys)) as advance:
            for key in keys:
                file = self.files[key]
                try:
                    documents = self._documents(key)
                except InputError as error:
                    if file.required:
                        raise
                    self._skip(file.name, error)
                else:
                    self.counts[key] = 0
                    if stated := self.policies[key]:
                        documents = described(documents, file.name, stated)
                    documents = self._intake.finished(documents, modified_second(self.stamps[key]))
                    if stated:
                        documents = admitted(documents, file.name, stated, self._intake.withhold)
                    for batch in batched(documents, key):
                        self.counts[key] += len(batch.documents)
                        yield batch
                    self._changes.files_read += 1
                advance(1)

    def leave_to_searches(self, keys: Iterable[str]) -> None:
        """These files belong to the source whose policy is the index's own, so their documents can all be indexed."""
        for key in keys:
            if stated := self.policies[key]:
                self.policies[key] = self._intake.unserved(self.files[key].name, stated)

    def _documents(self, key: str) -> Iterable[Document]:
        file = self.files[key]
        for _ in range(0 if file.path in self._intake.unsteady else ATTEMPTS):
            stamp = self.stamps[key] = stamp_of(file.path)
            omitted: list[str] = []
            try:
                documents = self._begin(file, stamp, omitted)
            except InputError:
                if stamp_of(file.path) == stamp:
                    raise
            else:
                if stamp_of(file.path) == stamp:
                    return chain(documents, self._noting(file.name, omitted))
        self.unsteady.add(key)
        raise InputError(_UNSTEADY, file=file.path)

    def _begin(self, file: SourceFile, stamp: Stamp, omitted: list[str]) -> Iterable[Document]:
        """All of a small file's documents. Those of a large one are read as they are asked for."""
        options, settings = self._intake.options, self._intake.for_readers
        documents = read_file(file, options, omitted.append, **settings)
        held, size = [], 0
        for document in documents:
            held.append(document)
            size += len(document.text) + 100
            if size > _HELD_FILE_BYTES:
                if file.required or self._intake.strict:
                    return _watched(chain(iter(held), documents), file.path, stamp)
                # Read on to see that all of it is sound, and then start again.
                deque(documents, maxlen=0)
                return _watched(read_file(file, options, **settings), file.path, stamp)
        return held

    def _noting(self, name: str, omitted: list[str]) -> Iterator[Document]:
        """Gives no document. It comes after a file's last, by when the reader has said all that it left out."""
        if omitted:
            self._changes.omitted.setdefault(name, []).extend(omitted)
        yield from ()

    def _skip(self, name: str, error: InputError) -> None:
        if self._intake.strict:
            raise error
        self._changes.skipped[name] = f"line {error.line}: {error.problem}" if error.line else error.problem


def _watched(documents: Iterable[Document], path: Path, stamp: Stamp) -> Iterator[Document]:
    try:
        yield from documents
    except InputError:
        if stamp_of(path) == stamp:
            raise
    if stamp_of(path) != stamp:
        raise RewrittenError(path)
