"""The cells of CSV and TSV files: the separator, and quoting."""

import csv
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from whyrank import limits
from whyrank.errors import InputError
from whyrank.sources.files import record_too_large, stream_lines, suffix
from whyrank.sources.tables.grid import Cells
from whyrank.sources.tables.headers import SAMPLE_ROWS, count_expected

_SAMPLE_LINES = 500
_DECLARED_SEPARATOR = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*\s*', re.IGNORECASE)


def read_cells(path: Path, encoding: str, expected: Collection[str]) -> tuple[str, Iterator[tuple[int, Cells]]]:
    """The separator, and each row with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.RECORD_BYTES))
    lines = stream_lines(path, encoding=encoding)
    sample = list(islice(lines, _SAMPLE_LINES))
    if sample and (declared := _DECLARED_SEPARATOR.fullmatch(sample[0])):
        separator, sample[0] = declared[1], "\n"
    else:
        candidates = ",;\t|" if suffix(path) == ".csv" else "\t,;|"
        separator = max(candidates, key=lambda candidate: _fit(sample, candidate, expected, path))
    return separator, _split(chain(sample, lines), separator, path)


def _fit(sample: list[str], separator: str, expected: Collection[str], path: Path) -> tuple[int, int, bool]:
    """The right separator uncovers the header's names, and cuts the most rows to one width."""
    rows: list[Cells] = []
    with suppress(InputError):
        for _, cells in _split(sample, separator, path):
            if "".join(cells).strip():
                rows.append(cells)
    known = max((count_expected(cells, expected) for cells in rows[:SAMPLE_ROWS]), default=0)
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    return known, max(widths.values(), default=0), bool(rows) and len(rows[0]) > 1


def _split(lines: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, Cells]]:
    return _split_tabs(iter(lines)) if separator == "\t" else _split_quoted(lines, separator, path)


def _split_quoted(lines: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, Cells]]:
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise record_too_large(path, line) from error
        raise InputError(
            f'broken quoting ({error}). Close each quoted cell, and write a quotation mark inside one as "".',
            file=path,
            line=line,
        ) from error


def _split_tabs(lines: Iterator[str]) -> Iterator[tuple[int, Cells]]:
    """Spreadsheets quote TSV cells as in CSV, but plain TSV has no quoting, and its text may open with a quotation."""
    ahead: deque[str] = deque()
    number = 1
    while line := (ahead.popleft() if ahead else next(lines, "")):
        taken = [line]
        cells = _quoted_row(taken, ahead, lines) if line[0] == '"' or '\t"' in line else None
        if cells is None:
            ahead.extendleft(reversed(taken[1:]))
            cells, taken = line.rstrip("\r\n").split("\t"), [line]
        yield number, cells
        number += len(taken)


def _quoted_row(taken: list[str], ahead: deque[str], lines: Iterator[str]) -> Cells | None:
    """The row that starts at `taken[0]`, if it is well quoted. The further lines that it reads are added to `taken`."""

    def feed() -> Iterator[str]:
        yield taken[0]
        while line := (ahead.popleft() if ahead else next(lines, "")):
            taken.append(line)
            if "\t" in line.partition('"')[0]:  # The next record, not more of this cell.
                return
            yield line

    try:
        return next(csv.reader(feed(), delimiter="\t", strict=True))
    except csv.Error:
        return None
