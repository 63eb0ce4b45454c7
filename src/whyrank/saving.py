"""Writing a file so that a reader, or a crash, sees the old content or the new."""

import gzip
import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from whyrank.errors import InputError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft with the same suffixes, which takes the place of `path` if the block ends well."""
    try:
        if path.exists() and not path.is_file():
            raise InputError("is not an ordinary file, so it cannot be replaced. Name a file.", file=path)
        target = path.resolve()
        draft = target.with_name(f".draft-{secrets.token_hex(4)}{''.join(path.suffixes[-2:])}")
        try:
            yield draft
            with draft.open("rb+") as stream:
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror or error}. Check the folder.", file=path) from error
    except UnicodeEncodeError as error:
        raise InputError(f"cannot be written: some text is not valid Unicode ({error}).", file=path) from error


def write_text(path: Path, pieces: Iterable[str]) -> None:
    """UTF-8, gzipped if the name ends in .gz, with no name or time in the header so that equal text is equal bytes."""
    with path.open("wb") as raw:
        stream = gzip.GzipFile("", "wb", 6, raw, mtime=0) if path.suffix.lower() == ".gz" else raw
        with io.TextIOWrapper(stream, "utf-8", newline="") as text:
            text.writelines(pieces)
