"""Reading one published version. It never changes, so whatever is fetched from it can be remembered."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from operator import sub
from typing import Any

import msgspec
from msgspec.structs import replace

from whyrank.caching import Memo
from whyrank.cluster import layout
from whyrank.cluster.client import FILTER_PATH, UNAVAILABLE, Client, ClusterError, Found, Replies, hits_of
from whyrank.cluster.layout import File, Manifest, Row, Source
from whyrank.index.format.manifest import NO_SETUP, SavedSetup
from whyrank.index.policy.fields import file_fields
from whyrank.model import Chunk
from whyrank.text.chunkers.spec import CutDocument

WINDOW = 10_000  # The most hits that OpenSearch returns at once.
ROWS = {"stored_fields": "_none_", "docvalue_fields": ["row"], "track_total_hits": False}

NUMBERS = {"stored_fields": "_none_", "sort": "number", "track_total_hits": False}

_HEADER = b'{"allow_partial_search_results":false}\n'
_KEPT_BUCKETS = 2000  # About a million terms.
_READ_AHEAD = 64
_KEPT_CHARACTERS, _KEPT_DOCUMENTS = 32_000_000, 32  # Of documents read lately: so many fit, however long they are.
_AT_ONCE = 256  # Searches or records in one request.
_decode_places = msgspec.json.Decoder(dict[int, tuple[int, int, int]]).decode
_decode_source = msgspec.json.Decoder(Source).decode


class Publication:
    def __init__(self, client: Client, index: str, manifest: Manifest) -> None:
        self.index, self.manifest = index, manifest
        self._client = client
        self.clauses = layout.Clauses() if manifest.format > 2 else layout.EarlierClauses()
        self._buckets: Memo[int, bytes] = Memo(_KEPT_BUCKETS)
        self.encoded_rows: Memo[int, str] = Memo(10_000)  # Most are never read, and decoded they are far larger.
        self.known_ids: Memo[int, str] = Memo(1_000_000)
        self._documents: Memo[int, CutDocument] = Memo(_KEPT_CHARACTERS, _room)
        self._sources: Memo[str, Source | None] = Memo(64)
        self._places: Memo[int, dict[int, tuple[int, int, int]]] = Memo(4096)
        self.field_values = lru_cache(maxsize=16)(self._field_values)
        # Not `cached_property`, whose lock all instances would share while one waits for the cluster.
        self.file_values, self.spelt_words = cache(self._file_values), cache(self._spelt_words)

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

    def dfs(self, terms: Sequence[str], *, repeated: bool = False) -> list[int]:
        """With `repeated`, a chunk counts only if it holds the term more than once."""
        buckets = self._buckets.each(
            [layout.bucket_of(term, self.manifest.buckets) for term in terms], self._read_buckets
        )
        return list(map(layout.df_in, buckets, map(layout.repeats_key, terms) if repeated else terms))

    def rows(self, numbers: Sequence[int]) -> list[Row]:
        return list(map(layout.decode_row, self.encoded_rows.each(numbers, self._encoded_rows)))

    def doc_ids(self, numbers: Sequence[int]) -> list[str]:
        return self.known_ids.each(numbers, lambda unknown: [row.doc_id for row in self.rows(unknown)])

    def chunks(self, numbers: Sequence[int]) -> list[Chunk]:
        positions = [row.position for row in self.rows(numbers)]
        cuts = self._documents.each(list(map(sub, numbers, positions)), self._documents_at)
        return [
            cut.chunk(position, self.manifest.settings.chunker) for cut, position in zip(cuts, positions, strict=True)
        ]

    def sources(self, doc_ids: Sequence[str]) -> list[Source | None]:
        return self._sources.each(doc_ids, self._read_sources)

    def setup(self) -> SavedSetup:
        if self.manifest.format < 3:
            return NO_SETUP
        return msgspec.json.decode(self.packed([layout.SETUP_ID])[0], type=SavedSetup)

    def _field_values(self, place: int) -> list[dict[str, Any]]:
        """In order of their codes. One that no document has any more is empty."""
        values = msgspec.json.decode(self.packed([layout.values_id(place)])[0], type=list[dict[str, Any] | None])
        return [value or {} for value in values]

    def _file_values(self) -> list[dict[str, Any]]:
        files = msgspec.json.decode(self.packed([layout.FILES_ID])[0], type=list[File | None])
        return [file_fields(file.name, file.modified) if file else {} for file in files]

    def _spelt_words(self) -> bytes:
        buckets = self.packed([layout.words_id(bucket) for bucket in range(self.manifest.buckets)])
        return "".join(f"{word}\0" for bucket in buckets for word in msgspec.json.decode(bucket)).encode()

    def _fault(self, error: Any, status: int) -> ClusterError:
        if "index_not_found_exception" in str(error):
            return ClusterError(
                f"The version of {self._client.address} that was opened has been removed. Search again."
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

    def _documents_at(self, firsts: list[int]) -> list[CutDocument]:
        sources = self._placed(list(map(_decode_source, self.packed(list(map(str, firsts))))))
        return [CutDocument(source.document, source.spans) for source in sources]

    def _read_sources(self, doc_ids: list[str]) -> list[Source | None]:
        groups = [doc_ids[start : start + _AT_ONCE] for start in range(0, len(doc_ids), _AT_ONCE)]
        bodies = [
            {"query": self.clauses.heads(ids), "size": len(ids) + 9, "stored_fields": ["packed"]} for ids in groups
        ]
        hits = [hit for reply in self.search(bodies) for hit in hits_of(reply)]
        sources = self._placed([_decode_source(layout.unpack(hit.fields.packed[0])) for hit in hits])
        return list(map({source.document.id: source for source in sources}.get, doc_ids))

    def _placed(self, sources: list[Source]) -> list[Source]:
        """With their lines, rows and times, which are stored apart, since an edit elsewhere in a file changes them."""
        if not self.manifest.places:
            return sources
        buckets = self._places.each(
            [layout.document_key(source.document.id) % self.manifest.places for source in sources], self._read_places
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


def _room(cut: CutDocument) -> int:
    return min(len(cut.document.text) + 200 * len(cut.spans) + 1000, _KEPT_CHARACTERS // _KEPT_DOCUMENTS)
