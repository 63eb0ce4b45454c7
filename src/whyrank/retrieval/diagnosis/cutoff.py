"""Causes that lie in how far the hits were read, and in where the chunks were cut."""

from whyrank.retrieval.diagnosis.inquiry import Finding, Inquiry
from whyrank.text.words import count_words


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
