"""What `improve` raises, and how it chooses among changes: step by step, and again without each fold of the cases."""

import hashlib
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Generic, NamedTuple, TypeVar

from whyrank import progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.significance import TIE, Comparison, cases_needed, compare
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


# Chooses among proposed changes, one step at a time, and repeats the whole choice without each fold of the cases.
# Each held-out case is then measured under what was chosen, and learned, without it. That is the gain to expect.

S = TypeVar("S", bound=Hashable)  # A setup.
Ids = frozenset[str]
Values = Mapping[str, float]  # By case id.
Measure = Callable[[S, Ids], Values | None]  # On every case, having learned from these alone. None if it cannot run.


class Step(NamedTuple, Generic[S]):
    """Rival changes, of which at most one is taken."""

    propose: Callable[[S, Ids], Sequence[tuple[str, S]]]  # From a setup and these cases alone: each with its remedy.
    errors: float = 0.0  # How many standard errors above 0 its gain must be.
    least: float = TIE


class Tried(NamedTuple, Generic[S]):
    """The best that one remedy proposed, on all the cases."""

    remedy: str
    before: S
    after: S
    taken: bool


@dataclass(frozen=True)
class Choice(Generic[S]):
    best: S  # Chosen on all the cases.
    tried: list[Tried[S]]
    before: Values  # Under the start.
    fitted: Values  # Under `best`, on the cases that chose it: too hopeful.
    held_out: Values
    gain: Comparison  # Of the held-out values over the start's.
    folds: int
    agreeing_folds: int  # Those that chose `best` too.
    finished: bool


class _Stopped(Exception):
    pass


def choose(
    start: S, steps: Sequence[Step[S]], folds: Sequence[Sequence[str]], measure: Measure[S], stop: Callable[[], bool]
) -> Choice[S]:
    """The choices for all the folds move in step. So one that `stop` cuts short is still cross-validated."""
    everyone = frozenset(case_id for fold in folds for case_id in fold)
    choosers = [everyone, *(everyone.difference(fold) for fold in folds)]
    setups, tried, finished = [start] * len(choosers), list[Tried[S]](), True

    def measure_in_time(setup: S, ids: Ids) -> Values | None:
        if stop():
            raise _Stopped
        return measure(setup, ids)

    with progress.task("Trying remedies", len(steps)) as advance:
        for step in steps:
            try:
                taken = [_take(step, setup, ids, measure_in_time) for setup, ids in zip(setups, choosers, strict=True)]
            except _Stopped:
                finished = False
                break
            setups, tried = [setup for setup, _ in taken], tried + taken[0][1]
            advance(1)

    def held_out(chosen: Sequence[S]) -> Values:
        runs = zip(chosen, choosers[1:], folds, strict=True)
        return {case_id: (measure(setup, ids) or {})[case_id] for setup, ids, fold in runs for case_id in fold}

    (best, *others), before = setups, held_out([start] * len(folds))
    fitted, after = measure(best, everyone) or {}, held_out(others)
    return Choice(
        best, tried, before, fitted, after, compare(before, [after])[0], len(folds), others.count(best), finished
    )


def _take(step: Step[S], setup: S, ids: Ids, measure: Measure[S]) -> tuple[S, list[Tried[S]]]:
    """A tie goes to the earlier proposal, and nothing changes without a gain."""
    before, leaders = measure(setup, ids) or {}, dict[str, tuple[float, bool, S]]()
    for remedy, proposed in step.propose(setup, ids):
        if proposed != setup and (after := measure(proposed, ids)) is not None:
            changes = [after[case_id] - before[case_id] for case_id in sorted(ids)]
            gain = statistics.fmean(changes)
            if remedy not in leaders or gain > leaders[remedy][0] + TIE:
                leaders[remedy] = (
                    gain,
                    gain >= max(step.least, step.errors * standard_error(changes)) - TIE / 2,
                    proposed,
                )
    sound = [(gain, proposed) for gain, holds, proposed in leaders.values() if holds]
    chosen = max(sound, key=lambda each: each[0])[1] if sound else setup
    return chosen, [Tried(remedy, setup, proposed, proposed == chosen) for remedy, (_, _, proposed) in leaders.items()]


def standard_error(changes: Sequence[float]) -> float:
    """
    >>> standard_error([0.0, 2.0])
    1.0
    """
    return statistics.stdev(changes) / math.sqrt(len(changes)) if len(changes) > 1 else 0.0


def cases_to_settle(changes: Sequence[float]) -> int | None:
    """How many cases like these would show their mean gain four times in five, at p < 0.05. None without a gain.

    >>> cases_to_settle([0.0, 0.0, 0.0, 1.0])  # (2.8 × 0.5 / 0.25)²
    32
    """
    gain = statistics.fmean(changes)
    if gain <= TIE:
        return None
    differing = sum(abs(change) > TIE for change in changes) / len(changes)
    return math.ceil(max((2.8 * standard_error(changes) / gain) ** 2 * len(changes), cases_needed() / differing))
