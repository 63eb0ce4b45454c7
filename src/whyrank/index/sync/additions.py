"""What `add` and `Index.update` put into an index: files, their content, and a program's own values."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.changes import some
from whyrank.index.format.documents import Batch
from whyrank.index.format.source_record import ADDED, SourceRecord
from whyrank.index.policy.eligibility import fields_of
from whyrank.index.sync.restrictions import Stated, admitted, described, restrict
from whyrank.index.sync.source_pass import Intake, SourcePass, dated, modified_second, name_taken, stamp_of
from whyrank.index.write.builder import batched
from whyrank.index.write.revision import Revision
from whyrank.model import Document
from whyrank.sources.files import SourceFile, parents_of
from whyrank.sources.listing import list_files
from whyrank.sources.options import File
from whyrank.sources.readers import read_content, read_file
from whyrank.sources.records.json_values import checked_text, json_value
from whyrank.sources.settings_file import FILE
from whyrank.sources.supplied import to_documents

_LIKE_A_PATH = re.compile(r"\.\w{1,8}$|^\S*[/\\]\S*$")
_LONGEST_PATH = 1024
_SINGLE_LOOKUPS = 500  # After so many, it pays to read all of an index's ids at once.


def added_files(
    sources: Sequence[Path], intake: Intake, record: SourceRecord, revision: Revision, removed: Collection[str] = ()
) -> Iterator[Batch]:
    """A file inside an indexed folder gets the id that `index` would give it; others belong to no source."""
    reading, inside = SourcePass(sources, intake), set()
    for key, file in reading.files.items():
        path = Path(reading.paths[key])
        root = next((root for root in record.roots if path.parent.is_relative_to(root)), None)
        if root is not None:
            reading.files[key] = replace(file, name=path.relative_to(root).as_posix())
            inside.add(key)
    reading.leave_to_searches(inside)
    for batch in reading.batches(list(reading.files)):
        file, place = reading.files[batch.source], reading.paths[batch.source]
        for earlier in _namesakes(record, file.name, place):
            for document in batch.documents:  # A record's own id, unlike a file's name, says what it replaces.
                stays = document.id.startswith(file.name) and document.id not in removed
                if stays and (old := revision.old.document(document.id)) and old.text != document.text:
                    raise name_taken(file, earlier)
        if batch.source not in inside:
            intake.added[file.name] = place
        yield Batch(batch.documents, batch.source + ADDED if batch.source in inside else "")
    _drop_refused(revision, reading, record, intake.withheld)


def _drop_refused(revision: Revision, reading: SourcePass, record: SourceRecord, withheld: Collection[str]) -> None:
    """What these same files gave when they were added before, and their folders' rules now keep out."""
    excluded = {name for name, path in record.added.items() if path in reading.excluded}
    again = {file.name for key, file in reading.files.items() if record.added.get(file.name) == reading.paths[key]}

    def is_of(names: Collection[str], file: str) -> bool:
        """Or lies within one of them."""
        return any(name in names for name in (file, *parents_of(file)))

    for place, part in enumerate(revision.old.parts) if excluded or withheld else ():
        files, codes = fields_of(part.segment).files
        leaving = np.array([is_of(excluded, file) for file, _ in files])[codes]
        for number in part.segment.find(withheld).values():
            leaving[number] |= is_of(again, files[codes[number]][0])
        revision.drop(place, np.flatnonzero(leaving & part.live).tolist())


def _namesakes(record: SourceRecord, name: str, path: str) -> list[str]:
    """The other files that the index may know by this name."""
    if name in record.added:
        return [record.added[name]] * (record.added[name] != path)
    places = [root if Path(root).is_file() else str(Path(root, name)) for root in record.roots if name in record.files]
    others = [place for place in places if place != path and place.endswith(Path(name).name)]
    return [place for place in others if path not in places or Path(place).exists()]


class Additions:
    """Turns a program's values into batches, once."""

    def __init__(self, revision: Revision, record: SourceRecord, intake: Intake, removed: Collection[str] = ()) -> None:
        self._revision, self._old, self._record = revision, revision.old, record
        self._intake, self._removed = intake, frozenset(removed)
        self.has_files = False
        self._paths: list[Path] = []
        self._spelled_paths: list[str] = []
        self._is_reading = False  # Whether the documents that now come are those of a `File`.
        self._lookups = 0

    def batches(self, values: Iterable[Any]) -> Iterator[Batch]:
        old, record, intake = self._old, self._record, self._intake
        documents: Iterable[Document] = to_documents(
            values, intake.options, first=old.documents, is_taken=lambda id_: bool(old.locate([id_])), read=self._read
        )
        tagged: list[tuple[int, int]] = []
        yield from batched(self._new(documents, tagged))
        yield from self._retagged(tagged)
        if self._paths:
            yield from added_files(self._paths, intake, record, self._revision, self._removed)
        if self._spelled_paths:
            intake.changes.notes.append(
                f"Strings that name a file, and were indexed as text: {some(self._spelled_paths)}. "
                "To read a file, give it as a pathlib.Path."
            )

    def _read(self, value: object) -> Iterable[Document] | None:
        if type(value) is dict or type(value) is Document:
            return None
        if isinstance(value, str):
            if len(value) < _LONGEST_PATH and _LIKE_A_PATH.search(value) and os.path.isfile(value):  # noqa: PTH113
                self._spelled_paths.append(value)
            return None
        if isinstance(value, os.PathLike):
            self.has_files = True
            self._paths.append(Path(value))
            return ()
        return self._of_file(value) if isinstance(value, File) else None

    def _of_file(self, file: File) -> Iterator[Document]:
        if not (isinstance(file.name, str) and file.name.strip() and isinstance(file.metadata, Mapping)):
            raise InputError('A File takes a name, its content and a dictionary, as in File("a.md", "# A", {"n": 1}).')
        fields, tagger = json_value(file.metadata), self._intake.tagger
        self.has_files = self._is_reading = True

        def tagged(document: Document) -> Document:
            tagger.give(document.id, fields)
            return tagger.tagged(document)

        documents, stated = self._content(name := checked_text(file.name), file.content)
        yield from admitted(map(tagged, described(documents, name, stated)), name, stated, self._intake.withhold)
        self._is_reading = False
        self._intake.changes.files_read += 1

    def _content(self, name: str, content: Any) -> tuple[Iterable[Document], list[Stated]]:
        """With the policies of the folders that it lies in."""
        intake = self._intake

        def omit(part: str) -> None:
            intake.changes.omitted.setdefault(name, []).append(part)

        if isinstance(content, os.PathLike):
            if Path(content).is_dir():
                raise InputError("is a folder, and a File is one file. Give the Path alone.", file=content)
            listing = list_files(path := Path(content), intake.options)
            listing.files = [SourceFile(path, path.name, required=True)]  # Whatever it holds.
            stated = restrict(path, listing, intake.restrictions.lifted).get(path.name, [])
            if not listing.files:
                omit(f"all of it, which a {FILE} excludes.")
                return (), []
            intake.denied.add(listing.denied(path))
            documents = read_file(SourceFile(path, name, required=True), intake.options, omit, **intake.for_readers)
            return dated(documents, modified_second(stamp_of(path))), intake.unserved(name, stated)
        content = content.read() if hasattr(content, "read") else content
        if not isinstance(content, str | bytes | bytearray | memoryview):
            raise InputError(f"its content must be bytes, text or a Path, not {type(content).__name__}.", file=name)
        held = checked_text(content) if isinstance(content, str) else bytes(content)
        return read_content(held, name, intake.options, omit, **intake.for_readers), []

    def _new(self, documents: Iterable[Document], tagged: list[tuple[int, int]]) -> Iterator[Document]:
        """One with the id and text of a file's stored document only tags that. Its place goes to `tagged`."""
        tagger, holds_files = self._intake.tagger, bool(self._record.roots or self._record.has_added_files)
        for document in documents:
            if self._is_reading or not (holds_files or document.origin):
                yield document
            elif holds_files and (found := self._find(document)):
                tagger.give_so_that(self._old.parts[found[0]].segment.document(found[1]), document.metadata)
                tagged.append(found)
            else:
                tagger.give(document.id, {})
                if (origin := document.origin) and origin.file:
                    self.has_files = True
                    document = tagger.tagged(replace(document, origin=replace(origin, own_metadata="")))
                yield document

    def _find(self, document: Document) -> tuple[int, int] | None:
        self._lookups += 1
        if document.id in self._removed or (self._lookups > _SINGLE_LOOKUPS and document.id not in self._old_ids):
            return None
        found = self._old.locate([document.id]).get(document.id)
        stored = found and self._old.parts[found[0]].segment.document(found[1])
        if not (stored and stored.origin and stored.origin.file and stored.text == document.text):
            return None
        if document.origin and document.origin.file not in ("", stored.origin.file):
            return None
        return found if document.title == stored.title or (stored.layout and not document.title) else None

    @cached_property
    def _old_ids(self) -> frozenset[str]:
        return frozenset(chain.from_iterable(part.segment.ids.all() for part in self._old.parts))

    def _retagged(self, places: list[tuple[int, int]]) -> Iterator[Batch]:
        """They keep their chunks, and stay in step with their files."""
        stored = ((self._old.parts[place].segment, number) for place, number in sorted(places))
        for (segment, source, _), run in groupby(stored, lambda at: (at[0], at[0].source(at[1]), at[1] // 256)):
            numbers = [number for _, number in run]
            documents = [self._intake.tagger.tagged(segment.document(number)) for number in numbers]
            yield Batch(documents, source, [segment.spans(number) for number in numbers])
