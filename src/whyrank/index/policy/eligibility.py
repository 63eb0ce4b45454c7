"""A policy applied to a local index. Columns belong to a segment, so all policies and versions share them."""

import threading
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, proxy

import numpy as np
from cachetools import LRUCache

from whyrank.index.policy.columns import Column
from whyrank.index.policy.conditions import Condition
from whyrank.index.policy.fields import DOC_ID, Field, file_fields, folded
from whyrank.index.policy.rules import Policy
from whyrank.index.segment import Segment
from whyrank.index.snapshot import Part, Snapshot
from whyrank.index.source_record import ADDED
from whyrank.scoring.arrays import Flags, Integers

_KEPT_COLUMNS = 32  # Of each segment.


class SegmentFields:
    """What rules can test of a segment's documents, deleted ones included. Get it from `fields_of`."""

    def __init__(self, segment: Segment) -> None:
        self._segment: Segment = proxy(segment)
        self._columns: LRUCache[Field, Column] = LRUCache(_KEPT_COLUMNS)
        self._lock = threading.Lock()

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset().union(*self._segment.metadata)

    @cached_property
    def files(self) -> tuple[list[tuple[str, int]], Integers]:
        """The distinct files with their times, and each document's place among them. The name is empty for no file."""
        segment, sources = self._segment, self._segment.arrays["source_codes"]
        places: dict[tuple[str, int], int] = {}

        def place(number: int) -> int:
            origin = segment.document(number).origin
            return places.setdefault((origin.file, origin.modified) if origin else ("", 0), len(places))

        is_one_file = np.array(list(map(_is_one_file, segment.sources)))
        present, firsts = np.unique(sources, return_index=True)
        by_source = np.zeros(len(is_one_file), np.int32)
        by_source[present] = list(map(place, firsts.tolist()))
        codes = by_source[sources]
        others = np.flatnonzero(~is_one_file[sources])
        codes[others] = list(map(place, others.tolist()))
        return list(places), codes

    def column(self, field: Field) -> Column:
        """`field` is resolved."""
        key = Field(field.builtin or (field.name if field.name in self.names else folded(field.name)), field.builtin)
        with self._lock:
            if key not in self._columns:
                self._columns[key] = self._read(field)
            return self._columns[key]

    def _read(self, field: Field) -> Column:
        segment = self._segment
        if field.builtin == DOC_ID:
            return Column(segment.ids.all(), np.arange(segment.documents, dtype=np.int32))
        if field.builtin:
            files, codes = self.files
            return Column([file_fields(*file).get(field.builtin) if file[0] else None for file in files], codes)
        return Column(list(map(field.value_in, segment.metadata)), segment.arrays["metadata_codes"])


def _is_one_file(source: str) -> bool:
    """Whether a source's documents all have the same file and time, so that reading one of them will do."""
    from whyrank.sources.files import suffix
    from whyrank.sources.kinds import READERS

    reader = READERS.get(suffix(Path(source.partition("\0")[0])))
    return reader is not None and not reader.container and not source.endswith(ADDED)


_fields: WeakKeyDictionary[Segment, SegmentFields] = WeakKeyDictionary()
_own_fields: WeakKeyDictionary[Snapshot, frozenset[str]] = WeakKeyDictionary()


def fields_of(segment: Segment) -> SegmentFields:
    return _fields.get(segment) or _fields.setdefault(segment, SegmentFields(segment))


def own_fields(snapshot: Snapshot) -> frozenset[str]:
    """The names in the metadata of the live documents."""
    if (names := _own_fields.get(snapshot)) is None:
        names = _own_fields[snapshot] = frozenset().union(*map(_live_names, snapshot.parts))
    return names


def _live_names(part: Part) -> frozenset[str]:
    segment = part.segment
    if not part.deleted:
        return fields_of(segment).names
    codes = np.flatnonzero(np.bincount(segment.arrays["metadata_codes"][part.live]))
    return frozenset().union(*map(segment.metadata.__getitem__, codes.tolist()))


def resolved(policy: Policy, snapshot: Snapshot) -> Policy:
    """The policy with the meaning that its names have in this index. A field that it lacks is an error."""
    return policy.resolved(own_fields(snapshot)) if policy and snapshot.documents else policy


def eligible_documents(part: Part, policy: Policy) -> Flags:
    """Which of a segment's documents are live and pass a policy that is `resolved`."""
    eligible = part.live
    for rule in policy.conditions:
        passed = np.zeros(len(eligible), bool)
        for condition in rule.alternatives:
            passed |= _passing(part.segment, condition, eligible & ~passed)
        eligible = passed
    return eligible


def _passing(segment: Segment, condition: Condition, asked: Flags) -> Flags:
    if not asked.any():
        return asked
    assert condition.meaning, "The policy was not resolved."
    unlike: list[Any] = []
    passing = fields_of(segment).column(condition.meaning).passing(condition, asked, unlike)
    condition.warn_of(unlike)
    return passing
