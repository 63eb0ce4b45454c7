"""The fields that a rule or a facet can name: a document's own metadata, and the built-in ones, such as `path`."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import PurePosixPath
from typing import Any

from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources.files import parents_of

DOC_ID, PATH, FOLDER, FILETYPE, MODIFIED = "doc_id", "path", "folder", "filetype", "modified"
FILE_FIELDS = (PATH, FOLDER, FILETYPE, MODIFIED)
OWN = "own."  # Before a built-in name, it asks for the documents' own field of that name.
# The second name of each is never ambiguous.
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
    folders = list(filter(None, parents_of(path)))
    fields = {PATH: path, FOLDER: folders or ["."]}
    fields[FILETYPE] = PurePosixPath(path.lower().removesuffix(".gz")).suffix[1:] or "none"
    if modified:
        fields[MODIFIED] = f"{(datetime(1970, 1, 1) + timedelta(seconds=modified)).isoformat()}Z"
    return fields


def builtin_fields(document: Document) -> dict[str, Any]:
    """A document that came from no file has only its id."""
    origin = document.origin
    return {DOC_ID: document.id} | (file_fields(origin.file, origin.modified) if origin and origin.file else {})


class Fields(ABC):
    """What one version of an index says about the names and values that rules may hold."""

    names: Collection[str]  # In the documents' metadata.

    @abstractmethod
    def spellings(self, field: "Field", texts: Collection[str]) -> set[str]:
        """The values of an own field that fold to one of these texts, without their outer spaces."""

    @abstractmethod
    def files(self) -> Collection[str]:
        """The paths of the files that the documents came from."""

    @abstractmethod
    def holds(self, doc_id: str) -> bool: ...

    def tell_files_apart(self) -> bool:
        """False for a program's documents, and for the records of one file, of which a rule on files is never meant."""
        files = self.files()
        return len(files) > 1 or any("/" in file or self.holds(file) for file in files)


@dataclass(frozen=True)
class Field:
    """A name as the user wrote it. `resolved` settles what it means in one index."""

    name: str
    builtin: str | None = None
    own: bool = False

    def is_named(self, name: str) -> bool:
        return folded(name) == folded(self.name)

    def resolved(self, fields: Fields) -> "Field":
        """A name that is not built in is an own field, whether or not a document has it."""
        if self.own or self.builtin:
            return self
        name = folded(self.name)
        if name.startswith(OWN) and is_builtin(name.removeprefix(OWN)):
            return Field(self.name.strip()[len(OWN) :], own=True)
        if name not in _BUILTIN:
            return Field(self.name, own=True)
        if name in _SECOND_NAMES or not any(map(self.is_named, fields.names)):
            return Field(self.name, _BUILTIN[name])
        if name != DOC_ID and not fields.tell_files_apart():
            return Field(self.name, own=True)
        second = next(second for second, first in _SECOND_NAMES.items() if first == name)
        raise InputError(
            f'"{self.name}" is ambiguous: it is built in, and a document has a field of that name too. '
            f"Write {second} for the built-in field, or {OWN}{name} for the documents' own."
        )

    def is_among(self, names: Collection[str]) -> bool:
        return bool(self.builtin) or any(map(self.is_named, names))

    def unknown(self, names: Collection[str], *, used_by: str = "") -> InputError:
        """`names` must be those of documents that whoever reads the message may see."""
        listed = ", ".join(sorted(names)[:_LISTED])
        return InputError(
            f'No document has the field "{self.name}"{used_by}. '
            f"{f'The fields are: {listed}.' if names else 'None that is eligible has any metadata.'} "
            f"Built in are {DOC_ID} and, for files, {', '.join(FILE_FIELDS)}."
        )

    def value_in(self, metadata: Mapping[str, Any]) -> Any:
        if self.name in metadata:
            return metadata[self.name]
        return next((value for name, value in metadata.items() if self.is_named(name)), None)

    def value_of(self, document: Document) -> Any:
        return builtin_fields(document).get(self.builtin) if self.builtin else self.value_in(document.metadata)
