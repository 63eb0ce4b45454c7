"""An index on a cluster: the version that its name stood for when it was last looked up."""

from collections.abc import Callable
from functools import lru_cache, partial

from whyrank.cluster import layout
from whyrank.cluster.address import parse_address
from whyrank.cluster.client import Client, ClusterError
from whyrank.cluster.publication import Publication
from whyrank.cluster.view import ClusterView
from whyrank.errors import InputError
from whyrank.index.policy import NO_POLICY, Policy
from whyrank.index.views.view import Store

_KEPT_VIEWS = 256


class ClusterStore(Store):
    """Safe to share between threads. A view never mixes two versions, since it names the index and not the alias."""

    def __init__(self, url: str) -> None:
        self._client = Client(parse_address(url))
        self._views = _views_of(self._latest())

    @property
    def head(self) -> object:
        return self._views

    def view(self, policy: Policy) -> ClusterView:
        return self._views(policy)

    def refresh(self) -> bool:
        latest = self._latest()
        moved = latest.index != self.view(NO_POLICY).publication.index
        if moved:
            self._views = _views_of(latest)
        return moved

    def counts(self) -> dict[str, int]:
        manifest = self.view(NO_POLICY).publication.manifest
        return {"documents": manifest.documents, "chunks": manifest.chunks, "terms": manifest.terms}

    def _latest(self) -> Publication:
        address = self._client.address
        remedy = f"Publish with: whyrank publish SOURCE {address}"
        try:
            # `local`: a node that has lost its cluster manager can still be searched.
            found = self._client.request("GET", f"/{address.name}/_mapping?local=true")
        except ClusterError as error:
            if error.status == 404:
                raise InputError(f"{address} does not exist. {remedy}") from None
            raise
        marks = [layout.mark_of(described) for described in found.values() if isinstance(described, dict)]
        if len(marks) != 1 or not marks[0]:
            raise InputError(f"{address} was not published by whyrank. Check the name.")
        return Publication(self._client, next(iter(found)), layout.manifest_of(marks[0], address))


def _views_of(publication: Publication) -> Callable[[Policy], ClusterView]:
    return lru_cache(maxsize=_KEPT_VIEWS)(partial(ClusterView, publication))
