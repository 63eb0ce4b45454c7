"""Deals cases into folds for cross-validation. Near copies share a fold, or learning would only seem to work."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.text.analyzers import load_analyzer, recipe_for

FOLDS = 5
_ALIKE = 0.7  # The share of their words that two questions with one answer have in common.


def groups_of(cases: Sequence[Case]) -> dict[str, str]:
    """For each case's id, a name that it shares with its repeats and near copies. The cases' order has no say."""
    tokens = load_analyzer(recipe_for("plain")).tokens
    texts = {case.id: " ".join(case.query.casefold().split()) for case in cases}
    words, leaders = {text: set(tokens(text)) for text in texts.values()}, {text: text for text in texts.values()}

    def leader(text: str) -> str:
        while leaders[text] != text:
            text = leaders[text] = leaders[leaders[text]]
        return text

    by_answer = defaultdict[str, set[str]](set)
    for case in cases:
        for doc_id in (doc_id for doc_id, grade in (case.relevant or {}).items() if grade > 0):
            by_answer[doc_id].add(texts[case.id])
    for one, other in (pair for asked in by_answer.values() for pair in combinations(asked, 2)):
        if len(words[one] & words[other]) >= _ALIKE * max(1, len(words[one] | words[other])):
            first, second = sorted([leader(one), leader(other)])
            leaders[second] = first
    return {case_id: leader(text) for case_id, text in texts.items()}


def deal_folds(cases: Sequence[Case]) -> list[list[str]]:
    """Dealt by a hash of the question, so that the file's order does not count."""
    members: dict[bytes, list[str]] = {}
    for case_id, group in sorted(groups_of(cases).items()):
        members.setdefault(hashlib.sha256(group.encode(errors="replace")).digest(), []).append(case_id)
    if len(members) < 2:
        raise InputError("Tuning needs at least two answerable questions, and dozens to tell a gain from chance.")
    groups = [members[key] for key in sorted(members)]
    return [[case_id for group in groups[fold::FOLDS] for case_id in group] for fold in range(min(FOLDS, len(groups)))]
