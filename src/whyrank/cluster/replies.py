"""What is read of a multi-search's reply. Hits are structs: as dicts, they keep the garbage collector busy."""

from typing import Any, TypedDict

from msgspec import Struct, field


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
