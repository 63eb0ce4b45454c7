"""Two explained passages side by side: which parts of their scores make the gap between them."""

import math
from collections import defaultdict

from whyrank.model import Explanation, Gap, TermGap

_NAMED_TERMS = 3


def gap_between(one: Explanation, other: Explanation) -> Gap:
    scores: defaultdict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
    tfs: defaultdict[str, list[float]] = defaultdict(lambda: [0, 0])
    for side, explanation in enumerate([one, other]):
        for part in explanation.terms:
            scores[part.term][side] += part.score
            tfs[part.term][side] = part.tf
    terms = [TermGap(term, own, its, own - its, tfs[term][0], tfs[term][1]) for term, (own, its) in scores.items()]
    terms.sort(key=lambda term: -abs(term.gap))
    return Gap(one.score - other.score, tuple(terms), _summary(one, other, terms))


def _summary(one: Explanation, other: Explanation, terms: list[TermGap]) -> str:
    if one.id == other.id:
        return "These are one and the same passage. Name two that differ."
    if one.score == other.score:
        return "They have the same score, and a tie goes to the lower id."
    leader, trailer = (one, other) if one.score > other.score else (other, one)
    sign = math.copysign(1, one.score - other.score)
    ahead = [_reason(term, sign, leader, trailer) for term in terms if term.gap * sign > 0][:_NAMED_TERMS]
    behind = [f"{term.term} ({abs(term.gap):.4f})" for term in terms if term.gap * sign < 0][:_NAMED_TERMS]
    summary = f"{leader.id} leads by {leader.score - trailer.score:.4f}, through {'; '.join(ahead)}."
    return summary + (f" {trailer.id} does better on {', '.join(behind)}." if behind else "")


def _reason(term: TermGap, sign: float, leader: Explanation, trailer: Explanation) -> str:
    more, fewer = (term.tf, term.other_tf) if sign > 0 else (term.other_tf, term.tf)
    lengths = leader.statistics.get("length", 0), trailer.statistics.get("length", 0)
    if more and not fewer:
        why = f", which {trailer.id} lacks"
    elif more > fewer:
        why = f", which it holds {more:g} times against {fewer:g}"
    else:
        why = (
            f", as it is shorter: {lengths[0]:.4g} against {lengths[1]:.4g}" if more and lengths[0] < lengths[1] else ""
        )
    return f"{term.term} (+{abs(term.gap):.4f}){why}"
