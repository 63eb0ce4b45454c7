"""What `improve` raises, and how it chooses among changes: step by step, and again without each fold of the cases."""

import hashlib
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Generic, NamedTuple, TypeVar

import numpy as np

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
    said = {case.id: [*(turn.content for turn in case.history if turn.role == "user"), case.query] for case in cases}
    texts = {case_id: " ".join(" ".join(turns).casefold().split()) for case_id, turns in said.items()}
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


def deal_folds(cases: Sequence[Case], values: Mapping[str, float] = {}) -> list[list[str]]:
    """Dealt by their `values` at the start, so that the misses spread over the folds, and then by a hash."""
    members: dict[bytes, list[str]] = {}
    for case_id, group in sorted(groups_of(cases).items()):
        members.setdefault(hashlib.sha256(group.encode(errors="replace")).digest(), []).append(case_id)
    if len(members) < 2:
        raise InputError("`improve` needs at least two answerable questions, and dozens to tell a gain from chance.")
    groups = sorted((members[key] for key in sorted(members)), key=lambda ids: round(values.get(ids[0], 0.0), 1))
    return [[case_id for group in groups[fold::FOLDS] for case_id in group] for fold in range(min(FOLDS, len(groups)))]


S = TypeVar("S", bound=Hashable)  # A candidate.
Ids = frozenset[str]
Values = Mapping[str, float]  # By case id.
Measure = Callable[[S, Ids], Values | None]  # On every case, having learned from these alone. None if it cannot run.

SURE = 0.7  # The chance of a gain from which a change is made.
LEAST_GAIN = 0.002
_TO_REFUTE = 20  # Fewer cases could refute nothing, so they must gain.
_EFFECTS = np.linspace(-0.995, 0.995, 200)
_SHUFFLES, _SHUFFLED_CASES, _BY_CHANCE = 2000, 100, 0.01


class Prior(NamedTuple):
    """How a remedy's effect varies over collections.

    An effect is the mean change in a case's value, over the root of its mean square: 1 if every case gains alike.
    """

    mean: float
    spread: float


class Bet(NamedTuple):
    gain: float  # To expect on other cases.
    chance: float  # That it is above 0.


def bet(changes: Sequence[float], prior: Prior) -> Bet:
    """Bayes' rule. The prior has heavy tails (Student's t, with 3 degrees of freedom), so that cases can overrule it.

    >>> three_fixed = [1.0] * 3 + [0.0] * 32
    >>> bet(three_fixed, Prior(0.05, 0.1)).chance > SURE > bet(three_fixed, Prior(-0.1, 0.05)).chance
    True
    >>> bet([1.0] * 10, Prior(-0.1, 0.05)).chance > SURE
    True
    """
    size = math.sqrt(statistics.fmean(change**2 for change in changes))
    if size <= TIE:
        return Bet(0.0, 0.0)
    seen = statistics.fmean(changes) / size
    # Of each effect: the log likelihood of normal changes with that mean and a mean square of 1, then the prior.
    squares, variance = 1 - 2 * _EFFECTS * seen + _EFFECTS**2, 1 - _EFFECTS**2
    logs = -len(changes) / 2 * (np.log(variance) + squares / variance)
    logs -= 2 * np.log1p(((_EFFECTS - prior.mean) / prior.spread) ** 2 / 3)
    weights = np.exp(logs - logs.max())
    return Bet(size * float(np.average(_EFFECTS, weights=weights)), float(np.average(_EFFECTS > 0, weights=weights)))


class Offer(NamedTuple, Generic[S]):
    remedy: str
    candidate: S
    prior: Prior


Step = Callable[[S, Ids], Sequence[Offer[S]]]  # Rival changes, proposed from these cases alone. At most one is taken.


class Tried(NamedTuple, Generic[S]):
    """The best that one remedy proposed, on all the cases."""

    remedy: str
    before: S
    after: S
    taken: bool
    prior: Prior


@dataclass(frozen=True)
class Choice(Generic[S]):
    best: S  # Chosen on all the cases.
    by_fold: list[S]  # Chosen without each fold.
    tried: list[Tried[S]]
    before: Values  # Under the start.
    fitted: Values  # Under `best`, on the cases that chose it: too hopeful.
    held_out: Values
    gain: Comparison  # Of the held-out values over the start's.
    finished: bool

    @property
    def holds_up(self) -> bool:
        """Whether it gains on the cases set aside. Remedies that usually help need only not be refuted by those."""
        priors = [each.prior for each in self.tried if each.taken]
        if not priors or self.gain.difference > TIE:
            return bool(priors)
        changes = [self.held_out[case_id] - before for case_id, before in self.before.items()]
        refuted = self.gain.difference < -statistics.stdev(changes) / math.sqrt(len(changes))
        gains = math.fsum(self.fitted.values()) > math.fsum(self.before.values()) + TIE
        return gains and not refuted and len(changes) >= _TO_REFUTE and all(prior.mean > 0 for prior in priors)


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
    return Choice(best, others, tried, before, fitted, after, compare(before, [after])[0], finished)


def _take(step: Step[S], setup: S, ids: Ids, measure: Measure[S]) -> tuple[S, list[Tried[S]]]:
    """A tie goes to the earlier offer."""
    before, best = measure(setup, ids) or {}, dict[str, tuple[bool, float, S, Prior]]()
    for remedy, offered, prior in step(setup, ids):
        if offered != setup and (after := measure(offered, ids)) is not None:
            changes = [after[case_id] - before[case_id] for case_id in sorted(ids)]
            gain, chance = bet(changes, prior)
            holds = gain >= LEAST_GAIN and chance >= SURE
            if remedy not in best or (holds, gain - TIE) > best[remedy][:2]:
                best[remedy] = holds, gain, offered, prior
    sound = [(gain, offered) for holds, gain, offered, _ in best.values() if holds]
    chosen = max(sound, key=lambda each: each[0])[1] if sound else setup
    return chosen, [Tried(name, setup, new, new == chosen, prior) for name, (_, _, new, prior) in best.items()]


def beat_chance(cases: Sequence[Case], doc_ids: Sequence[Sequence[str]]) -> bool:
    """Whether the labels fit each question's own hits better than those of other questions, by a permutation test.

    With labels that do not, such as those of another export, any gain is noise.
    """
    step = 1 + (len(cases) - 1) // _SHUFFLED_CASES
    relevant = [{doc_id for doc_id, grade in (case.relevant or {}).items() if grade > 0} for case in cases[::step]]
    ranks = [{doc_id: 1 / rank for rank, doc_id in enumerate(dict.fromkeys(its), 1)} for its in doc_ids[::step]]
    fit = np.array([[max((own[d] for d in wanted & own.keys()), default=0.0) for wanted in relevant] for own in ranks])
    rows = np.arange(len(fit))
    shuffled = fit[rows, np.random.default_rng(0).permuted(np.tile(rows, (_SHUFFLES, 1)), axis=1)].sum(axis=1)
    return bool(np.mean(shuffled >= fit.trace() - 1e-9) <= _BY_CHANCE)


def cases_to_settle(changes: Sequence[float]) -> int:
    """How many cases like these, which gain, would show that gain four times in five, at p < 0.05.

    >>> cases_to_settle([0.0, 0.0, 0.0, 1.0])  # (2.8 × 0.5 / 0.25)²
    32
    """
    differing = sum(abs(change) > TIE for change in changes) / len(changes)
    return math.ceil(
        max((2.8 * statistics.stdev(changes) / statistics.fmean(changes)) ** 2, cases_needed() / differing)
    )
