"""The steps of a demo, printed as they happen or collected for `--json`."""

import io
import json
import shlex
import sys
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import click

from whyrank.cli.output.terminal import print_table, say

_WIDTH = 100


class Tour:
    """Runs in a temporary folder, in which the collection is the folder of the demo's name."""

    def __init__(self, root: click.Command, *, as_json: bool) -> None:
        self._root = root
        self._as_json = as_json
        self._last = ""
        self.steps: list[dict[str, Any]] = []

    def tell(self, text: str) -> None:
        """Introduce the next step. The text holds no figure that a command computes."""
        self.steps.append({"text": text})
        self._open("text", textwrap.fill(text, _WIDTH, initial_indent="# ", subsequent_indent="# "), fg="green")

    def file(self, name: str, content: str | None = None) -> None:
        """Show a file, written first if its content is given."""
        if content is not None:
            Path(name).write_text(content, encoding="utf-8")
        content = Path(name).read_text(encoding="utf-8")
        self.steps.append({"file": name, "content": content})
        self._open("file", f"$ cat {name}", bold=True)
        if not self._as_json:
            say(content.rstrip("\n"))

    def run(self, command: str) -> None:
        """Run `whyrank COMMAND`. Its warnings are part of the lesson, so they go where its results go."""
        line, arguments = f"whyrank {command}", shlex.split(command)
        self._open("command", f"$ {line}", bold=True)
        if self._as_json:
            self.steps.append({"command": line, **self._captured([*arguments, "--json"])})
            return
        with redirect_stderr(sys.stdout):
            status = self._invoke(arguments)
        if status:
            raise click.exceptions.Exit(status)

    def table(self, rows: Sequence[Mapping[str, object]], *, align: str) -> None:
        """Figures that no command prints. Fractions are shown to three places."""
        self.steps.append({"table": list(rows)})
        if not self._as_json:
            cells = [[f"{cell:.3f}" if isinstance(cell, float) else cell for cell in row.values()] for row in rows]
            print_table([name.replace("_", " ") for name in rows[0]], cells, align=align)
            self._last = "table"

    def _open(self, kind: str, heading: str, **style: Any) -> None:
        if not self._as_json:
            say(("\n" if self._last not in ("", "text") else "") + heading, **style)
        self._last = kind

    def _captured(self, arguments: list[str]) -> dict[str, Any]:
        printed, messages = io.BytesIO(), io.StringIO()
        results = io.TextIOWrapper(printed, "utf-8", write_through=True)
        with redirect_stdout(results), redirect_stderr(messages):
            status = self._invoke(arguments)
        if status:
            click.echo(messages.getvalue(), err=True, nl=False)
            raise click.exceptions.Exit(status)
        return {"result": json.loads(printed.getvalue()), "messages": messages.getvalue().splitlines()}

    def _invoke(self, arguments: list[str]) -> int:
        return self._root.main(arguments, prog_name="whyrank", standalone_mode=False) or 0
