"""Keeps an index in step with its source files, reading only those that changed."""

import hashlib
import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from msgspec import Struct, field
from xxhash import xxh3_64

from whyrank import limits, progress
from whyrank.errors import InputError
from whyrank.index.builder import batched
from whyrank.index.changes import Changes
from whyrank.index.draft import Batch
from whyrank.index.revision import Revision
from whyrank.index.segment import damaged
from whyrank.index.snapshot import Snapshot
from whyrank.model import Document
from whyrank.sources.listing import SourceFile, list_files, printable
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file

_CLOCK_TICK_NS = 2_000_000_000  # A file this young may change again and keep its times.
_HELD_FILE_BYTES = 8 * limits.MEGABYTE


class FileState(Struct, frozen=True, array_like=True):
    name: str
    stamp: tuple[int, ...]  # Size, inode and times; empty where they prove nothing.
    digest: str
    documents: int  # If the index holds another number of them, `add` or `remove` has been at work.


class SourceRecord(Struct, frozen=True):
    """What `index` last read, and how. Only `roots` holds paths, so sources that move are not read again."""

    roots: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    files: dict[str, FileState] = field(default_factory=dict)


def decode_record(content: bytes) -> SourceRecord:
    try:
        return msgspec.msgpack.decode(content, type=SourceRecord) if content else SourceRecord()
    except (msgspec.MsgspecError, ValueError) as error:
        raise damaged("The index's list of sources", error) from error


class SourcePass:
    """One pass over some sources. A file in a folder that cannot be read is left out whole, and noted."""

    def __init__(self, sources: Sequence[Path], options: ReadOptions, changes: Changes, *, strict: bool) -> None:
        self.options, self._changes, self._strict = options, changes, strict
        self.files: dict[str, SourceFile] = {}  # By name, with a number after a name that an earlier source has.
        self.paths: dict[str, Path] = {}
        self.counts: dict[str, int] = {}  # The documents of each file that was read.
        seen: set[Path] = set()
        repeats: Counter[str] = Counter()
        for source in sources:
            listing = list_files(source, options)
            changes.other_files += listing.others
            changes.files_ignored += listing.ignored
            for name, reason in listing.unreadable:
                self._skip(name, InputError(reason, file=source / name))
            root = source.resolve() if source.is_dir() else source.parent.resolve()
            for file in listing.files:
                if (path := Path(printable(root / file.name))) not in seen:
                    key = f"{file.name}\0{repeats[file.name]}" if repeats[file.name] else file.name
                    self.files[key], self.paths[key] = file, path
                    seen.add(path)
                    repeats[file.name] += 1

    def batches(self, keys: Sequence[str]) -> Iterator[Batch]:
        with progress.task("Reading files", len(keys)) as advance:
            for key in keys:
                file = self.files[key]
                try:
                    documents = self._documents(file)
                except InputError as error:
                    if file.required:
                        raise
                    self._skip(file.name, error)
                else:
                    self.counts[key] = 0
                    for batch in batched(documents, key):
                        self.counts[key] += len(batch.documents)
                        yield batch
                    self._changes.files_read += 1
                advance(1)

    def _documents(self, file: SourceFile) -> Iterable[Document]:
        documents = read_file(file, self.options, lambda part: self._omit(file.name, part))
        if file.required or self._strict:
            return documents
        held, size = [], 0
        for document in documents:
            if size > _HELD_FILE_BYTES:
                # Too large to hold: read on to see that all of it is sound, and then start again.
                deque(documents, maxlen=0)
                return read_file(file, self.options)
            held.append(document)
            size += len(document.text) + 100
        return held

    def _omit(self, name: str, part: str) -> None:
        self._changes.omitted.setdefault(name, []).append(part)

    def _skip(self, name: str, error: InputError) -> None:
        if self._strict:
            raise error
        self._changes.skipped[name] = f"line {error.line}: {error.problem}" if error.line else error.problem


def synchronise(
    revision: Revision, record: SourceRecord, sources: Sequence[Path], options: ReadOptions, *, anew: bool, strict: bool
) -> tuple[Snapshot, SourceRecord]:
    """Make the index hold the sources, and the documents that were added to it directly.

    `anew` says that the settings have changed, so that nothing built before can stay.
    """
    changes = revision.changes
    reading = SourcePass(sources, options, changes, strict=strict)
    held = _documents_by_source(revision.old)
    same_reading = msgspec.structs.replace(record.options, include=options.include, exclude=options.exclude) == options
    known = record.files if same_reading and not anew else {}
    states = {key: _state(file, known.get(key), held[key]) for key, file in reading.files.items()}
    unchanged = {
        key
        for key, state in states.items()
        if key in known and state.digest and msgspec.structs.replace(known[key], stamp=state.stamp) == state
    }
    _drop_sources(revision, kept=set() if anew else unchanged | {""})
    batches: Iterable[Batch] = reading.batches([key for key in states if key not in unchanged])
    if anew and held[""]:
        batches = _with_added(batches, revision.old)
    snapshot = revision.finish(batches, replace_sourced=False)
    if not same_reading:
        _refuse_losses(record, states, reading.counts, changes)
    files = {key: states[key] for key in states if key in unchanged}
    files |= {key: msgspec.structs.replace(states[key], documents=count) for key, count in reading.counts.items()}
    changes.files_unchanged = len(unchanged)
    changes.files_removed = len(record.files.keys() - states.keys())
    changes.kept_without_source = _documents_by_source(snapshot)[""] if held[""] else 0
    roots = tuple(printable(source.resolve()) for source in sources)
    if changes.files_removed:
        changes.sources_left_out = [root for root in record.roots if not any(map(Path(root).is_relative_to, roots))]
    return snapshot, SourceRecord(roots, options, dict(sorted(files.items())))


def _refuse_losses(record: SourceRecord, states: dict[str, FileState], read: dict[str, int], changes: Changes) -> None:
    """If new flags fail on a file that has not changed, they are at fault, and a typo must not empty an index."""
    for key, before in record.files.items():
        if key not in read and key in states and before.documents and states[key].digest == before.digest:
            raise InputError(
                f"With these flags {before.name} can no longer be read: {changes.skipped[before.name]} "
                "Nothing was changed. To drop the file, --exclude it."
            )


def added_batches(reading: SourcePass, record: SourceRecord) -> Iterator[Batch]:
    """For `add`. A file inside an indexed folder gets the id that `index` would give it; others belong to no source."""
    inside = set()
    for key, file in reading.files.items():
        path = reading.paths[key]
        root = next((root for root in record.roots if path.parent.is_relative_to(root)), None)
        if root is not None:
            reading.files[key] = msgspec.structs.replace(file, name=path.relative_to(root).as_posix())
            inside.add(key)
    for batch in reading.batches(list(reading.files)):
        # The mark tells `index` that these are not the documents it recorded for the file.
        yield Batch(batch.documents, f"{batch.source}\0added" if batch.source in inside else "")


def _with_added(batches: Iterable[Batch], old: Snapshot) -> Iterator[Batch]:
    """The sources' documents, and then the directly added ones that no source replaces."""
    seen: set[str] = set()
    for batch in batches:
        seen.update(document.id for document in batch.documents)
        yield batch
    for batch in chain.from_iterable(part.batches(rechunk=True) for part in old.parts):
        if not batch.source and (documents := [d for d in batch.documents if d.id not in seen]):
            yield Batch(documents)


def _state(file: SourceFile, before: FileState | None, documents: int) -> FileState:
    try:
        status = file.path.stat()
        stamp = (status.st_size, status.st_ino % (1 << 63), status.st_mtime_ns, status.st_ctime_ns)
        if before and before.stamp == stamp:
            return FileState(file.name, stamp, before.digest, documents)
        settled = time.time_ns() - max(stamp[2:]) > _CLOCK_TICK_NS
        with file.path.open("rb") as content:
            digest = hashlib.file_digest(content, xxh3_64).hexdigest()
    except OSError:
        return FileState(file.name, (), "", documents)  # Its reader will say what is wrong.
    return FileState(file.name, stamp if settled else (), digest, documents)


def _documents_by_source(snapshot: Snapshot) -> Counter[str]:
    counts: Counter[str] = Counter()
    for part in snapshot.parts:
        live = np.bincount(part.segment.arrays["source_codes"][part.live])
        counts.update(dict(zip(part.segment.sources, live.tolist(), strict=False)))
    return counts


def _drop_sources(revision: Revision, *, kept: set[str]) -> None:
    for place, part in enumerate(revision.old.parts):
        leaving = np.array([source not in kept for source in part.segment.sources])
        revision.drop(place, np.flatnonzero(leaving[part.segment.arrays["source_codes"]] & part.live).tolist())
