"""Publishing: fill a new index, check it, and only then move the name to it.

Where it can, the new index starts as a clone of the serving one, which the cluster makes without copying its files.
What a publish removes or replaces is erased from the new index's files, and the older versions are deleted.
"""

import secrets
import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any
from warnings import warn

from msgspec.structs import replace

from whyrank import progress
from whyrank.cluster import layout
from whyrank.cluster.address import Address
from whyrank.cluster.client import Client, ClusterError
from whyrank.cluster.filters import MAX_TERMS
from whyrank.cluster.inventory import Inventory, OwnVectors
from whyrank.cluster.publication import Publication
from whyrank.cluster.records import Records, all_records, changed_records
from whyrank.cluster.view import FOLLOW_SECONDS
from whyrank.errors import InputError
from whyrank.index.format.manifest import SavedSetup
from whyrank.index.views.view import LocalView

_BULK_BYTES = 2_000_000
_READY_BULKS = 24  # So many wait their turn, which keeps the cluster busy while the next segment is prepared.
_SHARD_CHUNKS = 20_000_000  # About 14 GB of short passages, at the bytes that the benchmark measures.
_STALLED_SECONDS = 60
_READERS_SECONDS = 3 * FOLLOW_SECONDS  # For open readers to move on, before the version that they use is deleted.
_FILLING = {"number_of_replicas": 0, "refresh_interval": -1}  # Copying finished files is cheaper than indexing twice.
_EXPUNGING = {"merge.policy.expunge_deletes_allowed": 0}  # A segment with a single deleted record is rewritten.


class Publisher:
    """Making one checks the cluster and the name, so that a mistake shows before any long work."""

    def __init__(self, address: Address, *, shards: int | None = None, replicas: int | None = None) -> None:
        self._client = Client(address)
        self._address, self._name, self._shards = address, address.name, shards
        serving = self._serving()
        nodes = self._client.request("GET", "/_cluster/health")["number_of_data_nodes"]
        self._replicas = min(1, nodes - 1) if replicas is None else replicas
        if self._replicas >= nodes:
            raise InputError(f"--replicas {replicas} needs {self._replicas + 1} data nodes, and {address} has {nodes}.")
        before = max((int(old["settings"]["index"]["number_of_replicas"]) for old in serving.values()), default=0)
        if replicas is None and before > self._replicas:
            warn(
                f"Replicas fall from {before} to {self._replicas}, the default for the data nodes that are up. "
                f"To keep them, publish with --replicas {before} when {before + 1} are.",
                stacklevel=2,
            )

    def publish(
        self,
        view: LocalView,
        setup: SavedSetup,
        *,
        vectors: OwnVectors | None = None,
        threads: int = 2,
        full: bool = False,
    ) -> dict[str, Any]:
        """Only the view's eligible documents are sent, and without `full` only those that the cluster lacks."""
        inventory, entry, before = Inventory(view, setup, vectors), self._vectors_entry(vectors), self._before()
        if before and before.manifest.vectors and not vectors:
            warn(
                "The new version has no vectors, and the last one had. To keep them, add --method dense.", stacklevel=2
            )
        reusable = before and not full and self._shards in (None, self._shards_of(before))
        records = changed_records(inventory, entry, before) if before and reusable else None
        drafts = [f"{self._name}-whyrank-{secrets.token_hex(6)}" for _ in range(3)]
        try:
            if before and records and (index := self._amended(before.index, drafts[:2], records, threads)):
                shards = self._shards_of(before)
            else:
                records, shards = all_records(inventory, entry), self._shards or view.size // _SHARD_CHUNKS + 1
                self._create(index := drafts[2], records.manifest, shards)
                self._fill(index, records, threads)
                merge(self._client, index)
            self._seal(index, records.count, self._replicas)
            replaced = self._switch(index)
        except BaseException:
            self._abandon(drafts)
            raise
        if records.erases and replaced:
            time.sleep(_READERS_SECONDS)
        self._prune(index, [] if records.erases else replaced)
        manifest = records.manifest
        for field in manifest.fields:
            if field.first_code is None:
                warn(layout.too_varied(field.names[0]), stacklevel=2)
        counts = {"documents": manifest.documents, "chunks": manifest.chunks, "index_version": manifest.version}
        spread = {"shards": shards, "replicas": self._replicas}
        return {"url": str(self._address), **counts, **spread, "sent": records.sent, "vectors": entry and entry.encoder}

    def _before(self) -> Publication | None:
        """The serving version, unless it is damaged."""
        for index, described in self._serving().items():
            with suppress(ClusterError):
                return Publication(self._client, index, layout.manifest_of(layout.mark_of(described), self._address))
        return None

    def _shards_of(self, before: Publication) -> int:
        settings = self._client.request("GET", f"/{before.index}/_settings")[before.index]["settings"]
        return int(settings["index"]["number_of_shards"])

    def _vectors_entry(self, vectors: OwnVectors | None) -> layout.VectorsEntry | None:
        if vectors is None or not vectors.entry.graph:
            return vectors and vectors.entry
        nodes = self._client.request("GET", "/_nodes/plugins")["nodes"].values()
        if all(any(plugin["name"] == "opensearch-knn" for plugin in node["plugins"]) for node in nodes):
            return vectors.entry
        warn(f"{self._address} lacks the k-NN plugin, so search=approximate will scan every vector.", stacklevel=3)
        return replace(vectors.entry, graph=False)

    def _amended(self, serving: str, drafts: list[str], records: Records, threads: int) -> str | None:
        """A clone of the serving index with the changes made. None if the cluster cannot clone it, or cannot erase."""
        first, second = drafts
        if not self._clone(serving, first, records.manifest):
            return None
        self._fill(first, records, threads)
        if not records.erases:
            return first
        # An index keeps what it has deleted, for replicas that may be catching up. A clone of it has no such duty.
        self._seal(first, records.count, replicas=0)
        if self._clone(first, second, records.manifest):
            merge(self._client, second, "only_expunge_deletes=true")
            for step in ("refresh", "flush"):
                self._client.request("POST", f"/{second}/_{step}")
            shards = self._client.request("GET", f"/{second}/_segments")["indices"][second]["shards"].values()
            if not any(
                part["deleted_docs"] for copies in shards for copy in copies for part in copy["segments"].values()
            ):
                return second
        return None

    def _clone(self, serving: str, index: str, manifest: layout.Manifest) -> bool:
        body = {"settings": {**_FILLING, "blocks.write": False, **_EXPUNGING}, "aliases": {_inlet(index): {}}}
        try:
            self._client.request("PUT", f"/{serving}/_clone/{index}", body)
        except ClusterError as error:
            if error.status not in (400, 403, 500):
                raise
            warn(f"Everything is sent again, since the serving version cannot be cloned. {error}", stacklevel=3)
            return False
        self._await_green(index, "cannot start the clone of the serving version. Publish with --full.")
        self._client.request("PUT", f"/{index}/_mapping", layout.meta(self._name, manifest))
        return True

    def _indexes(self, pattern: str) -> dict[str, Any]:
        found: dict[str, Any] = self._client.request("GET", f"/{pattern}?ignore_unavailable=true&expand_wildcards=all")
        return found

    def _is_ours(self, index: str, described: dict[str, Any]) -> bool:
        return index.startswith(f"{self._name}-whyrank-") and layout.mark_of(described).get("name") == self._name

    def _serving(self) -> dict[str, Any]:
        """The index behind the name, if there is one."""
        try:
            found: dict[str, Any] = self._client.request("GET", f"/{self._name}")
        except ClusterError as error:
            if error.status != 404:
                raise
            return {}
        for index, described in found.items():
            if not self._is_ours(index, described):
                raise InputError(
                    f"{self._address} is an index or alias that whyrank did not publish, and is left as it is. "
                    "Choose another name."
                )
            layout.refuse_newer(layout.mark_of(described), self._address)
        return found

    def _create(self, index: str, manifest: layout.Manifest, shards: int) -> None:
        settings = {"number_of_shards": shards, **_FILLING, "max_terms_count": MAX_TERMS, **layout.ANALYSIS}
        if manifest.vectors and manifest.vectors.graph:
            settings["knn"] = True
        body = {"settings": settings, "mappings": layout.mappings(self._name, manifest), "aliases": {_inlet(index): {}}}
        try:
            self._client.request("PUT", f"/{index}", body)
        except ClusterError as error:
            if "recovery_source_enabled" in str(error):
                raise ClusterError(f"{self._address} is not OpenSearch 2.15 or newer. Upgrade it.") from error
            raise

    def _fill(self, index: str, records: Records, threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool, progress.task("Publishing", records.actions) as advance:
            running: deque[Future[int]] = deque()
            try:
                for batch in _batches(records):
                    while running and (running[0].done() or len(running) >= threads + _READY_BULKS):
                        advance(running.popleft().result())
                    running.append(pool.submit(self._send, index, batch))
                for future in running:
                    advance(future.result())
            finally:
                pool.shutdown(cancel_futures=True)

    def _send(self, index: str, batch: list[bytes]) -> int:
        path = f"/{_inlet(index)}/_bulk?require_alias=true&filter_path=items.*.status,items.*.error"
        for reply in self._client.each(path, batch, "items"):
            # A deletion that is sent again, after its answer was lost, finds nothing.
            if reply.get("status") not in (200, 201, 404) or "error" in reply:
                raise self._client.fault(reply.get("error"), reply.get("status", 0))
        return len(batch)

    def _seal(self, index: str, expected: int, replicas: int) -> None:
        request = self._client.request
        for step in ("refresh", "flush"):  # Replicas get only what was flushed, as no source is kept to replay.
            if failed := request("POST", f"/{index}/_{step}")["_shards"]["failed"]:
                raise ClusterError(f"{self._address} failed to {step} {failed} of its shards. Publish again.")
        held = request("GET", f"/{index}/_count")["count"]
        if held != expected:
            raise ClusterError(f"{self._address} holds {held:,} of the {expected:,} records sent. Publish again.")
        settings = {"number_of_replicas": replicas, "refresh_interval": None, "blocks.write": True}
        request("PUT", f"/{index}/_settings", settings)
        self._await_green(index, "finds no room for the replicas. Free some, or use --replicas 0.")

    def _await_green(self, index: str, otherwise: str) -> None:
        request, moving = self._client.request, time.monotonic()
        while (health := request("GET", f"/_cluster/health/{index}"))["status"] != "green":
            if health["initializing_shards"]:
                moving = time.monotonic()
            elif time.monotonic() - moving > _STALLED_SECONDS:
                raise ClusterError(f"{self._address} {otherwise}")
            time.sleep(0.2)

    def _switch(self, index: str) -> list[str]:
        """An alias has one write index at most, so of two publishers that race here, one fails."""
        replaced = list(self._serving())
        actions = [
            *({"remove": {"index": old, "alias": self._name}} for old in replaced),
            {"add": {"index": index, "alias": self._name, "is_write_index": True}},
            {"remove": {"index": index, "alias": _inlet(index)}},
        ]
        if not self._client.request("POST", "/_aliases", {"actions": actions})["acknowledged"]:
            warn(f"Not every node of {self._address} confirmed the new version. Some may serve the last.", stacklevel=3)
        return replaced

    def _abandon(self, drafts: list[str]) -> None:
        try:
            for index, described in self._indexes(",".join(drafts)).items():
                if self._name not in described["aliases"]:  # A switch whose reply was lost may yet have happened.
                    self._client.request("DELETE", f"/{index}")
        except ClusterError:
            warn(f"An unfinished index of {self._name} may remain. The next publish removes it.", stacklevel=3)

    def _prune(self, index: str, spared: list[str]) -> None:
        """Remove older versions and unfinished ones, but for those that open readers may go on using."""
        try:
            found = self._indexes(f"{self._name}-whyrank-*")
            made = {name: int(described["settings"]["index"]["creation_date"]) for name, described in found.items()}
            for name, described in found.items():
                if not self._is_ours(name, described) or made[name] >= made.get(index, 0) or name in spared:
                    continue
                if aliases := set(described["aliases"]) - {_inlet(name), self._name}:
                    warn(
                        f"The earlier version {name} stays, with all its text, for the alias {min(aliases)}.",
                        stacklevel=3,
                    )
                elif self._name not in described["aliases"]:
                    self._client.request("DELETE", f"/{name}")
        except ClusterError as error:
            raise ClusterError(
                f"The new version is serving, but an earlier one could not be deleted. Publish again. {error}"
            ) from error


def merge(client: Client, index: str, how: str = "max_num_segments=1") -> None:
    """One segment a shard spares a third of a search's work. As a task, since it may outlast any request."""
    task = client.request("POST", f"/{index}/_forcemerge?{how}&wait_for_completion=false")["task"]
    with progress.task("Merging"):
        while not client.request("GET", f"/_tasks/{task}")["completed"]:
            time.sleep(0.1)


def _inlet(index: str) -> str:
    """The alias that takes the writes. Were they sent to the index, they would create it again after its removal."""
    return f"{index}-filling"


def _batches(records: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for record in records:
        if batch and size + len(record) > _BULK_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += len(record)
    if batch:
        yield batch
