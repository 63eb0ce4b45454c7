"""The causes of a miss, and the one function that decides among them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from whyrank.retrieval.diagnosis import approximation, cutoff, placing, source
from whyrank.retrieval.diagnosis.inquiry import Finding, Inquiry


class Check(NamedTuple):
    holds: Callable[[Inquiry], Finding | None]
    summary: str


# The first that holds is the cause.
CHECKS = {
    "missing_source": Check(source.missing, "No document has that id."),
    "stale_source": Check(source.stale, "Its text no longer holds the quote, or it is superseded."),
    "ineligible": Check(source.ineligible, "The policy excludes it."),
    "perception": Check(source.misperceived_picture, "A picture was described wrongly."),
    "budget_loss": Check(cutoff.budget_loss, "It was within k, but the word budget cut it."),
    "split_span": Check(cutoff.split_span, "Only part of the span was returned."),
    "filtered_by_query": Check(placing.filtered, "A phrase or condition of the query excludes it."),
    "approximation": Check(approximation.missed, "Exact search would have returned it."),
    "demoted": Check(placing.demoted, "It was within k until a later stage."),
    "lexical_mismatch": Check(placing.mismatch, "The required text shares no term with the query."),
    "beyond_depth": Check(placing.beyond_depth, "The retriever ranked it too low to reach the reranker."),
    "outranked": Check(placing.outranked, "Other hits took the first k places."),
    "not_returned": Check(placing.not_returned, "The retriever left it out."),
}
CAUSES = {name: check.summary for name, check in CHECKS.items()}


class Cause(NamedTuple):
    name: str
    evidence: str
    facts: dict[str, Any]


def diagnose(inquiry: Inquiry) -> Cause:
    """Why something that was wanted is not among the hits that were returned."""
    findings = ((name, check.holds(inquiry)) for name, check in CHECKS.items())
    return next(Cause(name, found.evidence, dict(found.facts)) for name, found in findings if found)
