"""Reading one published version. It never changes, so whatever is fetched from it can be remembered."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

import msgspec
from cachetools import FIFOCache
from msgspec.structs import replace

from whyrank.cluster import layout
from whyrank.cluster.client import FILTER_PATH, UNAVAILABLE, Client, ClusterError, Found, Replies, hits_of
from whyrank.cluster.layout import File, Manifest, Row, Source
from whyrank.index.policy.fields import file_fields
from whyrank.model import Chunk
from whyrank.text.chunkers.ids import CutDocument

K = TypeVar("K")
V = TypeVar("V")

WINDOW = 10_000  # The most hits that OpenSearch returns at once.
ROWS = {"stored_fields": "_none_", "docvalue_fields": ["row"], "track_total_hits": False}

NUMBERS = {"stored_fields": "_none_", "sort": "number", "track_total_hits": False}

_HEADER = b'{"allow_partial_search_results":false}\n'
_KEPT_BUCKETS = 2000  # About a million terms.
_READ_AHEAD = 64
_AT_ONCE = 256  # Searches or records in one request.
_decode_places = msgspec.json.Decoder(dict[int, tuple[int, int, int]]).decode
_decode_source = msgspec.json.Decoder(Source).decode


class Memo(Generic[K, V]):
    """A bounded cache that fetches all that it lacks in one call. Safe to share between threads."""

    def __init__(self, fetch: Callable[[list[K]], Iterable[V]], size: int) -> None:
        self._fetch, self._lock = fetch, threading.Lock()
        self._held: FIFOCache[K, V] = FIFOCache(size)

    def get(self, keys: Sequence[K]) -> list[V]:
        with self._lock:
            found = {key: self._held[key] for key in keys if key in self._held}
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            fetched = dict(zip(missing, self._fetch(missing), strict=True))
            self.keep(fetched)
            found |= fetched
        return [found[key] for key in keys]

    def keys(self) -> list[K]:
        with self._lock:
            return list(self._held)

    def keep(self, values: Mapping[K, V]) -> None:
        with self._lock:
            self._held.update(values)


class Publication:
    def __init__(self, client: Client, index: str, manifest: Manifest) -> None:
        self.index, self.manifest = index, manifest
        self._client = client
        self._buckets = Memo(self._read_buckets, _KEPT_BUCKETS)
        self.encoded_rows = Memo(self._encoded_rows, 10_000)  # Most are never read, and decoded they are far larger.
        self.doc_ids: Memo[int, str] = Memo(lambda numbers: [row.doc_id for row in self.rows(numbers)], 1_000_000)
        self.document_at = lru_cache(maxsize=64)(self._document_at)
        self.sources = Memo(self._sources, 64)
        self._places = Memo(self._read_places, 256)
        self.field_values = lru_cache(maxsize=16)(self._field_values)

    def search(self, bodies: Sequence[Mapping[str, Any]]) -> list[Any]:
        """One reply for each search, from every shard."""
        path, replies = f"/{self.index}/_msearch?filter_path={FILTER_PATH}", []
        for start in range(0, len(bodies), _AT_ONCE):
            parts = [_HEADER + msgspec.json.encode(body) + b"\n" for body in bodies[start : start + _AT_ONCE]]
            replies += self._client.each(path, parts, "responses", Replies)
        for reply in replies:
            if "error" in reply:
                raise self._fault(reply["error"], reply.get("status", 0))
            shards = reply["_shards"]
            if reply["timed_out"] or shards["successful"] != shards["total"] or shards["failed"]:
                raise self._client.incomplete(f"of {shards['total']} shards, not all answered in full")
        return replies

    def pages(self, body: Mapping[str, Any], most: int | None = None) -> Iterator[list[Found]]:
        """The hits of a search whose `sort` leaves no ties, past the result window."""
        after: dict[str, Any] = {}
        while size := WINDOW if most is None else min(most, WINDOW):
            hits = hits_of(self.search([{**body, "size": size, **after}])[0])
            yield hits
            if len(hits) < size:
                return
            after, most = {"search_after": hits[-1].sort}, most and most - size

    def by_number(self, numbers: Sequence[int], body: Mapping[str, Any]) -> list[Found]:
        """One hit for each of these chunks."""
        distinct = list(map(str, dict.fromkeys(numbers)))
        groups = (distinct[start : start + WINDOW] for start in range(0, len(distinct), WINDOW))
        bodies = [{"query": {"ids": {"values": ids}}, "size": len(ids), "sort": "number", **body} for ids in groups]
        hits = {hit.sort[-1]: hit for reply in self.search(bodies) for hit in hits_of(reply)}
        if len(hits) != len(distinct):
            raise self._lacks("some chunks")
        return [hits[number] for number in numbers]

    def dfs(self, terms: Sequence[str]) -> list[int]:
        buckets = self._buckets.get([layout.bucket_of(term, self.manifest.buckets) for term in terms])
        return [layout.df_in(bucket, term) for term, bucket in zip(terms, buckets, strict=True)]

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        return list(map(layout.decode_row, self.encoded_rows.get(numbers)))

    def chunk(self, number: int) -> Chunk:
        [row] = self.rows([number])
        cut = self.document_at(number - row.position)
        return cut.chunk(row.position, self.manifest.settings.chunker)

    def _field_values(self, place: int) -> list[dict[str, Any]]:
        """In order of their codes. One that no document has any more is empty."""
        values = msgspec.json.decode(self.packed([layout.values_id(place)])[0], type=list[dict[str, Any] | None])
        return [value or {} for value in values]

    @cached_property
    def file_values(self) -> list[dict[str, Any]]:
        files = msgspec.json.decode(self.packed([layout.FILES_ID])[0], type=list[File | None])
        return [file_fields(file.name, file.modified) if file else {} for file in files]

    @cached_property
    def spelt_words(self) -> bytes:
        buckets = self.packed([layout.words_id(bucket) for bucket in range(self.manifest.buckets)])
        return "".join(f"{word}\0" for bucket in buckets for word in msgspec.json.decode(bucket)).encode()

    def _fault(self, error: Any, status: int) -> ClusterError:
        if "index_not_found_exception" in str(error):
            return ClusterError(
                f"The version of {self._client.address} that was opened has been removed. "
                "Call `refresh()`, or open it again."
            )
        return self._client.fault(error, status)

    def _lacks(self, what: str) -> ClusterError:
        return ClusterError(f"{self._client.address} is damaged: it lacks {what}. Publish it again.")

    def packed(self, ids: Sequence[str]) -> list[bytes]:
        path, values = f"/{self.index}/_mget?stored_fields=packed&realtime=false", []
        for start in range(0, len(ids), _AT_ONCE):
            for record in self._client.records(path, ids[start : start + _AT_ONCE]):
                if "error" in record:
                    raise self._fault(record["error"], UNAVAILABLE)
                if not record["found"]:
                    raise self._lacks(f"the record {record['_id']}")
                values.append(layout.unpack(record["fields"]["packed"][0]))
        return values

    def _read_buckets(self, wanted: list[int]) -> list[bytes]:
        """Where all of them can be kept, read ahead by as many as are held. One search alone pays nothing for that."""
        count, held = self.manifest.buckets, self._buckets.keys()
        others = set(range(count)).difference(held, wanted) if count <= _KEPT_BUCKETS else ()
        ahead = sorted(others)[: min(len(held), _READ_AHEAD)]
        buckets = self.packed([layout.terms_id(bucket) for bucket in (*wanted, *ahead)])
        self._buckets.keep(dict(zip(ahead, buckets[len(wanted) :], strict=True)))
        return buckets[: len(wanted)]

    def _encoded_rows(self, numbers: list[int]) -> list[str]:
        return [hit.fields.row[0] for hit in self.by_number(numbers, ROWS)]

    def _document_at(self, first: int) -> CutDocument:
        [source] = self._placed([_decode_source(self.packed([str(first)])[0])])
        return CutDocument(source.document, source.spans)

    def _sources(self, doc_ids: list[str]) -> list[Source | None]:
        keys = list(map(layout.document_key, doc_ids))
        groups = [keys[start : start + _AT_ONCE] for start in range(0, len(keys), _AT_ONCE)]
        bodies = [
            {"query": {"terms": {"key": some}}, "size": len(some) + 9, "stored_fields": ["packed"]} for some in groups
        ]
        hits = [hit for reply in self.search(bodies) for hit in hits_of(reply)]
        sources = self._placed([_decode_source(layout.unpack(hit.fields.packed[0])) for hit in hits])
        return list(map({source.document.id: source for source in sources}.get, doc_ids))

    def _placed(self, sources: list[Source]) -> list[Source]:
        """With their lines, rows and times, which are stored apart, since an edit elsewhere in a file changes them."""
        if not self.manifest.places:
            return sources
        buckets = self._places.get(
            [layout.document_key(source.document.id) % self.manifest.places for source in sources]
        )
        placed = []
        for source, bucket in zip(sources, buckets, strict=True):
            if origin := source.document.origin:
                line, row, modified = bucket[source.first]
                document = replace(source.document, origin=replace(origin, line=line, row=row, modified=modified))
                source = replace(source, document=document)
            placed.append(source)
        return placed

    def _read_places(self, buckets: list[int]) -> Iterable[dict[int, tuple[int, int, int]]]:
        return map(_decode_places, self.packed(list(map(layout.places_id, buckets))))
