"""Gives files' documents their tags: metadata from a table, a function or `update`.

A tagged document keeps the file's own metadata in its origin, so tags can change without the file being read.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.changes import some
from whyrank.index.format.documents import Batch, encode_metadata
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.format.source_record import Tags
from whyrank.index.policy.eligibility import fields_of
from whyrank.index.policy.fields import folded
from whyrank.index.write.revision import Revision
from whyrank.model import Document
from whyrank.scoring.arrays import Flags
from whyrank.sources.files import digest_of
from whyrank.sources.listing import printable
from whyrank.sources.options import Describe, Metadata
from whyrank.sources.records.json_values import json_value
from whyrank.sources.tag_table import TagTable


class Tagger:
    """Serves one change of an index. `metadata` is None to go on as before, and empty to take the files' tags away.

    With `retag`, every part must go through `outdated`. Without it, only files that are new to the index get new tags.
    """

    def __init__(self, before: Tags, metadata: Metadata | None, encoding: str, *, retag: bool) -> None:
        if not (metadata is None or callable(metadata) or isinstance(metadata, str | os.PathLike | Mapping)):
            raise InputError(f"metadata must be a table's path, a mapping or a function, not {metadata!r:.60}.")
        self._before, self._metadata, self._encoding = before, metadata, encoding
        self.table = before.table if metadata is None else ""
        if isinstance(metadata, str | os.PathLike) and metadata != "":
            self.table = table_path(metadata)
        self._files: dict[str, str] = {} if retag else dict(before.files)
        self._documents = dict(before.documents)
        self._retag = retag
        if retag:
            _ = self._describe  # A faulty table is reported before any file is read.

    def __bool__(self) -> bool:
        """Whether there are tags to give or to take away."""
        return bool(self._metadata is not None or self.table or self._before.files or self._documents)

    @property
    def is_programmed(self) -> bool:
        """Whether some tags come from a program, so that no table's digest tells if they have changed."""
        return bool(self) and (not self.table or bool(self._documents))

    @cached_property
    def table_digest(self) -> str:
        return self.table and digest_of(self.table)

    @cached_property
    def _describe(self) -> Describe | None:
        if self.table and self._metadata is None and not os.path.exists(self.table):  # noqa: PTH110
            raise InputError(
                "the index takes its metadata from this table, which is missing. Nothing was changed. "
                "Give its new place with --metadata, or --metadata '' to go without.",
                file=self.table,
            )
        if self.table:
            return TagTable.read(Path(self.table), self._encoding)
        if isinstance(self._metadata, Mapping):
            return TagTable.of(self._metadata) if self._metadata else lambda _: None
        return self._metadata if callable(self._metadata) or self._metadata is None else lambda _: None

    def tagged(self, document: Document) -> Document:
        origin = document.origin
        if not (origin and origin.file):
            return document
        layers = [tags for tags in (self._of_file(origin.file), self._documents.get(document.id)) if tags]
        if not (layers or origin.own_metadata):
            return document
        own = _own_metadata(document)
        kept = encode_metadata(own).decode() if layers else ""
        return replace(document, metadata=overlaid(own, layers), origin=replace(origin, own_metadata=kept))

    def give(self, doc_id: str, fields: Mapping[str, Any]) -> None:
        """Set one document's own tags. With none, it loses those that it had."""
        if fields:
            self._documents[doc_id] = encode_metadata(fields).decode()
        else:
            self._documents.pop(doc_id, None)

    def give_so_that(self, stored: Document, metadata: Mapping[str, Any]) -> None:
        """Set the tags under which a stored document has this metadata."""
        assert stored.origin
        below = overlaid(_own_metadata(stored), filter(None, [self._before.files.get(stored.origin.file)]))
        changed = {name: value for name, value in metadata.items() if name not in below or _differ(below[name], value)}
        self.give(stored.id, dict.fromkeys(below.keys() - metadata.keys()) | changed)

    def outdated(self, part: Part) -> Flags:
        """Which of a part's documents belong to a file whose tags have changed."""
        files, codes = fields_of(part.segment).files
        changed = np.zeros(len(files), bool)
        for place in np.unique(codes[part.live]).tolist():
            file = files[place][0]
            changed[place] = bool(file) and self._of_file(file) != self._before.files.get(file, "")
        outdated: Flags = changed[codes] & part.live
        return outdated

    def tags(self, snapshot: Snapshot) -> Tags:
        """What to remember."""
        files = self._files if any(self._files.values()) else {}
        present = snapshot.locate(self._documents)
        return Tags(
            self.table,
            dict(sorted(files.items())),
            {doc_id: self._documents[doc_id] for doc_id in sorted(present)},
        )

    def warnings(self) -> Iterator[str]:
        """What would otherwise hide a file from everyone, or show it to the wrong people, without a word."""
        new = sorted(self._files.keys() - self._before.files.keys())
        describe = self._describe if new or self._retag else None
        if isinstance(describe, TagTable):
            if describe.uncovered:
                yield f"Files that no row of the metadata covers: {some(sorted(describe.uncovered))}."
            if self._retag and self._files and describe.unused:
                yield (
                    f"Rows of the metadata that match no file: {some(describe.unused)}. "
                    "A path starts below the source folder, and letter case counts."
                )
        elif not describe and self._before.files and new:
            yield (
                f"Files without the metadata that a program gave the others: {some(new)}. "
                "Give it again, with Index.update(metadata=...)."
            )

    def _of_file(self, file: str) -> str:
        if file not in self._files:
            describe = self._describe
            earlier = self._before.files
            self._files[file] = encoded_tags(describe(file), file) if describe else earlier.get(file, self._withheld)
        return self._files[file]

    @cached_property
    def _withheld(self) -> str:
        """A file that comes after the program has gone cannot give itself the fields that the program gave others."""
        names = {name for tags in set(self._before.files.values()) if tags for name in msgspec.json.decode(tags)}
        return encode_metadata(dict.fromkeys(names)).decode() if names else ""


def table_path(path: str | os.PathLike[str]) -> str:
    return printable(Path(path).parent.resolve() / Path(path).name)


def encoded_tags(fields: object, file: str) -> str:
    try:
        if not isinstance(fields, Mapping | None):
            raise InputError(f"the function must return a dictionary or None, not {fields!r:.60}.")
        return encode_metadata(json_value(fields)).decode() if fields else ""
    except InputError as error:
        raise InputError(f"The metadata of {file}: {error.problem}") from error


def _own_metadata(document: Document) -> dict[str, Any]:
    kept = document.origin and document.origin.own_metadata
    return msgspec.json.decode(kept, type=dict[str, Any]) if kept else document.metadata


def overlaid(metadata: dict[str, Any], layers: Iterable[str]) -> dict[str, Any]:
    """Rules ignore the case of a field's name, so a tag displaces a field in any case."""
    for layer in layers:
        tags = msgspec.json.decode(layer)
        names = set(map(folded, tags))
        metadata = {name: value for name, value in metadata.items() if folded(name) not in names}
        metadata |= {name: value for name, value in tags.items() if value is not None}
    return metadata


def _differ(one: Any, other: Any) -> bool:
    """To Python, 1 equals True."""
    return encode_metadata(one) != encode_metadata(other)


# Brings stored documents' tags and files' times up to date from the stored text, so that no file is read.


def restated(revision: Revision, tagger: Tagger, times: Mapping[str, int], *, retag: bool) -> Snapshot:
    """`times` holds the new time of each source file that was touched and not changed."""
    old = revision.old
    batches = (batch for part in old.parts for batch in _restated(part, tagger, times, retag))
    return revision.finish(batches)


def _restated(part: Part, tagger: Tagger, times: Mapping[str, int], retag: bool) -> Iterator[Batch]:
    segment = part.segment
    stale = np.array([source in times for source in segment.sources])[segment.arrays["source_codes"]]
    if retag:
        stale |= tagger.outdated(part)
    for batch in part.without(np.flatnonzero(~stale).tolist()).batches() if stale.any() else ():
        assert batch.spans is not None
        restated = [tagger.tagged(_dated(document, times.get(batch.source))) for document in batch.documents]
        changed = [place for place, document in enumerate(restated) if _differs(document, batch.documents[place])]
        if changed:
            yield Batch([restated[at] for at in changed], batch.source, [batch.spans[at] for at in changed])


def _dated(document: Document, modified: int | None) -> Document:
    if modified is None or document.origin is None:
        return document
    return replace(document, origin=replace(document.origin, modified=modified))


def _differs(one: Document, other: Document) -> bool:
    return one.origin != other.origin or encode_metadata(one.metadata) != encode_metadata(other.metadata)
