"""Flags that several commands share."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import click

from whyrank import limits
from whyrank.checks import MAX_THREADS
from whyrank.cluster.address import is_url, parse_address
from whyrank.errors import InputError

LIFTED = "whyrank.lifted"

Command = TypeVar("Command", bound=Callable[..., Any])


class Whole(click.ParamType):  # type: ignore[type-arg]  # Generic only in later versions of click.
    """As `click.IntRange`, with its limits in the error and not in the help."""

    name = "integer"

    def __init__(self, low: int, high: int = 1 << 40) -> None:
        self._range = range(low, high + 1)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        with suppress(ValueError):
            if int(value) in self._range:
                return int(value)
        self.fail(f"give a whole number from {self._range[0]} to {self._range[-1]:,}, not {value!r}.", param, ctx)


class NamedPath(click.ParamType):  # type: ignore[type-arg]
    """An empty path, as an unset shell variable gives, must not stand for the working folder."""

    name = "path"

    def __init__(self, kind: Callable[[str], Any] = Path) -> None:
        self._kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value == "":
            self.fail("the path is empty. For this folder, write a dot.", param, ctx)
        return self._kind(value)


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _rules(context: click.Context, parameter: click.Parameter, rules: tuple[str, ...]) -> list[str]:
    """An empty rule lifts the target's own policy, which `typed_layer` sees to."""
    context.meta[LIFTED] = "" in rules
    return [rule for rule in rules if rule.strip()]


def _without_password(context: click.Context, parameter: click.Parameter, target: str | None) -> str | None:
    if target and is_url(target):
        parse_address(target)  # Refuses one with a password, before any message can repeat it.
    return target


def target_argument(*, required: bool = True) -> Callable[[Command], Command]:
    return click.argument("target", type=NamedPath(str), required=required, is_eager=True, callback=_without_password)


def _page(context: click.Context, parameter: click.Parameter, file: Path | None) -> Path | None:
    if file and (file.suffix.lower() not in (".html", ".htm") or not file.parent.is_dir()):
        raise click.BadParameter("name an .html file in a folder that exists.")
    return file


page_flag = click.option("--report", type=NamedPath(), callback=_page, metavar="FILE", help="Write an .html page too.")
json_flag = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
threads_flag = click.option("--threads", type=Whole(1, MAX_THREADS), default=1, metavar="N", help="Threads to use (1).")
method_flag = click.option(
    "--method", metavar="SPEC", help="In place of the index's own: auto, bm25, hybrid, 'bm25(k1=1.5) | proximity', …"
)
where_flag = click.option(
    "--where",
    multiple=True,
    callback=_rules,
    metavar="FIELD=VALUE",
    help="Only these documents count. Also != < <= > >=, a|b for any of, RULE||RULE for either, and path=hr/*; "
    "'' lifts the target's own rules. Repeatable.",
)
budget_flag = click.option(
    "--budget", type=Whole(1), metavar="WORDS", help="Stop before the hit that would pass so many words."
)
# One for each field of `SearchOptions`.
search_flags = stacked(
    budget_flag, click.option("--collapse", is_flag=True, default=None, help="One hit for near copies.")
)


def _history(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> list[Any] | None:
    return [turn for text in given for turn in _turns(text)] or None


def _turns(text: str) -> list[Any]:
    """JSON, a file of JSON or of JSON lines, or else what the user said."""
    import msgspec

    from whyrank.sources.files import read_text

    file = text if re.fullmatch(r"\S+\.(jsonl?|ndjson)", text, re.IGNORECASE) or os.path.isfile(text) else None  # noqa: PTH113
    if not (file or re.match(r"""\s*(\[\s*)?[{\[(]\s*["']|\s*\[\s*["']|\s*\[\s*\]\s*$""", text)):
        return [{"role": "user", "content": text}]
    written = read_text(Path(file)) if file else text
    try:
        if written.lstrip().startswith("["):
            return msgspec.json.decode(written, type=list[Any])
        return msgspec.json.Decoder().decode_lines(written)
    except (msgspec.MsgspecError, ValueError, RecursionError) as error:
        raise InputError(f"--history is no list of turns in JSON ({error}).", file=file) from error


history_flag = click.option(
    "--history",
    multiple=True,
    callback=_history,
    metavar="TEXT|FILE",
    help='An earlier question, or turns as JSON: [{"role": "user", "content": "…"}]. Repeatable, oldest first.',
)
log_flag = click.option(
    "--log", type=NamedPath(), metavar="FILE", help="Append each question and its hits to this file."
)


def k_flag(default: int | None = None) -> Callable[[Command], Command]:
    """With no default of the command's own, that of the target's setup holds."""
    return click.option("-k", type=Whole(1, limits.K), default=default, metavar="N", help=f"Hits ({default or 10}).")


def given(flags: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Those of the named flags that were given. An empty pattern clears the list that an index remembers."""
    chosen = {name: flags[name] for name in names if flags.get(name) not in (None, ())}
    return {name: tuple(filter(None, value)) if isinstance(value, tuple) else value for name, value in chosen.items()}


# An argument that must be a path on this machine.


class _LocalPath(NamedPath):
    """The message does not repeat a URL, which may hold a password."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if is_url(value):
            advice = "To change what a cluster serves, change a local index and run `whyrank publish`."
            self.fail(f"give a path on this machine, not a URL. {advice}", param, ctx)
        return super().convert(value, param, ctx)


LOCAL_PATH = _LocalPath()
