"""The vectors of a view's chunks, stored by segment. Only a text that was never seen is encoded."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from xxhash import xxh3_128_digest

from whyrank import progress
from whyrank.errors import InputError, StorageError
from whyrank.index.format.folder import SEGMENT
from whyrank.index.format.snapshot import Part
from whyrank.index.views.local import LocalView
from whyrank.scoring.arrays import Flags, Integers
from whyrank.vectors.encoders.encoder import Encoded, Encoder, model_text
from whyrank.vectors.exact import on_grid
from whyrank.vectors.scan import Block
from whyrank.vectors.store import packs, tables
from whyrank.vectors.store.storage import Storage
from whyrank.vectors.store.tables import KEY, Rows, Table

FOLDER = "vectors"

_BATCH_TEXTS = 64  # Also the most work that an interruption loses.
_GRID_ROWS = 1024


def key_of(text: str) -> bytes:
    return xxh3_128_digest(text.encode(errors="surrogatepass"))


class Supply(Protocol):
    """Vectors that need no encoding."""

    stamp: str  # Changes whenever they do.

    def keys(self, ids: Sequence[str], keys: Sequence[bytes]) -> list[bytes]:
        """For chunks with these ids and keys of their texts: a key of its own where it has the vector."""

    def vectors(self, keys: Sequence[bytes]) -> dict[bytes, Encoded]:
        """Those that it has, of keys that it has just given."""

    def check_ids(self) -> None:
        """Refuses to go on if it had none of the chunks, which would all be encoded."""


class _Gap(NamedTuple):
    """Chunks of one segment that are in none of its tables."""

    tag: str
    part: Part
    chunks: Integers
    keys: list[bytes]
    blank: Integers
    texts: dict[bytes, str]  # Of those that the view may see, and so encode.


class VectorCache:
    def __init__(self, folder: Path | None) -> None:
        self.shelf = Storage(folder)
        self._lock = threading.Lock()
        self._layouts: dict[str, tuple[list[Table], list[Flags | None], Flags | None]] = {}

    def faults(self) -> list[str]:
        return list(self.shelf.faults.values())

    def blocks(self, view: LocalView, encoder: Encoder | None, supply: Supply | None = None) -> list[Block]:
        """The eligible chunks' vectors. Without an encoder, only those that are known."""
        snapshot, variant = view.snapshot, _variant(view) + (supply.stamp if supply else "")
        tags = [part.segment.checksum + variant for part in snapshot.parts]
        segments = list(zip(tags, snapshot.parts, snapshot.bases, strict=False))
        with self._lock:
            self.shelf.load(lambda name: name.partition("-")[0] in tags)
            self._layouts = {tag: self._layouts[tag] for tag in tags if tag in self._layouts}
            spare = self._spare(tags, variant)
            # What a merged segment's tables or a pack hold is moved first, whatever the policy, since they then go.
            lacking = [(*each, self._lacking(view, *each, everything=bool(spare))) for each in segments]
            if any(len(chunks) for *_, chunks in lacking):
                self.shelf.load(lambda name: True)
                gaps = [_gap(view, *each, supply) for each in lacking if len(each[-1])]
                self._fill(gaps, encoder, supply)
            if spare or self.shelf.loose:
                self.shelf.drop(spare)
                self.shelf.drop_packs()
            return [block for each in segments for block in self._blocks_of(view, *each)]

    def _spare(self, tags: list[str], variant: str) -> list[str]:
        """The packs, and the tables of segments that are gone. Another process may have newer segments than ours."""
        folder, spare = self.shelf.folder, []
        for name in sorted({*self.shelf.names(), *self.shelf.tables}):
            tag = name.partition("-")[0]
            if name.endswith(tables.SUFFIX) and tag not in tags:
                segment = tag.removesuffix(variant) + SEGMENT
                spare += [] if folder and (folder.parents[2] / segment).exists() else [name]
            elif name.endswith(packs.SUFFIX):
                spare.append(name)
        return spare

    def _layout(self, tag: str, part: Part) -> tuple[list[Table], list[Flags | None], Flags | None]:
        """A segment's tables, the rows of each that count, and the chunks that none holds. None is all, then none."""
        held = sorted((table for table in self.shelf.tables.values() if table.segment == tag), key=len, reverse=True)
        if tag not in self._layouts or self._layouts[tag][0] != held:
            lacking, useful = np.ones(part.segment.chunks, bool), list[Flags | None]()
            for table in held:  # Two processes may have written the same chunk.
                counted = lacking[table.chunks] & table.present
                useful.append(None if counted.all() else counted)
                lacking[table.chunks] = lacking[table.blank] = False
            self._layouts[tag] = held, useful, lacking if lacking.any() else None
        return self._layouts[tag]

    def _lacking(self, view: LocalView, tag: str, part: Part, base: int, *, everything: bool) -> Integers:
        if (lacking := self._layout(tag, part)[2]) is None:
            return np.empty(0, np.int64)
        segment = part.segment
        wanted = part.live.repeat(segment.chunks_per_document) if everything else view.eligible[base:][: segment.chunks]
        return np.flatnonzero(lacking & wanted)

    def _blocks_of(self, view: LocalView, tag: str, part: Part, base: int) -> Iterator[Block]:
        for table, counted in zip(*self._layout(tag, part)[:2], strict=True):
            if view.policy or part.deleted:
                eligible = view.eligible[base:][table.chunks]
                counted = eligible if counted is None else eligible & counted
            if len(table) and (counted is None or counted.any()):
                yield Block(table, base, counted)

    def _fill(self, gaps: list[_Gap], encoder: Encoder | None, supply: Supply | None) -> None:
        if supply:
            supply.check_ids()
        unknown = {key for gap in gaps for key in self._unknown(list(gap.texts))} if encoder else set()
        resumed = bool(self.shelf.loose)  # Then the packs may hold vectors of any segment.
        with progress.task("Encoding", len(unknown)) as advance:
            for gap in gaps:
                texts = {key: gap.texts[key] for key in self._unknown(list(gap.texts))}
                fresh = supply.vectors(self._unknown(gap.keys)) if supply else {}
                if encoder:
                    fresh |= self._encoded(texts, encoder, advance)
                self._store(gap, fresh, encoder.name if encoder else "")
                self._layout(gap.tag, gap.part)
                if not resumed:
                    self.shelf.drop_packs()

    def _unknown(self, keys: list[bytes]) -> list[bytes]:
        keys = [key for key in keys if key not in self.shelf.loose]
        wanted, unknown = np.array(keys, KEY), np.ones(len(keys), bool)
        for table in self.shelf.tables.values():
            unknown &= table.find(wanted) < 0
        return [keys[place] for place in np.flatnonzero(unknown).tolist()]

    def _encoded(
        self, texts: dict[bytes, str], encoder: Encoder, advance: Callable[[int], None]
    ) -> dict[bytes, Encoded]:
        keys, encoded = list(texts), dict[bytes, Encoded]()
        for start in range(0, len(keys), _BATCH_TEXTS):
            some = keys[start : start + _BATCH_TEXTS]
            batch = dict(zip(some, encoder.chunks([texts[key] for key in some]), strict=True))
            self._check_width(
                [len(entry.vector) for entry in (*batch.values(), *_first(self.shelf.loose))], encoder.name
            )
            if len(keys) > _BATCH_TEXTS:
                self.shelf.add_pack(batch)
            encoded |= batch
            advance(len(some))
        return encoded

    def _check_width(self, widths: list[int], name: str) -> None:
        in_use = (table for held, _, _ in self._layouts.values() for table in held)
        one_width({*widths, *(table.width for table in in_use if len(table))}, name)

    def _store(self, gap: _Gap, fresh: Mapping[bytes, Encoded], name: str) -> None:
        """One new table, which takes in those that are not much larger, so that a segment has only a few."""
        keys, entries = np.array(gap.keys, KEY), [fresh.get(key) or self.shelf.loose.get(key) for key in gap.keys]
        loose = [(place, entry) for place, entry in enumerate(entries) if entry]
        one_width({len(entry.vector) for _, entry in loose}, name)
        parts, waiting = list[Rows](), np.array([entry is None for entry in entries], bool)
        for start in range(0, len(loose), _GRID_ROWS):
            places, some = map(list, zip(*loose[start : start + _GRID_ROWS], strict=True))
            vectors = on_grid(np.array([entry.vector for entry in some])).astype(np.float32)
            parts.append(Rows(gap.chunks[places], keys[places], np.array([entry.cut for entry in some]), vectors))
        for table in self.shelf.tables.values():
            found = np.where(waiting, table.find(keys), -1)
            parts.append(table.rows(found[found >= 0])._replace(chunks=gap.chunks[found >= 0]))
            waiting &= found < 0
        size, blank, joined = int((~waiting).sum()), gap.blank, []
        if not size and not len(blank):
            return
        self._check_width([part.vectors.shape[1] for part in parts if len(part.chunks)], name)
        seen = gap.chunks[~waiting]
        for table in sorted((table for table in self.shelf.tables.values() if table.segment == gap.tag), key=len):
            if len(table) <= 2 * size:
                parts.append(table.rows(~np.isin(table.chunks, seen)))
                seen, blank = np.union1d(seen, table.chunks), np.union1d(blank, table.blank)
                size += len(table)
                joined.append(table.name)
        written = self.shelf.add_table(gap.tag, parts, blank)
        self.shelf.drop([name for name in joined if name != written])


def _first(entries: Mapping[bytes, Encoded]) -> list[Encoded]:
    return [next(iter(entries.values()))] if entries else []


def _variant(view: LocalView) -> str:
    """A segment's checksum does not show whether titles are encoded."""
    return "t" if view.settings.title_weight else "n"


def _gap(view: LocalView, tag: str, part: Part, base: int, chunks: Integers, supply: Supply | None) -> _Gap:
    ids, texts = [], []
    for number in (base + chunks).tolist():
        chunk = view.chunk(number)
        texts.append(model_text(chunk, view.settings))
        ids.append(chunk.id if supply else "")
    written = np.array(list(map(bool, texts)))
    ids, texts = [each for each, text in zip(ids, texts, strict=True) if text], list(filter(None, texts))
    own = list(map(key_of, texts))
    keys = supply.keys(ids, own) if supply else own
    rows = zip(keys, own, texts, view.eligible[base + chunks[written]].tolist(), strict=True)
    to_encode = {key: text for key, own_key, text, eligible in rows if eligible and key == own_key}
    return _Gap(tag, part, chunks[written], keys, chunks[~written], to_encode)


def one_width(widths: set[int], name: str) -> None:
    if len(widths) > 1:
        raise InputError(
            f"The encoder {name} gave vectors of {min(widths)} and of {max(widths)} numbers. "
            "All must have one length; an encoder that has changed needs a new cache_key."
        )


def keep_only(view: LocalView) -> None:
    """Leave in a saved index's vector cache only the vectors of this view's segments, for every encoder."""
    for folder in sorted((view.cache / FOLDER).glob("*/")) if view.cache else ():
        cache = VectorCache(folder)
        cache.blocks(view, None)
        if fault := cache.shelf.faults.get("unsaved"):
            raise StorageError(f"{fault} Removed documents' vectors remain: delete that folder.")
        live = tuple(part.segment.checksum + _variant(view) + "-" for part in view.snapshot.parts)
        for path in folder.iterdir():
            if not path.name.startswith(live) and path.suffix != ".texts":
                path.unlink()
