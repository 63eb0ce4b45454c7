"""The vectors of a view's chunks, stored by segment. Only a text that was never seen is encoded.

Processes share the folder without a lock. Files are only added whole, and one is deleted only after what is still
needed of it has been written again. The worst that a race or a crash can cost is encoding a text twice.
"""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from xxhash import xxh3_128_digest

from whyrank import progress
from whyrank.errors import InputError, StorageError
from whyrank.index.format.folder import SEGMENT
from whyrank.index.format.snapshot import Part
from whyrank.index.views.view import LocalView
from whyrank.scoring.arrays import Flags, Integers
from whyrank.vectors.encoders.encoder import Encoded, Encoder, model_text
from whyrank.vectors.exact import on_grid
from whyrank.vectors.store import tables
from whyrank.vectors.store.tables import KEY, Block, Rows, Table

_ABANDONED_SECONDS = 3600


class Storage:
    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.tables: dict[str, Table] = {}
        self.loose: dict[bytes, Encoded] = {}  # The packs' vectors, by key.
        self.faults: dict[str, str] = {}
        self._packs: set[str] = set()

    def names(self) -> list[str]:
        """Of the finished files. A draft's name starts with a dot."""
        return [name for name in self._listed() if not name.startswith(".")]

    def load(self, wanted: Callable[[str], bool]) -> None:
        """Read the files that are wanted, and not yet held."""
        for name in filter(wanted, self.names()):
            if self.folder is None or name in self.tables or name in self._packs:
                continue
            with suppress(OSError):  # Another process may have joined it to others since.
                if name.endswith(tables.SUFFIX) and (table := tables.read_table(self.folder / name)) is not None:
                    self.tables[name] = table
                elif (
                    name.endswith(tables.PACK_SUFFIX) and (entries := tables.read_pack(self.folder / name)) is not None
                ):
                    self.loose.update(entries)
                    self._packs.add(name)
                elif name.endswith((tables.SUFFIX, tables.PACK_SUFFIX)):
                    self.faults["damaged"] = f"{self.folder / name} was damaged, so its chunks were encoded again."
                    self.drop([name])

    def add_pack(self, entries: Mapping[bytes, Encoded]) -> None:
        self.loose.update(entries)
        self.saving(lambda folder: self._packs.add(tables.write_pack(folder, entries)))

    def add_table(self, segment: str, parts: Iterable[Rows], blank: Integers) -> str:
        name, pieces = tables.packed(segment, parts, blank)
        saved = self.saving(lambda folder: tables.write(folder / name, pieces))
        mapped = None
        with suppress(OSError):
            mapped = tables.read_table(self.folder / name) if self.folder and saved else None
        self.tables[name] = Table(name, b"".join(pieces)) if mapped is None else mapped
        return name

    def saving(self, write: Callable[[Path], object]) -> bool:
        """A folder that cannot be written costs only a warning."""
        try:
            if self.folder:
                write(self.folder)
                return True
        except (OSError, InputError) as error:
            cause = getattr(error.__cause__ or error, "strerror", error)
            self.faults["unsaved"] = (
                f"Vectors could not be saved in {self.folder} ({cause}), so the next run makes them again."
            )
        return False

    def drop(self, names: Collection[str]) -> None:
        """Forget tables or packs, and delete their files and those derived from them, unless a save has failed."""
        for name in names:
            self.tables.pop(name, None)
        if self.folder is None or not names or "unsaved" in self.faults:
            return
        stems = {name.partition(".")[0] for name in names}
        for name in self._listed():
            with suppress(OSError):
                path = self.folder / name
                abandoned = name.startswith(".") and time.time() - path.stat().st_mtime > _ABANDONED_SECONDS
                if abandoned or name.partition(".")[0] in stems:
                    path.unlink()

    def drop_packs(self) -> None:
        self.drop(self._packs)
        self.loose, self._packs = {}, set()

    def _listed(self) -> list[str]:
        try:
            return sorted(os.listdir(self.folder)) if self.folder else []  # noqa: PTH208
        except OSError:
            return []


# The vectors of a view's chunks, stored by segment. Only a text that was never seen is encoded.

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
        self.storage = Storage(folder)
        self._lock = threading.Lock()
        self._layouts: dict[str, tuple[list[Table], list[Flags | None], Flags | None]] = {}

    def faults(self) -> list[str]:
        return list(self.storage.faults.values())

    def blocks(self, view: LocalView, encoder: Encoder | None, supply: Supply | None = None) -> list[Block]:
        """The eligible chunks' vectors. Without an encoder, only those that are known."""
        snapshot, variant = view.snapshot, _variant(view) + (supply.stamp if supply else "")
        tags = [part.segment.checksum + variant for part in snapshot.parts]
        segments = list(zip(tags, snapshot.parts, snapshot.bases, strict=False))
        with self._lock:
            self.storage.load(lambda name: name.partition("-")[0] in tags)
            self._layouts = {tag: self._layouts[tag] for tag in tags if tag in self._layouts}
            spare = self._spare(tags, variant)
            # What a merged segment's tables or a pack hold is moved first, whatever the policy, since they then go.
            lacking = [(*each, self._lacking(view, *each, everything=bool(spare))) for each in segments]
            if any(len(chunks) for *_, chunks in lacking):
                self.storage.load(lambda name: True)
                gaps = [_gap(view, *each, supply) for each in lacking if len(each[-1])]
                self._fill(gaps, encoder, supply)
            if spare or self.storage.loose:
                self.storage.drop(spare)
                self.storage.drop_packs()
            return [block for each in segments for block in self._blocks_of(view, *each)]

    def take(self, view: LocalView, blocks: Iterable[Block]) -> None:
        """Store for a view's chunks the vectors that another index has for the same texts."""
        for block in blocks:
            _, keys, cut, vectors = block.table.rows(block.rows)
            self.storage.loose.update(zip(keys.view("V16").tolist(), map(Encoded, vectors, cut), strict=True))
        self.blocks(view, None)

    def _spare(self, tags: list[str], variant: str) -> list[str]:
        """The packs, and the tables of segments that are gone. Another process may have newer segments than ours."""
        folder, spare = self.storage.folder, []
        for name in sorted({*self.storage.names(), *self.storage.tables}):
            tag = name.partition("-")[0]
            if name.endswith(tables.SUFFIX) and tag not in tags:
                segment = tag.removesuffix(variant) + SEGMENT
                spare += [] if folder and (folder.parents[2] / segment).exists() else [name]
            elif name.endswith(tables.PACK_SUFFIX):
                spare.append(name)
        return spare

    def _layout(self, tag: str, part: Part) -> tuple[list[Table], list[Flags | None], Flags | None]:
        """A segment's tables, the rows of each that count, and the chunks that none holds. None is all, then none."""
        held = sorted((table for table in self.storage.tables.values() if table.segment == tag), key=len, reverse=True)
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
        resumed = bool(self.storage.loose)  # Then the packs may hold vectors of any segment.
        with progress.task("Encoding", len(unknown)) as advance:
            for gap in gaps:
                texts = {key: gap.texts[key] for key in self._unknown(list(gap.texts))}
                fresh = supply.vectors(self._unknown(gap.keys)) if supply else {}
                if encoder:
                    fresh |= self._encoded(texts, encoder, advance)
                self._store(gap, fresh, encoder.name if encoder else "")
                self._layout(gap.tag, gap.part)
                if not resumed:
                    self.storage.drop_packs()

    def _unknown(self, keys: list[bytes]) -> list[bytes]:
        keys = [key for key in keys if key not in self.storage.loose]
        wanted, unknown = np.array(keys, KEY), np.ones(len(keys), bool)
        for table in self.storage.tables.values():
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
                [len(entry.vector) for entry in (*batch.values(), *_first(self.storage.loose))], encoder.name
            )
            if len(keys) > _BATCH_TEXTS:
                self.storage.add_pack(batch)
            encoded |= batch
            advance(len(some))
        return encoded

    def _check_width(self, widths: list[int], name: str) -> None:
        in_use = (table for held, _, _ in self._layouts.values() for table in held)
        one_width({*widths, *(table.width for table in in_use if len(table))}, name)

    def _store(self, gap: _Gap, fresh: Mapping[bytes, Encoded], name: str) -> None:
        """One new table, which takes in those that are not much larger, so that a segment has only a few."""
        keys, entries = np.array(gap.keys, KEY), [fresh.get(key) or self.storage.loose.get(key) for key in gap.keys]
        loose = [(place, entry) for place, entry in enumerate(entries) if entry]
        one_width({len(entry.vector) for _, entry in loose}, name)
        parts, waiting = list[Rows](), np.array([entry is None for entry in entries], bool)
        for start in range(0, len(loose), _GRID_ROWS):
            places, some = map(list, zip(*loose[start : start + _GRID_ROWS], strict=True))
            vectors = on_grid(np.array([entry.vector for entry in some])).astype(np.float32)
            parts.append(Rows(gap.chunks[places], keys[places], np.array([entry.cut for entry in some]), vectors))
        for table in self.storage.tables.values():
            found = np.where(waiting, table.find(keys), -1)
            parts.append(table.rows(found[found >= 0])._replace(chunks=gap.chunks[found >= 0]))
            waiting &= found < 0
        size, blank, joined = int((~waiting).sum()), gap.blank, []
        if not size and not len(blank):
            return
        self._check_width([part.vectors.shape[1] for part in parts if len(part.chunks)], name)
        seen = gap.chunks[~waiting]
        for table in sorted((table for table in self.storage.tables.values() if table.segment == gap.tag), key=len):
            if len(table) <= 2 * size:
                parts.append(table.rows(~np.isin(table.chunks, seen)))
                seen, blank = np.union1d(seen, table.chunks), np.union1d(blank, table.blank)
                size += len(table)
                joined.append(table.name)
        written = self.storage.add_table(gap.tag, parts, blank)
        self.storage.drop([name for name in joined if name != written])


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
        if fault := cache.storage.faults.get("unsaved"):
            raise StorageError(f"{fault} Removed documents' vectors remain: delete that folder.")
        live = tuple(part.segment.checksum + _variant(view) + "-" for part in view.snapshot.parts)
        for path in folder.iterdir():
            if not path.name.startswith(live) and path.suffix != ".texts":
                path.unlink()
