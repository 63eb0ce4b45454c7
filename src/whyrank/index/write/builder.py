"""Streams documents into segments of bounded size, on the plain path or the compiled one."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import accumulate, groupby, islice
from operator import call
from pathlib import Path

import msgspec
import numpy as np
from xxhash import xxh3_64

from whyrank import progress
from whyrank.errors import InputError
from whyrank.index.format.container import compress, hold, narrowed, pack, pack_strings, terminated
from whyrank.index.format.documents import TEXT, Batch, Piece, encode_batch
from whyrank.index.format.segment import RAW_ARRAYS, SELF_CHECKED, Segment
from whyrank.index.settings import Settings
from whyrank.index.write.inverter import Arrays, Inverted, Inverter
from whyrank.model import Document
from whyrank.scoring.arrays import Integers
from whyrank.scoring.paths import compiled_build
from whyrank.text.languages import SAMPLES, collection_language

SEGMENT_CHUNKS = 1 << 16  # So that a posting's chunk number takes two bytes.
SEGMENT_BYTES = 24_000_000  # Bounds the memory of a build.
_SCANNED_BYTES = 4_000_000  # At a time, on the plain path, which needs 15 times as much memory for that.
_EARLY_BYTES = 800_000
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


class _Draft:
    """One segment in the making: takes documents a piece at a time, and lays out their arrays."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.chunks = 0
        self.stored_bytes = 0
        self._columns: defaultdict[str, list[Integers]] = defaultdict(list)
        self._text, self._block_bytes = bytearray(), list[int]()
        self._metadata: dict[bytes, int] = {}
        self._sources: dict[str, int] = {}

    def add(self, piece: Piece) -> None:
        self.ids += piece.ids
        self.chunks += piece.chunks
        self.stored_bytes += piece.stored_bytes
        self._text += b"".join(piece.blocks)
        self._block_bytes += map(len, piece.blocks)
        codes = np.array([self._metadata.setdefault(fields, len(self._metadata)) for fields in piece.metadata])
        own = {
            "metadata_codes": codes[piece.columns["metadata_codes"]],
            "source_codes": np.full(len(piece.ids), self._sources.setdefault(piece.source, len(self._sources))),
        }
        for name, values in (piece.columns | own).items():
            self._columns[name].append(values)

    def seal(self, inverted: Arrays, scratch: Path | None) -> Segment:
        columns = {name: np.concatenate(parts) for name, parts in self._columns.items()}
        ids = pack_strings("ids", np.frombuffer(terminated(self.ids), np.uint8))
        if len(ids["ids_bounds"]) != len(self.ids) + 1:
            culprit = next(doc_id for doc_id in self.ids if "\0" in doc_id)
            raise InputError(f"The id {culprit!r} holds a NUL character. Remove it.")
        numbers = {
            "id_order": sorted(range(len(self.ids)), key=self.ids.__getitem__),
            "chunk_bounds": _bounds(columns.pop("chunk_counts")),
            "block_documents": _bounds(columns.pop("block_sizes")),
            "block_bounds": _bounds(np.array(self._block_bytes)),
            **columns,
            **ids,
            **inverted,
        }
        metadata, sources = compress([b"[%b]" % b",".join(self._metadata), msgspec.json.encode([*self._sources])])
        arrays: dict[str, Integers | bytes] = {
            **{name: narrowed(values) for name, values in numbers.items()},
            "metadata": metadata,
            "sources": sources,
            "text": np.frombuffer(self._text, np.uint8),
        }
        order = [*sorted(arrays.keys() - SELF_CHECKED), *SELF_CHECKED]
        pieces = pack({name: arrays[name] for name in order}, [n for n in order if n.split(".")[-1] in RAW_ARRAYS])
        digest, tables = xxh3_64(), len(pieces) - 2 * len(SELF_CHECKED)
        for piece in pieces[:tables]:
            digest.update(piece)
        tables_checksum = digest.hexdigest()
        for piece in pieces[tables:]:
            digest.update(piece)
        return Segment(hold(pieces, scratch), checksum=digest.hexdigest(), tables_checksum=tables_checksum)


def _bounds(sizes: Integers) -> Integers:
    return np.append(0, np.cumsum(sizes))


class Builder:
    def __init__(
        self, settings: Settings, *, threads: int | None = 1, scratch: Path | None = None, guess: bool = False
    ) -> None:
        """`guess`: take the language from the first documents, and not from the settings."""
        self._guess = guess
        self.dropped: set[str] = set()  # Tokens that the analyzer could not take.
        self.settings = settings
        self._threads = threads or min(2, os.cpu_count() or 1)
        self._scratch = scratch
        self._bytes = self._handed = 0  # Taken so far; and when the inverter last got some of the current draft.
        self._inverter: Inverter | None = None
        self._kind = Inverter
        self._waiting: list[Piece] = []  # Those of the current draft, while the compiled path may yet take them.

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
                if len(running) > self._threads:
                    segments.append(running.popleft().result())
            return segments + [future.result() for future in running]

    def _drafts(self, batches: Iterable[Batch | Piece]) -> Iterator[_Draft]:
        draft = _Draft()
        with progress.task("Indexing documents") as advance:
            for batch in batches:
                piece = encode_batch(batch, self.settings.chunker) if isinstance(batch, Batch) else batch
                full = draft.chunks + piece.chunks > SEGMENT_CHUNKS or draft.stored_bytes >= SEGMENT_BYTES
                if draft.ids and full:
                    yield draft
                    draft = _Draft()
                draft.add(piece)
                self._take(piece, at_once=piece is batch and piece.chunks > len(piece.ids))
                advance(len(piece.ids))
            if draft.ids:
                yield draft

    def _take(self, piece: Piece, *, at_once: bool) -> None:
        """`at_once`: other processes cut files slower than even the plain path inverts, so that need not wait."""
        analyzer = self.settings.analyzer
        self._waiting.append(piece)
        self._bytes += piece.stored_bytes
        if not analyzer.general:
            lines = (
                line
                for line, field in zip(piece.lines, piece.fields, strict=True)
                if field or self.settings.title_weight
            )
            self._note_dropped(word for line in lines for word in analyzer.unread(line))
        elif self._kind is Inverter and not self._handed and compiled_build(self._bytes):
            from whyrank.index.write.compiled import CompiledInverter

            self._inverter, self._kind = None, CompiledInverter
        if self._kind is not Inverter or (at_once and self._bytes - self._handed >= _EARLY_BYTES):
            self._hand_over()

    def _hand_over(self) -> Inverter:
        pieces, self._waiting, self._handed = self._waiting, [], self._bytes
        if self._guess:
            texts = [
                line for piece in pieces for line, field in zip(piece.lines, piece.fields, strict=True) if field == TEXT
            ]
            language = collection_language(texts[:: 1 + len(texts) // SAMPLES])
            self.settings, self._guess = self.settings.in_language(language), False
        self._inverter = self._inverter or self._kind(self.settings)
        ends = accumulate(piece.stored_bytes for piece in pieces)
        for _, run in groupby(zip(pieces, ends, strict=True), lambda pair: pair[1] // _SCANNED_BYTES):
            some = [piece for piece, _ in run]
            self._inverter.add(
                [line for piece in some for line in piece.lines], b"".join(piece.fields for piece in some)
            )
        return self._inverter

    def _finisher(self, draft: _Draft) -> Callable[[], Segment]:
        invert, self._handed = self._hand_over().finisher(), 0
        return partial(self._finish, draft, invert)

    def _finish(self, draft: _Draft, invert: Callable[[], Inverted]) -> Segment:
        arrays, overlong = invert()
        self._note_dropped(overlong)
        return draft.seal(arrays, self._scratch)

    def _note_dropped(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            if len(self.dropped) >= _REPORTED_DROPS:
                return
            self.dropped.add(token if len(token) <= 30 else f"{token[:20]}… ({len(token):,} characters)")
