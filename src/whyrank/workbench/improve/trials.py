"""Measures setups on the development cases, as `eval` would. Indexes, rankings and features are reused between them."""

import os
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib import import_module
from typing import NamedTuple

import numpy as np

from whyrank.caching import Memo
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.index.policy import Policy, Where
from whyrank.index.views.view import View
from whyrank.scoring.arrays import AllScores, Floats, Scored
from whyrank.search.index import Index, bind, rebuilt, resources_of, view_of
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.pipeline import Pipeline, create_pipeline
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.registry import STAGES
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Stage
from whyrank.search.stages.fusion import FuseConfig, Fusion
from whyrank.search.stages.linear import DEPTH, Features, Linear
from whyrank.search.stages.questions import PastQuestion
from whyrank.text.words import count_words
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.learning import OtherQuestions, examples, fitted_weights, past_questions
from whyrank.workbench.improve.selection import Ids, Objective, Values, groups_of
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.retriever import Scope

_KEPT_INDEXES = 4
_KEPT_METHODS = 8
_KEPT_SCORES = 30_000_000  # For each method.
_COMPILED_FROM = 50_000  # Chunks times cases.
_COUNTED_CASES = 50  # Whose words are counted.


class Trial(NamedTuple):
    values: Values
    seconds: float  # For each query.
    words: float  # In each query's hits.
    weights: dict[str, float]  # Of the linear ranker, if there is one.


@dataclass(frozen=True, kw_only=True)
class _Made(StageConfig):
    """A stage that is created already."""

    part: Stage

    def create(self, view: View, resources: Resources) -> Stage:
        return self.part


class _RememberedPipeline(Pipeline):
    """What lies beneath the learned stages gives the same scores for every fold."""

    def __init__(self, parts: Sequence[Stage]) -> None:
        super().__init__(parts)
        self._all: Memo[Query, AllScores] = Memo(max(1, _KEPT_SCORES // max(1, self.view.size)))
        self._tops: Memo[tuple[Query, int], Scored] = Memo(_KEPT_SCORES // 1000)

    def rank(self, queries: Sequence[Query], k: int, threads: int = 1) -> list[Scored]:
        return self._tops.each(
            [(query, k) for query in queries], lambda new: Pipeline.rank(self, [key[0] for key in new], k)
        )

    def all_scores(self, queries: Sequence[Query]) -> Iterator[AllScores]:
        return iter(self._all.each(queries, super().all_scores))


class _RememberedFeatures(Features):
    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._rows: dict[tuple[str, int], Floats] = {}

    def of_chunks(self, query: Query, hits: Scored) -> Floats:
        keys = [(query.text, number) for number in hits.numbers.tolist()]
        if new := [place for place, key in enumerate(keys) if key not in self._rows]:
            rows = super().of_chunks(query, Scored(hits.numbers[new], hits.scores[new]))
            self._rows.update(zip(map(keys.__getitem__, new), rows, strict=True))
        return np.array([self._rows[key] for key in keys])


def _load_kernels() -> None:
    """One build or one method's searches of a small index never repay that, but those of all the trials do."""
    from whyrank.scoring import kernel_cache

    for group, module in (("search", "search"), ("build", "invert")):
        if os.environ.get("WHYRANK_KERNELS") != "never" and kernel_cache.ready(group):
            import_module(f"whyrank.scoring.kernels.{module}")


class Trials:
    def __init__(self, index: Index, objective: Objective, where: Where) -> None:
        self.objective, self._where, self._resources = objective, where, resources_of(index)
        self._indexes = lru_cache(_KEPT_INDEXES)(lambda settings: rebuilt(index, **dict(settings)))
        self._beneath = lru_cache(_KEPT_METHODS)(lambda method: _RememberedPipeline(method.pipeline.inner))
        self._features = lru_cache(_KEPT_METHODS)(_RememberedFeatures)
        self._questions = lru_cache(_KEPT_METHODS)(self._other_questions)
        self._trials: dict[tuple[Candidate, Ids | None], Trial] = {}
        self.refused: dict[Candidate, str] = {}  # Why each setup that cannot run here cannot.
        if view_of(index).size * len(objective.cases) >= _COMPILED_FROM:
            _load_kernels()
        groups = groups_of(objective.cases)
        numbers = {group: number for number, group in enumerate(dict.fromkeys(groups.values()))}
        self._groups = {case.query: numbers[groups[case.id]] for case in objective.cases}

    def __len__(self) -> int:
        return len({setup for setup, _ in self._trials})

    def index(self, setup: Candidate) -> Index:
        index: Index = self._indexes(setup.settings)
        return index

    def method(self, setup: Candidate) -> Method:
        """Without its learned stages."""
        return bind(self.index(setup), str(setup.spec), self._where)

    def values(self, setup: Candidate, training: Ids) -> Values | None:
        try:
            return None if setup in self.refused else self.trial(setup, training).values
        except InputError as error:
            self.refused[setup] = str(error)
            return None

    def trial(self, setup: Candidate, training: Ids) -> Trial:
        key = setup, training if setup.learns else None
        if key not in self._trials:
            self._trials[key] = self._tried(setup, training)
        return self._trials[key]

    def run(self, setup: Candidate, retriever: Builtin | None = None) -> MeasuredRun:
        """Without a retriever, that of the setup less its learned stages."""
        objective, retriever = self.objective, retriever or Builtin.of(self.index(setup), str(setup.spec), self._where)
        cutoffs = replace(objective.cutoffs, options=setup.options)
        return MeasuredRun(retriever, cutoffs, objective.cases, [objective.measure], objective.rel, str(setup.spec))

    def past_questions(self, view: View, training: Ids) -> tuple[PastQuestion, ...]:
        return past_questions(self._cases(training), view, self.objective.rel)

    def _cases(self, ids: Ids) -> list[Case]:
        return sorted((case for case in self.objective.cases if case.id in ids), key=lambda case: (case.query, case.id))

    def _other_questions(self, view: View, training: Ids) -> OtherQuestions:
        return OtherQuestions(view, self.past_questions(view, training), self._groups)

    def _tried(self, setup: Candidate, training: Ids) -> Trial:
        self.method(setup).rank([self.objective.cases[0].query], 1)  # Training and encoding are no cost of a query.
        weights, retriever, beneath = {}, None, 0.0
        if setup.linear:
            first = self._learned(setup, training, self._where, {})
            weights = fitted_weights(
                examples(first, self._features(first.view), self._cases(training), self.objective.rel)
            )
        if setup.learns:
            retriever = self._retriever(lambda where: self._learned(setup, training, where, weights))
            beneath = self.trial(replace(setup, questions=0.0, linear=False), training).seconds
        started = time.perf_counter()
        run = self.run(setup, retriever)
        seconds = beneath + (time.perf_counter() - started) / len(run.cases)
        read = (case.retrieved.passages(case.listed) for case in run.cases[:: 1 + len(run.cases) // _COUNTED_CASES])
        words = statistics.fmean(sum(count_words(passage.text) for passage in passages) for passages in read)
        (values,) = run.values.values()
        return Trial({case.id: values.get(case.id, 0.0) for case in run.cases}, seconds, words, weights)

    def _retriever(self, method_under: Callable[[Where], Method]) -> Builtin:
        method = method_under(self._where)

        @cache
        def narrow(policy: Policy) -> Scope:
            narrower = method_under((method.view.policy & policy).rules())
            return Scope(narrower.view, narrower)

        return Builtin(method, narrow)

    def _learned(self, setup: Candidate, training: Ids, where: Where, weights: dict[str, float]) -> Method:
        """It ranks as `setup.whole` does, from parts in memory."""
        outer, inner = setup.split()
        beneath = self._beneath(bind(self.index(setup), str(inner), where))
        view, retriever = beneath.view, list[StageConfig]([_Made(part=beneath)])
        if setup.questions:
            sides = (retriever, [_Made(part=self._questions(view, training))])
            retriever = [FuseConfig(sides=sides, weights=f"{1 - setup.questions:g}:{setup.questions:g}")]
        rewriters = [STAGES[stage.name].load().written(stage.name, dict(stage.arguments)) for stage in outer]
        ranker = [_Made(part=Linear(self._features(view), weights, DEPTH))] if weights else []
        pipeline = create_pipeline([*rewriters, *retriever, *ranker], view, self._resources)
        if isinstance(pipeline.retriever, Fusion) and view.local:
            pipeline.retriever.exhaustive = True  # Every chunk's score is remembered already.
        return Method(str(setup.spec), pipeline)
