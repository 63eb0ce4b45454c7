"""Method specs, such as `bm25(k1=1.5,b=0.6)`. They are parsed, never evaluated."""

import importlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from whyrank.errors import InputError
from whyrank.index.view import View
from whyrank.retrieval.method import Method
from whyrank.retrieval.resources import Resources
from whyrank.text.values import parse_number

# Each names a function in this package that takes a view, and by keyword the spec's arguments. An argument has the
# type of its default: a float, an int, or else text. A second positional parameter gets the index's `Resources`.
METHODS = {
    "bm25": "methods.lexical.bm25",
    "tfidf": "methods.lexical.tfidf",
    "keyword": "methods.lexical.keyword",
    "rm3": "rewriters.feedback.rm3",
    "dense": "vectors.dense.dense",
    "hybrid": "methods.hybrid.hybrid",
    "learned": "learned.method.learned",
    "adapted": "methods.adapted.adapted",
}

FILE_ARGUMENTS = ("synonyms", "model")  # Those whose value may be a path.
_LONGEST = 10_000
_SPEC = re.compile(r"(\w+)\s*(?:\((.*)\))?", re.DOTALL)
_ARGUMENT = re.compile(r"""\s*(\w+)\s*=\s*+(?:"([^"]*)"\s*|'([^']*)'\s*|([^,"'=()]+))(?:,\s*|$)""")


@dataclass(frozen=True)
class Spec:
    name: str
    arguments: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        arguments = ",".join(f"{name}={_quoted(value)}" for name, value in self.arguments)
        return f"{self.name}({arguments})" if arguments else self.name


def _quoted(value: str) -> str:
    if re.fullmatch(r"""[^,"'=()]+""", value) and value == value.strip():
        return value
    return f"'{value}'" if '"' in value else f'"{value}"'


def parse_spec(text: str) -> Spec:
    """
    >>> str(parse_spec("BM25( k1 = 1.5, b=0.6 )"))
    'bm25(k1=1.5,b=0.6)'
    """
    parts = _SPEC.fullmatch(text.strip()) if isinstance(text, str) and len(text) <= _LONGEST else None
    if parts is None:
        advice = "Write one name and any arguments, as in bm25(k1=1.5). To compare several, repeat --method."
        raise InputError(f'"{str(text)[:200]}" is not a method. {advice}')
    name, rest = parts[1].lower(), (parts[2] or "").strip()
    if name not in METHODS:
        raise InputError(f'There is no method "{parts[1]}". Use one of: {", ".join(METHODS)}.')
    arguments: dict[str, str] = {}
    while rest:
        argument = _ARGUMENT.match(rest)
        if argument is None:
            raise InputError(f'"{rest[:200]}" in "{name}(…)" is not NAME=VALUE. Quote a value that holds , = or ( ).')
        if argument[1].lower() in arguments:
            raise InputError(f'"{text}" gives {argument[1]} twice. Keep one.')
        arguments[argument[1].lower()] = argument[4].strip() if argument[4] else argument[2] or argument[3] or ""
        rest = rest[argument.end() :]
    return Spec(name, tuple(arguments.items()))


def _creator(name: str) -> Callable[..., Method]:
    module, function = METHODS[name].rsplit(".", 1)
    create: Callable[..., Method] = getattr(importlib.import_module(f"whyrank.retrieval.{module}"), function)
    return create


def default_arguments(name: str) -> dict[str, Any]:
    """
    >>> default_arguments("bm25")
    {'k1': 1.2, 'b': 0.75, 'synonyms': None}
    """
    return dict(_creator(name).__kwdefaults__ or {})


def create_method(spec: Spec, view: View, resources: Resources | None = None) -> Method:
    create, defaults = _creator(spec.name), default_arguments(spec.name)
    for name, _ in spec.arguments:
        if name not in defaults:
            takes = f"It takes: {', '.join(defaults)}." if defaults else "It takes none."
            raise InputError(f'The method {spec.name} has no argument "{name}". {takes}')
    lent = [resources or Resources()] if create.__code__.co_argcount > 1 else []
    method = create(view, *lent, **{name: _typed(name, value, defaults[name]) for name, value in spec.arguments})
    method.spec = str(spec)
    return method


def _typed(name: str, value: str, default: Any) -> Any:
    if not isinstance(default, int | float):
        return value
    number = parse_number(value)
    if number is None or abs(number) > 1e15 or (isinstance(default, int) and number != int(number)):
        kind = "a whole number" if isinstance(default, int) else "a finite number"
        raise InputError(f'{name} must be {kind}, such as {default}, not "{value[:200]}".')
    return type(default)(number)
