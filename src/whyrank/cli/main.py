"""The `whyrank` command. A subcommand's module is imported only when it runs."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import click

from whyrank import progress
from whyrank.cli.help import format_flags
from whyrank.cli.output.bars import terminal_bar
from whyrank.cli.output.terminal import warn
from whyrank.errors import WhyrankError

# By the user's steps. Each is in the module of its name in `commands`, or in one that it shares.
STEPS = {
    "Index your documents": ("index", "add", "remove", "compact", "show", "info", "check", "audit"),
    "Search, and ask why": ("search", "explain", "answer"),
    "Collect labels": ("questions", "label"),
    "Measure": ("eval", "compare", "run", "freeze"),
    "Mend the misses": ("improve", "train"),
    "Serve": ("serve", "mcp", "publish"),
    "Learn by example": ("demo",),
}
_SHARED = {"index": "add remove compact", "info": "check show", "eval": "compare freeze", "serve": "mcp"}
_MODULES = {name: module for module, names in _SHARED.items() for name in names.split()}
COMMANDS = [name for names in STEPS.values() for name in names]
_OTHER_TOOLS_FLAGS = {"-o": "--out", **dict.fromkeys(["-n", "--k", "--top", "--top-k", "--limit"], "-k")}
_LASTING = ("serve", "mcp", "label", "demo")
BAD_INPUT = 2
# As a shell reports SIGINT and SIGPIPE. click would give 1, which here means a failed gate.
INTERRUPTED, CLOSED_PIPE = 130, 141


@contextmanager
def _notes_last(context: click.Context) -> Iterator[Callable[[str], None]]:
    """Warnings follow the result, unless the command goes on for as long as its user likes."""
    held: list[str] = []
    try:
        yield lambda text: warn(text) if context.invoked_subcommand in _LASTING else held.append(text)
    finally:
        for text in held:
            warn(text)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = vars(import_module(f"whyrank.cli.commands.{_MODULES.get(cmd_name, cmd_name)}"))
        command = next(each for each in module.values() if isinstance(each, click.Command) and each.name == cmd_name)
        vars(command)["format_options"] = partial(format_flags, command)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """click suggests only commands that are loaded."""
        if not ctx.resilient_parsing and (near := args[0] not in COMMANDS and _nearest_command(args[0])):
            ctx.fail(f"No such command {args[0]!r}. Did you mean {near!r}?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Wraps the summaries, which click would cut short."""
        width = max(map(len, COMMANDS))
        for step, names in STEPS.items():
            commands = {name.ljust(width): self.get_command(ctx, name) for name in names}
            with formatter.section(step):
                formatter.write_dl([(name, each.get_short_help_str(200)) for name, each in commands.items() if each])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress.shown_by(terminal_bar), warnings.catch_warnings(), _notes_last(ctx) as hear:
                warnings.showwarning = lambda message, *_: hear(str(message))
                return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again on exit.
            ctx.exit(CLOSED_PIPE)
        except (KeyboardInterrupt, click.Abort):
            warn("Stopped. Nothing was left half written.", label="Interrupted")
            ctx.exit(INTERRUPTED)
        except click.UsageError as error:
            if advice := _advice(error):
                raise click.UsageError(f"{error.message.rstrip('.')}. {advice}", error.ctx) from error
            raise
        except (WhyrankError, OSError) as error:
            warn(str(error), label="Error")
            ctx.exit(BAD_INPUT)


def _nearest_command(name: str) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(name.lower(), COMMANDS, n=1, cutoff=0.65)), None)


def _advice(error: click.UsageError) -> str | None:
    declared = {name for parameter in error.ctx.command.params for name in parameter.opts} if error.ctx else set()
    takes_words = not declared.isdisjoint({"query", "question"})
    if "extra argument" in error.message:
        quoting = "Put quotation marks around a query, path or pattern that has spaces or a *."
        return quoting if takes_words else f"Each value needs its own flag before it. {quoting}"
    if isinstance(error, click.NoSuchOption):
        if (flag := _OTHER_TOOLS_FLAGS.get(error.option_name)) in declared:
            return f"Did you mean {flag!r}?"
        if takes_words and not error.possibilities:
            return "If it is what you are looking for, put it last, after --."
    return None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="whyrank")
def cli() -> None:
    """Search your documents, see why each passage ranked or was missed, and mend the misses.

    A TARGET is a saved index, or any source (a file or a folder), which is then indexed in memory.
    """


def main() -> None:
    # OpenBLAS starts its threads on import, which costs a one-off search a tenth of its time.
    if sys.argv[1:2] in (["search"], ["explain"], ["demo"]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports make many objects and no garbage, and at exit none is worth collecting.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="whyrank")
