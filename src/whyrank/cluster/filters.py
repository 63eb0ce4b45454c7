"""Policies and a query's conditions, as filters that the cluster applies."""

from typing import Any

from whyrank import limits
from whyrank.cluster import layout
from whyrank.cluster.fields import code_filter, too_varied
from whyrank.cluster.publication import Publication
from whyrank.errors import InputError
from whyrank.index.policy import Condition, Policy
from whyrank.index.policy.fields import DOC_ID
from whyrank.scoring import conditions
from whyrank.scoring.conditions import AnyTerm, Clause

MAX_CONDITIONS = 100  # Of a policy, each alternative counted.
MAX_TERMS = 2 * limits.CLUSTER_FIELD_VALUES  # Codes, ids or terms in one filter.
CLAUSES_PER_DEMAND = 2  # A phrase, or a choice of terms.


def policy_filters(policy: Policy, publication: Publication) -> list[dict[str, Any]]:
    """For a policy whose fields are resolved."""
    if sum(len(rule.alternatives) for rule in policy.conditions) > MAX_CONDITIONS:
        raise InputError(f"A cluster serves a policy of {MAX_CONDITIONS} rules at most, or alternatives. Use fewer.")
    choices = ([_passing(condition, publication) for condition in rule.alternatives] for rule in policy.conditions)
    return [{"bool": {"should": choice, "minimum_should_match": 1}} for choice in choices]


def _passing(condition: Condition, publication: Publication) -> dict[str, Any]:
    manifest = publication.manifest
    if condition.builtin:
        require_format_2(publication, f"a rule on {condition.builtin}")
    if condition.builtin == DOC_ID:
        if len(condition.values) > MAX_TERMS:
            raise InputError(f"A cluster serves a rule of {MAX_TERMS:,} ids at most. Tag the documents instead.")
        owned = {"terms": {"owner": list(map(layout.owner, condition.values))}}
        return owned if condition.operator == "=" else {"bool": {"must_not": owned}}
    if condition.builtin:
        if manifest.files is None or manifest.files.first_code is None:
            raise InputError(too_varied(condition.field))
        return code_filter(condition, manifest.files.first_code, publication.file_values)
    place, entry = next(
        (place, entry) for place, entry in enumerate(manifest.fields) if condition.names(entry.names[0])
    )
    if entry.first_code is None:
        raise InputError(too_varied(condition.field))
    return code_filter(condition, entry.first_code, publication.field_values(place))


def condition_filter(condition: conditions.Condition, publication: Publication) -> dict[str, Any]:
    if condition:
        require_format_2(publication, "phrases, required words or excluded words")
    required, excluded = (list(map(_meeting, clauses)) for clauses in (condition.required, condition.excluded))
    return {"bool": {"filter": required, "must_not": excluded}}


def _meeting(clause: Clause) -> dict[str, Any]:
    if isinstance(clause, AnyTerm):
        return {"terms": {"terms": clause.terms}}
    return {"match_phrase": {"words": layout.spaced(clause.tokens)}}


def require_format_2(publication: Publication, what: str) -> None:
    if publication.manifest.format < 2:
        raise InputError(f"This index was published by an older whyrank, and cannot serve {what}. Publish it again.")
