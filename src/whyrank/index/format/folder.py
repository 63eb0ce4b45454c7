"""Reading a saved index. Files never change and are named by their checksums, so a reader needs no lock."""

import mmap
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_hexdigest

from whyrank.errors import InputError, StorageError
from whyrank.index.format import manifest as manifests
from whyrank.index.format.container import Buffer, release
from whyrank.index.format.manifest import NO_SETUP, FileEntry, Manifest, SavedSetup, SegmentEntry
from whyrank.index.format.postings import damaged
from whyrank.index.format.segment import Segment, check_segment
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.format.source_record import StoredRecord

LOCK = "whyrank-index.lock"
CACHE = "cache"
OCR = "ocr"  # Within the cache.
SEGMENT, SOURCES = ".segment", ".sources"

# Opening checks every table, since a wrong number there would give a wrong ranking. The text of a larger segment is
# checked a block at a time, as it is read.
_CHECK_TEXT_BELOW = 4 << 20


class Version(NamedTuple):
    """All that one commit holds."""

    snapshot: Snapshot
    sources: StoredRecord
    manifest: bytes = b""  # As last read or written; empty if this version is not saved.
    setup: SavedSetup = NO_SETUP


def is_index(path: Path) -> bool:
    """Also true of a folder whose first commit never came, or whose manifest is lost."""
    return os.path.isdir(path) and any(os.path.exists(path / name) for name in (manifests.NAME, LOCK))  # noqa: PTH110, PTH112


def read_manifest(folder: Path) -> bytes:
    if not is_index(folder):
        what = "is not a whyrank index" if os.path.exists(folder) else "does not exist"  # noqa: PTH110
        raise InputError(f"{folder} {what}. Make one with: whyrank index SOURCE --out FOLDER")
    with _reading(folder / manifests.NAME):
        return (folder / manifests.NAME).read_bytes()


def open_version(folder: Path, held: Version | None = None, *, thorough: bool = False) -> Version:
    """The latest version. Segments that `held` already has are not opened again."""
    content = read_manifest(folder)
    while held is None or content != held.manifest:
        try:
            return _open(folder, content, held, thorough)
        except StorageError:
            # A writer may have committed, and removed a file, since the manifest was read.
            tried, content = content, read_manifest(folder)
            if content == tried:
                raise
    return held


def _open(folder: Path, content: bytes, held: Version | None, thorough: bool) -> Version:
    manifest: Manifest = manifests.decode_manifest(content, folder / manifests.NAME)
    known = {part.segment.checksum: part.segment for part in held.snapshot.parts} if held else {}
    parts = []
    for entry in manifest.segments:
        segment = known.get(entry.checksum) or _open_segment(folder / (entry.checksum + SEGMENT), entry, thorough)
        if max(entry.deleted, default=-1) >= segment.documents:
            raise damaged(folder / manifests.NAME, "it deletes a document that does not exist")
        parts.append(Part(segment, frozenset(entry.deleted)))
    file = folder / (manifest.sources.checksum + SOURCES)
    sources = _map(file, manifest.sources)[:]
    _verify(file, sources, manifest.sources.checksum)
    return Version(
        Snapshot(manifest.settings, parts), StoredRecord(sources, folder.absolute()), content, manifest.setup
    )


def _open_segment(file: Path, entry: SegmentEntry, thorough: bool) -> Segment:
    buffer = _map(file, entry)
    segment = Segment(buffer, checksum=entry.checksum, tables_checksum=entry.tables_checksum, file=file)
    if thorough or entry.size < _CHECK_TEXT_BELOW:
        _verify(file, buffer, entry.checksum)
    else:
        _verify(file, memoryview(buffer)[: segment.text_offset], entry.tables_checksum)
    check_segment(segment, thorough=thorough)
    release(buffer)
    return segment


def _map(file: Path, entry: FileEntry) -> Buffer:
    with _reading(file), file.open("rb") as opened:
        size = os.fstat(opened.fileno()).st_size
        if size != entry.size or not size:
            raise damaged(file, f"it has {size:,} bytes, and should have {entry.size:,}")
        return mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ)


def _verify(file: Path, content: Buffer | memoryview, checksum: str) -> None:
    if xxh3_64_hexdigest(content) != checksum:
        raise damaged(file, "its checksum does not match")


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise damaged(file, "it is missing") from error
    except OSError as error:
        raise StorageError(f"{file} cannot be read: {error.strerror}.") from error
