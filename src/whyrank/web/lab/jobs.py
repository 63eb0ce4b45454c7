"""Long work on a thread of its own, with progress that the page can ask for, and a way to stop it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from whyrank import progress
from whyrank.access.confined import Confined
from whyrank.errors import InputError, WhyrankError
from whyrank.evaluation.queries import Question
from whyrank.search.index import view_of
from whyrank.web.lab.passages import chunk_named
from whyrank.workbench.audit.auditing import audit

T = TypeVar("T")
Work = Callable[[Callable[[], bool]], T]  # It is given a function that says whether to stop.


class _Stopped(BaseException):
    """Like KeyboardInterrupt, it passes every handler of ordinary errors."""


@dataclass
class _Task:
    label: str
    total: int | None
    done: int = 0


class Job(Generic[T]):
    """One piece of work at a time, shared by all who have the page open."""

    def __init__(self, name: str) -> None:
        self._name, self._starting = name, threading.Lock()
        self._stopping, self._abandoning = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None
        self._tasks: list[_Task] = []
        self._problem: str | None = None
        self.result: T | None = None

    @property
    def running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, work: Work[T]) -> None:
        with self._starting:
            if self.running:
                raise InputError(f"{self._name} is running already. Wait for it, or stop it.")
            self.result = self._problem = None
            self._stopping.clear()
            self._abandoning.clear()
            self._thread = threading.Thread(target=self._run, args=(work,), name=self._name, daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Ask the work to end soon, with what it has."""
        self._stopping.set()

    def abandon(self) -> None:
        """End the work when it next reports progress, with no result."""
        self._stopping.set()
        self._abandoning.set()

    def status(self) -> dict[str, Any]:
        """The outermost task comes first."""
        return {
            "running": self.running,
            "stopping": self._stopping.is_set(),
            "tasks": list(self._tasks),
            "problem": self._problem,
        }

    def _run(self, work: Work[T]) -> None:
        try:
            with progress.shown_by(self._shown):
                self.result = work(self._stopping.is_set)
        except _Stopped:
            pass
        except (WhyrankError, OSError) as error:
            self._problem = str(error)
        except Exception:
            self._problem = f"{self._name} failed. The server's terminal shows why."
            raise

    @contextmanager
    def _shown(self, label: str, total: int | None) -> Iterator[progress.Advance]:
        task = _Task(label, total)

        def advance(steps: int) -> None:
            if self._abandoning.is_set():
                raise _Stopped
            task.done += steps

        advance(0)
        self._tasks.append(task)
        try:
            yield advance
        finally:
            self._tasks = [other for other in self._tasks if other is not task]


# The audit in the lab: run in the background, with the place of each example so that the reader opens there.


class Auditing:
    def __init__(self, confined: Confined, logged: Callable[[], list[Question]]) -> None:
        self._confined, self._logged = confined, logged
        self.job: Job[dict[str, Any]] = Job("The audit")

    def start(self) -> None:
        self.job.start(lambda stop: self._audit())

    def status(self) -> dict[str, Any]:
        """A result is dropped at the next commit, since it may quote a document that is now excluded."""
        status, result = self.job.status(), self.job.result
        current = result and result["index_version"] == self._confined.view().version
        return status | {"result": result if current else None}

    def _audit(self) -> dict[str, Any]:
        index = self._confined.current()
        result = audit(index, self._logged())
        for example in (example for finding in result["findings"] for example in finding["examples"] if example["id"]):
            chunk = chunk_named(view_of(index), example["doc_id"], example["id"])
            example |= {"start": chunk.start, "end": chunk.end}
        return result
