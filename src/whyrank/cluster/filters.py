"""Policies and a query's conditions, as filters that the cluster applies."""

from collections.abc import Collection, Iterable
from itertools import groupby
from typing import Any

from whyrank import limits
from whyrank.cluster import layout
from whyrank.cluster.client import hits_of
from whyrank.cluster.layout import STRIDE, Query, too_varied
from whyrank.cluster.publication import NUMBERS, Publication
from whyrank.errors import InputError
from whyrank.index.policy import Condition, Policy
from whyrank.index.policy.conditions import Verdict, members
from whyrank.index.policy.fields import DOC_ID, PATH, Field, Fields, folded
from whyrank.scoring import conditions
from whyrank.scoring.conditions import AnyTerm, Clause

MAX_CONDITIONS = 100  # Of a policy, each alternative counted.
MAX_TERMS = 2 * limits.CLUSTER_FIELD_VALUES  # Codes, ids or terms in one filter.
_RANGES = 3  # For one condition.
# Lucene counts a range, or a set of codes, twice: once for the index and once for the doc values.
CLAUSES_PER_CONDITION = 2 * (_RANGES + 1)
CLAUSES_PER_DEMAND = 2  # A phrase, or a choice of terms.


CHUNKS = {"exists": {"field": "length"}}  # Only a chunk's record has a length.


class PublishedFields(Fields):
    """Applies policies to a published version. The local `Condition` judges each distinct value of a field, and the
    cluster only filters by the codes of those that passed, so a policy means the same everywhere."""

    def __init__(self, publication: Publication) -> None:
        self._publication, self._manifest = publication, publication.manifest
        self.names = {name for entry in self._manifest.fields for name in entry.names}

    def spellings(self, field: Field, texts: Collection[str]) -> set[str]:
        scalars = (member for value in self._listed(field)[1] for member in members(value))
        return {each.strip() for each in scalars if isinstance(each, str) and folded(each) in texts}

    def files(self) -> set[str]:
        if self._manifest.files is None:
            return set()
        return set(self._listed(Field(PATH, PATH))[1]) - {None}

    def holds(self, doc_id: str) -> bool:
        return self._publication.sources([doc_id])[0] is not None

    def names_under(self, policy: Policy) -> Collection[str]:
        """Of the documents that a resolved policy admits. A field whose values are not listed is left out."""
        if not policy:
            return self.names
        filters, listed = self.filters(policy), [entry for entry in self._manifest.fields if entry.first_code]
        having = ({"range": {"codes": {"gte": e.first_code, "lt": (e.first_code or 0) + STRIDE}}} for e in listed)
        firsts = self._firsts([*filters, each] for each in having)
        return {name for chunk in self._publication.chunks(firsts) for name in chunk.document.metadata}

    def filters(self, policy: Policy) -> list[Query]:
        """For a resolved policy. It complains of values that cannot be compared as `Policy.admits` does."""
        if len(policy.tests) > MAX_CONDITIONS:
            raise InputError(
                f"A cluster serves a policy of {MAX_CONDITIONS} rules at most, or alternatives. Use fewer."
            )
        judged = [list(map(self._judged, rule.alternatives)) for rule in policy.conditions]
        filters = [_any_of(each[Verdict.PASSES] for each in rule) for rule in judged]
        unrefused = [_any_of(query for each in rule for query in each.values()) for rule in judged]
        doubts = (
            [*unrefused, each[verdict], {"bool": {"must_not": passed}}]
            for verdict in (Verdict.AMBIGUOUS, Verdict.UNLIKE)
            for rule, passed in zip(judged, filters, strict=True)
            for each in rule
            if verdict in each
        )
        for chunk in self._publication.chunks(self._firsts(doubts)):
            policy.admits(chunk.document)
        return filters

    def _firsts(self, searches: Iterable[list[Query]]) -> list[int]:
        """The first chunk of each search that finds one."""
        bodies = [{"query": {"bool": {"filter": [CHUNKS, *filters]}}, **NUMBERS, "size": 1} for filters in searches]
        return [hit.sort[0] for reply in self._publication.search(bodies) for hit in hits_of(reply)]

    def _judged(self, condition: Condition) -> dict[Verdict, Query]:
        """The query for the chunks that pass, and for those of each doubtful verdict that occurs."""
        assert condition.meaning, "The policy was not resolved."
        if condition.builtin:
            require_format_2(self._publication, f"a rule on {condition.builtin}")
        if condition.builtin == DOC_ID:
            if len(condition.values) > MAX_TERMS:
                raise InputError(f"A cluster serves a rule of {MAX_TERMS:,} ids at most. Tag the documents instead.")
            owned = {"terms": {"owner": list(map(layout.owner, condition.values))}}
            return {Verdict.PASSES: owned if condition.operator == "=" else {"bool": {"must_not": owned}}}
        first_code, values = self._listed(condition.meaning)
        verdicts = list(map(condition.verdict, values))
        occurring = {Verdict.PASSES, *verdicts} - {Verdict.FAILS}
        return {one: code_filter(first_code, (verdict == one for verdict in verdicts)) for one in sorted(occurring)}

    def _listed(self, field: Field) -> tuple[int, list[Any]]:
        """A field's first code, and the value that each code stands for."""
        manifest = self._manifest
        place = next((at for at, entry in enumerate(manifest.fields) if field.is_named(entry.names[0])), None)
        entry = manifest.files if field.builtin else None if place is None else manifest.fields[place]
        if entry is None:
            return 0, []
        if entry.first_code is None:
            raise InputError(too_varied(field.name))
        if field.builtin:
            return entry.first_code, [fields.get(field.builtin) for fields in self._publication.file_values()]
        return entry.first_code, list(map(field.value_in, self._publication.field_values(place)))


def code_filter(first_code: int, chosen: Iterable[bool]) -> Query:
    """The query for the chunks that have one of the chosen values.

    >>> code_filter(10, [True, False, True, True])["bool"]["should"]
    [{'terms': {'codes': [10]}}, {'range': {'codes': {'gte': 12, 'lte': 13}}}]
    """
    verdicts = enumerate(chosen, first_code)
    runs = [[code for code, _ in run] for passed, run in groupby(verdicts, lambda verdict: verdict[1]) if passed]
    runs.sort(key=len, reverse=True)
    ranges = [{"range": {"codes": {"gte": run[0], "lte": run[-1]}}} for run in runs[:_RANGES] if len(run) > 1]
    singles = {"terms": {"codes": [code for run in runs[len(ranges) :] for code in run]}}
    return {"bool": {"should": [singles, *ranges], "minimum_should_match": 1}}


def _any_of(filters: Iterable[Query]) -> Query:
    return {"bool": {"should": list(filters), "minimum_should_match": 1}}


def condition_filter(condition: conditions.Condition, publication: Publication) -> dict[str, Any]:
    if condition:
        require_format_2(publication, "phrases, required words or excluded words")

    def meeting(clause: Clause) -> Query:
        if isinstance(clause, AnyTerm):
            return publication.clauses.any_of(clause.terms)
        return {"match_phrase": {"words": " ".join(map(layout.token, clause.tokens))}}

    return {
        "bool": {"filter": list(map(meeting, condition.required)), "must_not": list(map(meeting, condition.excluded))}
    }


def require_format_2(publication: Publication, what: str) -> None:
    if publication.manifest.format < 2:
        raise InputError(f"This index was published by an older whyrank, and cannot serve {what}. Publish it again.")
