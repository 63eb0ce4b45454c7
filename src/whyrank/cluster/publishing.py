"""Publishing: fill a new index, check it, and only then move the name to it.

Where it can, the new index starts as a clone of the serving one, which the cluster makes without copying its files.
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
from whyrank.cluster.fields import too_varied
from whyrank.cluster.filters import MAX_TERMS
from whyrank.cluster.increments import all_records, changed_records
from whyrank.cluster.inventory import Inventory, OwnVectors
from whyrank.cluster.publication import Publication
from whyrank.cluster.records import Records
from whyrank.errors import InputError
from whyrank.index.views.local import LocalView

_BULK_BYTES = 2_000_000
_SHARD_CHUNKS = 20_000_000  # About 14 GB of short passages, at the bytes that the benchmark measures.
_STALLED_SECONDS = 60
_FILLING = {"number_of_replicas": 0, "refresh_interval": -1}  # Copying finished files is cheaper than indexing twice.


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
        self, view: LocalView, *, vectors: OwnVectors | None = None, threads: int = 2, full: bool = False
    ) -> dict[str, Any]:
        """`full` sends everything, also what the cluster holds already."""
        inventory, entry, before = Inventory(view, vectors), self._vectors_entry(vectors), self._before()
        if before and before.manifest.vectors and not vectors:
            warn(
                "The new version has no vectors, and the last one had. To keep them, add --method dense.", stacklevel=2
            )
        reusable = before and not full and self._shards in (None, self._shards_of(before))
        records = changed_records(inventory, entry, before) if before and reusable else None
        index = f"{self._name}-whyrank-{secrets.token_hex(6)}"
        try:
            if before and records and self._clone(before.index, index, records.manifest):
                shards = self._shards_of(before)
                self._fill(index, records, threads)
            else:
                records, shards = all_records(inventory, entry), self._shards or view.size // _SHARD_CHUNKS + 1
                self._create(index, records.manifest, shards)
                self._fill(index, records, threads)
                merge(self._client, index)
            self._seal(index, records.count)
            replaced = self._switch(index)
        except BaseException:
            self._abandon(index)
            raise
        self._prune(index, replaced)
        manifest = records.manifest
        for field in manifest.fields:
            if field.first_code is None:
                warn(too_varied(field.names[0]), stacklevel=2)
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

    def _clone(self, serving: str, index: str, manifest: layout.Manifest) -> bool:
        body = {"settings": {**_FILLING, "blocks.write": False}, "aliases": {_inlet(index): {}}}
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
        settings = {"number_of_shards": shards, **_FILLING, "max_terms_count": MAX_TERMS}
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
            for batch in _batches(records):
                if len(running) >= threads:
                    advance(running.popleft().result())
                running.append(pool.submit(self._send, index, batch))
            for future in running:
                advance(future.result())

    def _send(self, index: str, batch: list[bytes]) -> int:
        path = f"/{_inlet(index)}/_bulk?require_alias=true&filter_path=items.*.status,items.*.error"
        for reply in self._client.each(path, batch, "items"):
            # A deletion that is sent again, after its answer was lost, finds nothing.
            if reply.get("status") not in (200, 201, 404) or "error" in reply:
                raise self._client.fault(reply.get("error"), reply.get("status", 0))
        return len(batch)

    def _seal(self, index: str, expected: int) -> None:
        request = self._client.request
        for step in ("refresh", "flush"):  # Replicas get only what was flushed, as no source is kept to replay.
            if failed := request("POST", f"/{index}/_{step}")["_shards"]["failed"]:
                raise ClusterError(f"{self._address} failed to {step} {failed} of its shards. Publish again.")
        held = request("GET", f"/{index}/_count")["count"]
        if held != expected:
            raise ClusterError(f"{self._address} holds {held:,} of the {expected:,} records sent. Publish again.")
        settings = {"number_of_replicas": self._replicas, "refresh_interval": None, "blocks.write": True}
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

    def _abandon(self, index: str) -> None:
        try:
            # A switch whose reply was lost may yet have happened.
            if any(self._name not in described["aliases"] for described in self._indexes(index).values()):
                self._client.request("DELETE", f"/{index}")
        except ClusterError:
            warn(f"The unfinished index {index} may remain. The next publish removes it.", stacklevel=3)

    def _prune(self, index: str, replaced: list[str]) -> None:
        """Remove older versions and unfinished ones, but for the last, which open readers still use."""
        with suppress(ClusterError):  # The new version is serving, and the next publish tries again.
            found = self._indexes(f"{self._name}-whyrank-*")
            made = {name: int(described["settings"]["index"]["creation_date"]) for name, described in found.items()}
            for name, described in found.items():
                in_use = name in replaced or set(described["aliases"]) - {_inlet(name)}
                if self._is_ours(name, described) and made[name] < made.get(index, 0) and not in_use:
                    self._client.request("DELETE", f"/{name}")


def merge(client: Client, index: str) -> None:
    """To one segment a shard, which spares a third of a search's work. As a task, since it may outlast any request."""
    task = client.request("POST", f"/{index}/_forcemerge?max_num_segments=1&wait_for_completion=false")["task"]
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
