"""Streams documents into segments of bounded size, on the plain path or the compiled one."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from whyrank import progress
from whyrank.index.draft import Batch, Draft
from whyrank.index.postings import Postings, invert_plainly
from whyrank.index.segment import Segment
from whyrank.index.settings import Settings
from whyrank.layout import Span
from whyrank.model import Document
from whyrank.scoring.paths import compiled_build
from whyrank.text.analyzers import Analyzer

if TYPE_CHECKING:
    from whyrank.index.inverter import Inverter

SEGMENT_CHUNKS = 1 << 16  # So that a posting's chunk number takes two bytes.
SEGMENT_BYTES = 24_000_000  # Bounds the memory of a build.
_BATCH_DOCUMENTS = 1024
_SCANNED_CHUNKS = 8192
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

    def build(self, batches: Iterable[Batch]) -> list[Segment]:
        """This thread reads and drafts, which needs the GIL; other threads finish segments, which mostly does not."""
        jobs = map(self._finisher, self._drafts(batches))
        if self._threads == 1:
            return [job() for job in jobs]
        segments = []
        with ThreadPoolExecutor(self._threads) as pool, _prompt_switching():
            running: deque[Future[Segment]] = deque()
            for job in jobs:
                running.append(pool.submit(job))
                if len(running) >= self._threads:
                    segments.append(running.popleft().result())
            return segments + [future.result() for future in running]

    def _drafts(self, batches: Iterable[Batch]) -> Iterator[Draft]:
        draft = Draft()
        with progress.task("Indexing documents") as advance:
            for documents, source, given in batches:
                spans = given or self._spans(documents)
                chunks = len(documents) if spans is None else sum(map(len, spans))
                if draft.ids and (draft.chunks + chunks > SEGMENT_CHUNKS or draft.stored_bytes >= SEGMENT_BYTES):
                    yield draft
                    draft = Draft()
                draft.add(documents, source, spans)
                advance(len(documents))
            if draft.ids:
                yield draft

    def _spans(self, documents: list[Document]) -> list[Sequence[Span]] | None:
        chunker = self._settings.chunker
        if not any([d.origin and d.origin.layout for d in documents]) and chunker.keeps_whole(documents[0]):  # noqa: C419
            return None
        return [chunker.spans(document) for document in documents]

    def _finisher(self, draft: Draft) -> Callable[[], Segment]:
        titles, texts, draft.titles, draft.texts = draft.titles, draft.texts, [], []
        analyzer, weight = self._settings.analyzer, self._settings.title_weight
        self._bytes += draft.stored_bytes
        if type(analyzer) is not Analyzer:  # The narrow analyzers have no kernel.
            self._note_dropped(word for text in [*(titles if weight else ()), *texts] for word in analyzer.unread(text))
        elif texts and compiled_build(self._bytes):
            return partial(self._finish, draft, self._compiled(titles, texts))
        return partial(self._finish, draft, partial(invert_plainly, titles, texts, analyzer, weight))

    def _compiled(self, titles: list[str], texts: list[str]) -> Callable[[], Postings]:
        from whyrank.index.inverter import Inverter, fold_chunks

        analyzer, weight = self._settings.analyzer, self._settings.title_weight
        self._inverter = self._inverter or Inverter(analyzer)
        parts = (slice(start, start + _SCANNED_CHUNKS) for start in range(0, len(texts), _SCANNED_CHUNKS))
        folded = deque(fold_chunks(titles[part], texts[part], analyzer, weight) for part in parts)
        # Each batch is let go as soon as it has been scanned.
        return partial(self._inverter.invert, (folded.popleft() for _ in range(len(folded))))

    def _finish(self, draft: Draft, invert: Callable[[], Postings]) -> Segment:
        draft.compress()
        postings = invert()
        self._note_dropped(postings.overlong)
        return draft.seal(postings, self._scratch)

    def _note_dropped(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            if len(self.dropped) >= _REPORTED_DROPS:
                return
            self.dropped.add(token if len(token) <= 30 else f"{token[:20]}… ({len(token):,} characters)")


@contextmanager
def _prompt_switching() -> Iterator[None]:
    """A thread back from a kernel would wait 5 ms for the GIL each time, which is longer than most kernels run."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(min(interval, 1e-4))
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
