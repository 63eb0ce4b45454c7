"""A policy applied to a local index. Columns belong to a segment, so all policies and versions share them."""

import re
import threading
import warnings
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, proxy

import msgspec
import numpy as np
from cachetools import LRUCache
from msgspec import Raw

from whyrank.index.format.document_blocks import decompress
from whyrank.index.format.segment import Segment
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.format.source_record import ADDED
from whyrank.index.policy.columns import Column, numbered
from whyrank.index.policy.conditions import Condition
from whyrank.index.policy.fields import DOC_ID, FOLDER, MODIFIED, PATH, Field, file_fields, folded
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
_own_fields: WeakKeyDictionary[Snapshot, frozenset[str]] = WeakKeyDictionary()


def fields_of(segment: Segment) -> SegmentFields:
    return _fields.get(segment) or _fields.setdefault(segment, SegmentFields(segment))


def own_fields(snapshot: Snapshot) -> frozenset[str]:
    """The names in the metadata of the live documents."""
    if (names := _own_fields.get(snapshot)) is None:
        names = _own_fields[snapshot] = frozenset().union(
            *(fields_of(p.segment).names_among(p.live) for p in snapshot.parts)
        )
    return names


def resolved(policy: Policy, snapshot: Snapshot) -> Policy:
    """The policy with the meaning that its names have in this index. A field that it lacks is an error."""
    if not (policy and snapshot.documents):
        return policy
    policy = policy.resolved(own_fields(snapshot))
    for condition in (condition for rule in policy.conditions for condition in rule.alternatives):
        if not condition.builtin and folded(condition.field) in (PATH, FOLDER):
            _warn_of_wildcards(condition, snapshot)
        elif condition.builtin in (PATH, FOLDER) and condition.operator == "!=":
            _warn_of_idle_exclusion(condition, snapshot)
        elif condition.builtin == MODIFIED and any(map(_has_undated_source, snapshot.parts)):
            advice = "Run `whyrank index` on its sources to record them."
            warnings.warn(
                f'"{condition}" leaves out files whose dates this index does not have. {advice}', stacklevel=2
            )
    return policy


def _has_undated_source(part: Part) -> bool:
    """As in an index from before dates were recorded."""
    files, codes = fields_of(part.segment).files
    undated = np.array([not modified for _, modified in files])[codes]
    sourced = np.array(list(map(bool, part.segment.sources)))[part.segment.arrays["source_codes"]]
    return bool((undated & sourced & part.live).any())


def _warn_of_wildcards(condition: Condition, snapshot: Snapshot) -> None:
    """One file with `path:` in its front matter makes `path=hr/*` a rule on that field, and the * mere text."""
    starred = replace(condition, operator="=", values=tuple(value for value in condition.values if "*" in value))
    if starred.values and not any(_passing(part.segment, starred, part.live).any() for part in snapshot.parts):
        warnings.warn(
            f'"{condition}" tests a field that documents have of their own, in which * is no wildcard. '
            f"For the place of a file, write file.{folded(condition.field)}.",
            stacklevel=2,
        )


def _warn_of_idle_exclusion(condition: Condition, snapshot: Snapshot) -> None:
    """A slip in `folder!=HR` shows the very files that were to be hidden."""
    excluded = replace(condition, operator="=")
    if not any(_passing(part.segment, excluded, part.live).any() for part in snapshot.parts):
        warnings.warn(
            f'"{condition}" excludes no file. A path starts below the source folder, and letter case counts. '
            "For all that a folder holds, write folder!=NAME.",
            stacklevel=2,
        )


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
