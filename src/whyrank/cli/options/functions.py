"""The user's own Python functions, named as `module:function`. Only a flag on the command line may name one."""

import sys
from collections.abc import Callable
from functools import reduce, wraps
from importlib import import_module
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from whyrank.errors import InputError
from whyrank.search.pipeline.registry import REWRITER, STAGES
from whyrank.search.pipeline.specs import Spec, parse_spec


def load_function(name: str) -> Callable[..., Any]:
    """The module is an installed one, or a file in the working folder."""
    module, _, attribute = name.partition(":")
    if not (module.strip(".") == module != "" and attribute):
        raise InputError(f'"{name}" names no function. Write module:function, as in mine:search for mine.py.')
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))  # Last, so that no file here can stand in for a library.
    try:
        function: Callable[..., Any] = reduce(getattr, attribute.split("."), import_module(module.removesuffix(".py")))  # type: ignore[assignment]
    except Exception as error:  # Importing runs the user's code.
        advice = "The module must be installed, or lie in the working folder."
        raise InputError(f'"{name}" cannot be loaded ({type(error).__name__}: {error}). {advice}') from error
    if not callable(function):
        raise InputError(f'"{name}" is a {type(function).__name__}, not a function.')
    return _guarded(name, function)


def _guarded(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function, assigned=(), updated=())  # Only its signature.
    def call(*arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except Exception as error:
            raise InputError(f"{name} raised {type(error).__name__}: {error}") from error

    call.__name__ = name
    return call


def whole_function(method: str) -> Callable[..., Any] | None:
    """The function, if it is the whole method. It is then measured as it is, and the index hides none of its leaks."""
    first, *rest = parse_spec(method).stages
    return load_function(first.name) if ":" in first.name and not rest else None


def functions_in_flags() -> dict[str, Any]:
    """The `methods` and `rerankers` that this command's --method flags name, as `Index.open` takes them."""
    context = click.get_current_context(silent=True)
    found: dict[str, dict[str, Any]] = {"methods": {}, "rerankers": {}}
    if context and context.get_parameter_source("method") is ParameterSource.COMMANDLINE:
        given = context.params["method"]
        for text in [given] if isinstance(given, str) else given:
            _collect(parse_spec(text), found)
    return found


def _collect(spec: Spec, found: dict[str, dict[str, Any]]) -> None:
    """A function is the retriever, unless one stands before it."""
    role = "methods"
    for stage in spec.stages:
        if ":" in stage.name:
            found[role][stage.name] = load_function(stage.name)
        for side in stage.sides:
            _collect(side, found)
        if stage.name not in STAGES or STAGES[stage.name].role != REWRITER:
            role = "rerankers"
