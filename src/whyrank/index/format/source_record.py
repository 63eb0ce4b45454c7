"""What an index remembers of its sources: which files it read and how, and the metadata that they were given."""

import msgspec
from msgspec import Struct, field

from whyrank.index.format.segment import damaged
from whyrank.sources.options import ReadOptions

# Ends the source of documents that `add` read from inside an indexed folder: they are not those that `index` recorded.
ADDED = "\0added"


class FileState(Struct, frozen=True, array_like=True):
    name: str
    stamp: tuple[int, ...]  # Size, inode and times; empty where they prove nothing.
    digest: str
    documents: int  # If the index holds another number of them, `add` or `remove` has been at work.
    reader: str = ""  # The version of the reader.
    modified: int = 0  # As its documents' origins have it.


class Tags(Struct, frozen=True, omit_defaults=True):
    """Metadata from outside the files. Each value is a JSON object, in which null takes a field away."""

    table: str = ""  # The path of the table that gave `files`, if one did. It is read again at each `index`.
    files: dict[str, str] = field(default_factory=dict)  # By path.
    documents: dict[str, str] = field(default_factory=dict)  # By id. Given through `update`, and applied last.


class SourceRecord(Struct, frozen=True, omit_defaults=True):
    """Files go by their names below the roots, so sources that move are not read again."""

    roots: tuple[str, ...] = ()
    options: ReadOptions = field(default_factory=ReadOptions)
    files: dict[str, FileState] = field(default_factory=dict)
    tags: Tags = field(default_factory=Tags)
    empty_roots: tuple[str, ...] = ()  # Those that had no file to read.
    mounts: tuple[str, ...] = ()  # The folders within the roots that were links or mount points.
    has_added_files: bool = False  # Whether a file came in through `add` or `update`.


def decode_record(content: bytes) -> SourceRecord:
    try:
        return msgspec.msgpack.decode(content, type=SourceRecord) if content else SourceRecord()
    except (msgspec.MsgspecError, ValueError) as error:
        raise damaged("The index's list of sources", error) from error
