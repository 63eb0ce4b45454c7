"""The written form of a method, such as `spell | bm25(k1=1.5) | proximity`. It is parsed, never evaluated."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from whyrank.errors import InputError

MOST_CHARACTERS = 10_000
MOST_STAGES = 32
MOST_NESTING = 4

_STAGE = re.compile(r"(\w+|[\w.]+:[\w.]+)\s*(?:\((.*)\))?", re.DOTALL)
_ARGUMENT = re.compile(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|\(([\d.,\s]+)\)|([^,"'=()]+))""")
_SYMBOL = re.compile(r""""[^"]*"|'[^']*'|[(),|]""")
_NEXT_WEIGHT = re.compile(r"[\d.]+\s*\]?")


@dataclass(frozen=True)
class StageSpec:
    name: str
    arguments: tuple[tuple[str, str], ...] = ()
    sides: tuple["Spec", ...] = ()  # The methods that `fuse` joins.

    def __str__(self) -> str:
        inner = ",".join([*map(str, self.sides), *(f"{name}={_quoted(value)}" for name, value in self.arguments)])
        return f"{self.name}({inner})" if inner else self.name

    def given(self, arguments: dict[str, str]) -> "StageSpec":
        return replace(self, arguments=tuple((dict(self.arguments) | arguments).items()))


@dataclass(frozen=True)
class Spec:
    stages: tuple[StageSpec, ...]

    def __str__(self) -> str:
        return " | ".join(map(str, self.stages))

    def walk(self) -> Iterator[StageSpec]:
        """Every stage, those within a `fuse` included."""
        for stage in self.stages:
            yield stage
            for side in stage.sides:
                yield from side.walk()

    def mapped(self, change: Callable[[StageSpec], StageSpec]) -> "Spec":
        inner = (replace(stage, sides=tuple(side.mapped(change) for side in stage.sides)) for stage in self.stages)
        return Spec(tuple(map(change, inner)))


def _quoted(value: str) -> str:
    if re.fullmatch(r"""[^,"'=()]+""", value) and value == value.strip():
        return value
    return f"'{value}'" if '"' in value else f'"{value}"'


def parse_spec(text: str) -> Spec:
    """
    >>> str(parse_spec("spell|FUSE( BM25( k1 = 1.5, b=0.6 ), dense, weights=1:2 )"))
    'spell | fuse(bm25(k1=1.5,b=0.6),dense,weights=1:2)'
    """
    if not isinstance(text, str) or len(text) > MOST_CHARACTERS:
        raise _not_a_method(text)
    spec = _pipeline(text, MOST_NESTING)
    if len(list(spec.walk())) > MOST_STAGES:
        raise InputError(f"A method has at most {MOST_STAGES} stages. Leave some out.")
    return spec


def _not_a_method(text: object) -> InputError:
    advice = 'Write stages with | between them, as in "bm25(k1=1.5) | proximity". To compare methods, repeat --method.'
    return InputError(f'"{str(text)[:200]}" is not a method. {advice}')


def _pipeline(text: str, nesting: int) -> Spec:
    if not nesting:
        raise InputError(f"A method has at most {MOST_NESTING} levels of brackets. Give one fuse all the retrievers.")
    stages = [_STAGE.fullmatch(piece) for piece in _split(text, "|")]
    if not all(stages):
        raise _not_a_method(text)
    return Spec(tuple(_stage(stage[1], stage[2] or "", nesting) for stage in stages if stage))


def _stage(name: str, inner: str, nesting: int) -> StageSpec:
    name = name if ":" in name else name.lower()  # Python's own names keep their case.
    arguments: dict[str, str] = {}
    sides = []
    for piece in filter(None, _split(inner, ",")):
        if argument := _ARGUMENT.fullmatch(piece):
            if argument[1].lower() in arguments:
                raise InputError(f'"{name}(…)" gives {argument[1]} twice. Keep one.')
            arguments[argument[1].lower()] = next(value for value in argument.groups()[1:] if value is not None)
        elif list(arguments)[-1:] == ["weights"] and _NEXT_WEIGHT.fullmatch(piece):
            arguments["weights"] += f",{piece}"
        elif name == "fuse" and not re.match(r"\w+\s*=", piece):
            sides.append(_pipeline(piece, nesting - 1))
        else:
            raise InputError(f'"{piece[:200]}" in "{name}(…)" is not NAME=VALUE. Quote a value that holds , = or ( ).')
    return StageSpec(name, tuple(arguments.items()), tuple(sides))


def _split(text: str, separator: str) -> list[str]:
    """Cut at each separator that stands outside brackets and quotes."""
    pieces, start, depth = [], 0, 0
    for symbol in _SYMBOL.finditer(text):
        depth += (symbol[0] == "(") - (symbol[0] == ")")
        if symbol[0] == separator and not depth:
            pieces.append(text[start : symbol.start()].strip())
            start = symbol.end()
    return [*pieces, text[start:].strip()]
