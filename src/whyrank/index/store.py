"""An index on this machine, in memory or saved: its current version, and the ways to change it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from whyrank.index.changes import Changes
from whyrank.index.format import folder as folders
from whyrank.index.format.folder import Version
from whyrank.index.format.manifest import NAME, NO_SETUP, SavedSetup
from whyrank.index.format.snapshot import Snapshot
from whyrank.index.format.source_record import SourceRecord, decode_record
from whyrank.index.policy import NO_POLICY, Policy
from whyrank.index.settings import Settings, default_settings
from whyrank.index.views.local import LocalView
from whyrank.index.views.view import Store
from whyrank.sources.options import Metadata, ReadOptions, UserReader
from whyrank.sources.settings_file import NONE_LIFTED, Restrictions

# Searching must not pay for importing the writer and the readers, so the methods that change an index import them.
if TYPE_CHECKING:
    from whyrank.index.sync.writer import Writer

KEPT_VIEWS = 256  # Those of the policies most recently used. Each takes a bit for every chunk.


def _are_alike(one: Version, other: Version) -> bool:
    def content(version: Version) -> tuple[object, ...]:
        parts = [(part.segment.checksum, part.deleted) for part in version.snapshot.parts]
        return version.snapshot.settings, parts, version.sources, version.setup

    return content(one) == content(other)


class LocalStore(Store):
    """Safe to share between threads. A view, once taken, never changes."""

    def __init__(self, version: Version, folder: Path | None = None) -> None:
        self.folder = folder
        # An index cannot store functions, so these serve the updates of this process.
        self.readers: tuple[UserReader, ...] = ()
        self._metadata: Metadata | None = None
        self._lock = threading.RLock()
        self._hold(version)

    @classmethod
    def empty(
        cls,
        settings: Settings,
        folder: Path | None = None,
        options: ReadOptions | None = None,
        setup: SavedSetup = NO_SETUP,
    ) -> "LocalStore":
        record = SourceRecord(options=options or ReadOptions())
        store = cls(Version(Snapshot(settings), msgspec.msgpack.encode(record), setup=setup), folder)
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
        return decode_record(self.version.sources)

    @property
    def cache(self) -> Path | None:
        """Where methods may keep what is slow to compute."""
        return self.folder / folders.CACHE if self.folder else None

    def view(self, policy: Policy) -> LocalView:
        return self._state[1](policy)

    def refresh(self) -> bool:
        with self._lock:
            held = self.version
            latest = folders.open_version(self.folder, held) if self.folder else held
            if latest is not held:
                self._hold(latest)
            return latest is not held

    def counts(self) -> dict[str, int]:
        view = self.view(NO_POLICY)
        parts = view.snapshot.parts
        sizes = {"segments": len(parts), "bytes": sum(len(part.segment.buffer) for part in parts)}
        return {"documents": view.snapshot.documents, "chunks": view.size, "terms": len(view.vocabulary), **sizes}

    def save(self, folder: Path, setup: SavedSetup | None = None) -> None:
        from whyrank.index.write.commit import commit, writing

        with writing(folder):
            commit(folder, self.version._replace(setup=setup or self.setup))

    def rebuilt(self, settings: Settings) -> "LocalStore":
        """The same documents under other settings, in memory."""
        from whyrank.index.write.revision import Revision

        rechunk = settings.chunker != self.snapshot.settings.chunker
        batches = chain.from_iterable(part.batches(rechunk=rechunk) for part in self.snapshot.parts)
        snapshot = Revision(Snapshot(settings), settings).finish(batches)
        return LocalStore(Version(snapshot, msgspec.msgpack.encode(SourceRecord()), setup=self.setup))

    def update(
        self,
        add: Iterable[Any],
        remove: Sequence[str] = (),
        *,
        metadata: Metadata | None = None,
        strict: bool = False,
        threads: int = 1,
        restrictions: Restrictions = NONE_LIFTED,
    ) -> Changes:
        """`metadata` tags every file anew, those that the index has already too."""
        with self._writer({}, metadata, strict, threads, restrictions) as writer:
            return self._commit(*writer.update(add, remove))

    def add_files(
        self,
        sources: Sequence[Path],
        reading: Mapping[str, Any],
        *,
        strict: bool = False,
        threads: int = 1,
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
        threads: int = 1,
        held: "LocalStore | None" = None,
        restrictions: Restrictions = NONE_LIFTED,
        setup_for: Callable[[Settings], SavedSetup] | None = None,
    ) -> tuple["LocalStore", Changes]:
        """Create an index, or bring a saved or `held` one up to date. Settings that are not given stay as they were."""
        store = held or cls.empty(default_settings(), folder and folder.absolute())
        store.readers = reading.get("readers", ())
        metadata = reading.get("metadata")
        with store._writer(reading, metadata, strict, threads, restrictions, may_be_new=True, anew=rebuild) as writer:
            chosen = store.snapshot.settings.changed(**settings)
            version, changes = writer.synchronise(sources, chosen, remove_missing=remove_missing)
            return store, store._commit(version, changes, setup_for(version.snapshot.settings) if setup_for else None)

    def compact(self, tend: Mapping[str, Callable[[LocalView], object]]) -> int:
        """Leave no trace of removed and replaced documents, and say how many the segments still held.

        `tend` holds, by its folder's name, a way to rid a cache of them. Other caches are deleted.
        """
        from whyrank.index.sync.compaction import clear_caches, compacted

        with self._writing():
            self.refresh()
            dead = sum(len(part.deleted) for part in self.snapshot.parts)
            self._commit(compacted(self.version, self.folder), Changes())
            if self.folder:
                clear_caches(self.folder, self.version, spare=tend)
                for prune in tend.values():
                    prune(self.view(NO_POLICY))
        return dead

    @contextmanager
    def _writer(
        self,
        reading: Mapping[str, Any],
        metadata: Metadata | None,
        strict: bool,
        threads: int,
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

    def _commit(self, version: Version, changes: Changes, setup: SavedSetup | None = None) -> Changes:
        from whyrank.index.write.commit import commit

        version, held = version._replace(setup=setup or self.setup), self.version
        if self.folder:
            version = version._replace(manifest=commit(self.folder, version, over=held if held.manifest else None))
        elif _are_alike(version, held):  # What is known of its views stays.
            return changes
        self._hold(version)
        return changes

    def _hold(self, version: Version) -> None:
        self._state = version, lru_cache(KEPT_VIEWS)(partial(LocalView, version.snapshot, cache=self.cache))
