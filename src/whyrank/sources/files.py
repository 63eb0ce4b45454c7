"""Files as bytes, text and lines: gzip, encodings and size limits. Every failure is an InputError."""

import codecs
import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from msgspec import Struct
from xxhash import xxh3_64

from whyrank import limits
from whyrank.errors import InputError

BOM = "\ufeff"
_BLOCK_BYTES = 1 << 18


class SourceFile(Struct, frozen=True):
    path: Path
    name: str  # The POSIX path below the source folder, or the name of a file that was given directly.
    required: bool  # Given directly, or a BEIR corpus: failing to read it is an error, not a skip.


def suffix(path: Path) -> str:
    """
    >>> suffix(Path("Corpus.JSONL.gz")), suffix(Path("README"))
    ('.jsonl', '')
    """
    return Path(path.name.lower().removesuffix(".gz")).suffix


def parents_of(name: str) -> list[str]:
    """The folders, archives and messages that a file lies in, outermost first.

    >>> parents_of("hr/old.zip/pay.md")
    ['hr', 'hr/old.zip']
    """
    return [name[:end] for end, character in enumerate(name) if character == "/"]


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's content, unpacked if its name ends in .gz."""
    try:
        with gzip.open(path) if _is_gzipped(path) else path.open("rb") as stream:
            yield cast(IO[bytes], stream)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"is not a whole gzip file ({error}). Pack or fetch it again.", file=path) from error
    except FileNotFoundError as error:
        raise InputError("no such file. Check the path.", file=path) from error
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror or error}.", file=path) from error


def read_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        if path.stat().st_size > limits.FILE_BYTES:
            raise _too_large("is larger than", limits.FILE_BYTES, path)
        verb, limit = ("unpacks to", unpacked_limit(path)) if _is_gzipped(path) else ("holds", limits.FILE_BYTES)
        content = io.BytesIO()
        while block := stream.read(_BLOCK_BYTES):
            if content.write(block) and content.tell() > limit:
                raise _too_large(f"{verb} more than", limit, path)
        return content.getvalue()


def expanded_limit(path: Path) -> int:
    """How much text a file may give by unpacking or repeating, so that a small one cannot take up the machine."""
    return max(limits.SMALL_UNPACKED_BYTES, limits.EXPANSION * path.stat().st_size)


def unpacked_limit(path: Path) -> int:
    return min(expanded_limit(path), limits.UNPACKED_BYTES)


def read_head(path: Path, *, encoding: str = "utf-8") -> str:
    """The first few thousand characters, for telling a file's kind. Bad bytes become U+FFFD."""
    with open_bytes(path) as stream, decoding(path, encoding):
        return stream.read(8192).decode(encoding, "replace").removeprefix(BOM)


def read_text(path: Path, *, encoding: str = "utf-8") -> str:
    """The whole text without a BOM. Line ends stay as they are, so that offsets are true to the file."""
    with decoding(path, encoding):
        return read_bytes(path).decode(encoding).removeprefix(BOM)


def stream_lines(path: Path, *, encoding: str = "utf-8") -> Iterator[str]:
    """Every line, with its line end."""
    with open_bytes(path) as stream, decoding(path, encoding), io.TextIOWrapper(stream, encoding, newline="") as text:
        number, limit = 1, limits.RECORD_BYTES
        line = text.readline(limit + 1).removeprefix(BOM)
        while line:
            if len(line) >= limit:
                raise record_too_large(path, number)
            yield line
            number, line = number + 1, text.readline(limit + 1)


def read_lines(path: Path, *, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """The lines that are not blank, without their line ends, each with its number from 1."""
    for number, line in enumerate(stream_lines(path, encoding=encoding), 1):
        if not line.isspace():
            yield number, line.rstrip("\r\n")


def record_too_large(path: Path, line: int) -> InputError:
    return _too_large("this record is larger than", limits.RECORD_BYTES, path, line)


def _too_large(problem: str, limit: int, path: Path, line: int | None = None) -> InputError:
    return InputError(f"{problem} the limit of {limit / limits.MEGABYTE:.3g} MB. Split it.", file=path, line=line)


def _is_gzipped(path: Path) -> bool:
    return path.name.lower().endswith(".gz")


def digest_of(path: str | Path) -> str:
    """Empty for a file that cannot be opened."""
    try:
        with Path(path).open("rb") as content:
            return str(hashlib.file_digest(content, xxh3_64).hexdigest())
    except OSError:
        return ""


def stamp_of_entry(path: str) -> str:
    """Of what a listing depends on: a folder's time, where the path ends in a slash, or else a file's hash."""
    if not path.endswith("/"):
        return digest_of(path) if os.path.isfile(path) else ""  # noqa: PTH113
    try:
        return str(os.stat(path).st_mtime_ns)  # noqa: PTH116
    except OSError:
        return ""


def check_encoding(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError) as error:
        raise InputError(f'unknown --encoding "{encoding}". Try utf-8, utf-16, cp1252 or gb18030.') from error


@contextmanager
def decoding(path: Path, encoding: str) -> Iterator[None]:
    """Report a failure to decode the file with its line and the remedy."""
    check_encoding(encoding)
    try:
        yield
    except UnicodeError as error:
        raise InputError(
            f"is not {encoding} text. Save it as UTF-8, or name its encoding with --encoding (cp1252, utf-16, ...).",
            file=path,
            line=_undecodable_line(path, encoding),
        ) from error


def _undecodable_line(path: Path, encoding: str) -> int:
    """Text is decoded in blocks, so the line at fault is found by a second reading."""
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    with open_bytes(path) as stream:
        try:
            while piece := stream.readline(_BLOCK_BYTES):
                line += decoder.decode(piece).count("\n")
        except UnicodeError:
            pass
    return line
