"""A local index as the records of a bulk request, one segment at a time: all, or what the cluster lacks."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count, pairwise
from typing import Any, NamedTuple

import msgspec
import numpy as np
import zstandard
from msgspec import Struct
from msgspec.structs import replace

from whyrank import progress
from whyrank.cluster import layout
from whyrank.cluster.bm25f import TextFields
from whyrank.cluster.client import ClusterError
from whyrank.cluster.inventory import Catalogue, Inventory, Listing, digest_of, unplaced
from whyrank.cluster.layout import Manifest, Row, Source, VectorsEntry
from whyrank.cluster.publication import NUMBERS, Publication
from whyrank.index.format.container import release
from whyrank.index.format.postings import Postings
from whyrank.index.format.segment import Segment
from whyrank.index.format.sequences import decode_numbers
from whyrank.index.views.view import LocalView
from whyrank.model import Document
from whyrank.ranges import end_to_end
from whyrank.scoring.arrays import Flags, Floats, Integers
from whyrank.scoring.weightings import MARKS, TfIdf

_GAP = 1 << 24  # Numbers left free before each document.
_BUCKET_TERMS = 512  # A reader fetches a whole bucket to learn one df, and keeps it.
_BUCKET_PLACES = 128
_OUTGROWN = 4  # Buckets so many times too full are laid out again.
_DRIFT = 2  # So much change in the average length or the norms would slow every search.
_encode = msgspec.json.Encoder().encode


class _Record(Struct, omit_defaults=True, gc=False):
    """The fields of `layout.mappings`."""

    number: int
    digest: int
    length: int | None = None
    norm: float | None = None
    bm25: str = ""
    marks: str = ""
    words: str = ""
    row: bytes = b""
    fields: bytes = b""
    field_lengths: Sequence[int] = ()
    field_terms: str = ""
    codes: Sequence[int] = ()
    owner: str = ""
    vector: bytes = b""
    cut: bool | None = None
    graph: Sequence[float] = ()
    head: bool = False
    packed: bytes = b""

    def action(self, record_id: object) -> bytes:
        return b'{"index":{"_id":"%b"}}\n%b\n' % (str(record_id).encode(), _encode(self))


class Records:
    """Memory holds one segment's postings, the vocabulary, the listed field values and a few numbers a chunk.

    `firsts` and `fresh` say, for each of the inventory's documents, its first number and whether it must be sent.
    `held` are the digests of the shared records that the cluster has, and `dropped` the ids of the records to delete.
    `erases` is false only if the serving version is known to hold nothing that this one lacks.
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
        *,
        erases: bool = True,
    ) -> None:
        self.manifest, self.erases = manifest, erases
        self._inventory, self._catalogue, self._firsts, self._fresh = inventory, catalogue, firsts, fresh
        self._held, self._dropped = held, dropped
        shared = len((layout.SETUP_ID, layout.FILES_ID)) + 2 * manifest.buckets + len(manifest.fields) + manifest.places
        self.count = int(inventory.slots.sum()) + shared  # What the index must hold in the end.
        self.sent = int(fresh.sum())  # Documents.
        self.actions = int(inventory.slots[fresh].sum()) + len(dropped) + shared  # At most.

    def __iter__(self) -> Iterator[bytes]:
        yield from (b'{"delete":{"_id":"%b"}}\n' % record_id.encode() for record_id in self._dropped)
        inventory = self._inventory
        for place, part in enumerate(inventory.view.snapshot.parts):
            sent = np.flatnonzero(self._fresh & (inventory.parts == place))
            if len(sent):
                yield from self._of_segment(place, sent[np.argsort(inventory.locals[sent])])
                release(part.segment.buffer)
        for record_id, content in self._shared_contents():
            if (digest := digest_of(record_id.encode() + content)) not in self._held:
                # A number below all the chunks', so that one ordered search lists every record.
                yield _Record(-1 - (digest >> 1), digest, packed=layout.compress(content)).action(record_id)

    def _of_segment(self, place: int, documents: Integers) -> Iterator[bytes]:
        inventory, manifest, snapshot = self._inventory, self.manifest, self._inventory.view.snapshot
        segment, base = snapshot.parts[place].segment, snapshot.bases[place]
        chunks = _Chunks(inventory.view, segment, base, manifest.stored_average or 1.0)
        (vectors, cut), texts = inventory.vectors_of(place), TextFields(manifest.settings)
        has_vector, bounds = np.asarray(vectors.any(axis=1)).tolist(), segment.chunk_bounds.tolist()
        all_spans = list(zip(*(segment.arrays[name].tolist() for name in ("chunk_starts", "chunk_ends")), strict=True))
        metadata_codes, codes = segment.arrays["metadata_codes"].tolist(), dict[object, list[int]]()
        compress = zstandard.ZstdCompressor(level=1).compress
        columns = (inventory.locals, self._firsts, inventory.digests)
        for local, first, digest in zip(*(column[documents].tolist() for column in columns), strict=True):
            document, spans = segment.document(local), tuple(all_spans[bounds[local] : bounds[local + 1]])
            doc_id, origin, file = document.id, document.origin, inventory.file_of(document)
            stored = Document(doc_id, document.text, document.title, document.metadata, origin and unplaced(origin))
            packed, owner = compress(_encode(Source(stored, spans, first))), layout.owner(doc_id)
            if not spans:
                yield _Record(first, digest, owner=owner, head=True, packed=packed).action(first)
            if (kind := (metadata_codes[local], file)) not in codes:
                codes[kind] = self._catalogue.codes(document.metadata, file)
            for position, (start, end) in enumerate(spans):
                chunk = bounds[local] + position
                record = chunks.record(chunk, doc_id, position, first + position, digest)
                record.codes, record.owner = codes[kind], owner
                record.fields, record.field_lengths, record.field_terms = texts.of_chunk(document, start, end)
                if not position:
                    record.head, record.packed = True, packed
                if has_vector[chunk]:
                    record.vector, record.cut = vectors[chunk].astype("<f4").tobytes(), bool(cut[chunk])
                    record.graph = vectors[chunk].tolist() if manifest.vectors and manifest.vectors.graph else ()
                yield record.action(first + position)

    def _shared_contents(self) -> Iterator[tuple[str, bytes]]:
        """The records that belong to no one document, as JSON."""
        inventory, manifest, encode = self._inventory, self.manifest, msgspec.json.encode
        yield layout.SETUP_ID, encode(inventory.setup)
        dfs, repeats = inventory.view.vocabulary, inventory.repeats
        for bucket, terms in enumerate(_spread(dfs, manifest.buckets)):
            repeated = {layout.repeats_key(term): repeats[term] for term in terms if term in repeats}
            yield layout.terms_id(bucket), encode({term: dfs[term] for term in terms} | repeated)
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


def _spread(words: Iterable[str], size: int) -> list[list[str]]:
    buckets: list[list[str]] = [[] for _ in range(size)]
    for word in words:
        buckets[layout.bucket_of(word, size)].append(word)
    return list(map(sorted, buckets))


class _Chunks:
    """A segment's postings, turned round to give each chunk's terms. What is text is joined for all chunks at once."""

    def __init__(self, view: LocalView, segment: Segment, base: int, average: float) -> None:
        chunks, counts = segment.all_postings()
        order = np.argsort(chunks, kind="stable")
        owners, spellings, tfs = chunks[order], segment.terms.all(), counts[order].astype(np.int64)
        terms = np.arange(len(spellings)).repeat(_dfs(segment))[order]
        marks, bounds = _marks(segment, spellings, chunks)[order], owners.searchsorted(np.arange(segment.chunks + 1))
        self._terms, self._tfs, self._bounds = np.array(spellings, object)[terms], tfs, bounds.tolist()
        self._marks, self._marked = marks, np.bincount(owners, marks, segment.chunks).astype(bool).tolist()
        self._lengths = segment.lengths.tolist()
        self._norms = view.lengths(np.arange(base, base + segment.chunks), TfIdf()).tolist()

        tokens = np.array(list(map(layout.term_token, spellings)), object)[terms]
        weights = layout.STORED.in_chunks(tfs.astype(float), 1.0, segment.lengths.astype(float)[owners], average)
        self._weighted = _joined(bounds, tokens, _spelt(np.ceil(weights * layout.STEPS).astype(np.int64), "|{} "))
        places = np.flatnonzero(kinds := np.column_stack([marks, (tfs > 1) * layout.REPEATED]).ravel())
        postings, kinds = places // 2, kinds[places]
        times = _spelt(np.where(kinds == layout.REPEATED, tfs[postings] - 1, 1), "|{} ")
        self._mark_tokens = _joined(postings.searchsorted(bounds), _spelt(kinds, "{}"), tokens[postings], times)
        words = segment.words(view.settings)
        spelt = np.array([f"{word} " for word in (layout.GAP_WORD, *map(layout.token, words.all()))], object)
        word_bounds = np.append(0, (words.sequences < 128).cumsum())[words.bounds]
        self._words = _joined(word_bounds, spelt[decode_numbers(words.sequences)])

    def record(self, chunk: int, doc_id: str, position: int, number: int, digest: int) -> _Record:
        own, length, norm = (
            slice(self._bounds[chunk], self._bounds[chunk + 1]),
            self._lengths[chunk],
            self._norms[chunk],
        )
        terms, marks = self._terms[own].tolist(), {}
        if self._marked[chunk]:
            marks = {term: mark for term, mark in zip(terms, self._marks[own].tolist(), strict=True) if mark}
        row = Row(doc_id, position, length, norm, dict(zip(terms, self._tfs[own].tolist(), strict=True)), marks)
        texts = self._weighted[chunk], self._mark_tokens[chunk], self._words[chunk]
        return _Record(number, digest, length, norm, *texts, layout.encode_row(row))


def _dfs(postings: Postings) -> Any:
    return np.diff(postings.posting_bounds).astype(np.int64)


def _spelt(numbers: Integers, form: str) -> Any:
    distinct = np.flatnonzero(np.bincount(numbers))
    texts = np.empty(int(numbers.max(initial=0)) + 1, object)
    texts[distinct] = list(map(form.format, distinct.tolist()))
    return texts[numbers]


def _joined(bounds: Integers, *columns: Any) -> list[str]:
    """The texts of some rows, end to end, for each run of them.

    >>> _joined(np.array([0, 2, 3]), np.array(["a", "b", "c"], object), _spelt(np.array([1, 2, 1]), "|{} "))
    ['a|1 b|2 ', 'c|1 ']
    """
    texts = np.column_stack(columns).ravel().tolist()
    return ["".join(texts[start:end]) for start, end in pairwise((bounds * len(columns)).tolist())]


def _marks(segment: Segment, terms: list[str], chunks: Integers) -> Integers:
    """Of each of a segment's postings, given as its `terms` and `chunks`."""

    def keys(postings: Postings, places: Integers, chunks: Integers) -> Integers:
        return places.repeat(_dfs(postings)) * segment.chunks + chunks

    marks, own = np.zeros(len(chunks), np.uint8), keys(segment, np.arange(len(terms)), chunks)
    numbers = dict(zip(terms, count()))
    for name, field in segment.fields.items():
        leading = keys(
            field, np.array([numbers.get(term, -1) for term in field.terms.all()], int), field.all_postings()[0]
        )
        places = own.searchsorted(leading)
        marks[places[np.append(own, -1 << 62)[places] == leading]] = MARKS[name]
    return marks


def all_records(inventory: Inventory, vectors: VectorsEntry | None) -> Records:
    catalogue = Catalogue(inventory.values, inventory.files, (), None)
    firsts = (inventory.slots + _GAP).cumsum() - inventory.slots
    return Records(inventory, _manifest(inventory, catalogue, vectors), catalogue, firsts, np.ones(len(firsts), bool))


def _manifest(inventory: Inventory, catalogue: Catalogue, vectors: VectorsEntry | None) -> Manifest:
    view = inventory.view
    leads = (pair for part in view.snapshot.parts for pair in part.segment.fields.items())
    return Manifest(
        settings=view.settings,
        version=inventory.version,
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
        applied=tuple(inventory.applied),
        marks=tuple(sorted({MARKS[name] for name, field in leads if field.lengths.any()})),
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
        held, same_setup = _held(before), before.setup() == inventory.setup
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
    norms = view.lengths(end_to_end(inventory.numbers[kept], sizes), TfIdf())
    excess = float((held.norms[end_to_end(starts, sizes)][norms > 0] / norms[norms > 0]).max(initial=1.0))
    growth = (manifest.stored_average or 1.0) / (old.stored_average or 1.0)
    outgrown = manifest.buckets > _OUTGROWN * old.buckets or manifest.places > _OUTGROWN * old.places
    if outgrown or max(excess, growth, 1 / growth) > _DRIFT:
        return None
    norm_excess = old.norm_excess if kept.all() and len(kept) == old.documents else excess
    manifest = replace(
        manifest, buckets=old.buckets, places=old.places, stored_average=old.stored_average, norm_excess=norm_excess
    )
    dropped = [*map(str, np.setdiff1d(held.numbers[own], end_to_end(firsts, inventory.slots)).tolist())]
    dropped += map(layout.values_id, range(len(manifest.fields), len(old.fields)))
    return Records(
        inventory,
        manifest,
        catalogue,
        firsts,
        ~kept,
        frozenset(held.digests[~own].tolist()),
        tuple(dropped),
        erases=int(kept.sum()) < old.documents or not same_setup,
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
