"""One pass over a local index, which notes what a publish must know of each document before it sends any."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from whyrank import progress
from whyrank.cluster import layout
from whyrank.cluster.fields import Values
from whyrank.cluster.layout import File, VectorsEntry
from whyrank.cluster.text_fields import indexed_fields
from whyrank.index.format.container import release
from whyrank.index.format.sequences import decode_numbers
from whyrank.index.format.snapshot import Part
from whyrank.index.views.local import LocalView
from whyrank.model import Document
from whyrank.scoring.arrays import Flags, Floats, Integers


class OwnVectors(NamedTuple):
    """The vectors that go with an index, by the numbers of its chunks."""

    entry: VectorsEntry
    rows: Callable[[Integers], Floats]
    cut: Callable[[Integers], Flags]


def digest_of(content: bytes) -> int:
    return xxh3_64_intdigest(content) >> 1  # OpenSearch's longs are signed.


def unplaced(document: Document) -> Document:
    """Without what an edit elsewhere in its file would change."""
    origin = document.origin
    return replace(document, origin=replace(origin, line=0, row=0, modified=0)) if origin else document


class Inventory:
    """Each array has one entry for each document, in order of id."""

    def __init__(self, view: LocalView, vectors: OwnVectors | None) -> None:
        self.view, self._vectors, parts = view, vectors, view.snapshot.parts
        self.values = Values()
        self.text_fields: defaultdict[str, set[int]] = defaultdict(set)  # How often the index counts each.
        self._times: defaultdict[str, dict[int, int]] = defaultdict(dict)  # Each file's, and the copy that has it.
        self.parts, self.locals = _in_order(parts).T
        facts = np.zeros((len(self.parts), 7), np.int64)
        with progress.task("Comparing", len(facts)) as advance:
            for place, part in enumerate(parts):
                own = np.flatnonzero(self.parts == place)
                own = own[np.argsort(self.locals[own])]
                for at, found in zip(own.tolist(), self._facts(place, self.locals[own].tolist()), strict=True):
                    facts[at] = found
                advance(len(own))
                release(part.segment.buffer)
        self.digests, self.keys, self.sizes, self.numbers = facts[:, :4].T  # Chunks, and the first's local number.
        self.places = facts[:, 4:]  # Line, row and time.
        self.slots = np.maximum(self.sizes, 1)  # A document without chunks still has a record.
        self.files = [
            File(name, copy, time) for name, times in sorted(self._times.items()) for time, copy in times.items()
        ]

    def _facts(self, place: int, documents: list[int]) -> Iterator[tuple[int, ...]]:
        segment, base = self.view.snapshot.parts[place].segment, self.view.snapshot.bases[place]
        vectors, cut = self.vectors_of(place)
        for local in documents:
            document, chunks = segment.document(local), segment.chunks_of(local)
            self.values.note(document.metadata)
            for name, indexed in indexed_fields(document).items():
                self.text_fields[name].add(indexed)
            own, file, origin = slice(chunks.start, chunks.stop), self.file_of(document), document.origin
            content = msgspec.json.encode([unplaced(document), segment.spans(local), file and file.copy])
            digest = digest_of(content + vectors[own].tobytes() + cut[own].tobytes())
            places = (origin.line, origin.row, origin.modified) if origin else (0, 0, 0)
            yield digest, layout.document_key(document.id), len(chunks), base + chunks.start, *places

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


def _in_order(parts: tuple[Part, ...]) -> Integers:
    """Each live document's part and its number there. Merging the segments' sorted ids holds one id for each."""

    def by_id(place: int) -> Iterator[tuple[str, int, int]]:
        part = parts[place]
        return ((part.segment.ids[n], place, n) for n in part.segment.arrays["id_order"].data if n not in part.deleted)

    merged = heapq.merge(*map(by_id, range(len(parts))))
    return np.fromiter((number for each in merged for number in each[1:]), np.int64).reshape(-1, 2)
