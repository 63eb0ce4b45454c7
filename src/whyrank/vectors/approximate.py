"""Approximate search: Faiss proposes candidates in each large table, and they are then scored exactly.

A table's vectors are grouped into lists around centres, and shortened to two bits a coordinate. A query reads the
lists whose centres are nearest, until it has met as many eligible chunks as the table's own vectors showed it needs.
"""

import math
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from whyrank import progress
from whyrank.errors import MissingExtraError, import_extra
from whyrank.index.format import container
from whyrank.index.views.view import LocalView
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.vectors.exact import on_grid
from whyrank.vectors.scan import ChunkVectors
from whyrank.vectors.store import tables
from whyrank.vectors.store.cache import Storage
from whyrank.vectors.store.tables import Block, Table
from whyrank.vectors.top_k import Tiers, TopK, best_of

LISTED_FROM = 2048  # Fewer eligible vectors in a table are scanned, which is as fast.
SUFFIX = ".lists"

_LEAST_VERSION = (1, 13)  # Earlier ones find 28% to 82% of the exact top ten, for 98%.
_TRAINING_ROWS = 40  # For each list.
_TRIAL_QUERIES, _TRIAL_NEIGHBOURS, _TRIAL_RECALL = 800, 3, 0.97
_LEAST_SHARE = 0.05  # Of a table that a query reads: real queries lie further from the chunks than trial ones do.
_SPARE = 10  # Candidates beyond one and a half for each hit that is wanted.
_FIRST_HITS = 20  # Of a ranking. Fusion starts with more.

_building = threading.Lock()


def library() -> Any:
    faiss = import_extra("faiss", extra="approximate")
    if tuple(map(int, re.findall(r"\d+", faiss.__version__)[:2])) < _LEAST_VERSION:
        raise MissingExtraError(
            f"Faiss {faiss.__version__} misses many of the best chunks. Upgrade it: pip install 'faiss-cpu>=1.13'"
        )
    return faiss


def _padded(vectors: Floats) -> Any:
    """Faiss codes the coordinates in pairs, and the pairs in twos."""
    vectors = np.ascontiguousarray(vectors, np.float32)
    return np.pad(vectors, ((0, 0), (0, spare))) if (spare := -vectors.shape[1] % 4) else vectors


class _Lists:
    def __init__(self, buffer: container.Buffer) -> None:
        arrays = container.Arrays(buffer)
        self.index = library().deserialize_index(arrays["index"])
        self.centres = self.index.quantizer.reconstruct_n(0, self.index.nlist)
        self.members, self.reach = arrays["members"], int(arrays["reach"][0])  # Each row's list; rows to read.
        self.sizes = np.bincount(self.members, minlength=len(self.centres))


def _built(table: Table) -> list[bytes | memoryview]:
    faiss, vectors = library(), _padded(table.vectors)
    count, random = round(math.sqrt(len(vectors))), np.random.default_rng(0)
    index = faiss.index_factory(
        vectors.shape[1], f"IVF{count},PQ{vectors.shape[1] // 2}x4fsr", faiss.METRIC_INNER_PRODUCT
    )
    index.cp.niter = index.pq.cp.niter = 8
    index.cp.min_points_per_centroid = index.pq.cp.min_points_per_centroid = 1  # Or Faiss prints warnings.
    index.train(vectors[np.sort(random.permutation(len(vectors))[: _TRAINING_ROWS * count])])
    index.add(vectors)
    centres = index.quantizer.reconstruct_n(0, count)
    members = index.quantizer.assign(vectors, 1).ravel()
    reach = _reach(vectors, centres, members, random.permutation(len(vectors))[:_TRIAL_QUERIES])
    arrays = {"members": members.astype("<u4"), "reach": np.array([reach], "<u8")}
    return tables.pack({**arrays, "index": faiss.serialize_index(index)})


def _reach(vectors: Any, centres: Any, members: Integers, trials: Integers) -> int:
    """How many rows the trial vectors had to read, nearest lists first, to meet nearly all their true neighbours."""
    sizes, needed = np.bincount(members, minlength=len(centres)), []
    for trial, scores in zip(trials, vectors[trials] @ vectors.T, strict=True):
        scores[scores >= 0.9 * scores[trial]] = -np.inf  # Itself and its near copies, which are too easy to find.
        neighbours = np.argpartition(-scores, _TRIAL_NEIGHBOURS)[:_TRIAL_NEIGHBOURS]
        order, read = np.argsort(-(centres @ vectors[trial])), np.empty(len(centres), np.int64)
        read[order] = sizes[order].cumsum()
        needed += read[members[neighbours]].tolist()
    return int(max(np.quantile(needed, _TRIAL_RECALL), _LEAST_SHARE * len(vectors)))


def _lists_of(table: Table, storage: Storage) -> _Lists:
    """Saved beside the table. A file that is damaged, or that this Faiss cannot read, is built again."""
    stem = table.name.removesuffix(tables.SUFFIX)
    with _building:
        for name in [] if SUFFIX in table.derived else storage.names():
            if storage.folder and name.startswith(stem) and name.endswith(SUFFIX):
                with suppress(OSError, RuntimeError, ValueError, KeyError):
                    if (buffer := tables.read_checked(storage.folder / name)) is not None:
                        table.derived[SUFFIX] = _Lists(buffer)
                        break
                with suppress(OSError):
                    (storage.folder / name).unlink()
        if SUFFIX not in table.derived:
            with progress.task("Grouping vectors"):
                pieces = _built(table)
            storage.saving(lambda folder: tables.write(folder / f"{stem}.1-{tables.checksum(pieces)}{SUFFIX}", pieces))
            table.derived[SUFFIX] = _Lists(b"".join(pieces))
    lists: _Lists = table.derived[SUFFIX]
    return lists


class _Listed:
    """A table's lists, under one view."""

    def __init__(self, block: Block, lists: _Lists) -> None:
        self.block, self._lists, self._sizes = block, lists, lists.sizes
        self._faiss, self._selecting = library(), dict[str, Any]()
        if block.counted is not None:
            self._sizes = np.bincount(lists.members[block.counted], minlength=len(lists.sizes))
            self._bits = np.packbits(block.counted, bitorder="little")  # The selector only points to them.
            self._selecting["sel"] = self._faiss.IDSelectorBitmap(len(self._bits), self._faiss.swig_ptr(self._bits))

    def search(self, query: Any, k: int) -> tuple[Integers, Floats]:
        """Rows, and estimates of their scores. One query a call, so that neither batches nor threads change them."""
        faiss, lists, pointer = self._faiss, self._lists, self._faiss.swig_ptr
        similarities = lists.centres @ query
        order = np.argsort(-similarities, kind="stable")
        order = order[self._sizes[order] > 0]
        read = order[: 1 + self._sizes[order].cumsum().searchsorted(max(lists.reach, 10 * k))]
        similarities, estimates, rows = similarities[read], np.empty(k, np.float32), np.empty(k, np.int64)
        options = faiss.SearchParametersIVF(nprobe=len(read), **self._selecting)
        lists.index.search_preassigned_c(
            1,
            pointer(query),
            k,
            pointer(read),
            pointer(similarities),
            pointer(estimates),
            pointer(rows),
            False,
            options,
        )
        return rows[rows >= 0], estimates[rows >= 0]


class ApproximateVectors(ChunkVectors):
    def __init__(self, view: LocalView, blocks: Sequence[Block], storage: Storage) -> None:
        super().__init__(view, blocks)
        self._storage = storage
        self._scanned = ChunkVectors(view, [block for block in blocks if block.size < LISTED_FROM])

    @cached_property
    def listed(self) -> list[_Listed]:
        large = [block for block in self.blocks if block.size >= LISTED_FROM]
        return [_Listed(block, _lists_of(block.table, self._storage)) for block in large]

    def top_k(self, queries: Floats) -> Iterator[TopK]:
        if not self.listed:
            return super().top_k(queries)
        return (_Near(self, query) if query.any() else next(self._scanned.top_k(query[None])) for query in queries)

    def top(self, query: Floats, k: int) -> Scored:
        if not (self.listed and query.any()):
            return next(self.top_k(query[None])).top(k)
        return Tiers(lambda size: self.search(query, size), _FIRST_HITS).top(k)

    def search(self, query: Floats, k: int) -> Scored:
        """About the k best, with their exact scores."""
        rounded, padded, wanted = on_grid(query), _padded(query[None])[0], k + k // 2 + _SPARE
        # The best may all lie in one table, as when documents were added by subject.
        found = [listed.search(padded, min(listed.block.size, wanted)) for listed in self.listed]
        estimates = np.concatenate([estimates for _, estimates in found])
        least = np.partition(estimates, -wanted)[-wanted] if len(estimates) > wanted else -np.inf
        parts = [
            listed.block.scored(rounded, rows[its >= least])
            for listed, (rows, its) in zip(self.listed, found, strict=True)
        ]
        if self._scanned.blocks:
            parts.append(next(self._scanned.top_k(query[None])).top(k))
        numbers, scores = map(np.concatenate, zip(*((part.numbers, part.scores) for part in parts), strict=True))
        return best_of(self.view, numbers, scores, k)


class _Near(Tiers):
    def __init__(self, vectors: ApproximateVectors, query: Floats) -> None:
        super().__init__(lambda size: vectors.search(query, size))
        self._vectors, self._query = vectors, query

    def lowest(self, floor: float = 0.0) -> float:
        return -float(self._vectors.search(-self._query, 10).scores.max(initial=-floor)) + 0.0

    def scores(self, numbers: Integers) -> Floats:
        return self._vectors.scores_of(self._query, numbers)
