"""BM25F on a cluster. The stored BM25 weights still bound the scores, but for a term in a field that gains weight.

A chunk's record holds the counts of its text fields. The field `text` is left out where it is the whole chunk, since
the row's counts less those of the lead give it.
"""

import math
from binascii import a2b_base64
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import msgspec
import numpy as np

from whyrank.caching import Memo
from whyrank.cluster import layout
from whyrank.cluster.candidates import Counted, Plan, Searcher, bounding
from whyrank.cluster.client import Found
from whyrank.cluster.filters import require_format_2
from whyrank.cluster.layout import Query, Row, field_code
from whyrank.cluster.publication import NUMBERS
from whyrank.index.settings import TITLE, Settings
from whyrank.index.views import bm25f as text_fields
from whyrank.index.views.bm25f import BUILT_IN, Chunks, FieldWeights, WeightedView, check_fields, unweighted, weighted
from whyrank.model import Chunk, Document
from whyrank.scoring.arrays import Floats, Integers, Scored
from whyrank.scoring.conditions import Condition
from whyrank.scoring.scorer import Q, TermCounts
from whyrank.scoring.weightings import Bm25, Weighting

Counts = dict[str, tuple[int, dict[str, int]]]  # For each field, how often the index counts it, and its tfs.

INDEXED_SHIFT, CODE_SHIFT = 25, 32  # One number holds a field's code, how often the index counts it, and its length.
_CONTEXT = "+"  # No field has this name. It stands for the lines of a lead other than the title.
_KEPT_TEXTS = 4096
_decode_counts = msgspec.msgpack.Decoder(Counts).decode


class _Entry(NamedTuple):
    """One field of one chunk, as its record holds it."""

    name: str
    counts: tuple[int, dict[str, int]]
    length: int
    terms: str


class TextFields:
    """Writes them. Most repeat from one chunk or record to the next, and are worked out once."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._clauses = settings, layout.Clauses()
        self._entry = lru_cache(_KEPT_TEXTS)(self._counted)
        self._last: tuple[object, list[_Entry]] = None, []

    def of_chunk(self, document: Document, start: int, end: int) -> tuple[bytes, list[int], str]:
        """A record's `fields`, `field_lengths` and `field_terms`."""
        origin, settings = document.origin, self._settings
        if origin and (origin.layout or origin.fields):
            names = {*BUILT_IN, *text_fields.field_names(document)} - (set() if origin.fields else {"text"})
            lines = settings.lead_lines(Chunk("", document, start, end))
            entries = self._entries(document, start, end, names)
            if context := tuple(line for field, line in lines if field != TITLE):
                entries.append(self._entry(_CONTEXT, context, 1))
        else:
            if (key := (origin and origin.file, document.metadata)) != self._last[0]:
                names = {*BUILT_IN, *text_fields.field_names(document)} - {"text", "title"}
                self._last = key, self._entries(document, start, end, names)
            entries = self._last[1]
            if document.title:
                entries = [*entries, self._entry("title", (document.title,), settings.title_weight)]
        counts = layout.encode_row({entry.name: entry.counts for entry in entries})
        return counts, [entry.length for entry in entries], " ".join([entry.terms for entry in entries])

    def _entries(self, document: Document, start: int, end: int, names: Iterable[str]) -> list[_Entry]:
        texts = {name: text_fields.field_text(document, start, end, name, self._settings) for name in sorted(names)}
        held = (name for name, field in texts.items() if field.text or name not in BUILT_IN or name == "text")
        return [self._entry(name, (texts[name].text,), texts[name].indexed) for name in held]

    def _counted(self, name: str, lines: tuple[str, ...], indexed: int) -> _Entry:
        terms = [term for line in lines for term in self._settings.analyzer.terms(line)]
        tfs = dict(Counter(terms))
        listed = "" if name == _CONTEXT else " ".join([self._clauses.field_term(name, term) for term in tfs])
        return _Entry(
            name, (indexed, tfs), field_code(name) << CODE_SHIFT | indexed << INDEXED_SHIFT | len(terms), listed
        )


def indexed_fields(document: Document) -> dict[str, int]:
    """The document's own text fields, each with 1 if it is part of the indexed text."""
    parts = {text_fields.field_name(name) for name, _, _ in document.origin.fields} if document.origin else set()
    return {name: int(name in parts) for name in text_fields.field_names(document)}


# For one chunk: a field's length, whether it has the field, or the length that no weighted field holds.
_LENGTH = f"""
long rest = doc['length'].value, text = rest, found = 0, has = 0;
boolean whole = true;
for (long entry : doc['field_lengths']) {{
    long code = entry >> {CODE_SHIFT}, length = entry & {(1 << INDEXED_SHIFT) - 1};
    long counted = length * ((int) entry >>> {INDEXED_SHIFT});
    if (code == params.title || code == params.context) {{ text -= counted; }}
    if (code == params.text) {{ whole = false; }}
    if (params.weighted.contains((int) code)) {{ rest -= counted; }}
    if (code == params.field) {{ found = length; has = 1; }}
}}
if (whole && params.weighted.contains(params.text)) {{ rest -= text; }}
if (whole && params.field == params.text) {{ found = text; }}
return params.sum == 'rest' ? (rest > 0 ? rest : 0) : params.sum == 'has' ? has : found;
"""


class ClusterWeighted(WeightedView):
    def __init__(self, view: Chunks, searcher: Searcher, weights: FieldWeights) -> None:
        super().__init__(view, weights)
        require_format_2(searcher.publication, "weights on fields")
        self._searcher, self._publication, self._clauses = searcher, searcher.publication, searcher.publication.clauses
        self._dfs: Memo[str, int] = Memo(10_000)
        title_weight = view.settings.title_weight
        indexed = self._publication.manifest.text_fields | {"title": (title_weight, title_weight), "text": (1, 1)}
        times = {name: indexed.get(name, (0, 0)) for name, _ in weights}
        self._gaining = [name for name, weight in weights if weight > times[name][0] and name != "text"]
        self._dropped = [name for name, weight in weights if not weight and times[name][1]]
        # No weighted length is shorter than this share of the plain one.
        self._shrinking = min([1.0, *(weight / times[name][1] for name, weight in weights if times[name][1])])
        self.average_length = self._total_length() / self.size if self.size else 0.0

    def _total_length(self) -> float:
        names = [name for name, _ in self.weights]
        shared = {"weighted": list(map(field_code, names)), "context": field_code(_CONTEXT)}
        shared |= {name: field_code(name) for name in ("title", "text")}
        asked = [("rest", ""), *(("length", name) for name in names), *(("has", name) for name in names)]
        params = [shared | {"sum": what, "field": field_code(name)} for what, name in asked]
        sums = {str(at): {"sum": {"script": {"source": _LENGTH, "params": each}}} for at, each in enumerate(params)}
        [reply] = self._publication.search([{"query": self._searcher.eligible_and(), "size": 0, "aggs": sums}])
        rest, *totals = (int(reply["aggregations"][key]["value"]) for key in sums)
        held = [name for name, chunks in zip(names, totals[len(names) :], strict=True) if chunks]
        # Under a policy, the other fields may be those of excluded documents, and so are not named.
        others = (
            () if self._searcher.filters else self._publication.manifest.text_fields.keys() - set(names) - set(BUILT_IN)
        )
        check_fields(self.weights, {*held, *others})
        return float(weighted(rest, totals[: len(names)], self.weights))

    def dfs(self, terms: Sequence[str]) -> list[int]:
        return self._dfs.each(terms, self._counted_dfs)

    def _counted_dfs(self, terms: list[str]) -> list[int]:
        """Where a term is in a field of weight 0, only its counts tell whether any of it is left."""
        counting = [name for name, weight in self.weights if weight]
        certain, doubtful = [], []
        for term in terms:
            sure = self._clauses.in_fields(counting, term)
            lost = (
                self._clauses.weighted(term)
                if "text" in self._dropped
                else self._clauses.in_fields(self._dropped, term)
            )
            certain.append(
                {"bool": {"should": [sure, {"bool": {"filter": self._clauses.weighted(term), "must_not": lost}}]}}
            )
            doubtful.append({"bool": {"filter": lost, "must_not": sure}})
        dfs = self._searcher.counts(certain)
        for place, term in enumerate(terms if self._dropped else ()):
            body = {
                "query": self._searcher.eligible_and(doubtful[place]),
                **NUMBERS,
                "docvalue_fields": ["row", "fields"],
            }
            for hit in (hit for page in self._publication.pages(body) for hit in page):
                dfs[place] += bool(self._counted(layout.decode_row(hit.fields.row[0]), _counts(hit), [term])[0])
        return dfs

    def _counted(self, row: Row, counts: Counts, terms: Collection[str]) -> tuple[dict[str, float], float]:
        """A chunk's weighted tfs, where they are above 0, and its weighted length."""
        if "text" not in counts:
            lead = [counts.get(name, (0, {})) for name in ("title", _CONTEXT)]
            own = {term: tf - sum(times * tfs.get(term, 0) for times, tfs in lead) for term, tf in row.tfs.items()}
            counts["text"] = 1, own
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

        def widened(clause: Query, term: str, boost: float) -> Query:
            """No count gives a term more than k1 + 1 times its idf."""
            most = {
                "filter": self._clauses.in_fields(self._gaining, term),
                "boost": boost * (weighting.k1 + 1) / excess,
            }
            return {"dis_max": {"queries": [clause, {"constant_score": most}]}}

        plain = self._searcher.plan(weighting)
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
        return self._searcher.top_by(self._plan(weighting), self.dfs, asked, k, threads)

    def score(self, counts: TermCounts, weighting: Weighting, numbers: Integers) -> Floats:
        return self._searcher.scores_by(self._plan(weighting), self.dfs, counts, numbers)


def _counts(hit: Found) -> Counts:
    return _decode_counts(a2b_base64(hit.fields.fields[0] + "==")) if hit.fields.fields else {}
