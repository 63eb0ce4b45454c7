"""A candidate is all that a remedy may change: the method, the index's settings, the options and what is learned."""

import shlex
from dataclasses import dataclass, replace
from typing import Any, Self

from whyrank.search.pipeline.registry import AUTO, RERANKER, REWRITER, STAGES
from whyrank.search.pipeline.specs import Spec, StageSpec, parse_spec
from whyrank.search.selection import SearchOptions
from whyrank.search.stages.fusion import FuseConfig

OF_BM25 = ("bm25", "rm3", "adapted", "hybrid")  # The stages that take its arguments.
_LAST = ("exact", "diverse")  # What these promise, no added stage may undo.


@dataclass(frozen=True)
class Candidate:
    spec: Spec  # Without the learned stages.
    options: SearchOptions
    settings: tuple[tuple[str, Any], ...] = ()  # Those that differ from the index's own, as `rebuilt` takes them.
    questions: float = 0.0  # The share of past questions in the score.
    linear: bool = False

    @classmethod
    def of(cls, method: str, options: SearchOptions) -> Self:
        """The inverse of `whole`. What an earlier run learned has seen these cases, so each fold learns it anew."""
        stages, share = list[StageSpec](), 0.0
        for stage in parse_spec(method).stages:
            if stage.name == "fuse" and [side.stages[0].name for side in stage.sides[1:]] == ["questions"]:
                share = shares_of(stage)[1]
                stages += stage.sides[0].stages
            else:
                stages += parse_spec(AUTO).stages if stage == StageSpec("auto") else [stage]
        unlearned = tuple(stage for stage in stages if stage.name != "linear")
        return cls(Spec(unlearned), options, (), share, len(unlearned) < len(stages))

    @property
    def learns(self) -> bool:
        return bool(self.questions or self.linear)

    @property
    def retriever(self) -> StageSpec:
        """A user's own retriever is the first stage that is no rewriter."""
        return next(stage for stage in self.spec.stages if _role(stage) != REWRITER)

    def stage(self, *names: str) -> StageSpec | None:
        """The first of these names, within a `fuse` too."""
        return next((stage for stage in self.spec.walk() if stage.name in names), None)

    def indexed(self, **settings: Any) -> Self:
        return replace(self, settings=tuple(sorted((dict(self.settings) | settings).items())))

    def swapped(self, old: StageSpec, new: StageSpec) -> Self:
        return replace(self, spec=self.spec.mapped(lambda stage: new if stage == old else stage))

    def given(self, stage: StageSpec, **arguments: str) -> Self:
        return self.swapped(stage, stage.given(arguments))

    def adding(self, name: str, **arguments: str) -> Self:
        added, stages = StageSpec(name, tuple(arguments.items())), self.spec.stages
        place = stages.index(self.retriever) if _role(added) == REWRITER else self.last_place
        return replace(self, spec=Spec((*stages[:place], added, *stages[place:])))

    @property
    def last_place(self) -> int:
        """Where a further reranker goes."""
        return max(place for place, stage in enumerate(self.spec.stages, 1) if stage.name not in _LAST)

    @property
    def weights(self) -> str:
        """Of the retriever and the past questions."""
        return f"{1 - self.questions:g}:{self.questions:g}"

    def whole(self, questions: str, ranker: str) -> Spec:
        """With the learned stages, which read these two files."""
        whole = self.adding("linear", file=ranker) if self.linear else self
        if self.questions:
            sides = (Spec((self.retriever,)), Spec((StageSpec("questions", (("file", questions),)),)))
            whole = whole.swapped(self.retriever, StageSpec("fuse", (("weights", self.weights),), sides))
        return whole.spec


def shares_of(fuse: StageSpec) -> tuple[float, ...]:
    return FuseConfig(sides=((),) * len(fuse.sides), weights=dict(fuse.arguments).get("weights", "")).shares()


def _role(stage: StageSpec) -> str:
    return STAGES[stage.name].role if stage.name in STAGES else RERANKER


def as_flags(settings: dict[str, Any]) -> str:
    """
    >>> as_flags({"method": "spell | bm25", "collapse": True})
    "--method 'spell | bm25' --collapse"
    """
    return " ".join(
        f"--{name}" + f" {shlex.quote(str(value))}" * (value is not True)
        for name, value in settings.items()
        if name != "support"  # It has no flag.
    )
