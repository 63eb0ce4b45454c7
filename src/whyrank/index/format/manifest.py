"""The one file that says what a saved index holds. Replacing it commits a new version."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field
from xxhash import xxh3_64_hexdigest

from whyrank.errors import StorageError
from whyrank.index.format.postings import damaged
from whyrank.index.settings import Settings

FORMAT = 3  # It may list segments of earlier formats too.
NAME = "whyrank-index.json"

Checksum = Annotated[str, Meta(pattern="^[0-9a-f]{16}$")]  # Also names the file, so it must not hold a path.
Count = Annotated[int, Meta(ge=0)]


class FileEntry(Struct, frozen=True):
    checksum: Checksum
    size: Count


class SegmentEntry(FileEntry, frozen=True):
    tables_checksum: Checksum
    deleted: tuple[Count, ...]


class Layer(Struct, frozen=True, omit_defaults=True):
    """What one place says of a setup, by the keys of whyrank.toml. `search/setup.py` resolves several into one."""

    kind: str
    origin: str  # In words.
    values: dict[str, Any]
    checksum: str = ""  # Of the file, if it is one.


class SavedSetup(Struct, frozen=True, omit_defaults=True):
    layers: tuple[Layer, ...] = ()
    files: dict[str, bytes] = field(default_factory=dict)  # Those that a method names, such as synonyms.


NO_SETUP = SavedSetup()  # As in formats 1 and 2.


class Manifest(Struct, frozen=True):
    settings: Settings
    segments: tuple[SegmentEntry, ...]
    sources: FileEntry
    setup: SavedSetup = NO_SETUP


class _Version(Struct):
    format: int


class _Envelope(_Version):
    checksum: str
    index: msgspec.Raw


def encode_manifest(manifest: Manifest) -> bytes:
    body = msgspec.json.encode(manifest)
    return msgspec.json.encode(_Envelope(FORMAT, xxh3_64_hexdigest(body), msgspec.Raw(body)))


def refuse_newer(content: bytes, file: Path) -> None:
    try:
        version = msgspec.json.decode(content, type=_Version).format
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return
    if version > FORMAT:
        raise StorageError(
            f"{file} has index format {version}, which is newer than format {FORMAT} that this whyrank reads. "
            "Upgrade whyrank, or build the index again in another folder."
        )


def _check_settings(settings: Settings) -> None:
    """Raises InputError for what no flag could have set."""
    _ = settings.changed().chunker


def decode_manifest(content: bytes, file: Path) -> Manifest:
    refuse_newer(content, file)
    try:
        envelope = msgspec.json.decode(content, type=_Envelope)
        if envelope.format < 1 or envelope.checksum != xxh3_64_hexdigest(envelope.index):
            raise ValueError("its checksum does not match")
        manifest = msgspec.json.decode(envelope.index, type=Manifest)
        _check_settings(manifest.settings)
        return manifest
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise damaged(file, error) from error
