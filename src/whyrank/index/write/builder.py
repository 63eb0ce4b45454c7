"""Streams documents into segments of bounded size, on the plain path or the compiled one."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import islice
from operator import call
from pathlib import Path
from typing import TYPE_CHECKING

from whyrank import progress
from whyrank.index.format.piece import Batch, Piece, encode_batch
from whyrank.index.format.postings import Postings, invert_plainly
from whyrank.index.format.segment import Segment
from whyrank.index.settings import Settings
from whyrank.index.write.draft import Draft
from whyrank.model import Document
from whyrank.scoring.paths import compiled_build
from whyrank.text.phrases import is_general

if TYPE_CHECKING:
    from whyrank.index.write.inverter import Inverter

SEGMENT_CHUNKS = 1 << 16  # So that a posting's chunk number takes two bytes.
SEGMENT_BYTES = 24_000_000  # Bounds the memory of a build.
_BATCH_DOCUMENTS = 1024
_REPORTED_DROPS = 10_000


def is_small(chunks: int, stored_bytes: int) -> bool:
    """Segments under a third of both limits always merge into fewer, so merging comes to an end."""
    return chunks < SEGMENT_CHUNKS / 3 and stored_bytes < SEGMENT_BYTES / 3


def batched(documents: Iterable[Document], source: str = "") -> Iterator[Batch]:
    """Batches start small and grow while documents are short, so that huge ones are not held by the thousand."""
    stream, size = iter(documents), 4
    while batch := list(islice(stream, size)):
        yield Batch(batch, source)
        longest = max(len(batch[0].text), len(batch[-1].text), 1)
        size = max(1, min(4 * size, _BATCH_DOCUMENTS, SEGMENT_BYTES // 8 // longest))


class Builder:
    def __init__(self, settings: Settings, *, threads: int = 1, scratch: Path | None = None) -> None:
        self.dropped: set[str] = set()  # Tokens that the analyzer could not take.
        self._settings = settings
        self._threads = threads
        self._scratch = scratch
        self._bytes = 0
        self._inverter: Inverter | None = None
        self._waiting: list[Piece] = []  # Those of the current draft that the inverter has not taken.

    def build(self, batches: Iterable[Batch | Piece]) -> list[Segment]:
        """This thread drafts, which needs the GIL; other threads finish segments, which mostly does not."""
        jobs = map(self._finisher, self._drafts(batches))
        if self._threads == 1:
            return list(map(call, jobs))  # Unlike a loop, this lets go of a job before the next is drafted.
        segments = []
        with ThreadPoolExecutor(self._threads) as pool:
            running: deque[Future[Segment]] = deque()
            for job in jobs:
                running.append(pool.submit(job))
                if len(running) >= self._threads:
                    segments.append(running.popleft().result())
            return segments + [future.result() for future in running]

    def _drafts(self, batches: Iterable[Batch | Piece]) -> Iterator[Draft]:
        draft = Draft()
        with progress.task("Indexing documents") as advance:
            for batch in batches:
                piece = encode_batch(batch, self._settings.chunker) if isinstance(batch, Batch) else batch
                full = draft.chunks + len(piece.texts) > SEGMENT_CHUNKS or draft.stored_bytes >= SEGMENT_BYTES
                if draft.ids and full:
                    yield draft
                    draft = Draft()
                draft.add(piece)
                self._take(piece)
                advance(len(piece.ids))
            if draft.ids:
                yield draft

    def _take(self, piece: Piece) -> None:
        analyzer, weight = self._settings.analyzer, self._settings.title_weight
        self._waiting.append(piece)
        self._bytes += int(piece.columns["sizes"].sum())
        if not is_general(analyzer):
            texts = [*(piece.titles if weight else ()), *piece.texts]
            self._note_dropped(word for text in texts for word in analyzer.unread(text))
        elif self._inverter is None and compiled_build(self._bytes):
            from whyrank.index.write.inverter import Inverter

            self._inverter = Inverter(analyzer, weight)
        if self._inverter:
            for waiting in self._waiting:
                self._inverter.add(waiting.titles, waiting.texts)
            self._waiting = []

    def _finisher(self, draft: Draft) -> Callable[[], Segment]:
        if self._inverter:
            return partial(self._finish, draft, self._inverter.finisher())
        pieces, self._waiting = self._waiting, []
        titles, texts = [t for piece in pieces for t in piece.titles], [t for piece in pieces for t in piece.texts]
        analyzer, weight = self._settings.analyzer, self._settings.title_weight
        return partial(self._finish, draft, partial(invert_plainly, titles, texts, analyzer, weight))

    def _finish(self, draft: Draft, invert: Callable[[], Postings]) -> Segment:
        postings = invert()
        self._note_dropped(postings.overlong)
        return draft.seal(postings, self._scratch)

    def _note_dropped(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            if len(self.dropped) >= _REPORTED_DROPS:
                return
            self.dropped.add(token if len(token) <= 30 else f"{token[:20]}… ({len(token):,} characters)")
