"""Rids an index of all that its removed and replaced documents left behind."""

import shutil
from collections.abc import Collection
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np
from msgspec.structs import replace

from whyrank.index.format.folder import CACHE, OCR, Version
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.format.source_record import decode_record
from whyrank.index.policy.eligibility import fields_of
from whyrank.index.sync.synchronise import documents_by_source
from whyrank.index.write.builder import Builder


def compacted(version: Version, scratch: Path | None) -> Version:
    """The same documents, in segments that hold no others, and a record that names only their files."""
    old, record = version.snapshot, decode_record(version.sources)
    kept = [part for part in old.parts if not part.deleted and part.segment.stores_words]  # Else of an older format.
    moving = chain.from_iterable(part.batches() for part in old.parts if part not in kept)
    segments = Builder(old.settings, scratch=scratch).build(moving)
    snapshot = Snapshot(old.settings, [*kept, *map(Part, segments)])

    held, tags = documents_by_source(snapshot), record.tags
    if tags.files:
        tags = replace(tags, files={file: tags.files[file] for file in sorted(_files(snapshot) & tags.files.keys())})
    files = {key: state for key, state in record.files.items() if held[key]}
    return Version(snapshot, msgspec.msgpack.encode(replace(record, files=files, tags=tags)))


def _files(snapshot: Snapshot) -> set[str]:
    listed = (fields_of(part.segment).files for part in snapshot.parts)
    return {files[place][0] for files, codes in listed for place in np.unique(codes).tolist()}


def clear_caches(folder: Path, version: Version, *, spare: Collection[str]) -> None:
    """Keeps the results of OCR for files that are in the index whole, and the caches named in `spare`."""
    held, files = documents_by_source(version.snapshot), decode_record(version.sources).files
    whole = {state.digest for key, state in files.items() if held[key] == state.documents}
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
