"""Does jobs in this process and in others, and gives their results in order."""

import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

Job = TypeVar("Job")
Result = TypeVar("Result")

_QUEUED = 4  # Jobs for each other process, so that none runs dry while this one is busy with a result.
_HELD = 16  # Jobs for each process that may wait for their turn.


def _save(work: Callable[[Any], Any], job: Any, path: Path) -> None:
    """A pipe would stall, since the thread that empties it waits for the global lock at every 64 kB."""
    path.write_bytes(msgspec.msgpack.encode(work(job), enc_hook=lambda array: (array.dtype.str, array.tobytes())))


class _Pending(Generic[Job, Result]):
    def __init__(self, work: Callable[[Job], Result], job: Job, path: Path) -> None:
        self.work, self.job, self.path = work, job, path
        self.future: Future[None] | None = None
        self.results: list[Result] = []

    def running(self) -> bool:
        return self.future is not None and not self.future.done()

    def finished(self, kind: type[Result]) -> tuple[Job, Result]:
        """If the other process was killed or had no room to write, this one does the job."""
        if self.future is None or self.future.exception():
            return self.job, self.results[0] if self.results else self.work(self.job)
        content = self.path.read_bytes()
        self.path.unlink()
        return self.job, msgspec.msgpack.decode(content, type=kind, dec_hook=lambda _, a: np.frombuffer(a[1], a[0]))


def mapped(
    work: Callable[[Job], Result], jobs: Iterable[Job], kind: type[Result], processes: int
) -> Generator[tuple[Job, Result], None, None]:
    """Each job with its result, which msgspec must be able to read as `kind`, NumPy's arrays aside."""
    from loky import ProcessPoolExecutor  # Unlike the standard one's, its processes do not run the user's script again.

    pool = ProcessPoolExecutor(processes - 1)
    waiting: deque[_Pending[Job, Result]] = deque()
    with tempfile.TemporaryDirectory(prefix="whyrank-", ignore_cleanup_errors=True) as folder:
        try:
            for number, job in enumerate(jobs):
                pending = _Pending(work, job, Path(folder, str(number)))
                if sum(each.running() for each in waiting) < _QUEUED * (processes - 1):
                    with suppress(BrokenExecutor, OSError, AssertionError):  # The last, where this is a daemon.
                        pending.future = pool.submit(_save, work, job, pending.path)
                if pending.future is None:
                    pending.results.append(work(job))
                waiting.append(pending)
                # One result at a time, so that the others get a new job between any two.
                if len(waiting) > _HELD * processes or not waiting[0].running():
                    yield waiting.popleft().finished(kind)
                while waiting and not waiting[0].running() and sum(each.running() for each in waiting) >= processes:
                    yield waiting.popleft().finished(kind)
            while waiting:
                yield waiting.popleft().finished(kind)
        finally:
            pool.shutdown(kill_workers=True)
