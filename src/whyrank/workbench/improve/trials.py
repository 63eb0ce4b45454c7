"""Measures candidates on the development cases, as `eval` would. No candidate is measured twice."""

import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from itertools import count
from typing import NamedTuple

from whyrank.caching import Memo
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.index.policy import Policy, Where
from whyrank.index.views.view import View
from whyrank.search.index import Index, bind, rebuilt, resources_of, view_of
from whyrank.search.models import without_training
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.pipeline import create_pipeline
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Stage
from whyrank.search.selection import DEFAULT_K, select
from whyrank.search.stages.fusion import FuseConfig
from whyrank.search.stages.linear import DEPTH, Features, Linear
from whyrank.search.stages.questions import Answer, PastQuestion
from whyrank.text.words import count_words
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.learning import OtherQuestions, answers_of, examples, fitted_weights
from whyrank.workbench.improve.selection import Ids, Objective, Values, groups_of
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.retriever import Retriever, Scope

_KEPT_INDEXES = 4
_KEPT_STAGES = 16
_COMPILED_FROM = 50_000  # Chunks times cases.
_PROBES = 5  # The questions by which a candidate's cost is told.


class Cost(NamedTuple):
    seconds: float  # For each query.
    words: float  # In each query's hits.


@dataclass(frozen=True, kw_only=True)
class _Made(StageConfig):
    """A stage that is created already."""

    made: Stage

    def create(self, view: View, resources: Resources) -> Stage:
        return self.made


def _load_kernels() -> None:
    """One build or one method's searches of a small index never repay that, but those of all the trials do."""
    from whyrank.scoring import kernel_cache

    for group, module in (("search", "search"), ("build", "invert")):
        if os.environ.get("WHYRANK_KERNELS") != "never" and kernel_cache.ready(group):
            import_module(f"whyrank.scoring.kernels.{module}")


class Trials:
    """`outside` holds a candidate that is a user's own retriever, with the way to measure it as it is."""

    def __init__(
        self, index: Index, objective: Objective, where: Where, outside: tuple[Candidate, Retriever] | None = None
    ) -> None:
        self.objective, self._index, self._where = objective, index, where
        self.outside = dict([outside] if outside else [])
        self.refused: dict[Candidate, str] = {}  # Why each one that cannot run here cannot.
        self._indexes: Memo[object, Index] = Memo(_KEPT_INDEXES)
        self._features: Memo[View, Features] = Memo(_KEPT_STAGES)
        self._questions: Memo[tuple[View, Ids], OtherQuestions] = Memo(_KEPT_STAGES)
        self._values: dict[tuple[Candidate, Ids | None], Values] = {}
        self.weights, self.cost, self._probes = cache(self._weights), cache(self._cost), count(1)
        view, groups = view_of(index, where), groups_of(objective.cases)
        by_id = {case.id: case for case in objective.cases}
        self._answers = cache(lambda case_id: answers_of(by_id[case_id], view, objective.rel))
        numbers = {group: number for number, group in enumerate(dict.fromkeys(groups.values()))}
        self._groups = {case.query: numbers[groups[case.id]] for case in objective.cases if not case.history}
        if view.size * len(objective.cases) >= _COMPILED_FROM:
            _load_kernels()

    def __len__(self) -> int:
        return len({candidate for candidate, _ in self._values})

    def index(self, candidate: Candidate) -> Index:
        return self._indexes.get(candidate.settings, lambda: rebuilt(self._index, **dict(candidate.settings)))

    def method(self, candidate: Candidate) -> Method:
        """Without its learned stages."""
        return bind(self.index(candidate), str(candidate.spec), self._where)

    def values(self, candidate: Candidate, training: Ids) -> Values:
        """On all the cases, having learned from those of `training`."""
        if (key := (candidate, training if candidate.learns else None)) not in self._values:
            (values,) = self.run(candidate, training).values.values()
            self._values[key] = {case.id: values.get(case.id, 0.0) for case in self.objective.cases}
        return self._values[key]

    def values_if_possible(self, candidate: Candidate, training: Ids) -> Values | None:
        try:
            return None if candidate in self.refused else self.values(candidate, training)
        except InputError as error:
            self.refused[candidate] = str(error)
            return None

    def run(self, candidate: Candidate, training: Ids, cases: Sequence[Case] | None = None) -> MeasuredRun:
        objective, retriever = self.objective, self.outside.get(candidate) or self._pipeline(candidate, training)
        cutoffs, label = replace(objective.cutoffs, options=candidate.options), str(candidate.spec)
        return MeasuredRun(retriever, cutoffs, cases or objective.cases, [objective.measure], objective.rel, label)

    def past_questions(self, training: Ids) -> tuple[PastQuestion, ...]:
        """A question that follows others, such as "and how much is that?", says nothing by itself."""
        return tuple(PastQuestion(case.query, tuple(its)) for case, its in self._labelled(training) if not case.history)

    def _labelled(self, ids: Ids) -> list[tuple[Case, dict[Answer, int]]]:
        cases = sorted(
            (case for case in self.objective.cases if case.id in ids), key=lambda case: (case.query, case.id)
        )
        return [(case, self._answers(case.id)) for case in cases]

    def _weights(self, candidate: Candidate, training: Ids) -> dict[str, float]:
        """Those of the linear ranker, for the hits of the stages before it."""
        before = replace(candidate.spec, stages=candidate.spec.stages[: candidate.last_place])
        first = self._learned(replace(candidate, spec=before, linear=False), training, self._where)
        return fitted_weights(examples(first, self._features_of(first.view), self._labelled(training)))

    def _features_of(self, view: View) -> Features:
        return self._features.get(view, partial(Features, view))

    def _pipeline(self, candidate: Candidate, training: Ids) -> Builtin:
        method_under: Callable[[Where], Method] = partial(self._learned, candidate, training)
        method = method_under(self._where)

        def narrow(policy: Policy) -> Scope:
            narrower = method_under((method.view.policy & policy).rules())
            return Scope(narrower.view, narrower)

        return Builtin(method, narrow)

    def _learned(self, candidate: Candidate, training: Ids, where: Where) -> Method:
        """It ranks as `candidate.whole` does, from stages in memory."""
        spec = (
            str(candidate.spec) if where == self._where else without_training(str(candidate.spec))
        )  # As it is served.
        method = bind(self.index(candidate), spec, where)
        if not candidate.learns:
            return method
        view, stages = method.view, list(method.stages)
        if candidate.linear:
            ranker = Linear(self._features_of(view), self.weights(candidate, training), DEPTH)
            stages.insert(candidate.last_place, _Made(name="linear", made=ranker))
        if candidate.questions:
            place = candidate.spec.stages.index(candidate.retriever)
            asked = self._questions.get(
                (view, training), lambda: OtherQuestions(view, self.past_questions(training), self._groups)
            )
            sides = ([stages[place]], [_Made(name="questions", made=asked)])
            stages[place] = FuseConfig(name="fuse", sides=sides, weights=candidate.weights)
        return Method(method.spec, create_pipeline(stages, view, resources_of(self._index), method.pipeline.inner))

    def _cost(self, candidate: Candidate, training: Ids) -> Cost:
        """The probes are spelt anew each time, so that no cache answers them. A user's retriever is not asked again."""
        cases = self.objective.cases[:: 1 + (len(self.objective.cases) - 1) // _PROBES]
        marks, method = (
            "" if self.outside else " " + "." * next(self._probes),
            self._pipeline(candidate, training).method,
        )
        k = self.objective.cutoffs.k or DEFAULT_K
        select(method, [case.asked for case in cases], k, candidate.options)  # Loading is no cost of a query.
        started = time.perf_counter()
        found = select(method, [Query.of(case.query + marks, case.history) for case in cases], k, candidate.options)
        seconds, chunks = (
            time.perf_counter() - started,
            [map(method.view.chunk, hits.numbers.tolist()) for hits in found],
        )
        return Cost(seconds / len(cases), statistics.fmean(sum(count_words(c.text) for c in its) for its in chunks))
