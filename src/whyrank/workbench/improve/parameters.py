"""The numbers and index settings that can be turned, each as a remedy that proposes its other values."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from whyrank.search.pipeline.method import Method
from whyrank.text.values import parse_number
from whyrank.workbench.improve.evidence import Situation
from whyrank.workbench.improve.proposals import CUT, OUTRANKED, Proposal, Remedy
from whyrank.workbench.improve.setups import Setup

OF_THE_INDEX: dict[str, Sequence[Any]] = {
    "chunk": ("document", "passage:300", "passage:200", "passage:100", "passage:50", "sentence"),
    "title-weight": (0, 1, 2, 4),
}


class Parameter(NamedTuple):
    remedy: Remedy
    value: Callable[[Setup], str]
    usual: bool = True  # Whether it is turned unasked.


def parameters_of(method: Method, start: Setup) -> dict[str, Parameter]:
    """A retriever's arguments go by their own names, and another stage's as in `proximity.weight`."""
    settings = method.view.settings
    found = {name: _of_the_index(name, getattr(settings, name.replace("-", "_"))) for name in OF_THE_INDEX}
    for written, stage in zip(start.spec.stages, method.stages, strict=True):
        prefix = "" if written is start.retriever else f"{stage.name}."
        for name, field in sorted(stage.declared().items(), key=lambda pair: pair[0] != "weight"):
            if tried := field.metadata.get("tried"):
                found[prefix + name] = _of_a_stage(prefix + name, stage.name, name, getattr(stage, name), tried)
        for name, (weight, tried) in stage.tried_if_named(method.view).items():
            found[name] = _of_a_stage(name, stage.name, name, weight, tried)._replace(usual=name in stage.arguments())
    return found


def _of_the_index(name: str, own: Any) -> Parameter:
    key = name.replace("-", "_")

    def at(setup: Setup, value: Any) -> Setup:
        changed = setup.indexed(**{key: value})
        return changed if value != own else replace(changed, settings=tuple(p for p in changed.settings if p[0] != key))

    def propose(seen: Situation) -> Proposal:
        return Proposal(
            "another value may suit better", [at(seen.setup, value) for value in (own, *OF_THE_INDEX[name])]
        )

    return Parameter(Remedy(name, (*CUT, *OUTRANKED), propose), lambda setup: str(dict(setup.settings).get(key, own)))


def _of_a_stage(label: str, stage: str, argument: str, own: float, tried: Sequence[float]) -> Parameter:
    def written(setup: Setup) -> Any:
        return next((each for each in setup.spec.stages if each.name == stage), None)

    def value(setup: Setup) -> str:
        return f"{parse_number(dict(written(setup).arguments).get(argument, repr(own))):.15g}"

    def propose(seen: Situation) -> Proposal | None:
        if (old := written(seen.setup)) is None:
            return None
        others = [text for text in (f"{each:.15g}" for each in (own, *tried)) if text != value(seen.setup)]
        return Proposal(
            "another value may suit better", [seen.setup.swapped(old, old.given({argument: text})) for text in others]
        )

    return Parameter(Remedy(label, OUTRANKED, propose), value)
