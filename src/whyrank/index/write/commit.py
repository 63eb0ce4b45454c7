"""Writing a saved index: one writer at a time, and the old or the new version whole, whenever the process dies."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from whyrank.errors import InputError, StorageError
from whyrank.index.format import manifest as manifests
from whyrank.index.format.container import Buffer, release
from whyrank.index.format.folder import LOCK, SEGMENT, SOURCES, Version, is_index
from whyrank.index.format.manifest import FileEntry, Manifest, SegmentEntry
from whyrank.saving import remove_abandoned_drafts

_PENDING = "pending.tmp"
_OURS = re.compile(rf"[0-9a-f]{{16}}(\{SEGMENT}|\{SOURCES})|{_PENDING}")


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the writer's lock, which the system frees if this process dies. Creates the folder if need be."""
    from filelock import FileLock, Timeout

    try:
        existed = folder.exists()
        if existed and not is_index(folder) and (not folder.is_dir() or any(folder.iterdir())):
            raise InputError(f"{folder} exists and is not a whyrank index, so it is left alone. Choose another path.")
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / LOCK, timeout=0):
            with suppress(FileNotFoundError):
                manifests.refuse_newer((folder / manifests.NAME).read_bytes(), folder / manifests.NAME)
            try:
                yield
            finally:
                if not existed and not (folder / manifests.NAME).exists():
                    shutil.rmtree(folder, ignore_errors=True)
    except Timeout as error:
        raise StorageError(f"Another writer is changing {folder}. Try again when it has finished.") from error
    except OSError as error:
        raise StorageError(
            f"{folder} cannot be written: {error.strerror}. The index is as it was. Mend that, and try again."
        ) from error


def commit(folder: Path, version: Version, *, over: Version | None = None) -> bytes:
    """Save a version inside `writing`, and return its manifest. The files of `over` are known to be there, whole."""
    manifest = _manifest(version)
    files = _files(version)
    present = _files(over) if over else {}
    before = {path.name for path in folder.iterdir()}
    if (denied := version.sources.record.denied) & ~(over.sources.record.denied if over else 0):
        _deny(folder, denied)
    try:
        for name, content in files.items():
            if name not in present:
                _write(folder, name, content)
        _sync_folder(folder)  # The files must be there for good before the manifest names them.
        _write(folder, manifests.NAME, manifest)
    except OSError:
        _remove_all_but(folder, before - {_PENDING})  # A full disk gets its space back.
        raise
    _sync_folder(folder)
    _remove_all_but(folder, set(files))
    remove_abandoned_drafts(folder)
    return manifest


def _deny(folder: Path, bits: int) -> None:
    """Make an index as private as its sources. Later files follow the folder, which its owner may open up again."""
    if folder.stat().st_gid != os.getegid():
        bits |= stat.S_IRWXG
    for path in (folder, *folder.rglob("*")):
        if not path.is_symlink() and (mode := stat.S_IMODE(path.stat().st_mode)) & bits:
            path.chmod(mode & ~bits)


def _manifest(version: Version) -> bytes:
    segments = tuple(
        SegmentEntry(p.segment.checksum, len(p.segment.buffer), p.segment.tables_checksum, tuple(sorted(p.deleted)))
        for p in version.snapshot.parts
    )
    sources = FileEntry(xxh3_64_hexdigest(version.sources.content), len(version.sources.content))
    return manifests.encode_manifest(Manifest(version.snapshot.settings, segments, sources, version.setup))


def _files(version: Version) -> dict[str, Buffer]:
    files = {part.segment.checksum + SEGMENT: part.segment.buffer for part in version.snapshot.parts}
    return files | {xxh3_64_hexdigest(version.sources.content) + SOURCES: version.sources.content}


def _write(folder: Path, name: str, content: Buffer) -> None:
    mode = folder.stat().st_mode & 0o066 | 0o600
    (folder / _PENDING).unlink(missing_ok=True)
    (folder / _PENDING).touch(mode)
    with (folder / _PENDING).open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    (folder / _PENDING).replace(folder / name)
    release(content)


def _sync_folder(folder: Path) -> None:
    if os.name == "posix":  # Windows cannot open a folder.
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _remove_all_but(folder: Path, kept: set[str]) -> None:
    for path in folder.iterdir():
        if path.name not in kept and _OURS.fullmatch(path.name):
            with suppress(OSError):  # Windows keeps a file that a reader has mapped; a later commit removes it.
                path.unlink()
