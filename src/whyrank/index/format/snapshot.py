"""One version of an index: its segments, less the documents deleted from them.

Chunks are numbered through the segments in order, deleted ones included. A number holds for one snapshot only.
"""

import threading
from bisect import bisect_right
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
import numpy as np
from cachetools import LRUCache, cached
from xxhash import xxh3_64_hexdigest

from whyrank.caching import Memo
from whyrank.index.format.documents import Batch
from whyrank.index.format.segment import Segment
from whyrank.index.settings import Settings
from whyrank.model import Chunk, Document
from whyrank.ranges import end_to_end
from whyrank.scoring.arrays import Flags, Integers
from whyrank.scoring.paths import compiled_search
from whyrank.text.chunkers.spec import CutDocument

if TYPE_CHECKING:
    from whyrank.scoring.segments import SegmentTable

T = TypeVar("T")

KEPT_WORKINGS = 16  # Scorers and the like, over all the views of a snapshot.
_SORT_ALL_FROM = 5000  # From this many chunks, it pays to order all the ids once.
_MOVED_DOCUMENTS = 256
_KEPT_CHARACTERS, _KEPT_DOCUMENTS = 16_000_000, 32  # Of documents read lately: so many fit, however long they are.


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
        self._read = cached(LRUCache(_KEPT_CHARACTERS, _room), lock=threading.Lock())(_read)
        self._kept: Memo[Hashable, Any] = Memo(KEPT_WORKINGS)
        self._asked = 0
        self.table: SegmentTable | None = None  # The segments as the kernels read them.

    def kept(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gave for this key, if that is among the last few that were used."""
        value: T = self._kept.get(key, make)
        return value

    @cached_property
    def version(self) -> str:
        """A hash of the settings and the content. Documents' hashes are summed, so no history or order shows in it."""
        content = sum(part.fingerprint for part in self.parts) % (1 << 64)
        return xxh3_64_hexdigest(msgspec.json.encode([self.settings.hashed, self.documents, content]))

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
        return cut.chunk(local - segment.chunks_of(owner).start, self.settings.chunker)

    def doc_ids(self, numbers: Integers) -> list[str]:
        if len(numbers) >= _SORT_ALL_FROM or "all_tie_ranks" in self.__dict__:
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
        segments = [part.segment for part in self.parts]
        firsts = accumulate((segment.documents for segment in segments), initial=0)
        # Each segment's documents are in order already, which leaves the sort little to do.
        runs = [first + s.arrays["id_order"].astype(np.int64) for first, s in zip(firsts, segments, strict=False)]
        order = np.concatenate([np.empty(0, np.int64), *runs])
        order = order[np.argsort(self._doc_ids[order], kind="stable")]
        # A document's chunks are numbered in order of their starts.
        sizes, ends = self._chunks_per_document, np.empty(len(order), np.int64)
        ends[order] = np.cumsum(sizes[order])
        return end_to_end(ends - sizes, sizes)

    def count_queries(self, queries: int) -> None:
        """Prepare the compiled path, for every view, once the queries so far repay it."""
        self._asked += queries
        if self.table is None and self.slots and compiled_search(self._asked, self.slots):
            from whyrank.index.format.kernel_input import segment_table

            self.table = segment_table([part.segment for part in self.parts], self.settings, self.all_tie_ranks)

    @cached_property
    def spelt_words(self) -> bytes:
        return b"".join(part.segment.spelt_words(self.settings) for part in self.parts)

    @cached_property
    def lengths(self) -> Integers:
        """Each chunk's count of terms."""
        return np.concatenate([np.empty(0, np.uint32), *(part.segment.lengths for part in self.parts)])

    @cached_property
    def total_length(self) -> int:
        """Of deleted chunks too."""
        return int(self.lengths.sum(dtype=np.uint64))

    @cached_property
    def _doc_ids(self) -> Any:
        return np.concatenate([np.empty(0, object), *(part.segment.id_objects for part in self.parts)])

    @cached_property
    def _chunks_per_document(self) -> Integers:
        return np.concatenate([np.empty(0, np.int64), *(part.segment.chunks_per_document for part in self.parts)])

    @cached_property
    def _chunk_doc_ids(self) -> Any:
        sizes = self._chunks_per_document
        return self._doc_ids if (sizes == 1).all() else self._doc_ids.repeat(sizes)


def _room(cut: CutDocument) -> int:
    """What a kept document counts for: its text, and about as much as its objects and ids take."""
    return min(len(cut.document.text) + 200 * len(cut.spans) + 1000, _KEPT_CHARACTERS // _KEPT_DOCUMENTS)


def _read(segment: Segment, number: int) -> CutDocument:
    return CutDocument(segment.document(number), segment.spans(number))


def _ranks(keys: list[Any]) -> Integers:
    ranks = np.empty(len(keys), np.int64)
    ranks[sorted(range(len(keys)), key=keys.__getitem__)] = np.arange(len(keys))
    return ranks
