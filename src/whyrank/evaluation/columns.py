"""The columns of query, qrels, run and ratings tables: found by their names, or by position if there is no header."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import TypeVar

from whyrank.errors import InputError
from whyrank.evaluation.cases import STRICT
from whyrank.sources.files import read_head, read_lines, suffix
from whyrank.sources.tables import delimited, workbooks
from whyrank.sources.tables.grid import Cells
from whyrank.sources.tables.headers import SAMPLE_ROWS, column_names, extent

T = TypeVar("T")
Rows = Iterator[tuple[int, Cells]]
Record = tuple[int, dict[str, str]]  # A line number, and the stripped cells by field.
Skip = Callable[[InputError], None]  # Told of each row that has too many cells.

QUERY_ID = ("query id", "qid", "q id", "question id", "topic id", "topic", "id", "_id")
QUERY = ("query", "query text", "question", "text", "queries", "questions", "title")
DOC_ID = ("doc id", "corpus id", "document id", "docno", "pid", "passage id", "document", "doc")
GRADE = ("rating", "grade", "relevance", "rel", "label", "judgement", "judgment", "score")
OTHER = "+"  # Stands before the name of a column that is no field.
NUMBER = re.compile(r"[-+]?\d+([.,]\d*)?")


@dataclass(frozen=True)
class Columns:
    """`names` gives each field's column names, the preferred first; `headerless` gives the fields by a row's width."""

    names: Mapping[str, Sequence[str]]
    required: tuple[str, ...]
    headerless: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    comments: bool = False  # Whether `#` opens a comment below a header too, where a first cell is never free text.
    keeps_others: bool = False  # Whether records hold the other columns too.

    def places(self, cells: Cells) -> dict[str, int]:
        """Each field's position, if this row is a header."""
        keys = [_key(cell) for cell in cells]
        places = {}
        for name, spellings in self.names.items():
            if found := [keys.index(key) for key in map(_key, spellings) if key in keys]:
                places[name] = found[0]
        return places if all(name in places for name in self.required) else {}

    @property
    def spellings(self) -> set[str]:
        return {name.replace(" ", gap) for name in chain(*self.names.values()) for gap in ("", " ", "_", "-")}


def _key(name: str) -> str:
    return re.sub(r"[\s_#-]", "", name[:100]).lower()


def first_lines(path: Path, encoding: str) -> list[str]:
    """A sample for telling a file's kind, without blank lines and comments."""
    lines = [] if suffix(path) in workbooks.SUFFIXES else read_head(path, encoding=encoding).splitlines()
    return [line.strip() for line in lines if line.strip() and not line.startswith("#")][:SAMPLE_ROWS]


def mostly(lines: Sequence[str], pattern: str) -> bool:
    return bool(lines) and 2 * sum(bool(re.match(pattern, line)) for line in lines) >= len(lines)


def is_delimited(path: Path, lines: Sequence[str]) -> bool:
    """Whether it is a workbook, or its cells stand between commas, semicolons or bars rather than whitespace."""
    return suffix(path) in workbooks.SUFFIXES or mostly(lines, r'("[^"]*"|\S*) ?[,;|]')


def read_columns(
    path: Path, columns: Columns, *, encoding: str, spaced: bool = False, skip: Skip = STRICT.add_error
) -> Iterator[Record]:
    """The records of every sheet that has these columns. In a `spaced` file, any whitespace divides cells."""
    sheets: Iterator[Rows]
    if suffix(path) in workbooks.SUFFIXES:
        sheets = (rows for _, rows in workbooks.read_sheets(path))
    elif spaced:
        sheets = iter([((number, line.split()) for number, line in read_lines(path, encoding=encoding))])
    else:
        sheets = iter([delimited.read_cells(path, encoding, columns.spellings)[1]])
    unnamed: list[tuple[list[tuple[int, Cells]], Rows]] = []
    named = False
    for rows in sheets:
        filled = (row for row in rows if any(map(str.strip, row[1])))
        sample = list(islice(filled, SAMPLE_ROWS))
        header = _find_header(sample, columns)
        if header is not None:
            named, names = True, sample[header][1]
            below = (row for row in chain(sample[header + 1 :], filled) if row[1] != names or extent(names) == 1)
            below = (row for row in below if not (columns.comments and _is_comment(row[1])))
            places = columns.places(names)
            if columns.keeps_others:
                others = enumerate(column_names(names))
                places |= {OTHER + name: place for place, name in others if place not in places.values()}
            yield from _records(below, places, len(names), path, skip)
        elif sample:
            unnamed.append((sample, filled))
    # Beside a sheet with a header, a sheet without one holds notes.
    for sample, rest in () if named else unnamed:
        yield from _headerless_records(sample, rest, columns, path, skip)


def _find_header(sample: list[tuple[int, Cells]], columns: Columns) -> int | None:
    # A single familiar word may be a title above a fuller header, or a value further down.
    known = [len(columns.places(cells)) for _, cells in sample]
    if max(known, default=0) > 1:
        return known.index(max(known))
    widest = max((extent(cells) for _, cells in sample), default=0)
    first = next((place for place, (_, cells) in enumerate(sample) if extent(cells) == widest), 0)
    if widest > 1 and known[first]:
        return first
    return next((place for place in range(len(known)) if known[place] and (place <= first or widest == 1)), None)


def _headerless_records(
    sample: list[tuple[int, Cells]], rest: Rows, columns: Columns, path: Path, skip: Skip
) -> Iterator[Record]:
    sample = [row for row in sample if not _is_comment(row[1])]
    start = next((place for place, (_, cells) in enumerate(sample) if not _is_title(cells, columns)), 0)
    if not sample:
        return
    line, first = sample[start]
    usual = mode(extent(cells) for _, cells in sample[start:])
    if len(sample) - start > 2 and usual > 2 and usual in columns.headerless:  # The first row may be the bad one.
        line, first = next(row for row in sample[start:] if extent(row[1]) == usual)
    known = {_key(name) for name in columns.spellings}
    # A row of column names alone is a header that lacks a required column.
    fields = None if all(_key(cell) in known for cell in first if cell) else columns.headerless.get(extent(first))
    if fields is None:
        line, first = next(row for row in sample if extent(row[1]) == extent(first))  # The header, if there is one.
        wanted = ", ".join(columns.names[name][0].replace(" ", "") for name in columns.required)
        raise InputError(
            f"this row ({', '.join(first)[:120]}) is no header or record that whyrank knows. Start the table with a "
            f"header that names {wanted}.",
            file=path,
            line=line,
        )
    rows = (row for row in chain(sample[start:], rest) if not _is_comment(row[1]))
    yield from _records(rows, {name: place for place, name in enumerate(fields) if name}, len(fields), path, skip)


def _is_comment(cells: Cells) -> bool:
    """As in trec_eval, except that `#7` beside one other cell is a query's id."""
    first = cells[0].strip()
    return first == "#" or first.startswith("# ") or (first.startswith("#") and extent(cells) != 2)


def _is_title(cells: Cells, columns: Columns) -> bool:
    width = extent(cells)
    return width == 1 or (width not in columns.headerless and not any(NUMBER.fullmatch(cell) for cell in cells))


def _records(rows: Rows, places: Mapping[str, int], width: int, path: Path, skip: Skip) -> Iterator[Record]:
    for line, cells in rows:
        if len(cells) > width and extent(cells) > width:
            problem = (
                f"this row has {extent(cells)} cells, where {width} were expected. Put quotation marks around a cell "
                "that holds the separator; if ids hold spaces, separate the cells by tabs."
            )
            skip(InputError(problem, file=path, line=line))
            continue
        yield line, {name: cells[place].strip() if place < len(cells) else "" for name, place in places.items()}


# Ids as two files spell them.


def without_point(key: str) -> str:
    """An id as it was before a spreadsheet or a data frame took it for a number.

    >>> [without_point(key) for key in ("7.0", "7,00", "7.10", "v7.0")]
    ['7', '7', '7.10', 'v7.0']
    """
    return whole[1] if (whole := re.fullmatch(r"(\d+)[.,]00?", key)) else key


def spelt_like(by_query: Mapping[str, T], others: Mapping[str, object]) -> dict[str, T]:
    """Query `1.0` and query `1` are one, where neither side has a partner of its own spelling."""
    unmatched = {without_point(key): key for key in others if key not in by_query}
    return {key if key in others else unmatched.pop(without_point(key), key): each for key, each in by_query.items()}


def require_shared_ids(first: Mapping[str, object], second: Mapping[str, object], *, names: tuple[str, str]) -> None:
    """Two sides with no query id in common would score a plausible 0."""
    if first and second and first.keys().isdisjoint(second):
        raise InputError(
            f"the query ids do not line up: {first_ids(first)} in the {names[0]}, but {first_ids(second)} in the "
            f"{names[1]}. Use the same ids in both."
        )


def first_ids(ids: Iterable[str]) -> str:
    return ", ".join(f'"{key}"' for key in islice(ids, 3))
