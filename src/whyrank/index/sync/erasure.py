"""Rids an index, and what was derived from it, of all that its removed and replaced documents left behind."""

import shutil
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from whyrank.index.format.folder import CACHE, OCR, Version
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.format.source_record import StoredRecord
from whyrank.index.policy.eligibility import own_fields
from whyrank.index.sync.synchronise import documents_by_source
from whyrank.index.write.builder import Builder
from whyrank.sources.files import parents_of


def erased(version: Version, folder: Path | None, *, upgrade: bool = False) -> Version:
    """The same documents, in segments that hold no others, and a record for `folder` that names only their files.

    Only segments with a deleted document are written again, and with `upgrade` those of the first format.
    """
    snapshot, record = version.snapshot, version.sources.record
    stale = [part for part in snapshot.parts if part.deleted or (upgrade and not part.segment.stores_words)]
    if stale:
        segments = Builder(snapshot.settings, scratch=folder).build(chain.from_iterable(p.batches() for p in stale))
        snapshot = Snapshot(snapshot.settings, [*(p for p in snapshot.parts if p not in stale), *map(Part, segments)])
    held, tags, added = documents_by_source(snapshot), record.tags, record.added
    files = {key: state for key, state in record.files.items() if held[key] or not state.documents}
    if tags.files or added:
        present = own_fields(snapshot).files()
        outermost = {name for file in present for name in (file, *parents_of(file))}
        tags = replace(tags, files={file: fields for file, fields in tags.files.items() if file in present})
        added = {name: place for name, place in added.items() if name in outermost}
    record = replace(record, files=files, tags=tags, added=added)
    return version._replace(snapshot=snapshot, sources=StoredRecord.of(record, folder))


def clear_caches(folder: Path, version: Version, *, spare: Collection[str]) -> None:
    """Keeps the results of OCR for files that are in the index whole, and the caches named in `spare`."""
    held, files = documents_by_source(version.snapshot), version.sources.record.files
    whole = {
        state.digest for key, state in files.items() if held[key] == state.documents and "where" not in state.reader
    }
    for cache in _entries(folder / CACHE):
        if cache.name == OCR:
            for entry in _entries(cache):
                if entry.name.partition("-")[0] not in whole:
                    _remove(entry)
        elif cache.name not in spare:
            _remove(cache)


def _entries(folder: Path) -> list[Path]:
    return sorted(folder.iterdir()) if folder.is_dir() else []


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
