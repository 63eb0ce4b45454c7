"""An index on this machine, in memory or saved: its current version, and the ways to change it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from whyrank.index import folder as folders
from whyrank.index.changes import Changes
from whyrank.index.folder import Version
from whyrank.index.local import LocalView
from whyrank.index.manifest import NAME
from whyrank.index.policy import NO_POLICY, Policy
from whyrank.index.settings import Settings, default_settings
from whyrank.index.snapshot import Snapshot
from whyrank.index.view import Store
from whyrank.sources.options import ReadOptions

# Searching must not pay for importing the writer and the readers, so the methods that change an index import them.
if TYPE_CHECKING:
    from whyrank.index.revision import Revision
    from whyrank.index.sync import SourceRecord

_KEPT_VIEWS = 8


class LocalStore(Store):
    """Safe to share between threads. A view, once taken, never changes."""

    def __init__(self, version: Version, folder: Path | None = None) -> None:
        self.folder = folder
        self._state: tuple[Version, dict[Policy, LocalView]] = (version, {})
        self._lock = threading.RLock()

    @classmethod
    def empty(cls, settings: Settings, folder: Path | None = None, options: ReadOptions | None = None) -> "LocalStore":
        return cls(Version(Snapshot(settings), msgspec.msgpack.encode({"options": options or ReadOptions()})), folder)

    @classmethod
    def open(cls, folder: Path, *, thorough: bool = False) -> "LocalStore":
        return cls(folders.open_version(folder, thorough=thorough), folder.absolute())

    @property
    def snapshot(self) -> Snapshot:
        return self._state[0].snapshot

    @property
    def source_record(self) -> "SourceRecord":
        from whyrank.index.sync import decode_record

        return decode_record(self._state[0].sources)

    def view(self, policy: Policy) -> LocalView:
        version, views = self._state
        view = views.get(policy)
        if view is None:
            if len(views) >= _KEPT_VIEWS:
                views.clear()
            cache = self.folder / folders.CACHE if self.folder else None
            view = views[policy] = LocalView(version.snapshot, policy, cache=cache)
        return view

    def refresh(self) -> bool:
        with self._lock:
            held = self._state[0]
            latest = folders.open_version(self.folder, held) if self.folder else held
            if latest is not held:
                self._state = (latest, {})
            return latest is not held

    def counts(self) -> dict[str, int]:
        view = self.view(NO_POLICY)
        parts = view.snapshot.parts
        sizes = {"segments": len(parts), "bytes": sum(len(part.segment.buffer) for part in parts)}
        return {"documents": view.snapshot.documents, "chunks": view.size, "terms": len(view.vocabulary), **sizes}

    def save(self, folder: Path) -> None:
        from whyrank.index.commit import commit, writing

        with writing(folder):
            commit(folder, self._state[0])

    def rebuilt(self, settings: Settings) -> "LocalStore":
        """The same documents under other settings, in memory."""
        store = LocalStore.empty(settings)
        batches = chain.from_iterable(part.batches(rechunk=True) for part in self.snapshot.parts)
        store._revise(lambda revision: revision.finish(batches))
        return store

    def update(self, add: Iterable[Any], remove: Sequence[str] = (), *, threads: int = 1) -> Changes:
        from whyrank.index.builder import batched
        from whyrank.sources.records.mapping import to_documents

        def change(revision: "Revision") -> Snapshot:
            revision.remove(remove)
            old, options = revision.old, self.source_record.options
            documents = to_documents(add, options, first=old.documents, is_taken=lambda id_: bool(old.locate([id_])))
            return revision.finish(batched(documents))

        return self._revise(change, threads)

    def add_files(
        self, sources: Sequence[Path], reading: Mapping[str, Any], *, strict: bool = False, threads: int = 1
    ) -> Changes:
        """`reading` holds the fields of `ReadOptions` that differ from those that the index was built with."""
        from whyrank.index.sync import SourcePass, added_batches

        def change(revision: "Revision") -> Snapshot:
            record = self.source_record
            options = msgspec.structs.replace(record.options, **{"include": (), "exclude": (), **reading})
            return revision.finish(added_batches(SourcePass(sources, options, revision.changes, strict=strict), record))

        return self._revise(change, threads)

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
        threads: int = 1,
    ) -> tuple["LocalStore", Changes]:
        """Create an index, or bring a saved one up to date. Settings that are not given stay as they were."""
        from whyrank.index.revision import Revision
        from whyrank.index.sync import synchronise

        store = cls.empty(default_settings(), folder and folder.absolute())
        with store._writing():
            if folder and (folder / NAME).exists() and not rebuild:
                store.refresh()
            old, record = store.snapshot, store.source_record
            chosen = old.settings.changed(**settings)
            options = msgspec.structs.replace(record.options, **reading)
            revision = Revision(old, chosen, threads=threads, scratch=folder)
            snapshot, record = synchronise(
                revision, record, sources, options, anew=chosen != old.settings, strict=strict
            )
            store._commit(Version(snapshot, msgspec.msgpack.encode(record)))
        return store, revision.changes

    def _revise(self, change: Callable[["Revision"], Snapshot], threads: int = 1) -> Changes:
        from whyrank.index.revision import Revision

        with self._writing():
            self.refresh()  # Another process may have committed since this one last looked.
            revision = Revision(self.snapshot, self.snapshot.settings, threads=threads, scratch=self.folder)
            self._commit(Version(change(revision), self._state[0].sources))
        return revision.changes

    @contextmanager
    def _writing(self) -> Iterator[None]:
        from whyrank.index.commit import writing

        with self._lock, writing(self.folder) if self.folder else nullcontext():
            yield

    def _commit(self, version: Version) -> None:
        from whyrank.index.commit import commit

        if self.folder:
            held = self._state[0]
            version = version._replace(manifest=commit(self.folder, version, over=held if held.manifest else None))
        self._state = (version, {})
