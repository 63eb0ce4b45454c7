"""The vectors of a published version, under a policy.

The cluster computes each dot product in float64. Both vectors lie on a grid on which nothing is rounded, so it gets
the bits that a local index gets. Approximate search only narrows the chunks for which it does so.
"""

from binascii import a2b_base64
from collections.abc import Sequence
from typing import Any

import numpy as np

from whyrank.cluster.client import Found, hits_of
from whyrank.cluster.layout import VectorsEntry
from whyrank.cluster.publication import NUMBERS, WINDOW
from whyrank.cluster.view import ClusterView
from whyrank.scoring.arrays import Flags, Floats, Integers, Scored

_SPARE = 2  # Candidates for each hit that is wanted.
_PRESENT = {"exists": {"field": "vector"}}
_PRODUCT = """
if (doc['vector'].size() == 0) { return 0.0; }
BytesRef stored = doc['vector'].value;
byte[] b = stored.bytes;
List query = params.query;
double sum = 0.0;
for (int i = 0, at = stored.offset; i < query.size(); i++) {
    int bits = (b[at] & 255) | (b[at + 1] & 255) << 8 | (b[at + 2] & 255) << 16 | b[at + 3] << 24;
    sum += (double) query.get(i) * (double) Float.intBitsToFloat(bits);
    at += 4;
}
return sum;
"""


class ClusterVectors:
    """Queries must be on the grid."""

    def __init__(self, view: ClusterView, entry: VectorsEntry, *, approximate: bool) -> None:
        self._searcher, self._publication = view.searcher, view.publication
        self.width, self.approximate = entry.width, approximate and entry.graph

    def top(self, queries: Sequence[Floats], k: int) -> list[Scored]:
        bodies = [{"query": self._candidates(query, k), **_by_product(query)} for query in queries]
        if k > WINDOW:
            return [_scored([hit for page in self._publication.pages(body, k) for hit in page]) for body in bodies]
        return [_scored(hits_of(reply)) for reply in self._publication.search([body | {"size": k} for body in bodies])]

    def _candidates(self, query: Floats, k: int) -> dict[str, Any]:
        eligible = self._searcher.eligible_and(_PRESENT)
        if not query.any():
            return {"match_none": {}}
        if not self.approximate or _SPARE * k > WINDOW:
            return eligible
        # A filter inside the clause applies during the search, so a narrow policy still gets k hits.
        return {
            "knn": {
                "graph": {
                    "vector": query.tolist(),
                    "k": _SPARE * k,
                    **({"filter": eligible} if self._searcher.filters else {}),
                }
            }
        }

    def scores(self, query: Floats, numbers: Integers) -> Floats:
        return np.array(
            [hit.sort[0] for hit in self._publication.by_number(numbers.tolist(), _by_product(query))], float
        )

    def rows(self, numbers: Integers) -> Floats:
        rows = np.zeros((len(numbers), self.width), np.float32)
        for row, hit in zip(rows, self._fetched(numbers, "vector"), strict=True):
            for stored in hit.fields.vector:
                row[:] = np.frombuffer(a2b_base64(stored + "=="), "<f4")
        return rows

    def cut(self, numbers: Integers) -> Flags:
        return np.array([any(hit.fields.cut) for hit in self._fetched(numbers, "cut")], bool)

    def cut_short(self) -> tuple[int, int]:
        return self._first({"term": {"cut": True}})

    @property
    def empty(self) -> bool:
        return not self._first(_PRESENT)[0]

    def _first(self, wanted: dict[str, Any]) -> tuple[int, int]:
        """How many eligible chunks pass a filter, and the number of the first."""
        body = {"query": self._searcher.eligible_and(wanted), **NUMBERS, "size": 1, "track_total_hits": True}
        [reply] = self._publication.search([body])
        return reply["hits"]["total"]["value"], sum(hit.sort[0] for hit in hits_of(reply))

    def _fetched(self, numbers: Integers, field: str) -> list[Found]:
        return self._publication.by_number(numbers.tolist(), {**NUMBERS, "docvalue_fields": [field]})


def _by_product(query: Floats) -> dict[str, Any]:
    """A sort, since that keeps a float64, where a score is cut to float32."""
    script = {"source": _PRODUCT, "params": {"query": query.tolist()}}
    return {**NUMBERS, "sort": [{"_script": {"type": "number", "script": script, "order": "desc"}}, {"number": "asc"}]}


def _scored(hits: Sequence[Found]) -> Scored:
    return Scored(np.array([hit.sort[1] for hit in hits], np.int64), np.array([hit.sort[0] for hit in hits], float))
