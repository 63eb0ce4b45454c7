"""One pass over a local index, which notes what a publish must know of each document before it sends any.

Each distinct value of a metadata field gets a code, by which the cluster filters.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from whyrank import limits, progress
from whyrank.cluster import layout
from whyrank.cluster.bm25f import indexed_fields
from whyrank.cluster.layout import STRIDE, FieldEntry, File, VectorsEntry
from whyrank.errors import InputError
from whyrank.index.format.container import release
from whyrank.index.format.documents import encode_metadata
from whyrank.index.format.manifest import SavedSetup
from whyrank.index.format.sequences import decode_numbers
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.policy import NO_POLICY
from whyrank.index.policy.eligibility import eligible_documents
from whyrank.index.policy.fields import folded as folded_name
from whyrank.index.views.view import LocalView
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.scoring.arrays import Flags, Floats, Integers

_GONE = b"null"  # In place of a value that no document has any more.


class OwnVectors(NamedTuple):
    """The vectors that go with an index, by the numbers of its chunks."""

    entry: VectorsEntry
    rows: Callable[[Integers], Floats]
    cut: Callable[[Integers], Flags]


def digest_of(content: bytes) -> int:
    return xxh3_64_intdigest(content) >> 1  # OpenSearch's longs are signed.


def unplaced(origin: Origin) -> Origin:
    """Without what an edit elsewhere in its file would change."""
    return replace(origin, line=0, row=0, modified=0)


class Values:
    """The distinct values of each field.

    A value is the part of a document's metadata that a condition on that field can see: usually one name and value.
    """

    def __init__(self) -> None:
        self.names: defaultdict[str, set[str]] = defaultdict(set)
        self.seen: defaultdict[str, set[bytes]] = defaultdict(set)
        self.unlisted: set[str] = set()
        self._bytes: defaultdict[str, int] = defaultdict(int)

    def note(self, metadata: Mapping[str, Any]) -> None:
        for folded, part in _parts(metadata).items():
            self.names[folded].update(part)
            if len(self.names) > limits.CLUSTER_FIELDS:
                raise InputError(f"A published index may have {limits.CLUSTER_FIELDS:,} metadata fields. Remove some.")
            if folded in self.unlisted or (value := encode_metadata(part)) in self.seen[folded]:
                continue
            self.seen[folded].add(value)
            self._bytes[folded] += len(value)
            if len(self.seen[folded]) > limits.CLUSTER_FIELD_VALUES or self._bytes[folded] > limits.CLUSTER_FIELD_BYTES:
                self.unlisted.add(folded)
                del self.seen[folded]


Listing = tuple[FieldEntry, list[bytes]]  # A field, and its values in order of their codes, as JSON.


class Catalogue:
    """A code for each value. Those that were published before keep theirs.

    New ones are sorted, so that `year>=2020` is one run of codes, or a few.
    """

    def __init__(
        self, values: Values, files: Sequence[File], before: Sequence[Listing], files_before: Listing | None
    ) -> None:
        self.listings: list[Listing] = []
        self.continues = True  # Whether the records that were published before can stay.
        self._codes: dict[bytes, int] = {}
        old = {folded_name(entry.names[0]): (entry, listed) for entry, listed in before}
        free = max((entry.first_code or 0 for entry, _ in before), default=0) + STRIDE
        for folded, names in sorted(values.names.items()):
            entry, listed = old.get(folded) or (FieldEntry((), free), [])
            free += STRIDE
            if folded in values.unlisted:
                self.listings.append((FieldEntry(tuple(sorted(names)), None), []))
                continue
            listed, first = self._extended(entry, listed, sorted(values.seen[folded], key=_order), bytes)
            self.listings.append((FieldEntry(tuple(sorted(names)), first), listed))
            self._codes.update({value: code for code, value in enumerate(listed, first)})
        self.files: Listing = FieldEntry((), None), []
        if len(files) <= limits.CLUSTER_FIELD_VALUES:
            entry, listed = files_before or (FieldEntry((), 0), [])
            self.files = FieldEntry((), 0), self._extended(entry, listed, map(msgspec.json.encode, files), _file_key)[0]
        self._file_codes = {_file_key(value): code for code, value in enumerate(self.files[1])}

    def _extended(
        self, entry: FieldEntry, listed: list[bytes], values: Iterable[bytes], key: Callable[[bytes], object]
    ) -> tuple[list[bytes], int]:
        waiting = {key(value): value for value in values}
        extended = [waiting.pop(key(value), _GONE) for value in listed]
        extended += waiting.values()
        if entry.first_code is None or len(extended) > limits.CLUSTER_FIELD_VALUES:
            self.continues = False
        return extended, entry.first_code or 0

    def codes(self, metadata: Mapping[str, Any], file: File | None) -> list[int]:
        found = [self._codes.get(encode_metadata(part)) for part in _parts(metadata).values()]
        found.append(self._file_codes.get((file.name, file.copy)) if file else None)
        return [code for code in found if code is not None]


def _file_key(value: bytes) -> object:
    """A file keeps its code when it is saved again."""
    file = msgspec.json.decode(value, type=File | None)
    return file and (file.name, file.copy)


def _parts(metadata: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    parts: dict[str, dict[str, Any]] = {}
    for name, value in metadata.items():
        parts.setdefault(folded_name(name), {})[name] = value
    return parts


def _order(encoded: bytes) -> tuple[float, bytes]:
    value = next(iter(msgspec.json.decode(encoded).values()))
    return value if isinstance(value, int | float) else float("inf"), encoded


class Inventory:
    """Each array has one entry for each document, in order of id."""

    def __init__(self, view: LocalView, setup: SavedSetup, vectors: OwnVectors | None) -> None:
        """Only the view's eligible documents are listed."""
        parts = [p.without(np.flatnonzero(~eligible_documents(p, view.policy)).tolist()) for p in view.snapshot.parts]
        self.view = LocalView(Snapshot(view.settings, parts), NO_POLICY) if view.policy else view
        self.version, self.applied, self.setup, self._vectors = view.version, view.policy.rules(), setup, vectors
        self.values = Values()
        self.text_fields: defaultdict[str, set[int]] = defaultdict(set)  # How often the index counts each.
        self._times: defaultdict[str, dict[int, int]] = defaultdict(dict)  # Each file's, and the copy that has it.
        self.parts, self.locals = _in_order(parts).T
        facts = np.zeros((len(self.parts), 7), np.int64)
        with progress.task("Comparing", len(facts)) as advance:
            for place, part in enumerate(parts):
                own = np.flatnonzero(self.parts == place)
                own = own[np.argsort(self.locals[own])]
                facts[own] = np.array(list(self._facts(place, self.locals[own])), np.int64).reshape(-1, 7)
                advance(len(own))
                release(part.segment.buffer)
        self.digests, self.keys, self.sizes, self.numbers = facts[:, :4].T  # Chunks, and the first's local number.
        self.places = facts[:, 4:]  # Line, row and time.
        self.slots = np.maximum(self.sizes, 1)  # A document without chunks still has a record.
        self.files = [
            File(name, copy, time) for name, times in sorted(self._times.items()) for time, copy in times.items()
        ]

    def _facts(self, place: int, documents: Integers) -> Iterator[tuple[int, ...]]:
        """A segment's fingerprint of a document covers all that its records hold, but for its origin and vectors."""
        segment, base = self.view.snapshot.parts[place].segment, self.view.snapshot.bases[place]
        vectors, cut = self.vectors_of(place)
        bounds, noted = segment.chunk_bounds.tolist(), set()
        columns = (segment.arrays[name][documents].tolist() for name in ("fingerprints", "metadata_codes"))
        for local, fingerprint, code in zip(documents.tolist(), *columns, strict=True):
            document, start, end = segment.document(local), bounds[local], bounds[local + 1]
            origin, file = document.origin, self.file_of(document)
            if (kind := (code, *(part[0] for part in (origin.fields if origin else ())))) not in noted:
                noted.add(kind)
                self.values.note(document.metadata)
                for name, indexed in indexed_fields(document).items():
                    self.text_fields[name].add(indexed)
            content = layout.encode_row((fingerprint, origin and unplaced(origin), file and file.copy))
            if self._vectors:
                content += vectors[start:end].tobytes() + cut[start:end].tobytes()
            places = (origin.line, origin.row, origin.modified) if origin else (0, 0, 0)
            yield digest_of(content), layout.document_key(document.id), end - start, base + start, *places

    def file_of(self, document: Document) -> File | None:
        if not (origin := document.origin) or not origin.file:
            return None
        times = self._times[origin.file]
        return File(origin.file, times.setdefault(origin.modified, len(times)), origin.modified)

    def vectors_of(self, place: int) -> tuple[Floats, Flags]:
        """A row for each chunk of a segment, which is empty where no vectors are published, and whether it was cut."""
        numbers = np.arange(*self.view.snapshot.bases[place : place + 2])
        if self._vectors is None:
            return np.empty((len(numbers), 0), np.float32), np.zeros(len(numbers), bool)
        return self._vectors.rows(numbers), self._vectors.cut(numbers)

    @cached_property
    def repeats(self) -> Counter[str]:
        """How many chunks hold each term more than once."""
        found: Counter[str] = Counter()
        for part in self.view.snapshot.parts:
            segment = part.segment
            chunks, counts = segment.all_postings()
            places = np.flatnonzero((counts > 1) & segment.of_chunks(part.live)[chunks])
            repeats = np.diff(places.searchsorted(segment.posting_bounds)).tolist()
            found.update({term: count for term, count in zip(segment.terms.all(), repeats, strict=True) if count})
        return found

    @cached_property
    def words(self) -> set[str]:
        """Without those that only removed documents had."""
        found: set[str] = set()
        for part in self.view.snapshot.parts:
            words = part.segment.words(self.view.settings)
            spellings = words.all()
            if part.deleted:
                live = part.segment.of_chunks(part.live).repeat(np.diff(words.bounds.astype(np.int64)))
                numbers = np.unique(decode_numbers(words.sequences[live]))
                spellings = [spellings[number - 1] for number in numbers.tolist() if number]
            found.update(spellings)
        return found


def _in_order(parts: Sequence[Part]) -> Integers:
    """Each live document's part and its number there, in order of id."""
    pairs, ids = [np.empty((0, 2), np.int64)], [np.empty(0, object)]
    for place, part in enumerate(parts):
        order = part.segment.arrays["id_order"].astype(np.int64)
        order = order[part.live[order]]
        pairs.append(np.column_stack([np.full(len(order), place), order]))
        ids.append(np.array(part.segment.ids.all(), object)[order])
    return np.concatenate(pairs)[np.argsort(np.concatenate(ids), kind="stable")]
