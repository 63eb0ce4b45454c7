"""A policy applied to a local index. Columns belong to a segment, so all policies and versions share them."""

import re
import threading
import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial, reduce
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, proxy

import msgspec
import numpy as np
from cachetools import LRUCache
from msgspec import Raw

from whyrank.index.format.container import decompress
from whyrank.index.format.segment import Segment
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.format.source_record import ADDED
from whyrank.index.policy.columns import Column, numbered
from whyrank.index.policy.conditions import Condition, Verdict
from whyrank.index.policy.fields import DOC_ID, FOLDER, MODIFIED, PATH, Field, Fields, file_fields, folded
from whyrank.index.policy.rules import Policy
from whyrank.scoring.arrays import Flags, Integers

_KEPT_COLUMNS = 32  # Of each segment.
_ESCAPED = re.compile(r'["\\\x00-\x1f]')  # A struct cannot take a field whose name JSON escapes.


class SegmentFields:
    """What rules can test of a segment's documents, deleted ones included. Get it from `fields_of`."""

    def __init__(self, segment: Segment) -> None:
        self._segment: Segment = proxy(segment)
        self._columns: LRUCache[Field, Column] = LRUCache(_KEPT_COLUMNS)
        self._lock = threading.Lock()

    def names_among(self, documents: Flags) -> set[str]:
        """The names in these documents' metadata."""
        shapes, codes = self._shapes
        return {name for place in np.flatnonzero(np.bincount(codes[documents])).tolist() for name in shapes[place]}

    @cached_property
    def _shapes(self) -> tuple[list[tuple[str, ...]], Integers]:
        """The distinct lists of names, and each document's place among them."""
        shapes, places = numbered(list(map(tuple, self._sets(dict[str, Raw]))))
        return shapes, places[self._segment.arrays["metadata_codes"]]

    def _sets(self, kind: Any) -> list[Any]:
        """The distinct sets of metadata. Decoding only what `kind` asks for is several times faster."""
        arrays = self._segment.arrays
        with self._segment.reading():
            sets: list[Any] = msgspec.json.decode(decompress(arrays["metadata"].data), type=list[kind])
            if int(arrays["metadata_codes"].max(initial=0)) >= len(sets):
                raise ValueError("a document's metadata is missing")
            return sets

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
        spelt = field.name in self._names  # Where a document has two spellings, the very one that was asked for counts.
        key = Field(field.builtin or (field.name if spelt else folded(field.name)), field.builtin, own=spelt)
        with self._lock:
            if key not in self._columns:
                self._columns[key] = self._read(field)
            return self._columns[key]

    def _read(self, field: Field) -> Column:
        segment = self._segment
        if field.builtin == DOC_ID:
            return Column(segment.ids.all(), np.arange(segment.documents))
        if field.builtin:
            files, codes = self.files
            return Column([file_fields(*file).get(field.builtin) if file[0] else None for file in files], codes)
        spellings = list(filter(field.is_named, self._names))
        if len(spellings) == 1 and not _ESCAPED.search(spellings[0]):
            one_field = msgspec.defstruct("OneField", [("value", Any, None)], rename={"value": spellings[0]}, gc=False)
            values = [each.value for each in self._sets(one_field)]
        else:
            values = list(map(field.value_in, self._sets(dict[str, Any])))
        return Column(values, segment.arrays["metadata_codes"])

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset().union(*self._shapes[0])


def _is_one_file(source: str) -> bool:
    """Whether a source's documents all have the same file and time, so that reading one of them will do."""
    from whyrank.sources.files import suffix
    from whyrank.sources.kinds import READERS

    reader = READERS.get(suffix(Path(source.partition("\0")[0])))
    return reader is not None and not reader.container and not source.endswith(ADDED)


_fields: WeakKeyDictionary[Segment, SegmentFields] = WeakKeyDictionary()
_own_fields: WeakKeyDictionary[Snapshot, "_SnapshotFields"] = WeakKeyDictionary()


def fields_of(segment: Segment) -> SegmentFields:
    return _fields.get(segment) or _fields.setdefault(segment, SegmentFields(segment))


class _SnapshotFields(Fields):
    """Of the live documents."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._parts = snapshot.parts
        self.names = frozenset().union(*(fields_of(part.segment).names_among(part.live) for part in self._parts))

    def spellings(self, field: Field, texts: Collection[str]) -> set[str]:
        return set().union(*(fields_of(p.segment).column(field).spellings(texts, p.live) for p in self._parts))

    def files(self) -> set[str]:
        listed = ((*fields_of(part.segment).files, part.live) for part in self._parts)
        return {files[place][0] for files, codes, live in listed for place in np.unique(codes[live]).tolist()} - {""}

    def holds(self, doc_id: str) -> bool:
        return any(part.live[number] for part in self._parts for number in part.segment.find([doc_id]).values())


def own_fields(snapshot: Snapshot) -> Fields:
    return _own_fields.get(snapshot) or _own_fields.setdefault(snapshot, _SnapshotFields(snapshot))


def eligible_names(snapshot: Snapshot, policy: Policy) -> set[str]:
    """The names in the metadata of the documents that a resolved policy admits."""
    return set().union(*(fields_of(p.segment).names_among(eligible_documents(p, policy)) for p in snapshot.parts))


def resolved(policy: Policy, snapshot: Snapshot) -> Policy:
    """The policy with the meaning that its names have in this index. A field that it lacks is an error."""
    if not policy:
        return policy
    if not snapshot.documents:
        return policy.resolved_among(own_fields(snapshot))
    settled = policy.resolved(own_fields(snapshot), partial(eligible_names, snapshot))
    for given, condition in zip(policy.tests, settled.tests, strict=True):
        if given.meaning:
            continue
        if condition.builtin in (PATH, FOLDER) and condition.operator == "!=":
            _warn_of_idle_exclusion(condition, snapshot)
        elif condition.builtin == MODIFIED and any(map(_has_undated_source, snapshot.parts)):
            advice = "Run `whyrank index` on its sources to record them."
            warnings.warn(
                f'"{condition}" leaves out files whose dates this index does not have. {advice}', stacklevel=2
            )
    return settled


def _has_undated_source(part: Part) -> bool:
    """As in an index from before dates were recorded."""
    files, codes = fields_of(part.segment).files
    undated = np.array([not modified for _, modified in files])[codes]
    sourced = np.array(list(map(bool, part.segment.sources)))[part.segment.arrays["source_codes"]]
    return bool((undated & sourced & part.live).any())


def _warn_of_idle_exclusion(condition: Condition, snapshot: Snapshot) -> None:
    """A folder may be empty today, so this is no error."""
    having = replace(condition, operator="=", values=("*",))
    for part in snapshot.parts:
        if (_verdicts(part.segment, having)[0] & ~_verdicts(part.segment, condition)[0] & part.live).any():
            return
    warnings.warn(f'"{condition}" excludes no file. A path starts below the source folder.', stacklevel=2)


def eligible_documents(part: Part, policy: Policy) -> Flags:
    """Which of a segment's documents are live and pass a policy that is `resolved`, as `Policy.admits` finds them."""
    eligible = unrefused = part.live  # The second also holds those that fail only by a value that cannot be compared.
    doubts: list[tuple[Integers, Flags]] = []
    for rule in policy.conditions:
        judged = [_verdicts(part.segment, condition) for condition in rule.alternatives]
        passed = reduce(np.logical_or, (passes for passes, _ in judged))
        doubtful = [verdicts for _, verdicts in judged if verdicts is not None]
        doubts += [(verdicts, passed) for verdicts in doubtful]
        eligible = eligible & passed
        unrefused = unrefused & reduce(np.logical_or, doubtful, passed) if doubts else eligible
    for verdict in (Verdict.AMBIGUOUS, Verdict.UNLIKE):
        for verdicts, passed in doubts:
            for number in np.flatnonzero((verdicts == verdict) & unrefused & ~passed)[:1].tolist():
                policy.admits(part.segment.document(number))
    return eligible


def _verdicts(segment: Segment, condition: Condition) -> tuple[Flags, Integers | None]:
    assert condition.meaning, "The policy was not resolved."
    return fields_of(segment).column(condition.meaning).verdicts(condition)
