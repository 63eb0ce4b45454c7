"""One version of an index: its segments, less the documents deleted from them.

Chunks are numbered through the segments in order, deleted ones included. A number holds for one snapshot only.
"""

from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate, groupby
from typing import Any

import msgspec
import numpy as np
from xxhash import xxh3_64_hexdigest

from whyrank.index.draft import Batch
from whyrank.index.segment import Segment
from whyrank.index.settings import Settings
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Flags, Integers
from whyrank.text.chunkers.ids import CutDocument

_SORT_ALL_FROM = 5000  # From this many chunks, it pays to order all the ids once.
_MOVED_DOCUMENTS = 256


@dataclass(frozen=True, eq=False)
class Part:
    """A segment, and the numbers of its deleted documents."""

    segment: Segment
    deleted: frozenset[int] = frozenset()

    def without(self, documents: Iterable[int]) -> "Part":
        deleted = self.deleted.union(documents)
        return self if deleted == self.deleted else Part(self.segment, deleted)

    @cached_property
    def live(self) -> Flags:
        live = np.ones(self.segment.documents, bool)
        live[list(self.deleted)] = False
        return live

    @cached_property
    def live_bytes(self) -> int:
        return int(self.segment.arrays["sizes"][self.live].sum())

    @cached_property
    def fingerprint(self) -> int:
        return int(self.segment.arrays["fingerprints"][self.live].sum(dtype=np.uint64))

    def batches(self, *, rechunk: bool = False) -> Iterator[Batch]:
        """The live documents, as a builder takes them."""
        segment = self.segment
        codes = segment.arrays["source_codes"].data
        for (code, _), run in groupby(np.flatnonzero(self.live).tolist(), lambda n: (codes[n], n // _MOVED_DOCUMENTS)):
            numbers = list(run)
            spans = None if rechunk else [segment.spans(number) for number in numbers]
            yield Batch([segment.document(number) for number in numbers], segment.sources[code], spans)  # type: ignore[arg-type]


class Snapshot:
    def __init__(self, settings: Settings, parts: Iterable[Part] = ()) -> None:
        self.settings = settings
        self.parts = tuple(parts)
        self.bases = [0, *accumulate(part.segment.chunks for part in self.parts)]
        self.slots = self.bases[-1]
        self.documents = sum(part.segment.documents - len(part.deleted) for part in self.parts)
        self._read = lru_cache(maxsize=32)(_read)

    @cached_property
    def version(self) -> str:
        """A hash of the settings and the content. Documents' hashes are summed, so no history or order shows in it."""
        content = sum(part.fingerprint for part in self.parts) % (1 << 64)
        return xxh3_64_hexdigest(msgspec.json.encode([self.settings, self.documents, content]))

    def locate(self, doc_ids: Collection[str]) -> dict[str, tuple[int, int]]:
        """For each id that is here: the place of its part, and its number there."""
        return {
            doc_id: (place, number)
            for place, part in enumerate(self.parts)
            for doc_id, number in part.segment.find(doc_ids).items()
            if number not in part.deleted
        }

    def document(self, doc_id: str) -> Document | None:
        found = self.locate([doc_id]).get(doc_id)
        return self._read(self.parts[found[0]].segment, found[1]).document if found else None

    def chunks_of(self, doc_id: str) -> range:
        found = self.locate([doc_id]).get(doc_id)
        if found is None:
            return range(0)
        chunks, base = self.parts[found[0]].segment.chunks_of(found[1]), self.bases[found[0]]
        return range(base + chunks.start, base + chunks.stop)

    def place(self, number: int) -> tuple[Segment, int]:
        """A chunk's segment, and its number there."""
        part = bisect_right(self.bases, number) - 1
        return self.parts[part].segment, number - self.bases[part]

    def chunk(self, number: int) -> Chunk:
        segment, local = self.place(number)
        owner = segment.owner(local)
        cut = self._read(segment, owner)
        return cut.chunk(local - segment.chunks_of(owner).start, whole=self.settings.chunker.keeps_whole(cut.document))

    def doc_ids(self, numbers: Integers) -> list[str]:
        if len(numbers) >= _SORT_ALL_FROM or "_chunk_doc_ids" in self.__dict__:
            doc_ids: list[str] = self._chunk_doc_ids.take(numbers).tolist()
            return doc_ids
        return [segment.ids[segment.owner(local)] for segment, local in map(self.place, numbers.tolist())]

    def tie_ranks(self, numbers: Integers) -> Integers:
        """Numbers that put these chunks in order of document id and start."""
        if len(numbers) >= min(_SORT_ALL_FROM, self.slots // 10) or "all_tie_ranks" in self.__dict__:
            return self.all_tie_ranks[numbers]
        return _ranks(list(zip(self.doc_ids(numbers), numbers.tolist(), strict=True)))

    @cached_property
    def all_tie_ranks(self) -> Integers:
        # The sort is stable, and a document's chunks are numbered in order of their starts.
        return _ranks(self._chunk_doc_ids.tolist())

    @cached_property
    def _chunk_doc_ids(self) -> Any:
        segments = [part.segment for part in self.parts]
        ids = [np.array(segment.ids.all(), object).repeat(segment.chunks_per_document) for segment in segments]
        return np.concatenate([np.empty(0, object), *ids])


def _read(segment: Segment, number: int) -> CutDocument:
    return CutDocument(segment.document(number), segment.spans(number))


def _ranks(keys: list[Any]) -> Integers:
    ranks = np.empty(len(keys), np.int64)
    ranks[sorted(range(len(keys)), key=keys.__getitem__)] = np.arange(len(keys))
    return ranks
