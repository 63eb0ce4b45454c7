"""The `whyrank` command. A subcommand's module is imported only when it runs."""

import io
import os
import sys
import warnings
from importlib import import_module
from typing import Any

import click

from whyrank import progress
from whyrank.cli.bars import terminal_bar
from whyrank.cli.terminal import warn
from whyrank.errors import WhyrankError

# Each is the function of that name in a module of this package.
COMMANDS = {
    "index": "indexing",
    "search": "searching",
    "explain": "searching",
    "run": "running",
    "eval": "evaluating",
    "compare": "evaluating",
    "train": "training",
    "add": "indexing",
    "remove": "indexing",
    "info": "indexing",
    "check": "indexing",
    "publish": "publishing",
    "answer": "answering",
    "serve": "serving",
    "mcp": "mcp",
    "label": "labelling",
    "tune": "tuning",
    "freeze": "freezing",
    "demo": "demo",
}
BAD_INPUT = 2
CLOSED_PIPE = 141  # As a shell reports SIGPIPE. click would give 1, which here means a failed gate.


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = vars(import_module(f"whyrank.cli.{COMMANDS[cmd_name]}"))
        return next(value for value in module.values() if isinstance(value, click.Command) and value.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Wraps the summaries, which click would cut short."""
        commands = {name: self.get_command(ctx, name) for name in COMMANDS}
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.get_short_help_str(200)) for name, each in commands.items() if each])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with progress.shown_by(terminal_bar), warnings.catch_warnings():
                warnings.showwarning = lambda message, *_: warn(str(message))
                return super().invoke(ctx)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again on exit.
            ctx.exit(CLOSED_PIPE)
        except click.UsageError as error:
            if "extra argument" in error.message:
                advice = "Put quotation marks around a query, path or pattern that has spaces or a *."
                raise click.UsageError(f"{error.message}. {advice}", error.ctx) from error
            raise
        except (WhyrankError, OSError) as error:
            warn(str(error), label="Error")
            ctx.exit(BAD_INPUT)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="whyrank")
def cli() -> None:
    """Search your documents, see why each passage ranked or was missed, and measure whether a change helped.

    A TARGET is a saved index, or any source (a file or a folder), which is then indexed in memory.
    """


def main() -> None:
    # OpenBLAS starts its threads on import, which costs a one-off search a tenth of its time.
    if sys.argv[1:2] in (["search"], ["explain"], ["demo"]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    cli(prog_name="whyrank")
