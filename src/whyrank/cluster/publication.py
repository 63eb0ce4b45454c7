"""Reading one published version. It never changes, so whatever is fetched from it can be remembered."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Generic, TypeVar

import msgspec

from whyrank.cluster import layout
from whyrank.cluster.client import UNAVAILABLE, Client, ClusterError
from whyrank.cluster.layout import Manifest, Row, Source
from whyrank.cluster.replies import FILTER_PATH, Replies, hits_of
from whyrank.text.chunkers.ids import CutDocument

K = TypeVar("K")
V = TypeVar("V")

WINDOW = 10_000  # The most hits that OpenSearch returns at once.
ROWS = {"stored_fields": "_none_", "docvalue_fields": ["row"], "track_total_hits": False}

_HEADER = b'{"allow_partial_search_results":false}\n'
_KEPT_BUCKETS = 2000  # About a million terms.
_READ_AHEAD = 64
_AT_ONCE = 256  # Searches or records in one request.
_decode_source = msgspec.json.Decoder(Source).decode


class Memo(Generic[K, V]):
    """A cache that fetches all that it lacks in one call, and starts afresh when it is full."""

    def __init__(self, fetch: Callable[[list[K]], Iterable[V]], size: int) -> None:
        self._fetch, self._size = fetch, size
        self._held: dict[K, V] = {}

    def get(self, keys: Sequence[K]) -> list[V]:
        held = self._held  # Entries are never removed from it, whatever other threads do.
        missing = [key for key in dict.fromkeys(keys) if key not in held]
        fetched = dict(zip(missing, self._fetch(missing), strict=True)) if missing else {}
        self.keep(fetched)
        return [fetched[key] if key in fetched else held[key] for key in keys]

    def keys(self) -> list[K]:
        return list(self._held)

    def keep(self, values: Mapping[K, V]) -> None:
        if len(self._held) + len(values) > self._size:
            self._held = {}
        self._held.update(values)


class Publication:
    def __init__(self, client: Client, index: str, manifest: Manifest) -> None:
        self.index, self.manifest = index, manifest
        self._client = client
        self._buckets = Memo(self._read_buckets, _KEPT_BUCKETS)
        self.encoded_rows = Memo(self._encoded_rows, 10_000)  # Most are never read, and decoded they are far larger.
        self.doc_ids: Memo[int, str] = Memo(lambda numbers: [row.doc_id for row in self.rows(numbers)], 1_000_000)
        self.document_at = lru_cache(maxsize=64)(self._document_at)
        self.source_of = lru_cache(maxsize=64)(self._source_of)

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

    def dfs(self, terms: Sequence[str]) -> list[int]:
        buckets = self._buckets.get([layout.bucket_of(term, self.manifest.buckets) for term in terms])
        return [layout.df_in(bucket, term) for term, bucket in zip(terms, buckets, strict=True)]

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        return list(map(layout.decode_row, self.encoded_rows.get(numbers)))

    def field_values(self, place: int) -> list[dict[str, Any]]:
        return msgspec.json.decode(self._packed([layout.values_id(place)])[0], type=list[dict[str, Any]])

    def _fault(self, error: Any, status: int) -> ClusterError:
        if "index_not_found_exception" in str(error):
            return ClusterError(
                f"The version of {self._client.address} that was opened has been removed. "
                "Call `refresh()`, or open it again."
            )
        return self._client.fault(error, status)

    def _lacks(self, what: str) -> ClusterError:
        return ClusterError(f"{self._client.address} is damaged: it lacks {what}. Publish it again.")

    def _packed(self, ids: Sequence[str]) -> list[bytes]:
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
        buckets = self._packed([layout.terms_id(bucket) for bucket in (*wanted, *ahead)])
        self._buckets.keep(dict(zip(ahead, buckets[len(wanted) :], strict=True)))
        return buckets[: len(wanted)]

    def _encoded_rows(self, numbers: list[int]) -> list[str]:
        groups = ([str(n) for n in numbers[start : start + WINDOW]] for start in range(0, len(numbers), WINDOW))
        bodies = [{"query": {"ids": {"values": ids}}, "size": len(ids), "sort": "number", **ROWS} for ids in groups]
        rows = {hit.sort[0]: hit.fields.row[0] for reply in self.search(bodies) for hit in hits_of(reply)}
        if len(rows) != len(numbers):
            raise self._lacks("some chunks")
        return [rows[number] for number in numbers]

    def _document_at(self, first: int) -> CutDocument:
        source = _decode_source(self._packed([str(first)])[0])
        return CutDocument(source.document, source.spans)

    def _source_of(self, doc_id: str) -> Source | None:
        [reply] = self.search([{"query": {"term": {"key": layout.document_key(doc_id)}}, "stored_fields": ["packed"]}])
        sources = (_decode_source(layout.unpack(hit.fields.packed[0])) for hit in hits_of(reply))
        return next((source for source in sources if source.document.id == doc_id), None)
