"""What a search for better settings raises, and the folds by which it is cross-validated."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.text.analyzers import load_analyzer, recipe_for
from whyrank.workbench.retrievers.retriever import Cutoffs

_BUDGET_WORDS = 500


@dataclass(frozen=True)
class Objective:
    cases: Sequence[Case]
    measure: str
    cutoffs: Cutoffs
    rel: int = 1


def choose_objective(cases: Sequence[Case], names: Sequence[str], asked: Cutoffs, rel: int) -> Objective:
    """A measure over chunks always has a budget: by count alone, the largest chunks would win."""
    if any(case.split == "test" for case in cases):
        raise InputError("These are test cases, which never take part in tuning. Give development cases.")
    cases = [case for case in cases if case.answerable]
    with_spans = [case for case in cases if case.spans]
    names = names or ["SpanRecall" if with_spans and 2 * len(with_spans) >= len(cases) else "nDCG@k"]
    measures = [Cutoffs(asked.k).measure(name, rel) for name in names]
    measure = next((measure for measure in measures if measure.family.higher_is_better), None)
    if measure is None:
        raise InputError("The fewest words come from returning nothing. Limit them with --budget instead.")
    if not measure.family.over_chunks:
        return Objective(cases, measure.name, replace(asked, k=None) if asked.budget else asked, rel)
    if not with_spans:
        raise InputError(f"{measure.name} needs cases with spans. Mark some with `whyrank label`, or use nDCG@10.")
    budgeted = replace(asked.options, budget=asked.budget or _BUDGET_WORDS)
    return Objective(with_spans, measure.name, replace(asked, k=None, options=budgeted), rel)


# Deals cases into folds for cross-validation. Near copies share a fold, or learning would only seem to work.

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
