"""The changes that make a local index's next version, which `store.py` then commits."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from whyrank.index.changes import Changes
from whyrank.index.format.folder import CACHE, OCR, Version
from whyrank.index.format.snapshot import Snapshot
from whyrank.index.format.source_record import SourceRecord, StoredRecord
from whyrank.index.settings import Settings
from whyrank.index.sync.additions import Additions, added_files
from whyrank.index.sync.source_pass import ATTEMPTS, Intake, RewrittenError
from whyrank.index.sync.synchronise import synchronise
from whyrank.index.sync.tagging import Tagger, restated
from whyrank.index.write.revision import Revision
from whyrank.sources.options import Metadata
from whyrank.sources.settings_file import NONE_LIFTED, Restrictions

_Change = Callable[[Revision, Intake], tuple[Snapshot, SourceRecord]]


@dataclass
class Writer:
    """`reading` holds the fields of `ReadOptions` that differ from those that the index remembers."""

    version: Version
    folder: Path | None
    reading: Mapping[str, Any]
    metadata: Metadata | None = None  # If given, every file is tagged anew.
    earlier_metadata: Metadata | None = None  # What this process last gave, for files that are new.
    strict: bool = False
    threads: int | None = None
    restrictions: Restrictions = NONE_LIFTED

    def __post_init__(self) -> None:
        self._record = self.version.sources.record

    def synchronise(
        self, sources: Sequence[Path], settings: Settings, *, remove_missing: bool
    ) -> tuple[Version, Changes]:
        def change(revision: Revision, intake: Intake) -> tuple[Snapshot, SourceRecord]:
            return synchronise(revision, self._record, sources, intake, remove_missing=remove_missing)

        policy = tuple(sorted(self.restrictions.served | self.restrictions.further))
        self._record = replace(self._record, policy=policy)
        tags, roots = self._record.tags, self._record.roots
        if tags.table and roots and sources and not Path(tags.table).exists():  # It may have moved with the sources.
            moved = os.path.normpath(sources[0].resolve() / os.path.relpath(tags.table, roots[0]))
            self._record = replace(
                self._record, tags=replace(tags, table=moved if Path(moved).exists() else tags.table)
            )
        return self._retrying(change, settings, self.reading, retag=True)

    def add_files(self, sources: Sequence[Path]) -> tuple[Version, Changes]:
        def change(revision: Revision, intake: Intake) -> tuple[Snapshot, SourceRecord]:
            snapshot = revision.finish(added_files(sources, intake, self._record, revision))
            return snapshot, replace(self._record, has_added_files=True)

        reading = {"include": (), "exclude": (), **self.reading}
        return self._retrying(change, self.version.snapshot.settings, reading, retag=self.metadata is not None)

    def update(self, add: Iterable[Any], remove: Sequence[str]) -> tuple[Version, Changes]:
        def change(revision: Revision, intake: Intake) -> tuple[Snapshot, SourceRecord]:
            revision.remove(remove)
            additions = Additions(revision, self._record, intake, remove)
            snapshot = revision.finish(additions.batches(add))
            return snapshot, replace(self._record, has_added_files=self._record.has_added_files or additions.has_files)

        attempt = self._retrying if isinstance(add, Sequence) else self._attempt  # A generator cannot start again.
        return attempt(change, self.version.snapshot.settings, self.reading, retag=self.metadata is not None)

    def _retrying(
        self, change: _Change, settings: Settings, reading: Mapping[str, Any], *, retag: bool
    ) -> tuple[Version, Changes]:
        rewritten: Counter[Path] = Counter()
        while True:
            unsteady = {path for path, times in rewritten.items() if times >= ATTEMPTS - 1}
            try:
                return self._attempt(change, settings, reading, retag=retag, unsteady=unsteady)
            except RewrittenError as error:
                rewritten[error.path] += 1

    def _attempt(
        self,
        change: _Change,
        settings: Settings,
        reading: Mapping[str, Any],
        *,
        retag: bool,
        unsteady: Iterable[Path] = (),
    ) -> tuple[Version, Changes]:
        before = self._record
        options = replace(before.options, **reading)
        metadata = self.earlier_metadata if self.metadata is None and not before.tags.table else self.metadata
        tagger = Tagger(before.tags, metadata, options.encoding, retag=retag)
        revision = self._revision(self.version.snapshot, settings)
        revision.has_new_policy = before.policy != self.version.sources.record.policy
        changes, cache = revision.changes, self.folder / CACHE / OCR if self.folder else None
        intake = Intake(
            options, tagger, changes, settings.recipe.name, cache, self.strict, frozenset(unsteady), self.restrictions
        )
        table_digest = tagger.table_digest if retag and tagger.table else before.table_digest
        snapshot, record = change(revision, intake)
        denied = reduce(or_, intake.denied, record.denied)
        record = replace(record, added=record.added | intake.added, denied=denied, table_digest=table_digest)

        retag = retag and bool(tagger)
        times = _touched(before, record)
        if (retag or times) and self.version.snapshot.documents:
            second = self._revision(snapshot, settings)
            snapshot = restated(second, tagger, times, retag=retag)
            changes.replaced += second.changes.replaced
        if tagger or before.tags.documents:
            record = replace(record, tags=tagger.tags(snapshot))
            changes.notes += tagger.warnings()
        return Version(snapshot, StoredRecord.of(record, self.folder)), changes

    def _revision(self, old: Snapshot, settings: Settings) -> Revision:
        return Revision(old, settings, self._record.policy, threads=self.threads, scratch=self.folder)


def _touched(before: SourceRecord, now: SourceRecord) -> dict[str, int]:
    """The new time of each file whose content is as it was."""
    pairs = ((key, before.files.get(key, state), state) for key, state in now.files.items())
    return {key: new.modified for key, old, new in pairs if old.digest == new.digest and old.modified != new.modified}
