"""A cases file that several threads and processes change at once, without losing each other's labels."""

import filecmp
import itertools
import json
import shutil
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from whyrank.errors import InputError, StorageError
from whyrank.evaluation.case_files import TABLES, read_cases, write_cases
from whyrank.evaluation.cases import Case, case_from_dict, case_to_dict
from whyrank.saving import replacing
from whyrank.sources.files import suffix
from whyrank.sources.records import squad
from whyrank.sources.tables import workbooks

LOCK_SECONDS = 60  # How long a writer waits for the others.


@dataclass(frozen=True)
class _Content:
    raw: bytes | None  # None if there is no file.
    cases: Sequence[Case] = ()
    ours: bool = False  # Whether this object wrote it.


class CasesFile:
    """The file is parsed again only when its bytes have changed. A file that does not exist holds no cases."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._content = _Content(None)
        self._turn = threading.Lock()

    def read(self) -> Sequence[Case]:
        """It takes no lock, since a writer replaces the file in one step."""
        return self._current().cases

    @contextmanager
    def editing(self) -> Iterator[list[Case]]:
        """The cases as they are now, in a list to change. It is saved if the block ends well."""
        with self._turn, locked(self.path):
            check_editable(self.path)
            before = self._current()
            cases = list(before.cases)
            yield cases
            if cases != list(before.cases):
                self._content = self._save(before, cases)

    def _current(self) -> _Content:
        known, raw = self._content, self._bytes()
        while raw != known.raw:
            known = _Content(raw, () if raw is None else read_cases(self.path))
            raw = self._bytes()  # A writer may have come between the two reads.
        self._content = known
        return known

    def _bytes(self) -> bytes | None:
        try:
            return self.path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}.", file=self.path) from error

    def _save(self, before: _Content, cases: Sequence[Case]) -> _Content:
        lines = [line for line in (before.raw or b"").splitlines() if line.strip()]
        plain = all(line.startswith(b"{") for line in lines) and len(lines) == len(before.cases)
        if plain and self.path.suffix.lower() == ".jsonl":
            return self._save_lines({id(case): line for case, line in zip(before.cases, lines, strict=True)}, cases)
        # A table may hold what no case does: a title, colours, formulas.
        if suffix(self.path) in TABLES and before.raw is not None and not before.ours:
            keep_original_unless_written_from(self.path, before.cases)
        write(self.path, cases)
        return _Content(self._bytes(), read_cases(self.path), ours=True)

    def _save_lines(self, unchanged: dict[int, bytes], cases: Sequence[Case]) -> _Content:
        """Only the changed cases are encoded, which is quick, and leaves the other lines as they were typed."""
        checked = [case if id(case) in unchanged else case_from_dict(case_to_dict(case)) for case in cases]
        with replacing(self.path) as draft:
            raw = b"".join((unchanged.get(id(case)) or _line(case)) + b"\n" for case in checked)
            draft.write_bytes(raw)
        return _Content(raw, checked, ours=True)


def _line(case: Case) -> bytes:
    return json.dumps(case_to_dict(case), ensure_ascii=False).encode()


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Wait for the other writers. The lock is a hidden file beside this one, and is freed if the process dies."""
    from filelock import FileLock, Timeout

    target = file.resolve()
    if not target.parent.is_dir():
        raise InputError(f"cannot be written: there is no folder {file.parent}. Check the folder.", file=file)
    lock = FileLock(target.with_name(f".{target.name}.lock"))
    try:
        lock.acquire(timeout=LOCK_SECONDS, poll_interval=0.005)
    except Timeout as error:
        raise StorageError(f"Another writer is changing {file}. Try again when it has finished.") from error
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}. Check the folder.", file=file) from error
    try:
        yield
    finally:
        lock.release()


def check_editable(file: Path) -> None:
    """Refuse a file that would lose something if its cases were written back."""
    advice = "so labels cannot be saved in it. Name a .jsonl, .csv or .xlsx file for them with --out."
    if suffix(file) in workbooks.SUFFIXES and file.suffix.lower() != ".xlsx":
        raise InputError(f"is of a format that whyrank only reads, {advice}", file=file)
    if not file.exists():
        return
    if suffix(file) == ".json" and squad.is_squad(file):
        raise InputError(f"holds documents too, {advice}", file=file)
    if suffix(file) == ".xlsx" and sum(any(rows) for _, rows in workbooks.read_sheets(file)) > 1:
        raise InputError(f"has several sheets, {advice}", file=file)


def write(file: Path, cases: Sequence[Case]) -> None:
    for line in write_cases(file, cases):
        warnings.warn(line, stacklevel=2)


def keep_original_unless_written_from(file: Path, cases: Sequence[Case]) -> None:
    """Copy the file to NAME.orig, unless writing these cases would give the same bytes."""
    with TemporaryDirectory() as folder:
        trial = Path(shutil.copyfile(file, Path(folder) / file.name))
        write_cases(trial, cases)
        if trial.read_bytes() == file.read_bytes():
            return
    for number in itertools.count(1):
        copy = file.with_name(f"{file.name}.orig{number if number > 1 else ''}")
        if not copy.exists():
            shutil.copy2(file, copy)
            warnings.warn(f"{file} is written anew. What it held before is kept as {copy}.", stacklevel=2)
            return
        if filecmp.cmp(file, copy, shallow=False):
            return
