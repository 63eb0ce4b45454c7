"""A stage's arguments. Each kind of stage is a frozen dataclass of them, which creates the stage for a view."""

from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Any, Self, TypeVar

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Stage
from whyrank.text.values import parse_number

T = TypeVar("T")


def argument(
    default: T, *, tried: Sequence[float] = (), path: bool = False, fixed: bool = False, later: bool = False
) -> T:
    """`tried`: the values that tuning tries. `path`: it may name a file. `fixed`: no web request may change it.

    `later`: it came after its stage, so it is written out only where it is given, and older locks still match.
    """
    return field(default=default, metadata={"tried": tried, "path": path, "fixed": fixed, "later": later})


def internal(default: T) -> T:
    """A field that no spec can set."""
    return field(default=default, metadata={"internal": True})


@dataclass(frozen=True, kw_only=True)
class StageConfig:
    """An argument has the type of its default: a float, an int, or else text.

    Override `create` or, for a short name that stands for several stages, `expanded`.
    """

    name: str = internal("")

    def expanded(self) -> Sequence["StageConfig"]:
        return (self,)

    def exact(self) -> "StageConfig":
        """This stage without approximate search."""
        return self

    def create(self, view: View, resources: Resources) -> Stage:
        raise NotImplementedError

    @classmethod
    def declared(cls) -> dict[str, Field[Any]]:
        return {each.name: each for each in fields(cls) if not each.metadata.get("internal")}

    @classmethod
    def written(cls, name: str, arguments: Mapping[str, str]) -> Self:
        """From the text of a spec."""
        declared = cls.declared()
        for unknown in sorted(arguments.keys() - declared.keys()):
            takes = f"It takes: {', '.join(declared)}." if declared else "It takes none."
            raise InputError(f'The method {name} has no argument "{unknown}". {takes}')
        return cls(name=name, **{key: typed(key, value, declared[key].default) for key, value in arguments.items()})

    def arguments(self) -> dict[str, Any]:
        """Every argument, given or not."""
        values = ((name, getattr(self, name), each) for name, each in self.declared().items())
        return {name: value for name, value, each in values if not each.metadata.get("later") or value != each.default}

    def tried_if_named(self, view: View) -> dict[str, tuple[float, Sequence[float]]]:
        """Numbers beyond the declared ones that tuning may be asked to vary: each one's value, and those to try."""
        return {}

    def shared_with(self, kind: type["StageConfig"]) -> dict[str, Any]:
        """The values of the fields that a short name inherits from one of its stages."""
        return {each.name: getattr(self, each.name) for each in fields(kind) if each.name != "name"}


def typed(name: str, value: str, default: Any) -> Any:
    if not isinstance(default, int | float):
        return value
    number = parse_number(value)
    if number is None or abs(number) > 1e15 or (isinstance(default, int) and number != int(number)):
        kind = "a whole number" if isinstance(default, int) else "a finite number"
        raise InputError(f'{name} must be {kind}, such as {default}, not "{value[:200]}".')
    return type(default)(number)
