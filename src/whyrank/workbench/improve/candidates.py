"""A candidate is all that a remedy may change: the method, the index's settings, the options and what is learned."""

import shlex
from dataclasses import dataclass, replace
from typing import Any, Self

from whyrank.search.pipeline.registry import REWRITER, STAGES
from whyrank.search.pipeline.specs import Spec, StageSpec
from whyrank.search.selection import SearchOptions

_OF_THE_TEXT = ("syntax", "spell")  # These serve the search of past questions too.


@dataclass(frozen=True)
class Candidate:
    spec: Spec  # Without the learned stages.
    options: SearchOptions
    settings: tuple[tuple[str, Any], ...] = ()  # Those that differ from the index's own, as `rebuilt` takes them.
    questions: float = 0.0  # The share of past questions in the score.
    linear: bool = False

    @property
    def learns(self) -> bool:
        return bool(self.questions or self.linear)

    @property
    def retriever(self) -> StageSpec:
        """A user's own retriever is the first stage that is no rewriter."""
        return next(
            stage for stage in self.spec.stages if stage.name not in STAGES or STAGES[stage.name].role != REWRITER
        )

    def has(self, *names: str) -> bool:
        return any(stage.name in names for stage in self.spec.walk())

    def indexed(self, **settings: Any) -> Self:
        return replace(self, settings=tuple(sorted((dict(self.settings) | settings).items())))

    def swapped(self, old: StageSpec, new: StageSpec) -> Self:
        return replace(self, spec=Spec(tuple(new if stage is old else stage for stage in self.spec.stages)))

    def given(self, **arguments: str) -> Self:
        """With these arguments for its retriever."""
        return self.swapped(self.retriever, self.retriever.given(arguments))

    def adding(self, name: str, **arguments: str) -> Self:
        added, stages = StageSpec(name, tuple(arguments.items())), self.spec.stages
        return replace(self, spec=Spec((added, *stages) if STAGES[name].role == REWRITER else (*stages, added)))

    def split(self) -> tuple[tuple[StageSpec, ...], Spec]:
        """The stages that rewrite the query's text, and the rest."""
        outer = tuple(stage for stage in self.spec.stages if stage.name in _OF_THE_TEXT)
        return outer, Spec(tuple(stage for stage in self.spec.stages if stage not in outer))

    def whole(self, questions: str, ranker: str) -> Spec:
        """With the learned stages, which read these two files."""
        stages = self.spec.stages
        if self.questions:
            (outer, inner), asked = self.split(), Spec((StageSpec("questions", (("file", questions),)),))
            weights = f"{1 - self.questions:g}:{self.questions:g}"
            stages = (*outer, StageSpec("fuse", (("weights", weights),), (inner, asked)))
        return Spec((*stages, *([StageSpec("linear", (("file", ranker),))] if self.linear else [])))

    def unlearned(self) -> Self:
        """The inverse of `whole`. What an earlier run learned has seen these cases, so each fold learns it anew."""
        *outer, last = stages = self.spec.stages
        if last.name == "linear" and outer:
            return replace(self, spec=Spec(tuple(outer)), linear=True).unlearned()
        if last.name == "fuse" and [side.stages[0].name for side in last.sides[1:]] == ["questions"]:
            shares = STAGES["fuse"].load()(sides=((), ()), **dict(last.arguments)).shares()  # type: ignore[call-arg, attr-defined]
            return replace(self, spec=Spec((*stages[:-1], *last.sides[0].stages)), questions=shares[1])
        return self


def as_flags(settings: dict[str, Any]) -> str:
    """
    >>> as_flags({"method": "spell | bm25", "collapse": True})
    "--method 'spell | bm25' --collapse"
    """
    return " ".join(
        f"--{name}" + f" {shlex.quote(str(value))}" * (value is not True) for name, value in settings.items()
    )
