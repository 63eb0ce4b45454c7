"""How many of some documents have each value of a field."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from whyrank.errors import InputError
from whyrank.index.policy.conditions import is_nested, members
from whyrank.index.policy.eligibility import eligible_names, fields_of, own_fields
from whyrank.index.policy.fields import MODIFIED, Field, folded
from whyrank.index.views.view import LocalView, View
from whyrank.model import SUCCESSOR, Document
from whyrank.scoring.arrays import Integers

MAX_FETCHED_CHUNKS = 10_000  # That a cluster is asked for, to count one facet.


def facet(view: View, matches: Callable[[int], Integers], name: str) -> dict[str, int]:
    """A search's documents, counted by a field: the commonest value first, each spelt as a rule takes it.

    `matches` gives the search's chunks, up to a number.
    """
    if not isinstance(name, str):
        raise InputError(f"A facet is the name of one field, not {name!r:.60}.")
    if view.policy and folded(name) == SUCCESSOR:
        raise InputError(f"Under a policy, {SUCCESSOR} has no facet, since it may name an excluded document.")
    if view.local:
        return _from_columns(view.local, matches(max(view.size, 1)), name)
    numbers = matches(MAX_FETCHED_CHUNKS + 1)
    if len(numbers) > MAX_FETCHED_CHUNKS:
        raise InputError(
            f"A cluster counts facets of {MAX_FETCHED_CHUNKS:,} passages at most, and more match. "
            "Narrow the search, or use a local index."
        )
    documents = list(filter(None, view.documents(list(dict.fromkeys(view.doc_ids(numbers))))))
    field = Field(name).resolved(view.fields)
    if view.size and not field.is_among(view.fields.names):
        raise field.unknown({key for document in documents for key in document.metadata})
    return from_documents(documents, field)


def from_documents(documents: Iterable[Document], field: Field) -> dict[str, int]:
    """The plain way, and the reference for the other."""
    counts: Counter[str] = Counter()
    for document in documents:
        value = field.value_of(document)
        counts.update({_spelled(scalar, field) for scalar in (() if is_nested(value) else members(value))})
    return _ordered(counts)


def _from_columns(view: LocalView, numbers: Integers, name: str) -> dict[str, int]:
    snapshot = view.snapshot
    if not view.size:
        return {}
    field = Field(name).resolved(own_fields(snapshot))
    if not field.is_among(view.fields.names):
        raise field.unknown(eligible_names(snapshot, view.policy))
    chosen = np.zeros(snapshot.slots, bool)
    chosen[numbers] = True
    counts: Counter[str] = Counter()
    for part, base in zip(snapshot.parts, snapshot.bases, strict=False):
        segment = part.segment
        owners = np.arange(segment.documents).repeat(segment.chunks_per_document)[chosen[base : base + segment.chunks]]
        column = fields_of(segment).column(field)
        holders, scalars = column.scalars_of(np.flatnonzero(np.bincount(owners)))
        present = np.flatnonzero(np.bincount(scalars))
        spelled = [_spelled(column.scalars[place], field) for place in present.tolist()]
        keys: dict[str, int] = {}
        key_of = np.zeros(len(column.scalars), np.int64)
        key_of[present] = [keys.setdefault(spelling, len(keys)) for spelling in spelled]
        pairs = np.sort(holders * len(keys) + key_of[scalars])
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # A document counts once for a value, however often it lists it.
        counts.update(dict(zip(keys, np.bincount(pairs % max(len(keys), 1)).tolist(), strict=True)))
    return _ordered(counts)


def _spelled(scalar: Any, field: Field) -> str:
    """Empty for what no rule can name. Files are counted by the day."""
    if scalar is None or isinstance(scalar, list):
        return ""
    if isinstance(scalar, str):
        return scalar.partition("T")[0] if field.builtin == MODIFIED else scalar.strip()
    return str(scalar).lower().removesuffix(".0")


def _ordered(counts: Counter[str]) -> dict[str, int]:
    return {value: counts[value] for value in sorted(counts, key=lambda at: (-counts[at], folded(at), at)) if value}
