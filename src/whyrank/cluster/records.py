"""A local index as the records of a bulk request, one segment at a time."""

import heapq
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from whyrank.cluster import layout
from whyrank.cluster.fields import Catalogue
from whyrank.cluster.layout import Manifest, Row, Source
from whyrank.index.container import release
from whyrank.index.local import LocalView
from whyrank.index.segment import Segment
from whyrank.index.snapshot import Part
from whyrank.scoring.arrays import Floats, Integers

_BUCKET_TERMS = 512  # A reader fetches a whole bucket to learn one df, and keeps it.


class Records:
    """Memory holds one segment's postings, the vocabulary, the listed field values and a few numbers a chunk."""

    def __init__(self, view: LocalView) -> None:
        self._view = view
        parts, terms = view.snapshot.parts, len(view.vocabulary)
        self._catalogue = Catalogue(fields for part in parts for fields in _metadata(part))
        self.manifest = Manifest(
            settings=view.settings,
            version=view.version,
            documents=view.snapshot.documents,
            chunks=view.size,
            terms=terms,
            total_length=view.total_length,
            longest=max((int(part.segment.lengths.max(initial=0)) for part in parts), default=0),
            buckets=terms // _BUCKET_TERMS + 1,
            fields=tuple(self._catalogue.entries),
        )
        chunkless = sum(int((part.segment.chunks_per_document[part.live] == 0).sum()) for part in parts)
        self.count = view.size + chunkless + self.manifest.buckets + len(self.manifest.fields)

    def __iter__(self) -> Iterator[bytes]:
        snapshot = self._view.snapshot
        for part, base, firsts in zip(snapshot.parts, snapshot.bases, _first_numbers(snapshot.parts), strict=False):
            yield from self._of_part(part, base, firsts)
            release(part.segment.buffer)
        yield from self._vocabulary()
        for place, values in enumerate(self._catalogue.values):
            yield _record(layout.values_id(place), {"packed": layout.pack(values)})

    def _of_part(self, part: Part, base: int, firsts: Integers) -> Iterator[bytes]:
        segment = part.segment
        chunks = _Chunks(self._view, segment, base)
        for local in np.flatnonzero(part.live).tolist():
            document, first = segment.document(local), int(firsts[local])
            source = Source(document, segment.spans(local), first)
            once = {"key": layout.document_key(document.id), "packed": layout.pack(source)}
            codes = self._catalogue.codes(document.metadata)
            if not source.spans:
                yield _record(f"empty-{segment.checksum}-{local}", once)
            for position, chunk in enumerate(segment.chunks_of(local)):
                fields = chunks.fields(chunk, document.id, position) | {"number": first + position, "codes": codes}
                yield _record(str(first + position), fields if position else fields | once)

    def _vocabulary(self) -> Iterator[bytes]:
        dfs, count = self._view.vocabulary, self.manifest.buckets
        buckets: list[list[str]] = [[] for _ in range(count)]
        for term in dfs:
            buckets[layout.bucket_of(term, count)].append(term)
        for bucket, terms in enumerate(buckets):
            yield _record(layout.terms_id(bucket), {"packed": layout.pack({term: dfs[term] for term in terms})})


class _Chunks:
    """A segment's postings, turned round to give each chunk's terms."""

    def __init__(self, view: LocalView, segment: Segment, base: int) -> None:
        order = np.argsort(segment.posting_chunks, kind="stable")
        owners, spellings = segment.posting_chunks[order], segment.terms.all()
        terms = segment.posting_bounds.astype(np.int64).searchsorted(order, side="right") - 1
        self._terms = np.array(spellings, object)[terms]
        self._features = np.array([layout.feature(term) for term in spellings], object)[terms]
        self._tfs = segment.posting_counts[order]
        self._slices = [slice(*ends) for ends in pairwise(owners.searchsorted(np.arange(segment.chunks + 1)).tolist())]
        numbers = np.arange(base, base + segment.chunks)
        lengths = {field: view.lengths(numbers, weighting) for field, weighting in layout.WEIGHTED.items()}
        self._lengths, self._norms = segment.lengths.tolist(), lengths["tfidf"].tolist()
        average = view.average_length or 1.0  # It is 0 where only deleted chunks have terms.
        self._weights = {
            field: _rounded_up(weighting.in_chunks(self._tfs.astype(float), 1.0, lengths[field][owners], average))
            for field, weighting in layout.WEIGHTED.items()
        }

    def fields(self, chunk: int, doc_id: str, position: int) -> dict[str, Any]:
        own, length = self._slices[chunk], self._lengths[chunk]
        tfs = dict(zip(self._terms[own].tolist(), self._tfs[own].tolist(), strict=True))
        features = self._features[own].tolist()
        return {
            **{field: dict(zip(features, each[own].tolist(), strict=True)) for field, each in self._weights.items()},
            "length": length,
            "row": layout.encode_row(Row(doc_id, position, length, self._norms[chunk], tfs)),
        }


def _rounded_up(weights: Floats) -> Floats:
    """To what Lucene stores without loss, so that a candidate's score is never too low.

    >>> _rounded_up(np.array([1.0, 1.001])).tolist() == [1, 1 + 1 / 256]
    True
    """
    fractions, exponents = np.frexp(weights)
    rounded: Floats = np.ldexp(np.ceil(np.ldexp(fractions, layout.FEATURE_BITS)), exponents - layout.FEATURE_BITS)
    return rounded


def _record(record_id: str, fields: dict[str, Any]) -> bytes:
    return b'{"index":{"_id":"%b"}}\n%b\n' % (record_id.encode(), msgspec.json.encode(fields))


def _metadata(part: Part) -> Iterator[dict[str, Any]]:
    """Each distinct set, read from one document that has it: `Segment.metadata` would keep them all in memory."""
    live = np.flatnonzero(part.live)
    _, places = np.unique(part.segment.arrays["metadata_codes"][live], return_index=True)
    for number in np.sort(live[places]).tolist():
        yield part.segment.document(number).metadata


def _first_numbers(parts: tuple[Part, ...]) -> list[Integers]:
    """The published number of each document's first chunk. Merging the segments' sorted ids holds one id for each."""

    def by_id(place: int) -> Iterator[tuple[str, int, int]]:
        part = parts[place]
        return ((part.segment.ids[n], place, n) for n in part.segment.arrays["id_order"].data if n not in part.deleted)

    firsts: list[Integers] = [np.zeros(part.segment.documents, np.int64) for part in parts]
    number = 0
    for _, place, local in heapq.merge(*map(by_id, range(len(parts)))):
        firsts[place][local] = number
        number += len(parts[place].segment.chunks_of(local))
    return firsts
