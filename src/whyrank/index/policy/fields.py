"""The fields that a rule or a facet can name: a document's own metadata, and the built-in ones, such as `path`."""

import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from whyrank.errors import InputError
from whyrank.model import Document

DOC_ID, PATH, FOLDER, FILETYPE, MODIFIED = "doc_id", "path", "folder", "filetype", "modified"
FILE_FIELDS = (PATH, FOLDER, FILETYPE, MODIFIED)
# The second name of each serves where the documents have a field of their own with the first.
_SECOND_NAMES = {
    "doc.id": DOC_ID,
    "file.path": PATH,
    "file.folder": FOLDER,
    "file.type": FILETYPE,
    "file.modified": MODIFIED,
}
_BUILTIN = {name: name for name in _SECOND_NAMES.values()} | _SECOND_NAMES
_LISTED = 40


def folded(text: str) -> str:
    return text.strip().casefold()


def is_builtin(name: str) -> bool:
    return folded(name) in _BUILTIN


def file_fields(file: str, modified: int = 0) -> dict[str, Any]:
    """`modified` is in seconds since 1970, or 0 if it is not known. A file is in every folder above it.

    >>> file_fields("hr/pay/Scales.CSV.gz", 86400)
    {'path': 'hr/pay/Scales.CSV.gz', 'folder': ['hr', 'hr/pay'], 'filetype': 'csv', 'modified': '1970-01-02T00:00:00Z'}
    """
    path = unicodedata.normalize("NFC", file)  # macOS stores an accent apart from its letter.
    folders = [path[:end] for end, character in enumerate(path) if character == "/" and end]
    fields = {PATH: path, FOLDER: folders or ["."]}
    fields[FILETYPE] = PurePosixPath(path.lower().removesuffix(".gz")).suffix[1:] or "none"
    if modified:
        fields[MODIFIED] = f"{(datetime(1970, 1, 1) + timedelta(seconds=modified)).isoformat()}Z"
    return fields


def builtin_fields(document: Document) -> dict[str, Any]:
    """A document that came from no file has only its id."""
    origin = document.origin
    return {DOC_ID: document.id} | (file_fields(origin.file, origin.modified) if origin and origin.file else {})


@dataclass(frozen=True)
class Field:
    """A name as the user wrote it. `resolved` settles what it means in one index."""

    name: str
    builtin: str | None = None
    own: bool = False

    def is_named(self, name: str) -> bool:
        return folded(name) == folded(self.name)

    def resolved(self, own_fields: Collection[str], *, used_by: str = "") -> "Field":
        """If any document has a field of this name, the name means that field for all documents.

        Deciding for each document would let `path!=x` admit documents that it excluded before paths were known.
        """
        if self.own or self.builtin:
            return self
        if any(map(self.is_named, own_fields)):
            return Field(self.name, own=True)
        if builtin := _BUILTIN.get(folded(self.name)):
            return Field(self.name, builtin)
        listed = ", ".join(sorted(own_fields)[:_LISTED])
        raise InputError(
            f'No document has the field "{self.name}"{used_by}. '
            f"{f'The fields are: {listed}.' if own_fields else 'None has any metadata.'} "
            f"Built in are {DOC_ID} and, for files, {', '.join(FILE_FIELDS)}."
        )

    def resolved_among(self, own_fields: Collection[str]) -> "Field":
        """As `resolved`, from only some of an index's documents, so that an unknown name is no error."""
        return self.resolved(own_fields) if is_builtin(self.name) else self

    def value_in(self, metadata: Mapping[str, Any]) -> Any:
        if self.name in metadata:
            return metadata[self.name]
        return next((value for name, value in metadata.items() if self.is_named(name)), None)

    def value_of(self, document: Document) -> Any:
        return builtin_fields(document).get(self.builtin) if self.builtin else self.value_in(document.metadata)
