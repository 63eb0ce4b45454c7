"""Policies on a cluster. The local `Condition` judges each distinct value of a field, and the cluster only filters by
the codes of those that passed, so a policy means the same everywhere."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

import msgspec

from whyrank import limits
from whyrank.cluster.layout import FieldEntry
from whyrank.errors import InputError
from whyrank.index.policy import Condition, Policy
from whyrank.index.stored import encode_metadata

_RANGES = 3  # For one condition.
# Lucene counts a range, or a set of codes, twice: once for the index and once for the doc values.
CLAUSES_PER_CONDITION = 2 * (_RANGES + 1)


class Catalogue:
    """Each field's distinct values, sorted so that `year>=2020` is one run of codes.

    A value is the part of a document's metadata that a condition on that field can see: usually one name and value.
    """

    def __init__(self, metadata: Iterable[Mapping[str, Any]]) -> None:
        self._names: defaultdict[str, set[str]] = defaultdict(set)
        self._seen: defaultdict[str, set[bytes]] = defaultdict(set)
        self._bytes: defaultdict[str, int] = defaultdict(int)
        self._unlisted: set[str] = set()
        for fields in metadata:
            for folded, part in _parts(fields).items():
                self._note(folded, part)
        self.entries: list[FieldEntry] = []
        self.values: list[list[msgspec.Raw]] = []  # For each entry.
        self._codes: dict[bytes, int] = {}
        for folded, names in sorted(self._names.items()):
            values = sorted(self._seen.pop(folded, ()), key=_order)
            self.entries.append(
                FieldEntry(tuple(sorted(names)), None if folded in self._unlisted else len(self._codes))
            )
            self.values.append([msgspec.Raw(value) for value in values])
            self._codes.update({value: code for code, value in enumerate(values, len(self._codes))})

    def codes(self, metadata: Mapping[str, Any]) -> list[int]:
        parts = _parts(metadata).items()
        return [self._codes[encode_metadata(part)] for folded, part in parts if folded not in self._unlisted]

    def _note(self, folded: str, part: dict[str, Any]) -> None:
        self._names[folded].update(part)
        if len(self._names) > limits.CLUSTER_FIELDS:
            raise InputError(f"A published index may have {limits.CLUSTER_FIELDS:,} metadata fields. Remove some.")
        if folded in self._unlisted or (value := encode_metadata(part)) in self._seen[folded]:
            return
        self._seen[folded].add(value)
        self._bytes[folded] += len(value)
        if len(self._seen[folded]) > limits.CLUSTER_FIELD_VALUES or self._bytes[folded] > limits.CLUSTER_FIELD_BYTES:
            self._unlisted.add(folded)
            del self._seen[folded]


def _parts(metadata: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    parts: dict[str, dict[str, Any]] = {}
    for name, value in metadata.items():
        parts.setdefault(name.strip().casefold(), {})[name] = value  # As `Condition.names` compares them.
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


def code_filter(condition: Condition, first_code: int, values: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """The query for the chunks that pass a condition.

    >>> code_filter(Condition("n", "!=", ("2",)), 10, [{"n": 1}, {"n": 2}, {"n": 3}, {"N": 4}])["bool"]["should"]
    [{'terms': {'codes': [10]}}, {'range': {'codes': {'gte': 12, 'lte': 13}}}]
    """
    verdicts = enumerate(Policy((condition,)).admits(values), first_code)
    runs = [[code for code, _ in run] for passed, run in groupby(verdicts, lambda verdict: verdict[1]) if passed]
    runs.sort(key=len, reverse=True)
    ranges = [{"range": {"codes": {"gte": run[0], "lte": run[-1]}}} for run in runs[:_RANGES] if len(run) > 1]
    singles = {"terms": {"codes": [code for run in runs[len(ranges) :] for code in run]}}
    return {"bool": {"should": [singles, *ranges], "minimum_should_match": 1}}
