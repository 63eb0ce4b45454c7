"""Zip archives. Each member is read as a file in a folder would be, and none is written under its own name."""

import io
import tomllib
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from whyrank import limits
from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources.files import SourceFile, open_bytes, suffix
from whyrank.sources.options import Nest, Omit, ReaderOptions
from whyrank.sources.packages import ZIP_ERRORS, check_memory
from whyrank.sources.patterns import compile_patterns
from whyrank.sources.readers import Inner
from whyrank.sources.settings_file import FILE, OF_A_FOLDER

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # A member's flags.


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    inner = Inner(file, options, omit, as_shown=False)
    excluded = compile_patterns(options.exclude, "--exclude")
    with open_bytes(file.path) as stream:
        try:
            archive = _opened(stream)
        except ZIP_ERRORS as error:
            raise InputError("is damaged, or not a zip archive. Fetch or pack it again.", file=file.path) from error
        inner.nest.reserve(0, len(archive.infolist()))
        named = sorted(((_name(member), member) for member in archive.infolist()), key=lambda entry: entry[0])
        closed = tuple(name.removesuffix(FILE) for name, member in named if _restricts(archive, name, member))
        for folder in closed:
            omit(f"what {folder}{FILE} restricts, with all beside it. Unpack the archive, so that its rules apply.")
        members = [
            (name, member)
            for name, member in named
            if not (member.is_dir() or _is_hidden(name) or any(map(excluded.match_file, (name, f"{file.name}/{name}"))))
            and not name.startswith(closed)
            and (not suffix(Path(name)) or inner.accepts(name))
        ]
        inner.nest.reserve(sum(member.file_size for _, member in members))
        _check_members(archive, [member for name, member in members if name.lower().endswith(".zip")], inner.nest)
        if members and all(member.flag_bits & _ENCRYPTED for _, member in members):
            raise InputError("is encrypted. Unpack it with its password first.", file=file.path)
        for name, member in members:
            try:
                with archive.open(member) as packed:
                    content = packed.read(member.file_size)  # No more than it declares.
            except ZIP_ERRORS as error:
                check_memory(error)
                omit(
                    f"{name}: it is encrypted."
                    if member.flag_bits & _ENCRYPTED
                    else f"{name}: cannot unpack ({error})."
                )
            else:
                yield from inner.documents(content, name)
    inner.finish()


def _restricts(archive: zipfile.ZipFile, name: str, member: zipfile.ZipInfo) -> bool:
    """A settings file that cannot be read may."""
    if name.rpartition("/")[2] != FILE:
        return False
    with suppress(*ZIP_ERRORS, ValueError, RecursionError), archive.open(member) as packed:
        settings = tomllib.loads(packed.read(limits.MEGABYTE).decode("utf-8-sig"))
        return member.file_size > limits.MEGABYTE or any(settings[k] for k in settings if k.lower() in OF_A_FOLDER)
    return True


def _check_members(archive: zipfile.ZipFile, inner: list[zipfile.ZipInfo], nest: Nest) -> None:
    """Refuse at once what the archives within it would bring past the limit only after many files were read."""
    count = 0
    for member in inner:
        with suppress(*ZIP_ERRORS), archive.open(member) as packed:  # It is named when its turn comes.
            count += len(zipfile.ZipFile(io.BytesIO(packed.read(member.file_size))).infolist())
        if nest.members + count > limits.MEMBERS:
            nest.reserve(0, count)


def _opened(stream: IO[bytes]) -> zipfile.ZipFile:
    """An archive that was cut short can end in the list of a .docx or .zip within it, which would pass for its own."""
    starts_with_member = stream.read(4) == b"PK\x03\x04"
    archive = zipfile.ZipFile(stream)
    if starts_with_member and all(member.header_offset for member in archive.infolist()):
        raise zipfile.BadZipFile("its list lacks its first member")
    return archive


def _name(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write names in UTF-8 without saying so."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME and "\ufffd" not in (
        meant := name.encode("cp437", "replace").decode(errors="replace")
    ):
        name = meant if meant.count("?") == name.count("?") else name
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _is_hidden(name: str) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in name.split("/"))
