"""BM25F on a cluster. The stored BM25 weights still bound the scores, but for a term in a field that gains weight."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from whyrank.cluster import layout
from whyrank.cluster.candidates import Counted, Plan, bounding, holding
from whyrank.cluster.client import Found
from whyrank.cluster.filters import require_format_2
from whyrank.cluster.layout import Row
from whyrank.cluster.publication import NUMBERS, Memo
from whyrank.cluster.text_fields import CODE_SHIFT, INDEXED_SHIFT, Counts, decode_counts, field_code, field_term
from whyrank.index.views.fields import BUILT_IN, FieldWeights, WeightedView, check_fields, unweighted, weighted
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Bm25, Weighting

if TYPE_CHECKING:
    from whyrank.cluster.view import ClusterView

# For one chunk: a field's length, whether it has the field, or the length that no weighted field holds.
_LENGTH = f"""
long rest = doc['length'].value, text = rest, found = 0, has = 0;
boolean whole = true;
for (long entry : doc['field_lengths']) {{
    long code = entry >> {CODE_SHIFT}, length = entry & {(1 << INDEXED_SHIFT) - 1};
    long counted = length * ((int) entry >>> {INDEXED_SHIFT});
    if (code == params.title) {{ text -= counted; }}
    if (code == params.text) {{ whole = false; }}
    if (params.weighted.contains((int) code)) {{ rest -= counted; }}
    if (code == params.field) {{ found = length; has = 1; }}
}}
if (whole && params.weighted.contains(params.text)) {{ rest -= text; }}
if (whole && params.field == params.text) {{ found = text; }}
return params.sum == 'rest' ? (rest > 0 ? rest : 0) : params.sum == 'has' ? has : found;
"""


class ClusterWeighted(WeightedView):
    view: "ClusterView"

    def __init__(self, view: "ClusterView", weights: FieldWeights) -> None:
        super().__init__(view, weights)
        require_format_2(view.publication, "weights on fields")
        self._publication, self._dfs = view.publication, Memo(self._counted_dfs, 10_000)
        title_weight = view.settings.title_weight
        indexed = view.publication.manifest.text_fields | {"title": (title_weight, title_weight), "text": (1, 1)}
        times = {name: indexed.get(name, (0, 0)) for name, _ in weights}
        self._gaining = [name for name, weight in weights if weight > times[name][0] and name != "text"]
        self._dropped = [name for name, weight in weights if not weight and times[name][1]]
        # No weighted length is shorter than this share of the plain one.
        self._shrinking = min([1.0, *(weight / times[name][1] for name, weight in weights if times[name][1])])
        self.average_length = self._total_length() / self.size if self.size else 0.0

    def _total_length(self) -> float:
        names = [name for name, _ in self.weights]
        shared = {"weighted": list(map(field_code, names)), "title": field_code("title"), "text": field_code("text")}
        asked = [("rest", ""), *(("length", name) for name in names), *(("has", name) for name in names)]
        params = [shared | {"sum": what, "field": field_code(name)} for what, name in asked]
        sums = {str(at): {"sum": {"script": {"source": _LENGTH, "params": each}}} for at, each in enumerate(params)}
        [reply] = self._publication.search([{"query": self.view.eligible_and(), "size": 0, "aggs": sums}])
        rest, *totals = (int(reply["aggregations"][key]["value"]) for key in sums)
        held = [name for name, chunks in zip(names, totals[len(names) :], strict=True) if chunks]
        # Under a policy, the other fields may be those of excluded documents, and so are not named.
        others = () if self.view.policy else self._publication.manifest.text_fields.keys() - set(names) - set(BUILT_IN)
        check_fields(self.weights, {*held, *others})
        return float(weighted(rest, totals[: len(names)], self.weights))

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return self._dfs.get(terms)

    def _counted_dfs(self, terms: list[str]) -> list[int]:
        """Where a term is in a field of weight 0, only its counts tell whether any of it is left."""
        counting = [name for name, weight in self.weights if weight]
        certain, doubtful = [], []
        for term in terms:
            sure = _in_fields(counting, term)
            lost = holding(term) if "text" in self._dropped else _in_fields(self._dropped, term)
            certain.append({"bool": {"should": [sure, {"bool": {"filter": holding(term), "must_not": lost}}]}})
            doubtful.append({"bool": {"filter": lost, "must_not": sure}})
        dfs = self.view.counts(certain)
        for place, term in enumerate(terms if self._dropped else ()):
            body = {"query": self.view.eligible_and(doubtful[place]), **NUMBERS, "docvalue_fields": ["row", "fields"]}
            for hit in (hit for page in self._publication.pages(body) for hit in page):
                dfs[place] += bool(self._counted(layout.decode_row(hit.fields.row[0]), _counts(hit), [term])[0])
        return dfs

    def _counted(self, row: Row, counts: Counts, terms: Collection[str]) -> tuple[dict[str, float], float]:
        """A chunk's weighted tfs, where they are above 0, and its weighted length."""
        indexed, title = counts.get("title", (0, {}))
        if "text" not in counts:
            counts["text"] = 1, {term: tf - indexed * title.get(term, 0) for term, tf in row.tfs.items()}
        fields = [counts.get(name, (0, {})) for name, _ in self.weights]

        def of(whole: int, part: Callable[[Mapping[str, int]], int]) -> float:
            parts = [(part(tfs), indexed) for indexed, tfs in fields]
            return float(weighted(unweighted(whole, parts), [count for count, _ in parts], self.weights))

        tfs = {term: of(row.tfs.get(term, 0), lambda tfs, term=term: tfs.get(term, 0)) for term in terms}  # type: ignore[misc]
        return {term: tf for term, tf in tfs.items() if tf > 0}, of(row.length, lambda tfs: sum(tfs.values()))

    def _plan(self, weighting: Weighting) -> Plan:
        assert isinstance(weighting, Bm25)
        # A chunk's length counts as its share of the average, which is least where it has shrunk the most.
        average = (self.average_length or 1.0) / self._shrinking if self._shrinking else math.inf
        _, excess = bounding(weighting, self._publication.manifest, average)
        excess *= max(1.0, dict(self.weights).get("text", 1.0))

        def counted(numbers: Sequence[int], rows: Sequence[Row], terms: Collection[str]) -> Counted:
            hits = self._publication.by_number(numbers, {**NUMBERS, "docvalue_fields": ["fields"]})
            found = [self._counted(row, _counts(hit), terms) for row, hit in zip(rows, hits, strict=True)]
            return Counted([tfs for tfs, _ in found], np.array([length for _, length in found]))

        def widened(clause: dict[str, Any], term: str, boost: float) -> dict[str, Any]:
            """No count gives a term more than k1 + 1 times its idf."""
            most = {"filter": _in_fields(self._gaining, term), "boost": boost * (weighting.k1 + 1) / excess}
            return {"dis_max": {"queries": [clause, {"constant_score": most}]}}

        plain = self.view.plan(weighting)
        changes = {"average_length": self.average_length, "clauses": plain.clauses // 2, "excess": excess}
        return replace(plain, counted=counted, widened=widened, **changes)  # type: ignore[arg-type]

    def top(
        self,
        queries: Sequence[Q],
        terms_of: Callable[[Q], TermCounts],
        weighting: Weighting,
        k: int,
        threads: int = 1,
        condition_of: Callable[[Q], Condition | None] | None = None,
    ) -> list[Scored]:
        asked = [(terms_of(query), condition_of(query) if condition_of else None) for query in queries]
        return self.view.top_by(self._plan(weighting), self.dfs, asked, k, threads)

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        return self.view.scores_by(self._plan(weighting), self.dfs, counts, numbers)


def _in_fields(names: Sequence[str], term: str) -> dict[str, Any]:
    return {"terms": {"field_terms": [field_term(name, term) for name in names]}}


def _counts(hit: Found) -> Counts:
    return decode_counts(hit.fields.fields[0]) if hit.fields.fields else {}
