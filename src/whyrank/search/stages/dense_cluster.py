"""`dense` on a published index, and the vectors that a publish takes along."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from xxhash import xxh3_64_hexdigest

from whyrank.cluster.inventory import OwnVectors
from whyrank.cluster.layout import VectorsEntry
from whyrank.cluster.publishing import Publisher
from whyrank.cluster.vectors import ClusterVectors
from whyrank.cluster.view import ClusterView
from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.stage import local_view
from whyrank.search.stages.dense import Dense, LocalDense
from whyrank.vectors.encoders.encoder import Encoder
from whyrank.vectors.exact import on_grid
from whyrank.vectors.top_k import FIRST_TIER, Leaders, Tiers


def _identity(encoder: Encoder) -> str | None:
    return encoder.identity and xxh3_64_hexdigest(encoder.identity.encode())


def publish(publisher: Publisher, method: Method, *, threads: int = 2, full: bool = False) -> dict[str, Any]:
    """A method's local index, with any vectors that the method needs."""
    view = local_view(method.view, "publishing")
    return publisher.publish(view, vectors=_own_vectors(method), threads=threads, full=full)


def _own_vectors(method: Method) -> OwnVectors | None:
    """Those that a method on a local index uses, if any. Chunks that lack one are encoded."""
    parts = [part for part in method.pipeline.walk() if isinstance(part, LocalDense)]
    if len(parts) > 1:
        raise InputError("A published index holds the vectors of one encoder. Name a method with one `dense`.")
    if not parts or parts[0].stored.empty:
        return None
    encoder, vectors = parts[0].encoder, parts[0].stored
    if encoder.similarity not in ("cosine", "dot"):
        raise InputError(f"A cluster cannot rank by the {encoder.similarity} distance, which {encoder.name} needs.")
    # Whyrank cannot tell which model made vectors that were brought.
    name, identity = (brought.path.name, None) if (brought := parts[0].brought) else (encoder.name, _identity(encoder))
    return OwnVectors(VectorsEntry(name, identity, vectors.width, parts[0].approximate), vectors.rows, vectors.cut)


def published_entry(view: View) -> VectorsEntry:
    entry = _cluster_view(view).publication.manifest.vectors
    if entry is None:
        raise InputError("This index was published without vectors. Publish it again, with --method dense.")
    return entry


def _cluster_view(view: View) -> ClusterView:
    found = view.unscreened
    assert isinstance(found, ClusterView)
    return found


class PublishedDense(Dense):
    def __init__(self, view: View, encoder: Encoder, *, approximate: bool) -> None:
        self._entry = entry = published_entry(view)
        super().__init__(view, encoder, approximate=approximate and entry.graph)
        if entry.identity not in (None, _identity(encoder)):
            raise InputError(
                f"This index was published with the encoder {entry.encoder}, and the method's, {encoder.name}, "
                "is another or has other settings. Give the arguments that `publish --method` had, or publish again."
            )

    @cached_property
    def vectors(self) -> "_Published":
        return _Published(_cluster_view(self.view), self._entry, approximate=self.approximate)

    def refuse_width(self, width: int) -> None:
        raise InputError(
            f"This index was published with vectors of {self._entry.width} numbers, from {self._entry.encoder}, and "
            f"{self.encoder.name} gives the query {width}. Name the model that made them."
        )


class _Published(ClusterVectors):
    def leaders(self, queries: Floats) -> Iterator[Leaders]:
        rounded = list(on_grid(queries))
        return (
            _Remote(self, query, first) for query, first in zip(rounded, self.top(rounded, FIRST_TIER), strict=True)
        )

    def scores_of(self, query: Floats, numbers: Integers) -> Floats:
        return self.scores(on_grid(query), numbers)


class _Remote:
    def __init__(self, vectors: ClusterVectors, rounded: Floats, first: Scored) -> None:
        self._vectors, self._rounded, self._first = vectors, rounded, first
        self._tiers = Tiers(self._top)

    def top(self, k: int) -> Scored:
        return self._tiers.top(k) if self._vectors.approximate else self._top(k)

    def _top(self, k: int) -> Scored:
        if k > FIRST_TIER <= len(self._first.numbers):
            return self._vectors.top([self._rounded], k)[0]
        return Scored(self._first.numbers[:k], self._first.scores[:k])

    def lowest(self) -> float:
        return 0.0 - float(np.max(self._vectors.top([-self._rounded], 10)[0].scores, initial=0.0))

    def scores(self, numbers: Integers) -> Floats:
        return self._vectors.scores(self._rounded, numbers)
