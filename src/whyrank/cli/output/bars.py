"""Shows long work with an estimate: as a bar on a terminal, and as a plain line now and then in a log."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING

import click

from whyrank.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_BAR_AFTER_SECONDS = 0.4
LINE_EVERY_SECONDS = 10  # At first. Later a tenth of the time so far, so that hours of work fill no log.


def terminal_bar(label: str, total: int | None) -> AbstractContextManager[Advance]:
    task = _Task(label, total)
    return _bar(task) if sys.stderr.isatty() else _LOG.lines(task)


class _Task:
    def __init__(self, label: str, total: int | None) -> None:
        self.label, self.total, self.done = label, total, 0
        self._start = monotonic()
        self._first: tuple[float, int] | None = None

    @property
    def seconds(self) -> float:
        return monotonic() - self._start

    def advance(self, steps: int) -> None:
        self.done += steps
        self._first = self._first or (self.seconds, self.done)

    def status(self) -> str:
        """The rate is taken from the first step on, since that one often waits for a model or an index."""
        text = f"{self.done:,}{f' of {self.total:,}' if self.total else ''} in {_duration(self.seconds)}"
        if self.total and self._first and self._first[1] < self.done < self.total:
            each = (self.seconds - self._first[0]) / (self.done - self._first[1])
            return f"{text}, about {_duration(each * (self.total - self.done))} left"
        return text


def _duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


@cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    label, status = (TextColumn(text, markup=False) for text in ("{task.description}", "{task.fields[status]}"))
    columns = label, BarColumn(bar_width=20), status
    return Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)


@contextmanager
def _bar(task: _Task) -> Iterator[Advance]:
    shown: TaskID | None = None

    def advance(steps: int) -> None:
        nonlocal shown
        task.advance(steps)
        if shown is not None:
            _bars().update(shown, completed=task.done, status=task.status())
        elif task.seconds > _BAR_AFTER_SECONDS and task.done != task.total:
            shown = _bars().add_task(task.label, total=task.total, completed=task.done, status=task.status())
            _bars().start()

    try:
        yield advance
    finally:
        if shown is not None:
            _bars().remove_task(shown)
            if not _bars().tasks:
                _bars().stop()


class _Log:
    """Tasks lie within each other, so one line tells of all that have been running for long."""

    def __init__(self) -> None:
        self._open: list[_Task] = []
        self._due = 0.0
        self._lock = threading.Lock()

    @contextmanager
    def lines(self, task: _Task) -> Iterator[Advance]:
        def advance(steps: int) -> None:
            task.advance(steps)
            if monotonic() >= self._due:
                self._write()

        with self._lock:
            self._due = self._due if self._open else monotonic() + LINE_EVERY_SECONDS
            self._open.append(task)
        try:
            yield advance
        finally:
            with self._lock:
                self._open.remove(task)

    def _write(self) -> None:
        with self._lock:
            going = [task for task in self._open if task.done not in (0, task.total)]
            if long := [task for task in going if task.seconds >= LINE_EVERY_SECONDS]:
                click.echo("; ".join(f"{task.label}: {task.status()}" for task in long), err=True)
                self._due = monotonic() + max(LINE_EVERY_SECONDS, long[-1].seconds / 10)


_LOG = _Log()
