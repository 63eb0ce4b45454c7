"""A whyrank.toml in a source folder gives defaults for the flags, under their names."""

import os
from pathlib import Path
from typing import Any

import click

from whyrank.cli.output.terminal import note
from whyrank.cluster.address import is_url, parse_address
from whyrank.errors import InputError
from whyrank.search.pipeline.registry import with_paths
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.selection import OPTIONS

FILE = "whyrank.toml"
# No flag that writes a file or opens a port: a folder from elsewhere must not be able to do either.
KEYS = (
    *("analyzer", "stop-words", "protect", "chunk", "title-weight", "id-field", "text-field", "title-field"),
    *("encoding", "include", "exclude", "images", "ocr", "metadata", "strict"),
    *("method", "where", "k", *OPTIONS, "context", "measure", "rel"),
)
# A file that sets up searching must not thereby change what is measured or locked, or what is sent to a cluster.
_NOT_FOR = {"context": ("eval", "compare", "freeze"), "method": ("publish",)}


def read_defaults(folder: Path) -> dict[str, Any]:
    """The folder's settings under their flags' names, as written; empty if it has none."""
    file = folder / FILE
    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a name that is too long)
        return {}
    import tomllib

    from whyrank.sources.files import read_text

    try:
        written = tomllib.loads(read_text(file))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f'is not valid TOML: {error}. Write lines such as chunk = "sentence".', file=file) from error
    settings = {key.lower().replace("_", "-"): value for key, value in written.items()}
    for key in settings:
        if key not in KEYS:
            raise InputError(f'"{key}" is not a setting. Use: {", ".join(KEYS)}.', file=file)
    return settings


def apply_defaults(context: click.Context, parameter: click.Parameter, target: Any) -> Any:
    """The callback of an eager TARGET or SOURCE argument. Of several sources, the first with a file decides."""
    for source in filter(None, target if isinstance(target, tuple) else [target]):
        if is_url(source):
            parse_address(source)  # Refuses one with a password, before any message can repeat it.
        elif settings := read_defaults(Path(source)):
            _set_defaults(context, settings, Path(source))
            break
    return target


def _set_defaults(context: click.Context, settings: dict[str, Any], folder: Path) -> None:
    options = {option.opts[0].lstrip("-"): option for option in context.command.params}
    defaults, shown = {}, []
    for key, written in settings.items():
        if (option := options.get(key)) is None or context.command.name in _NOT_FOR.get(key, ()):
            continue
        try:
            values = _values(key, written, folder)
            if not option.multiple and len(values) != 1:
                raise click.BadParameter("give one value")
            defaults[str(option.name)] = option.type_cast_value(context, values if option.multiple else values[0])
        except (click.BadParameter, InputError) as error:
            raise InputError(f"{key} is wrong: {str(error).rstrip('.')}.", file=folder / FILE) from error
        shown += [f"{option.opts[0]} {value}" for value in values]
    context.default_map = defaults
    if shown:
        note(f"Defaults from {folder / FILE}: {' '.join(shown)}")


def _values(key: str, written: Any, folder: Path) -> list[str]:
    if key == "where" and isinstance(written, dict):
        from whyrank.index.policy import parse_policy

        return parse_policy(written).rules()
    values = written if isinstance(written, list) else [written]
    if any(isinstance(value, list | dict) for value in values):
        raise click.BadParameter("give text, a number, or a list of them")
    texts = [str(value).lower() if isinstance(value, bool) else str(value) for value in values]
    if key in ("stop-words", "protect", "metadata"):
        return [_found_in(folder, text) for text in texts]
    return [_beside(text, folder) for text in texts] if key == "method" else texts


def _beside(method: str, folder: Path) -> str:
    """A file that a method's spec names is looked for beside whyrank.toml."""
    spec = parse_spec(method)
    for stage in spec.walk():
        if ":" in stage.name:
            raise InputError(f'"{stage.name}" would run Python code, so only the flag --method may name it')
    return str(with_paths(spec, lambda path: _found_in(folder, path)))


def _found_in(folder: Path, path: str) -> str:
    return str(folder / path) if path and os.path.exists(folder / path) else path  # noqa: PTH110
