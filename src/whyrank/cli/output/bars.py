"""Progress bars: on a terminal only, and only for work that has already taken a moment."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from whyrank.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_PATIENCE_SECONDS = 0.4


@cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def terminal_bar(label: str, total: int | None) -> Iterator[Advance]:
    shown_from = time.monotonic() + _PATIENCE_SECONDS if sys.stderr.isatty() else float("inf")
    done = 0
    task: TaskID | None = None

    def advance(steps: int) -> None:
        nonlocal done, task
        done += steps
        if task is not None:
            _bars().update(task, completed=done)
        elif time.monotonic() > shown_from and done != total:
            task = _bars().add_task(label, total=total, completed=done)
            _bars().start()

    try:
        yield advance
    finally:
        if task is not None:
            _bars().remove_task(task)
            if not _bars().tasks:
                _bars().stop()
