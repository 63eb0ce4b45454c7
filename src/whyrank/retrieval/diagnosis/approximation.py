"""The check for a miss that is only due to approximate search."""

from whyrank.retrieval.diagnosis.inquiry import Finding, Inquiry


def missed(inquiry: Inquiry) -> Finding | None:
    outcome = inquiry.outcome
    if outcome.method is None or not inquiry.numbers or (exact := outcome.method.exact) is None:
        return None
    for rank, number in enumerate(exact.rank([outcome.query], outcome.k)[0].numbers.tolist(), 1):
        if number in inquiry.numbers:
            evidence = f"Approximate search passed it over. With search=exact it has rank {rank}."
            return Finding(evidence, {"exact_rank": rank})
    return None
