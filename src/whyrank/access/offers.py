"""Which methods a request to a server may ask for: none that reads a file, loads a model or runs code unoffered."""

from collections.abc import Iterable

from whyrank.errors import InputError
from whyrank.retrieval.pipeline.specs import StageSpec, parse_spec
from whyrank.retrieval.pipeline.stages import RETRIEVER, STAGES, kind_of
from whyrank.retrieval.resources import Resources


class Offers:
    """A request may put together the free stages and those of the owner's `specs`, and change their numbers."""

    def __init__(self, specs: Iterable[str], resources: Resources) -> None:
        free = [name for name, kind in STAGES.items() if kind.free and kind.role == RETRIEVER and name != "fuse"]
        parsed = list(dict.fromkeys(map(parse_spec, [*specs, *free])))
        self.methods, self._resources = [str(spec) for spec in parsed], resources
        offered = [stage for spec in parsed for stage in spec.walk()]
        self.stages = list(dict.fromkeys([*offered, *(StageSpec(name) for name, kind in STAGES.items() if kind.free)]))

    def add(self, spec: str) -> None:
        """Offer the stages of a method that the server itself has made."""
        self.stages = list(dict.fromkeys([*self.stages, *parse_spec(spec).walk()]))

    def checked(self, wanted: str | None) -> str:
        if not wanted or not wanted.strip():
            return self.methods[0]
        spec = parse_spec(wanted)
        for stage in spec.walk():
            if not any(self._only_numbers_differ(stage, offered) for offered in self.stages):
                raise InputError(
                    f'The method "{str(stage)[:200]}" is not offered here. Use one of: {", ".join(self.methods)}. '
                    "A request may change numbers, as in bm25(k1=1.5); a file or a model is named at start, "
                    "with --method."
                )
        return str(spec)

    def numbers(self, name: str) -> dict[str, float]:
        """The numbers of a stage that a request may set, with their defaults."""
        declared = kind_of(name, self._resources).load().declared().items()
        free = {name: field.default for name, field in declared if not field.metadata.get("fixed")}
        return {name: default for name, default in free.items() if isinstance(default, int | float)}

    def _only_numbers_differ(self, stage: StageSpec, offered: StageSpec) -> bool:
        if stage.name != offered.name:
            return False
        kind, changed = (
            kind_of(stage.name, self._resources),
            {name for name, _ in {*stage.arguments} ^ {*offered.arguments}},
        )
        if kind.free:  # Its other arguments, such as the name of a fusion, do no harm either.
            return not any(
                kind.load().declared()[name].metadata.get("path") for name in changed & kind.load().declared().keys()
            )
        return changed <= self.numbers(stage.name).keys()
