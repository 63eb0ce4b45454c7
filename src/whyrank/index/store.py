"""An index on this machine, in memory or saved: its current version, and the ways to change it."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.structs import replace

from whyrank.errors import StorageError
from whyrank.index.changes import Changes
from whyrank.index.format import folder as folders
from whyrank.index.format.folder import Version
from whyrank.index.format.manifest import NAME, NO_SETUP, SavedSetup
from whyrank.index.format.snapshot import Snapshot
from whyrank.index.format.source_record import SourceRecord, StoredRecord
from whyrank.index.policy import NO_POLICY, Policy
from whyrank.index.settings import Settings, default_settings
from whyrank.index.views.view import LocalView, Store
from whyrank.sources.options import Metadata, ReadOptions, UserReader
from whyrank.sources.settings_file import NONE_LIFTED, Restrictions

# Searching must not pay for importing the writer and the readers, so the methods that change an index import them.
if TYPE_CHECKING:
    from whyrank.index.sync.writer import Writer

KEPT_VIEWS = 256  # Those of the policies most recently used. Each takes a bit for every chunk.
_CLOCK_TICK_NS = 50_000_000  # A manifest this young may be replaced by one with the same times, size and inode.
_UNERASED = "unerased"  # In the cache, for as long as it may hold something of a document that has left.

TextOf = Callable[[str], str | None]  # A document's text by its id; None for one that is gone.


class Erasers(NamedTuple):
    """How higher layers rid what they derived of the documents that have left. Any other cache is deleted."""

    caches: Mapping[str, Callable[[LocalView], None]] = {}  # By their folders' names.
    folder: Callable[[Path, TextOf], None] = lambda folder, text_of: None  # The index's own, or a source.
    carried: Callable[[bytes, TextOf], bytes] = lambda content, text_of: content  # A file that the setup carries.

    def setup(self, setup: SavedSetup, view: LocalView) -> SavedSetup:
        return replace(setup, files={name: self.carried(file, _text_in(view)) for name, file in setup.files.items()})


def _text_in(view: LocalView) -> TextOf:
    def text_of(doc_id: str) -> str | None:
        document = view.document(doc_id)
        return None if document is None or view.policy.objection(document) else document.text

    return text_of


def _are_alike(one: Version, other: Version) -> bool:
    def content(version: Version) -> tuple[object, ...]:
        parts = [(part.segment.checksum, part.deleted) for part in version.snapshot.parts]
        return version.snapshot.settings, parts, version.sources.content, version.setup

    return content(one) == content(other)


class LocalStore(Store):
    """Safe to share between threads. A view, once taken, never changes."""

    def __init__(self, version: Version, folder: Path | None = None) -> None:
        self.folder = folder
        # An index cannot store functions, so these serve the updates of this process.
        self.readers: tuple[UserReader, ...] = ()
        self._metadata: Metadata | None = None
        self.erasers = Erasers()
        self._lock = threading.RLock()
        self._manifest_file, self._manifest_stamp = str(folder / NAME) if folder else "", tuple[int, ...]()
        self._hold(version)

    @classmethod
    def empty(
        cls,
        settings: Settings,
        folder: Path | None = None,
        options: ReadOptions | None = None,
        setup: SavedSetup = NO_SETUP,
        policy: Policy = NO_POLICY,
    ) -> "LocalStore":
        record = SourceRecord(options=options or ReadOptions(), policy=tuple(policy.rules()))
        store = cls(Version(Snapshot(settings), StoredRecord.of(record, folder), setup=setup), folder)
        store.readers = record.options.readers
        return store

    @classmethod
    def open(cls, folder: Path, *, thorough: bool = False) -> "LocalStore":
        return cls(folders.open_version(folder, thorough=thorough), folder.absolute())

    @property
    def version(self) -> Version:
        return self._state[0]

    @property
    def head(self) -> Version:
        return self._state[0]

    @property
    def setup(self) -> SavedSetup:
        return self.version.setup

    @property
    def snapshot(self) -> Snapshot:
        return self.version.snapshot

    @property
    def source_record(self) -> SourceRecord:
        return self.version.sources.record

    @property
    def sources(self) -> list[Path]:
        record = self.source_record
        return list(map(Path, (*record.roots, *record.added.values())))

    def is_behind(self, most: int | None = None) -> bool:
        from whyrank.index.sync.freshness import is_behind

        record = self.source_record
        if self.folder and not any(map(os.path.exists, record.roots)):  # It was copied away from its sources.
            return False
        return is_behind(record, most=most, touched=not self.folder)

    @property
    def cache(self) -> Path | None:
        """Where methods may keep what is slow to compute."""
        return self.folder / folders.CACHE if self.folder else None

    def view(self, policy: Policy) -> LocalView:
        return self._state[1](policy)

    def refresh(self) -> bool:
        """While nothing has been committed, this costs one `stat`, and waits for no writer."""
        if not self.folder or ((stamp := self._stamp()) and stamp == self._manifest_stamp):
            return False
        held, settled = self.version, bool(stamp) and time.time_ns() - stamp[-1] > _CLOCK_TICK_NS
        if folders.read_manifest(self.folder) != held.manifest:
            with self._lock:
                if (latest := folders.open_version(self.folder, self.version)) is not self.version:
                    self._hold(latest)
        self._manifest_stamp = stamp if settled else ()
        return self.version is not held

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = os.stat(self._manifest_file)  # noqa: PTH116
        except OSError:
            return ()
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def counts(self) -> dict[str, int]:
        view = self.view(NO_POLICY)
        parts = view.snapshot.parts
        sizes = {"segments": len(parts), "bytes": sum(len(part.segment.buffer) for part in parts)}
        return {"documents": view.snapshot.documents, "chunks": view.size, "terms": len(view.vocabulary), **sizes}

    def save(self, folder: Path, setup: SavedSetup | None = None) -> None:
        """A copy that holds nothing of any document that was removed or replaced."""
        copy = LocalStore.empty(self.snapshot.settings, folder.absolute())
        copy.erasers = self.erasers
        with copy._writing():
            copy._commit(self.version, Changes(), setup or self.setup)

    def rebuilt(self, settings: Settings) -> "LocalStore":
        """The same documents under other settings, in memory."""
        held = self.source_record
        record = SourceRecord(options=held.options, rules=held.rules, policy=held.policy)
        return LocalStore(Version(self._under(settings), StoredRecord.of(record, None), setup=self.setup))

    def reindex(self, settings: Settings) -> None:
        """Commit the same documents under other settings, from their stored text."""
        with self._writing():
            self.refresh()
            self._commit(self.version._replace(snapshot=self._under(settings)), Changes(), lost=True)

    def _under(self, settings: Settings) -> Snapshot:
        from whyrank.index.write.revision import Revision

        rechunk = settings.chunker != self.snapshot.settings.chunker
        batches = chain.from_iterable(part.batches(rechunk=rechunk) for part in self.snapshot.parts)
        return Revision(Snapshot(settings), settings, self.source_record.policy).finish(batches)

    def update(
        self,
        add: Iterable[Any],
        remove: Sequence[str] = (),
        *,
        metadata: Metadata | None = None,
        strict: bool = False,
        threads: int | None = None,
        restrictions: Restrictions = NONE_LIFTED,
    ) -> Changes:
        """`metadata` tags every file anew, those that the index has already too.

        What `add` alone replaces is not erased until a later change, since that takes a segment's rebuilding.
        """
        with self._writer({}, metadata, strict, threads, restrictions) as writer:
            version, changes = writer.update(add, remove)
            return self._commit(version, changes, erase=bool(remove or changes.removed))

    def add_files(
        self,
        sources: Sequence[Path],
        reading: Mapping[str, Any],
        *,
        strict: bool = False,
        threads: int | None = None,
        restrictions: Restrictions = NONE_LIFTED,
    ) -> Changes:
        """`reading` holds the fields of `ReadOptions` that differ from the index's own, and any `metadata`."""
        with self._writer(reading, reading.get("metadata"), strict, threads, restrictions) as writer:
            return self._commit(*writer.add_files(sources))

    @classmethod
    def synchronised(
        cls,
        sources: Sequence[Path],
        folder: Path | None,
        *,
        settings: Mapping[str, Any],
        reading: Mapping[str, Any],
        strict: bool = False,
        rebuild: bool = False,
        remove_missing: bool = False,
        threads: int | None = None,
        held: "LocalStore | None" = None,
        restrictions: Restrictions = NONE_LIFTED,
        setup_for: Callable[[Settings], SavedSetup] | None = None,
        erasers: Erasers | None = None,
    ) -> tuple["LocalStore", Changes]:
        """Create an index, or bring a saved or `held` one up to date. Settings that are not given stay as they were."""
        store = held or cls.empty(default_settings(), folder and folder.absolute())
        store.readers, store.erasers = reading.get("readers", ()), erasers or store.erasers
        metadata = reading.get("metadata")
        with store._writer(reading, metadata, strict, threads, restrictions, may_be_new=True, anew=rebuild) as writer:
            chosen = store.snapshot.settings.changed(**settings)
            version, changes = writer.synchronise(sources, chosen, remove_missing=remove_missing)
            return store, store._commit(version, changes, setup_for(version.snapshot.settings) if setup_for else None)

    def compact(self) -> int:
        """Erase what is left of replaced documents, and say how many the segments held. Old segments are renewed."""
        from whyrank.index.sync.erasure import erased

        with self._writing():
            self.refresh()
            dead = sum(len(part.deleted) for part in self.snapshot.parts)
            self._commit(erased(self.version, self.folder, upgrade=True), Changes(), lost=True)
        return dead

    @contextmanager
    def _writer(
        self,
        reading: Mapping[str, Any],
        metadata: Metadata | None,
        strict: bool,
        threads: int | None,
        restrictions: Restrictions,
        *,
        anew: bool = False,
        may_be_new: bool = False,
    ) -> Iterator["Writer"]:
        from whyrank.index.sync.writer import Writer

        with self._writing():
            # Another process may have committed since this one last looked.
            if not anew and not (may_be_new and self.folder and not (self.folder / NAME).exists()):
                self.refresh()
            options = {"readers": self.readers} if self.readers else {}
            options |= {name: value for name, value in reading.items() if name != "metadata"}
            yield Writer(self.version, self.folder, options, metadata, self._metadata, strict, threads, restrictions)
            if metadata is not None:  # The index itself remembers a table.
                self._metadata = metadata if callable(metadata) or isinstance(metadata, Mapping) else None

    @contextmanager
    def _writing(self) -> Iterator[None]:
        from whyrank.index.write.commit import writing

        with self._lock, writing(self.folder) if self.folder else nullcontext():
            yield

    def _commit(
        self,
        version: Version,
        changes: Changes,
        setup: SavedSetup | None = None,
        *,
        erase: bool = True,
        lost: bool = False,
    ) -> Changes:
        """`lost` says that documents may have left which `changes` does not count."""
        from whyrank.index.sync.erasure import erased
        from whyrank.index.write.commit import commit

        held, version = self.version, version._replace(setup=setup or self.setup)
        if not (self.folder and self.cache):
            if not _are_alike(version, held):  # Else what is known of its views stays.
                self._hold(version)
            return changes
        replaces = not held.manifest and (self.folder / NAME).exists()  # An index that is overwritten.
        dead = any(part.deleted for part in version.snapshot.parts)
        lost = lost or replaces or bool(changes.removed or changes.replaced)
        if lost and self.cache.is_dir():  # So that a later change finishes the work of one that skips it, or is killed.
            (self.cache / _UNERASED).touch()
        if erase:
            version = erased(version, self.folder)
            version = version._replace(setup=self.erasers.setup(version.setup, LocalView(version.snapshot, NO_POLICY)))
        self._hold(version._replace(manifest=commit(self.folder, version, over=held if held.manifest else None)))
        if erase and (lost or dead or (self.cache / _UNERASED).exists()):
            self._erase_derived(self.folder)
        return changes

    def _erase_derived(self, folder: Path) -> None:
        from whyrank.index.sync.erasure import clear_caches

        view = self.view(NO_POLICY)
        try:
            clear_caches(folder, self.version, spare={*self.erasers.caches, _UNERASED})
            for keep_live in self.erasers.caches.values():
                keep_live(view)
            for place in (folder, *self.sources):
                self.erasers.folder(place, _text_in(view))
            (folder / folders.CACHE / _UNERASED).unlink(missing_ok=True)
        except OSError as error:
            raise StorageError(
                f"The change is saved, but {error.filename} could not be erased: {error.strerror}. Delete it."
            ) from error

    def _hold(self, version: Version) -> None:
        self._state = version, lru_cache(KEPT_VIEWS)(partial(LocalView, version.snapshot, cache=self.cache))
