"""Reads, cuts and encodes source files in several processes, since that work holds Python's global lock.

Only what goes well is taken from another process. A file with any fault is read again here, by `SourcePass`, so errors
and warnings are those of a build with one thread.
"""

import sys
import tempfile
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from contextlib import closing, suppress
from itertools import chain, groupby, starmap
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np

from whyrank import limits, progress
from whyrank.index.format.documents import Batch, Piece, encode_batch
from whyrank.index.sync.source_pass import Intake, RewrittenError, SourcePass, Stamp, dated, modified_second, stamp_of
from whyrank.index.write.builder import batched
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file
from whyrank.sources.records import jsonl
from whyrank.text.chunkers.spec import Chunker

# Does jobs in this process and in others, and gives their results in order.

Job = TypeVar("Job")
Result = TypeVar("Result")

_QUEUED = 16  # Jobs for each other process, so that none runs dry while this one is busy with a result.
_HELD = 24  # Jobs for each process that may wait for their turn.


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

    pool = ProcessPoolExecutor(processes - 1, env={"OPENBLAS_NUM_THREADS": "1"})  # Its threads spin as they start.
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
                # Rather than wait, take back the last jobs, which no other process has begun.
                for last in reversed(waiting):
                    if not waiting[0].running():
                        break
                    if last.future and last.future.cancel():
                        last.future, last.results = None, [work(last.job)]
                yield waiting.popleft().finished(kind)
        finally:
            pool.shutdown(kill_workers=True)


_JOB_WORK = 2 * limits.MEGABYTE  # In bytes of JSONL: about 30 ms.
_LEAST_JOBS = 8  # Fewer do not repay starting a process.
_LEAST_JOBS_UNASKED = 32
_MOST_PROCESSES_UNASKED = 4  # More would wait for the one that makes the postings.
_SLOWER = 16  # A byte of another format takes about so many times as long, and opening a file as long as 1 kB.
_HELD_CHARACTERS = 16 * limits.MEGABYTE  # A file with more text is left to `SourcePass`, which streams it.


class _Part(NamedTuple):
    """Some whole lines of a JSONL file, and the numbers of the first line and record."""

    start: int
    end: int
    line: int
    record: int
    line_feeds: int  # Before it. The two numbers are guessed from these, and blank lines make that wrong.
    kept: bool  # False where the lines are only checked.


class _Task(NamedTuple):
    key: str
    file: SourceFile
    stamp: Stamp
    part: _Part | None = None


class _Result(msgspec.Struct, array_like=True):
    pieces: list[Piece]
    omitted: list[str]
    records: int
    lines: int = 0


class _Reader(NamedTuple):
    """All that another process needs."""

    options: ReadOptions
    settings: dict[str, object]
    chunker: Chunker

    def results(self, tasks: Sequence[_Task]) -> list[_Result | None]:
        return list(map(self._result, tasks))

    def _result(self, task: _Task) -> _Result | None:
        omitted: list[str] = []
        try:
            documents, lines = self._documents(task, omitted)
            batches = batched(dated(documents, modified_second(task.stamp)), task.key)
            pieces = [encode_batch(b, self.chunker) for b in batches] if not task.part or task.part.kept else []
        except Exception:  # It is raised again when the file is read again.
            return None
        return _Result(pieces, omitted, len(documents), lines) if stamp_of(task.file.path) == task.stamp else None

    def _documents(self, task: _Task, omitted: list[str]) -> tuple[list[Document], int]:
        if part := task.part:
            return jsonl.read_part(task.file, self.options, part.start, part.end, part.line, part.record)
        documents, size = [], 0
        for document in read_file(task.file, self.options, omitted.append, **self.settings):  # type: ignore[arg-type]
            documents.append(document)
            size += len(document.text) + 100
            if size > _HELD_CHARACTERS:
                raise MemoryError
        return documents, 0


def _processes_for(jobs: int, asked: int | None) -> int:
    if jobs < (_LEAST_JOBS if asked else _LEAST_JOBS_UNASKED):
        return 1
    # In a bundled program, or a server that embeds Python, the executable would start that program again.
    if getattr(sys, "frozen", False) or not (asked or Path(sys.executable or "").name.lower().startswith("python")):
        return 1
    from loky import cpu_count  # It knows a container's limits.

    return asked or min(int(cpu_count()), _MOST_PROCESSES_UNASKED)


class ParallelPass:
    """Gives what `SourcePass.batches` does, and keeps its books."""

    def __init__(self, source_pass: SourcePass, intake: Intake, chunker: Chunker, processes: int | None) -> None:
        """Without a number of processes, much work gets one for each core."""
        self._pass, self._intake, self._processes = source_pass, intake, processes
        self._reader = _Reader(intake.options, intake.for_readers, chunker)
        self._missed: dict[str, tuple[int, int]] = {}  # For each file: by how much lines and records outnumber LFs.

    def batches(self, keys: Sequence[str]) -> Iterator[Batch | Piece]:
        intake = self._intake
        tasks = [_Task(key, self._pass.files[key], stamp_of(self._pass.files[key].path)) for key in keys]
        # Tags and a user's readers may be functions that only this process has.
        alone = intake.tagger or intake.options.readers or intake.unsteady or any(map(self._pass.policies.get, keys))
        processes = 1 if alone else _processes_for(sum(map(self._work, tasks)) // _JOB_WORK, self._processes)
        if processes == 1:
            yield from self._pass.batches(keys)
            return
        done = mapped(self._reader.results, self._jobs(tasks), list[_Result | None], processes)
        with closing(done), progress.task("Reading files", len(keys)) as advance:
            for _, results in groupby(chain.from_iterable(starmap(zip, done)), lambda pair: pair[0].key):
                yield from self._file(results)
                advance(1)

    def _is_jsonl(self, task: _Task) -> bool:
        return bool(task.stamp) and jsonl.has_parts(task.file, self._intake.options)

    def _work(self, task: _Task) -> int:
        return task.stamp[0] if self._is_jsonl(task) else _SLOWER * (1024 + sum(task.stamp[:1]))

    def _jobs(self, tasks: Iterable[_Task]) -> Iterator[list[_Task]]:
        job, work = [], 0
        for task in tasks:
            large = self._is_jsonl(task) and task.stamp[0] > 2 * _JOB_WORK
            for each in self._parts(task) if large else [task]:
                job.append(each)
                work += _JOB_WORK if large else self._work(each)
                if work >= _JOB_WORK:
                    yield job
                    job, work = [], 0
        if job:
            yield job

    def _parts(self, task: _Task) -> Iterator[_Task]:
        """A file that may be left out is checked first, since pieces cannot be taken back."""
        for kept in [True] if task.file.required or self._intake.strict else [False, True]:
            start, lines = 0, 0
            try:
                with task.file.path.open("rb") as stream:
                    while block := stream.read(_JOB_WORK) + stream.readline(limits.RECORD_BYTES):
                        line, record = (1 + lines + missed for missed in self._missed.get(task.key, (0, 0)))
                        yield task._replace(part=_Part(start, start + len(block), line, record, lines, kept))
                        start, lines = start + len(block), lines + block.count(b"\n")
            except OSError:
                yield task._replace(stamp=(0, 0, 0, 0))  # No file has this stamp, so it is read again.

    def _file(self, results: Iterator[tuple[_Task, _Result | None]]) -> Iterator[Batch | Piece]:
        line = record = 1
        omitted = []
        for task, result in results:
            if (part := task.part) and part.kept and (part.line, part.record) != (line, record):
                self._missed[task.key] = (line - 1 - part.line_feeds, record - 1 - part.line_feeds)
                (result,) = self._reader.results([task._replace(part=part._replace(line=line, record=record))])
            if result is None:
                yield from self._again(task, begun=line > 1)
                return
            if not part or part.kept:
                line, record = line + result.lines, record + result.records
                omitted += result.omitted
                yield from result.pieces
        self._pass.stamps[task.key], self._pass.counts[task.key] = task.stamp, record - 1
        self._intake.changes.files_read += 1
        if omitted:
            self._intake.changes.omitted.setdefault(task.file.name, []).extend(omitted)

    def _again(self, task: _Task, *, begun: bool) -> Iterator[Batch]:
        if begun:
            if stamp_of(task.file.path) == task.stamp:
                deque(self._pass.batches([task.key]), maxlen=0)  # It raises the file's error.
            raise RewrittenError(task.file.path)
        return self._pass.batches([task.key])
