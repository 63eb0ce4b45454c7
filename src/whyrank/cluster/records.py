"""A local index as the records of a bulk request, one segment at a time."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import msgspec
import numpy as np

from whyrank.cluster import layout
from whyrank.cluster.fields import Catalogue
from whyrank.cluster.inventory import Inventory, digest_of, unplaced
from whyrank.cluster.layout import Manifest, Row, Source
from whyrank.cluster.text_fields import TextFields
from whyrank.index.format.container import release
from whyrank.index.format.segment import Segment
from whyrank.index.views.local import LocalView
from whyrank.model import Document
from whyrank.scoring.arrays import Flags, Floats, Integers
from whyrank.text.phrases import phrase_tokens


class Records:
    """Memory holds one segment's postings, the vocabulary, the listed field values and a few numbers a chunk.

    `firsts` and `fresh` say, for each of the inventory's documents, its first number and whether it must be sent.
    `held` are the digests of the shared records that the cluster has, and `dropped` the ids of the records to delete.
    """

    def __init__(
        self,
        inventory: Inventory,
        manifest: Manifest,
        catalogue: Catalogue,
        firsts: Integers,
        fresh: Flags,
        held: frozenset[int] = frozenset(),
        dropped: tuple[str, ...] = (),
    ) -> None:
        self.manifest = manifest
        self._inventory, self._catalogue, self._firsts, self._fresh = inventory, catalogue, firsts, fresh
        self._dropped, self._shared = dropped, []
        self.count = int(inventory.slots.sum())  # What the index must hold in the end.
        for record_id, content in self._shared_contents():
            self.count += 1
            if (digest := digest_of(record_id.encode() + content)) not in held:
                # A number below all the chunks', so that one ordered search lists every record.
                fields = {"packed": layout.compress(content), "digest": digest, "number": -1 - (digest >> 1)}
                self._shared.append(_record(record_id, fields))
        self.sent = int(fresh.sum())  # Documents.
        self.actions = int(inventory.slots[fresh].sum()) + len(dropped) + len(self._shared)

    def __iter__(self) -> Iterator[bytes]:
        yield from (b'{"delete":{"_id":"%b"}}\n' % record_id.encode() for record_id in self._dropped)
        inventory = self._inventory
        for place, part in enumerate(inventory.view.snapshot.parts):
            sent = np.flatnonzero(self._fresh & (inventory.parts == place))
            if len(sent):
                yield from self._of_segment(place, sent[np.argsort(inventory.locals[sent])].tolist())
                release(part.segment.buffer)
        yield from self._shared

    def _of_segment(self, place: int, documents: list[int]) -> Iterator[bytes]:
        inventory, snapshot = self._inventory, self._inventory.view.snapshot
        segment, base = snapshot.parts[place].segment, snapshot.bases[place]
        chunks = _Chunks(inventory.view, segment, base, self.manifest.stored_average or 1.0)
        vectors, cut = inventory.vectors_of(place)
        for at in documents:
            local, first = int(inventory.locals[at]), int(self._firsts[at])
            document, spans = segment.document(local), segment.spans(local)
            once = {
                "key": layout.document_key(document.id),
                "packed": layout.pack(Source(unplaced(document), spans, first)),
            }
            shared = {"digest": int(inventory.digests[at])}
            if not spans:
                yield _record(str(first), {**once, **shared, "number": first})
            codes = self._catalogue.codes(document.metadata, inventory.file_of(document))
            texts = TextFields(document, self.manifest.settings)
            each = {**shared, "codes": codes, "owner": layout.owner(document.id)}
            for position, (chunk, (start, end)) in enumerate(zip(segment.chunks_of(local), spans, strict=True)):
                fields = chunks.fields(chunk, document.id, position) | each | {"number": first + position}
                fields |= texts.of_chunk(start, end)
                fields["words"] = self._words(document, document.text[start:end])
                if vectors[chunk].any():
                    fields |= {"vector": vectors[chunk].astype("<f4").tobytes(), "cut": bool(cut[chunk])}
                    if self.manifest.vectors and self.manifest.vectors.graph:
                        fields["graph"] = vectors[chunk].tolist()
                yield _record(str(first + position), fields if position else fields | once)

    def _words(self, document: Document, text: str) -> list[str]:
        """Two values, so that no phrase runs from the title into the text."""
        settings = self.manifest.settings
        texts = [document.title, text] if settings.title_weight and document.title else [text]
        return [layout.spaced(phrase_tokens(settings.analyzer, each)) for each in texts]

    def _shared_contents(self) -> Iterator[tuple[str, bytes]]:
        """The records that belong to no one document, as JSON."""
        inventory, manifest, encode = self._inventory, self.manifest, msgspec.json.encode
        dfs = inventory.view.vocabulary
        for bucket, terms in enumerate(_spread(dfs, manifest.buckets)):
            yield layout.terms_id(bucket), encode({term: dfs[term] for term in terms})
        for bucket, words in enumerate(_spread(inventory.words, manifest.buckets)):
            yield layout.words_id(bucket), encode(words)
        listings = {layout.values_id(place): values for place, (_, values) in enumerate(self._catalogue.listings)}
        for record_id, values in (listings | {layout.FILES_ID: self._catalogue.files[1]}).items():
            yield record_id, b"[%b]" % b",".join(values)
        buckets = inventory.keys % max(1, manifest.places)
        order = np.argsort(buckets, kind="stable")
        for bucket, ends in enumerate(pairwise(buckets[order].searchsorted(np.arange(manifest.places + 1)))):
            some = order[slice(*ends)]
            yield (
                layout.places_id(bucket),
                encode(dict(zip(self._firsts[some].tolist(), inventory.places[some].tolist(), strict=True))),
            )


def _spread(words: Iterable[str], count: int) -> list[list[str]]:
    buckets: list[list[str]] = [[] for _ in range(count)]
    for word in sorted(words):
        buckets[layout.bucket_of(word, count)].append(word)
    return buckets


class _Chunks:
    """A segment's postings, turned round to give each chunk's terms."""

    def __init__(self, view: LocalView, segment: Segment, base: int, average: float) -> None:
        chunks, counts = segment.all_postings()
        order = np.argsort(chunks, kind="stable")
        owners, spellings = chunks[order], segment.terms.all()
        terms = segment.posting_bounds.astype(np.int64).searchsorted(order, side="right") - 1
        self._terms = np.array(spellings, object)[terms]
        self._features = np.array([layout.feature(term) for term in spellings], object)[terms]
        self._tfs = counts[order]
        self._slices = [slice(*ends) for ends in pairwise(owners.searchsorted(np.arange(segment.chunks + 1)).tolist())]
        numbers = np.arange(base, base + segment.chunks)
        lengths = {field: view.lengths(numbers, weighting) for field, weighting in layout.WEIGHTED.items()}
        self._lengths, self._norms = segment.lengths.tolist(), lengths["tfidf"].tolist()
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
            "norm": self._norms[chunk],
            "terms": list(tfs),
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
