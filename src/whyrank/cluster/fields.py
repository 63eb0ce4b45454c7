"""A code for each distinct value of each field, by which the cluster filters."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import msgspec

from whyrank import limits
from whyrank.cluster.layout import FieldEntry, File
from whyrank.errors import InputError
from whyrank.index.format.document_blocks import encode_metadata
from whyrank.index.policy.fields import folded as folded_name

_RANGES = 3  # For one condition.
# Lucene counts a range, or a set of codes, twice: once for the index and once for the doc values.
CLAUSES_PER_CONDITION = 2 * (_RANGES + 1)

STRIDE = 1 << 20  # Codes set aside for each field. The files have the first ones.
_GONE = b"null"


class Values:
    """The distinct values of each field.

    A value is the part of a document's metadata that a condition on that field can see: usually one name and value.
    """

    def __init__(self) -> None:
        self.names: defaultdict[str, set[str]] = defaultdict(set)
        self.seen: defaultdict[str, set[bytes]] = defaultdict(set)
        self.unlisted: set[str] = set()
        self._bytes: defaultdict[str, int] = defaultdict(int)

    def note(self, metadata: Mapping[str, Any]) -> None:
        for folded, part in _parts(metadata).items():
            self.names[folded].update(part)
            if len(self.names) > limits.CLUSTER_FIELDS:
                raise InputError(f"A published index may have {limits.CLUSTER_FIELDS:,} metadata fields. Remove some.")
            if folded in self.unlisted or (value := encode_metadata(part)) in self.seen[folded]:
                continue
            self.seen[folded].add(value)
            self._bytes[folded] += len(value)
            if len(self.seen[folded]) > limits.CLUSTER_FIELD_VALUES or self._bytes[folded] > limits.CLUSTER_FIELD_BYTES:
                self.unlisted.add(folded)
                del self.seen[folded]


Listing = tuple[FieldEntry, list[bytes]]  # A field, and its values in order of their codes, as JSON.


class Catalogue:
    """A code for each value. Those that were published before keep theirs.

    New ones are sorted, so that `year>=2020` is one run of codes, or a few.
    """

    def __init__(
        self, values: Values, files: Sequence[File], before: Sequence[Listing], files_before: Listing | None
    ) -> None:
        self.listings: list[Listing] = []
        self.continues = True  # Whether the records that were published before can stay.
        self._codes: dict[bytes, int] = {}
        old = {folded_name(entry.names[0]): (entry, listed) for entry, listed in before}
        free = max((entry.first_code or 0 for entry, _ in before), default=0) + STRIDE
        for folded, names in sorted(values.names.items()):
            entry, listed = old.get(folded) or (FieldEntry((), free), [])
            free += STRIDE
            if folded in values.unlisted:
                self.listings.append((FieldEntry(tuple(sorted(names)), None), []))
                continue
            listed, first = self._extended(entry, listed, sorted(values.seen[folded], key=_order), bytes)
            self.listings.append((FieldEntry(tuple(sorted(names)), first), listed))
            self._codes.update({value: code for code, value in enumerate(listed, first)})
        self.files: Listing = FieldEntry((), None), []
        if len(files) <= limits.CLUSTER_FIELD_VALUES:
            entry, listed = files_before or (FieldEntry((), 0), [])
            self.files = FieldEntry((), 0), self._extended(entry, listed, map(msgspec.json.encode, files), _file_key)[0]
        self._file_codes = {_file_key(value): code for code, value in enumerate(self.files[1])}

    def _extended(
        self, entry: FieldEntry, listed: list[bytes], values: Iterable[bytes], key: Callable[[bytes], object]
    ) -> tuple[list[bytes], int]:
        waiting = {key(value): value for value in values}
        extended = [waiting.pop(key(value), _GONE) for value in listed]
        extended += waiting.values()
        if entry.first_code is None or len(extended) > limits.CLUSTER_FIELD_VALUES:
            self.continues = False
        return extended, entry.first_code or 0

    def codes(self, metadata: Mapping[str, Any], file: File | None) -> list[int]:
        found = [self._codes.get(encode_metadata(part)) for part in _parts(metadata).values()]
        found.append(self._file_codes.get((file.name, file.copy)) if file else None)
        return [code for code in found if code is not None]


def _file_key(value: bytes) -> object:
    """A file keeps its code when it is saved again."""
    file = msgspec.json.decode(value, type=File | None)
    return file and (file.name, file.copy)


def _parts(metadata: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    parts: dict[str, dict[str, Any]] = {}
    for name, value in metadata.items():
        parts.setdefault(folded_name(name), {})[name] = value
    return parts


def _order(encoded: bytes) -> tuple[float, bytes]:
    value = next(iter(msgspec.json.decode(encoded).values()))
    return value if isinstance(value, int | float) else float("inf"), encoded


def too_varied(field: str) -> str:
    return (
        f'The field "{field}" has over {limits.CLUSTER_FIELD_VALUES:,} distinct values, or over '
        f"{limits.CLUSTER_FIELD_BYTES // limits.MEGABYTE} MB of them, so a cluster cannot serve a policy on it. "
        "Use a coarser field, such as a day for a time, or a local index."
    )


def code_filter(first_code: int, chosen: Iterable[bool]) -> dict[str, Any]:
    """The query for the chunks that have one of the chosen values.

    >>> code_filter(10, [True, False, True, True])["bool"]["should"]
    [{'terms': {'codes': [10]}}, {'range': {'codes': {'gte': 12, 'lte': 13}}}]
    """
    verdicts = enumerate(chosen, first_code)
    runs = [[code for code, _ in run] for passed, run in groupby(verdicts, lambda verdict: verdict[1]) if passed]
    runs.sort(key=len, reverse=True)
    ranges = [{"range": {"codes": {"gte": run[0], "lte": run[-1]}}} for run in runs[:_RANGES] if len(run) > 1]
    singles = {"terms": {"codes": [code for run in runs[len(ranges) :] for code in run]}}
    return {"bool": {"should": [singles, *ranges], "minimum_should_match": 1}}
