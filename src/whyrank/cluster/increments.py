"""What a publish sends: everything, or only what the serving version lacks."""

from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from whyrank import progress
from whyrank.cluster import layout
from whyrank.cluster.client import ClusterError
from whyrank.cluster.fields import Catalogue, Listing
from whyrank.cluster.inventory import Inventory
from whyrank.cluster.layout import Manifest, VectorsEntry
from whyrank.cluster.publication import NUMBERS, Publication
from whyrank.cluster.records import Records
from whyrank.scoring.arrays import Flags, Floats, Integers

_GAP = 1 << 24  # Numbers left free before each document.
_BUCKET_TERMS = 512  # A reader fetches a whole bucket to learn one df, and keeps it.
_BUCKET_PLACES = 128
_OUTGROWN = 4  # Buckets so many times too full are laid out again.
_DRIFT = 2  # So much change in the average length or the norms would slow every search.


def all_records(inventory: Inventory, vectors: VectorsEntry | None) -> Records:
    catalogue = Catalogue(inventory.values, inventory.files, (), None)
    firsts = (inventory.slots + _GAP).cumsum() - inventory.slots
    return Records(inventory, _manifest(inventory, catalogue, vectors), catalogue, firsts, np.ones(len(firsts), bool))


def _manifest(inventory: Inventory, catalogue: Catalogue, vectors: VectorsEntry | None) -> Manifest:
    view = inventory.view
    return Manifest(
        settings=view.settings,
        version=view.version,
        documents=view.snapshot.documents,
        chunks=view.size,
        terms=len(view.vocabulary),
        total_length=view.total_length,
        longest=max((int(part.segment.lengths.max(initial=0)) for part in view.snapshot.parts), default=0),
        buckets=len(view.vocabulary) // _BUCKET_TERMS + 1,
        fields=tuple(entry for entry, _ in catalogue.listings),
        format=layout.FORMAT,
        files=catalogue.files[0],
        places=len(inventory.places) // _BUCKET_PLACES + 1 if inventory.places.any() else 0,
        stored_average=view.average_length or 1.0,
        vectors=vectors,
        text_fields={name: (min(times), max(times)) for name, times in sorted(inventory.text_fields.items())},
    )


class _Held(NamedTuple):
    """The serving version's records, in order of their numbers."""

    numbers: Integers
    digests: Integers
    norms: Floats


def changed_records(inventory: Inventory, vectors: VectorsEntry | None, before: Publication) -> Records | None:
    """None where too little of the serving version can stay."""
    old, view = before.manifest, inventory.view
    if (old.format, old.settings, old.vectors) != (layout.FORMAT, view.settings, vectors):
        return None
    try:
        catalogue = Catalogue(inventory.values, inventory.files, *_listings(before))
        held = _held(before)
    except ClusterError:  # A full publish mends a version that is damaged, or has lost a shard.
        return None
    own = held.numbers >= 0
    digests, starts = np.unique(held.digests[own], return_index=True)
    kept = np.isin(inventory.digests, digests)
    starts = starts[digests.searchsorted(inventory.digests[kept])] + int((~own).sum())
    firsts = _numbered(inventory.slots, kept, held.numbers[starts])
    if firsts is None or not catalogue.continues or 2 * kept.sum() < len(kept) or not kept.any():
        return None
    manifest = _manifest(inventory, catalogue, vectors)
    sizes = inventory.sizes[kept]
    norms = view.lengths(_runs(inventory.numbers[kept], sizes), layout.WEIGHTED["tfidf"])
    excess = float((held.norms[_runs(starts, sizes)][norms > 0] / norms[norms > 0]).max(initial=1.0))
    growth = (manifest.stored_average or 1.0) / (old.stored_average or 1.0)
    outgrown = manifest.buckets > _OUTGROWN * old.buckets or manifest.places > _OUTGROWN * old.places
    if outgrown or max(excess, growth, 1 / growth) > _DRIFT:
        return None
    norm_excess = old.norm_excess if old.version == view.version else excess
    manifest = replace(
        manifest, buckets=old.buckets, places=old.places, stored_average=old.stored_average, norm_excess=norm_excess
    )
    dropped = [*map(str, np.setdiff1d(held.numbers[own], _runs(firsts, inventory.slots)).tolist())]
    dropped += map(layout.values_id, range(len(manifest.fields), len(old.fields)))
    return Records(
        inventory, manifest, catalogue, firsts, ~kept, frozenset(held.digests[~own].tolist()), tuple(dropped)
    )


def _listings(before: Publication) -> tuple[list[Listing], Listing | None]:
    manifest = before.manifest
    packed = before.packed([*map(layout.values_id, range(len(manifest.fields))), layout.FILES_ID])
    *values, files = (list(map(bytes, msgspec.json.decode(each, type=list[msgspec.Raw]))) for each in packed)
    return list(zip(manifest.fields, values, strict=True)), (manifest.files, files) if manifest.files else None


def _held(before: Publication) -> _Held:
    pages = [np.empty(0, "i8,i8,f8")]
    with progress.task("Listing what is published", before.manifest.chunks) as advance:
        for hits in before.pages({**NUMBERS, "docvalue_fields": ["digest", "norm"]}):
            pages.append(
                np.array([(hit.sort[0], hit.fields.digest[0], sum(hit.fields.norm)) for hit in hits], "i8,i8,f8")
            )
            advance(sum(hit.sort[0] >= 0 for hit in hits))
    found = np.concatenate(pages)
    return _Held(found["f0"], found["f1"], found["f2"])


def _runs(starts: Integers, sizes: Integers) -> Integers:
    """
    >>> _runs(np.array([10, 20]), np.array([2, 1])).tolist()
    [10, 11, 20]
    """
    return np.asarray((starts - (sizes.cumsum() - sizes)).repeat(sizes) + np.arange(sizes.sum()))


def _numbered(slots: Integers, kept: Flags, kept_firsts: Integers) -> Integers | None:
    """A first number for each document, in ascending order. None if new ones do not fit between those that stay.

    They leave most of a gap free after them, since ids tend to grow.

    >>> _numbered(np.array([1, 2, 1]), np.array([True, False, True]), np.array([0, 83])).tolist()
    [0, 11, 83]
    """
    firsts = np.zeros(len(slots), np.int64)
    firsts[kept] = kept_firsts
    for start, end in np.flatnonzero(np.diff(~kept, prepend=False, append=False)).reshape(-1, 2).tolist():
        low, own = int(firsts[start - 1] + slots[start - 1]) if start else 0, slots[start:end]
        step = _GAP if end == len(slots) else (int(firsts[end]) - low - int(own.sum())) // (4 * (len(own) + 1))
        if step < 0:
            return None
        firsts[start:end] = low + (own + step).cumsum() - own
    return firsts
