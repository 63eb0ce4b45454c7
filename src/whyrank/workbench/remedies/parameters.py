"""The settings that tuning may turn, and a method measured at any choice of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any

from whyrank import progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.index.policy import Where
from whyrank.retrieval.index import Index, bind, rebuilt, resources_of
from whyrank.retrieval.pipeline.specs import Spec, parse_spec
from whyrank.retrieval.pipeline.stages import RETRIEVER, kind_of
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.remedies.tuning import Point, Tuning, Values
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.cutoffs import Cutoffs

# Those of the index come first, so that sorted points share an index for as long as they can.
PARAMETERS = {
    "chunk": ("document", "passage:300", "passage:200", "passage:100", "passage:50", "sentence"),
    "title-weight": ("0", "1", "2", "4"),
}
OF_THE_INDEX = ("chunk", "title-weight")
_BUDGET_WORDS = 500


@dataclass(frozen=True)
class Objective:
    """What tuning raises: the mean of one measure over these cases."""

    cases: Sequence[Case]
    measure: str
    cutoffs: Cutoffs
    rel: int = 1


def choose_objective(cases: Sequence[Case], names: Sequence[str], asked: Cutoffs, rel: int) -> Objective:
    """A measure over chunks always has a budget: by count alone, the largest chunks would win."""
    with_spans = [case for case in cases if case.spans]
    names = names or ["SpanRecall" if with_spans and 2 * len(with_spans) >= len(cases) else "nDCG@k"]
    measures = [Cutoffs(asked.k).measure(name, rel) for name in names]
    measure = next((measure for measure in measures if measure.family.higher_is_better), None)
    if measure is None:
        raise InputError("The fewest words come from returning nothing. Limit them with --budget instead.")
    if not measure.family.over_chunks:
        return Objective(cases, measure.name, Cutoffs(None, asked.options) if asked.budget else asked, rel)
    if not with_spans:
        raise InputError(f"{measure.name} needs cases with spans. Mark some with `whyrank label`, or use nDCG@10.")
    return Objective(
        with_spans, measure.name, Cutoffs(None, replace(asked.options, budget=asked.budget or _BUDGET_WORDS)), rel
    )


class Parameters:
    """With none named, a method that has vectors keeps its index: each new one would be encoded or trained anew."""

    def __init__(self, index: Index, method: str, where: Where, named: Sequence[str] = ()) -> None:
        self._index, self._spec, self._where = index, parse_spec(method), where
        bound = bind(index, method, where)
        settings, self._values = bound.view.settings, dict(PARAMETERS)
        self.present = {"chunk": settings.chunk, "title-weight": str(settings.title_weight)}
        self._homes: dict[str, tuple[int, str]] = {}  # The place of each argument's stage, and its name there.
        for place, stage in enumerate(bound.stages):
            prefix = "" if kind_of(stage.name, resources_of(index)).role == RETRIEVER else f"{stage.name}."
            for name, field in sorted(stage.declared().items(), key=lambda pair: pair[0] != "weight"):
                if tried := field.metadata.get("tried"):
                    self._values[prefix + name] = tuple(f"{value:g}" for value in tried)
                    self.present[prefix + name], self._homes[prefix + name] = (
                        f"{getattr(stage, name):.15g}",
                        (place, name),
                    )
        if absent := [name for name in named if name not in self.present]:
            raise InputError(f"{self._spec} has no {absent[0]}. Vary any of: {', '.join(self.present)}.")
        usual = [name for name in self.present if bound.lexical or name not in OF_THE_INDEX]
        self.names = [name for name in self._values if name in (named or usual)]
        if not self.names:
            raise InputError(f"{self._spec} has no argument to tune. Name a setting, as in --vary chunk.")

    @cached_property
    def axes(self) -> list[list[str]]:
        return [list(dict.fromkeys([self.present[name], *self._values[name]])) for name in self.names]

    def kept(self, found: Tuning) -> Point:
        """The best point if it gained on held-out cases, and otherwise the present one."""
        return found.best if found.gain.difference > 0 else tuple(self.present[name] for name in self.names)

    def changes(self, point: Point) -> dict[str, str]:
        return {name: value for name, value in zip(self.names, point, strict=True) if value != self.present[name]}

    def spec_at(self, point: Point) -> Spec:
        stages = list(self._spec.stages)
        for name, value in self.changes(point).items():
            if name in self._homes:
                place, argument = self._homes[name]
                stages[place] = stages[place].given({argument: value})
        return Spec(tuple(stages))

    def index_settings_at(self, point: Point) -> dict[str, Any]:
        """Those that differ from the present ones, as `rebuilt` takes them."""
        changes = self.changes(point)
        chunk = {"chunk": changes["chunk"]} if "chunk" in changes else {}
        return chunk | ({"title_weight": int(changes["title-weight"])} if "title-weight" in changes else {})

    def measure(self, objective: Objective, points: Sequence[Point]) -> Mapping[Point, Values]:
        """As `eval` would measure each point."""
        values = {}
        with progress.task("Trying settings", len(points)) as advance:
            for settings, group in groupby(points, self.index_settings_at):
                index = rebuilt(self._index, **settings)
                for point in group:
                    method = Builtin(bind(index, str(self.spec_at(point)), self._where))
                    run = MeasuredRun(
                        method, objective.cutoffs, objective.cases, [objective.measure], objective.rel, ""
                    )
                    (values[point],) = run.values.values()
                    advance(1)
        return values
