"""The causes of a miss, and the one function that decides among them."""

from collections.abc import Callable
from typing import Any, NamedTuple

from whyrank.search.diagnosis import document_causes, stage_causes
from whyrank.search.diagnosis.inquiry import Finding, Inquiry
from whyrank.text.words import count_words

# The check for a miss that is only due to approximate search.


def missed(inquiry: Inquiry) -> Finding | None:
    outcome = inquiry.outcome
    if outcome.method is None or not inquiry.numbers or (exact := outcome.method.exact) is None:
        return None
    for rank, number in enumerate(exact.rank([outcome.query], outcome.k)[0].numbers.tolist(), 1):
        if number in inquiry.numbers:
            evidence = f"Approximate search passed it over. With search=exact it has rank {rank}."
            return Finding(evidence, {"exact_rank": rank})
    return None


# Causes that lie in how far the hits were read, and in where the chunks were cut.


def budget_loss(inquiry: Inquiry) -> Finding | None:
    outcome = inquiry.outcome
    if not outcome.budget or inquiry.covered(outcome.k) <= inquiry.covered(outcome.listed):
        return None
    rank = 1 + next(place for place in inquiry.touching(outcome.k) if place >= outcome.listed)
    words = sum(count_words(hit.text) for hit in outcome.retrieved.passages(rank))
    evidence = f"It came at rank {rank}; reading that far takes {words} words, and the budget is {outcome.budget}."
    return Finding(evidence, {"rank": rank, "words": words, "budget": outcome.budget})


def split_span(inquiry: Inquiry) -> Finding | None:
    outcome, wanted = inquiry.outcome, inquiry.wanted
    if not (wanted.coverage and inquiry.covered(outcome.listed)):
        return None
    held = [[hit.start, hit.end] for hit in map(outcome.retrieved.passage, inquiry.touching(outcome.listed))]
    (start, end), shown = wanted.places[0], ", ".join(f"{first}–{last}" for first, last in held)
    evidence = f"The span runs over characters {start}–{end}; the hits hold only {shown}."
    return Finding(evidence, {"span": [start, end], "held": held})


class Check(NamedTuple):
    holds: Callable[[Inquiry], Finding | None]
    summary: str


# The first that holds is the cause.
CHECKS = {
    "missing_source": Check(document_causes.missing, "No document has that id."),
    "stale_source": Check(document_causes.stale, "Its text no longer holds the quote, or it is superseded."),
    "ineligible": Check(document_causes.ineligible, "The policy excludes it."),
    "perception": Check(document_causes.misperceived_picture, "A picture was described wrongly."),
    "budget_loss": Check(budget_loss, "It was within k, but the word budget cut it."),
    "split_span": Check(split_span, "Only part of the span was returned."),
    "filtered_by_query": Check(stage_causes.filtered, "A phrase or condition of the query excludes it."),
    "approximation": Check(missed, "Exact search would have returned it."),
    "demoted": Check(stage_causes.demoted, "It was within k until a later stage."),
    "lexical_mismatch": Check(stage_causes.mismatch, "The required text shares no term with the query."),
    "beyond_depth": Check(stage_causes.beyond_depth, "The retriever ranked it too low to reach the reranker."),
    "outranked": Check(stage_causes.outranked, "Other hits took the first k places."),
    "not_returned": Check(stage_causes.not_returned, "The retriever left it out."),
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
