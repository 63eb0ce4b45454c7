"""Writing a file so that a reader, or a crash, sees the old content or the new."""

import gzip
import io
import os
import re
import secrets
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from whyrank.errors import InputError

DRAFT = re.compile(r"\.draft-[0-9a-f]{8}(\..*)?", re.DOTALL)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft with the same suffixes, which takes the place of `path` if the block ends well."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("is not an ordinary file, so it cannot be replaced. Name a file.", file=path)
        target = path.resolve()
        remove_abandoned_drafts(target.parent)
        with _draft(target, "".join(path.suffixes[-2:])) as draft:
            yield draft
            with draft.open("rb+") as stream:
                os.fsync(stream.fileno())
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}. Check the folder.", file=path) from error
    except UnicodeEncodeError as error:
        raise InputError(f"cannot be written: some text is not valid Unicode ({error}).", file=path) from error


@contextmanager
def _draft(target: Path, suffixes: str) -> Iterator[Path]:
    """An empty file, as private as the target or else its folder. It is locked for as long as its writer lives."""
    mode = (target if target.exists() else target.parent).stat().st_mode & 0o066 | 0o600
    while True:
        draft = target.with_name(f".draft-{secrets.token_hex(4)}{suffixes}")
        with open(os.open(draft, os.O_CREAT | os.O_EXCL | os.O_WRONLY, mode), "wb") as held:  # noqa: PTH123
            try:
                if _lock(held) and draft.exists():  # Else another process took it for abandoned in that instant.
                    yield draft
                    return
            finally:
                draft.unlink(missing_ok=True)


def _lock(file: IO[bytes]) -> bool:
    """False if another process has the lock."""
    if os.name != "posix":
        file.close()  # Windows renames no open file, and deletes none that is being written.
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # Some network file systems have no locks.
        return not isinstance(error, BlockingIOError)
    return True


def remove_abandoned_drafts(folder: Path) -> None:
    """Those of processes that were killed."""
    with suppress(OSError):
        for name in filter(DRAFT.fullmatch, os.listdir(folder)):  # noqa: PTH208
            if (folder / name).is_file():
                with suppress(OSError), (folder / name).open("rb") as file:
                    if _lock(file):
                        (folder / name).unlink()


def make_folder(folder: Path) -> None:
    """With any that are missing above it, each as private as the one that it is in."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(folder.parent.stat().st_mode & 0o077 | 0o700, exist_ok=True)


def write_text(path: Path, pieces: Iterable[str]) -> None:
    """UTF-8, gzipped if the name ends in .gz, with no name or time in the header so that equal text is equal bytes."""
    with path.open("wb") as raw:
        stream = gzip.GzipFile("", "wb", 6, raw, mtime=0) if path.suffix.lower() == ".gz" else raw
        with io.TextIOWrapper(stream, "utf-8", newline="") as text:
            text.writelines(pieces)
