"""Requests to a cluster: credentials, TLS, backing off, and errors that say what to do."""

import os
import re
import time
from base64 import b64encode
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

import msgspec
from msgspec import Struct, field

from whyrank.cluster.address import Address
from whyrank.errors import InputError, StorageError, import_extra

USER, PASSWORD, CA = (f"WHYRANK_OPENSEARCH_{name}" for name in ("USER", "PASSWORD", "CA"))
TOO_LARGE, TOO_MANY, UNAVAILABLE = 413, 429, 503
JSON, NDJSON = "application/json", "application/x-ndjson"

_TIMEOUT_SECONDS = 120
_CONNECTIONS = 32
_PAUSES = (0.1, 0.2, 0.5, 1, 2, 4, 8, 15, 30)  # In seconds: about a minute in all.
_GATEWAY_FAULTS = (502, 504)
_TRIES = 4  # Where a connection or a gateway fails.
_BUSY = re.compile("rejected_execution_exception|circuit_breaking_exception")


class ClusterError(StorageError):
    """A cluster that cannot be reached, refuses a request, or answers only in part."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """Safe to share between threads."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self._library = import_extra("opensearchpy", extra="opensearch")
        self._credentials = _credentials(address)
        options: dict[str, Any] = {"timeout": _TIMEOUT_SECONDS, "pool_maxsize": _CONNECTIONS}
        if self._credentials:  # The library's own `http_auth` sends Latin-1, and the server reads UTF-8.
            token = b64encode(":".join(self._credentials).encode(errors="surrogateescape")).decode()
            options["headers"] = {"authorization": f"Basic {token}"}
        if address.scheme == "https":
            options |= {"use_ssl": True, "verify_certs": True, "ca_certs": _authority()}
        hosts = [{"host": host, "port": port} for host, port in address.nodes]
        options |= {"max_retries": max(_TRIES, len(hosts)) - 1, "retry_on_timeout": len(hosts) > 1}
        self._transport = self._library.Transport(hosts, randomize_hosts=False, **options)
        self._transport.deserializer = _Undecoded()

    def request(self, method: str, path: str, body: Any = None) -> Any:
        return self._request(method, path, None if body is None else msgspec.json.encode(body), JSON)

    def each(self, path: str, parts: Sequence[bytes], key: str, shape: Any = Any) -> list[Any]:
        """Send a bulk or multi-search request. One reply for each part, under `key`; the caller checks them."""
        replies: dict[int, Any] = {}
        waiting = list(range(len(parts)))
        for _ in self._attempts():
            answers = self._split(path, [parts[place] for place in waiting], key, shape)
            replies.update(zip(waiting, answers, strict=True))
            waiting = [place for place in waiting if replies[place].get("status") == TOO_MANY]
            if not waiting:
                break
        return list(replies.values())

    def records(self, path: str, ids: Sequence[str]) -> list[Any]:
        """Send a multi-get. Its items have no status, so a busy node shows only in the type of their errors."""
        for _ in self._attempts():
            records: list[Any] = self.request("POST", path, {"ids": ids}).get("docs", [])
            if not any(_BUSY.search(str(record.get("error"))) for record in records):
                break
        return self._counted(records, ids)

    def fault(self, error: Any, status: int = 0) -> ClusterError:
        """The error for a reply, or for one item of a reply."""
        if status in (401, 403) and "cluster_block" not in str(error):  # Such a reply may name the user.
            return ClusterError(f"{self.address} refused access (HTTP {status}). Check {USER} and {PASSWORD}.", status)
        if "cluster_manager_not_discovered" in str(error):
            return ClusterError(f"{self.address} has no cluster manager, and can take no change. Start that node.")
        if status == UNAVAILABLE or re.search("no_shard_available|shard_not_found|node_not_connected", str(error)):
            return self.incomplete(_reason(error))
        return ClusterError(f"{self.address} refused a request (HTTP {status}): {self._told(_reason(error))}", status)

    def incomplete(self, reason: str) -> ClusterError:
        return ClusterError(
            f"Part of {self.address} is unavailable, so no result would be exact: {self._told(reason)}. "
            "Start the missing node, or publish with --replicas 1."
        )

    def _told(self, reason: str) -> str:
        for secret in sorted(filter(None, self._credentials or ()), key=len, reverse=True):
            reason = re.sub(rf"(?<!\w){re.escape(secret)}(?!\w)", "***", reason)
        return reason[:400]

    def _attempts(self) -> Iterator[None]:
        yield
        for pause in _PAUSES:
            time.sleep(pause)
            yield
        raise ClusterError(f"{self.address} stays too busy (HTTP 429), or its disk is full. Try again later.", TOO_MANY)

    def _split(self, path: str, parts: Sequence[bytes], key: str, shape: Any) -> list[Any]:
        try:
            replies = self._request("POST", path, b"".join(parts), NDJSON, shape).get(key, []) if parts else []
        except ClusterError as error:
            if error.status != TOO_LARGE:
                raise
            if len(parts) == 1:
                raise ClusterError(
                    f"{self.address} refuses one document or query of {len(parts[0]):,} bytes as too large (HTTP 413). "
                    "Split it, or raise the cluster's http.max_content_length."
                ) from None
            half = len(parts) // 2
            return self._split(path, parts[:half], key, shape) + self._split(path, parts[half:], key, shape)
        # A bulk reply wraps each item in its action.
        return [reply.get("index") or reply.get("delete") or reply for reply in self._counted(replies, parts)]

    def _counted(self, replies: list[Any], asked: Sequence[object]) -> list[Any]:
        if len(replies) != len(asked):
            raise ClusterError(f"{self.address} answered {len(replies)} of {len(asked)} items. Check any proxy.")
        return replies

    def _request(self, method: str, path: str, body: bytes | None, kind: str, shape: Any = Any) -> Any:
        attempts = self._attempts()
        while True:
            next(attempts)
            try:
                reply = msgspec.json.decode(self._send(method, path, body, kind), type=shape)
            except ClusterError as error:
                if error.status != TOO_MANY:
                    raise
                continue
            except msgspec.DecodeError:
                reply = None
            if not isinstance(reply, dict):
                raise ClusterError(f"{self.address} does not answer as OpenSearch does. Check the host and port.")
            return reply

    def _send(self, method: str, path: str, body: bytes | None, kind: str) -> str:
        """The transport tries the next node where a connection or a gateway fails."""
        library = self._library
        try:
            return str(self._transport.perform_request(method, path, body=body, headers={"content-type": kind}))
        except library.SSLError as error:
            raise ClusterError(
                f"TLS with {self.address} failed: {error.error}. For a private authority, set {CA} to its PEM file."
            ) from None
        except library.ConnectionTimeout:
            cause = f"no answer in {_TIMEOUT_SECONDS} s"
        except library.ConnectionError as error:
            cause = str(error.error).rpartition(">: ")[2]
        except library.TransportError as error:
            if error.status_code not in _GATEWAY_FAULTS:
                details = error.info.get("error") if isinstance(error.info, dict) else None
                raise self.fault(details or error.error, error.status_code) from None
            cause = f"HTTP {error.status_code}"
        raise ClusterError(f"{self.address} cannot be reached: {self._told(cause)}. Check that the cluster is running.")


class _Undecoded:
    """Stands in for the transport's deserializer: msgspec decodes replies, several times faster."""

    def loads(self, text: str, mimetype: str | None = None) -> str:
        return text


def _reason(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)
    cause = (error.get("root_cause") or [error])[0]
    return str(cause.get("reason") or cause.get("type"))


def _credentials(address: Address) -> tuple[str, str] | None:
    user, password = os.environ.get(USER), os.environ.get(PASSWORD)
    if not user and not password:
        return None
    if not user or not password:
        raise InputError(f"Set both {USER} and {PASSWORD}, or neither.")
    if address.scheme == "http" and any(host not in ("127.0.0.1", "::1", "localhost") for host, _ in address.nodes):
        raise InputError(f"{address} would get the password unencrypted. Use https://, or unset {USER} and {PASSWORD}.")
    return user, password


def _authority() -> str | None:
    file = os.environ.get(CA) or None
    if file and not os.path.isfile(file):  # noqa: PTH113
        raise InputError(f"{CA} names {file}, which is not a file. Give the PEM file of the cluster's authority.")
    return file


# What is read of a multi-search's reply. Hits are structs: as dicts, they keep the garbage collector busy.


class Fields(Struct, gc=False):
    row: tuple[str, ...] = ()
    number: tuple[int, ...] = ()
    digest: tuple[int, ...] = ()
    norm: tuple[float, ...] = ()
    vector: tuple[str, ...] = ()
    cut: tuple[bool, ...] = ()
    fields: tuple[str, ...] = ()
    packed: tuple[str, ...] = ()


class Found(Struct, gc=False):
    fields: Fields = field(default_factory=Fields)
    score: float | None = field(default=None, name="_score")
    sort: tuple[Any, ...] = ()


class Hits(TypedDict, total=False):
    total: dict[str, Any]
    hits: list[Found]


class Reply(TypedDict, total=False):
    status: int
    error: Any
    timed_out: bool
    _shards: dict[str, Any]
    aggregations: dict[str, Any]
    hits: Hits


class Replies(TypedDict, total=False):
    responses: list[Reply]


_WANTED = [
    *(Reply.__annotations__.keys() - {"hits"}),
    "hits.total",
    "hits.hits.sort",
    "hits.hits._score",
    "hits.hits.fields",
]
FILTER_PATH = ",".join(f"responses.{path}" for path in sorted(_WANTED))


def hits_of(reply: Reply) -> list[Found]:
    """`filter_path` leaves out a list that is empty."""
    return reply.get("hits", {}).get("hits", [])
