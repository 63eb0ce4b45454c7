"""The settings that tuning may turn, and a method measured at any choice of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from whyrank import progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.index.policy import Where
from whyrank.retrieval.index import Index, bind, rebuilt
from whyrank.retrieval.pipeline.specs import Spec, default_arguments, parse_spec
from whyrank.text.values import parse_number
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.remedies.tuning import Point, Tuning, Values
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.cutoffs import Cutoffs

# Those of the index come first, so that sorted points share an index for as long as they can.
PARAMETERS = {
    "chunk": ("document", "passage:300", "passage:200", "passage:100", "passage:50", "sentence"),
    "title-weight": ("0", "1", "2", "4"),
    "weight": ("0.1", "0.2", "0.3", "0.4", "0.5", "0.6", "0.7", "0.8", "0.9"),
    "k1": ("0.3", "0.6", "0.9", "1.2", "1.6", "2", "3"),
    "b": ("0", "0.25", "0.4", "0.6", "0.75", "0.9", "1"),
}
OF_THE_INDEX = ("chunk", "title-weight")
_BUDGET_WORDS = 500


def arguments_of(spec: Spec) -> dict[str, Any]:
    """Every argument of a valid spec, given or not, with numbers as floats."""
    defaults = default_arguments(spec.name)
    arguments = defaults | dict(spec.arguments)
    numbers = {name: parse_number(str(arguments[name])) for name in defaults if isinstance(defaults[name], int | float)}
    return arguments | {name: float(number) for name, number in numbers.items() if number is not None}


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
        return Objective(
            cases, measure.name, Cutoffs(None, asked.budget, asked.collapse) if asked.budget else asked, rel
        )
    if not with_spans:
        raise InputError(f"{measure.name} needs cases with spans. Mark some with `whyrank label`, or use nDCG@10.")
    return Objective(with_spans, measure.name, Cutoffs(None, asked.budget or _BUDGET_WORDS, asked.collapse), rel)


class Parameters:
    """With none named, a method that has vectors keeps its index: each new one would be encoded or trained anew."""

    def __init__(self, index: Index, method: str, where: Where, named: Sequence[str] = ()) -> None:
        self._index, self._spec, self._where = index, parse_spec(method), where
        bound = bind(index, method, where)
        settings, arguments = bound.view.settings, arguments_of(self._spec)
        self.present = {"chunk": settings.chunk, "title-weight": str(settings.title_weight)}
        self.present |= {name: f"{arguments[name]:.15g}" for name in PARAMETERS if name in arguments}
        if absent := [name for name in named if name not in self.present]:
            raise InputError(f"{self._spec.name} has no {absent[0]}. Vary any of: {', '.join(self.present)}.")
        usual = [name for name in self.present if bound.lexical or name not in OF_THE_INDEX]
        self.names = [name for name in PARAMETERS if name in (named or usual)]
        if not self.names:
            raise InputError(f"{self._spec.name} has no argument to tune. Name a setting, as in --vary chunk.")

    @cached_property
    def axes(self) -> list[list[str]]:
        return [list(dict.fromkeys([self.present[name], *PARAMETERS[name]])) for name in self.names]

    def kept(self, found: Tuning) -> Point:
        """The best point if it gained on held-out cases, and otherwise the present one."""
        return found.best if found.gain.difference > 0 else tuple(self.present[name] for name in self.names)

    def changes(self, point: Point) -> dict[str, str]:
        return {name: value for name, value in zip(self.names, point, strict=True) if value != self.present[name]}

    def spec_at(self, point: Point) -> Spec:
        turned = {name: value for name, value in self.changes(point).items() if name not in OF_THE_INDEX}
        return Spec(self._spec.name, tuple((dict(self._spec.arguments) | turned).items()))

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
