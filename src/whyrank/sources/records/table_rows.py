"""The rows of CSV, TSV and workbooks as documents, with numbers and dates in their metadata.

A table with a text column holds records. In any other, a row's text lists each value after its column's name.
"""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.layout import PAGE_CHARACTERS, Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile, expanded_limit, suffix
from whyrank.sources.options import UNHIDE, Omit, ReaderOptions, counted
from whyrank.sources.records.fields import (
    EVERY_COLUMN,
    Fields,
    as_written,
    choose_fields,
    column_lines,
    expected_names,
    has_text,
    to_document,
)
from whyrank.sources.records.json_values import Record, checked_record, decode
from whyrank.sources.tables import delimited, workbooks
from whyrank.sources.tables.grid import Cells, check_cells, is_copy, is_rule, row_line, units
from whyrank.sources.tables.headers import column_names, extent
from whyrank.sources.tables.regions import SEEN_ROWS, TITLE_CHARACTERS, Line, Note, Table, regions, starts_table
from whyrank.sources.tables.rows import CellReader, Records, Row, below_header, named_rows

# A CSV file streams. Its rows beyond either of these continue the last table.
DIVIDED_ROWS = 5_000
DIVIDED_CHARACTERS = 4 * limits.MEGABYTE

_ROWS_NAMED = 5
_UNNAMED_SHEET = re.compile(r"(?:sheet|chart|tabelle|feuille|feuil|hoja|blad|foglio|planilha|лист|工作表) ?\d*", re.I)

Rows = Iterable[tuple[int, Cells | None]]  # None stands for a hidden row.


class _Titled(NamedTuple):
    row: Row
    titles: Sequence[str] = ()
    group: str = ""
    is_record: bool = False


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    """Left out are records with no text, such as totals, and sheets that lack a named column, if another has it."""
    reader = _Reader(file, options, omit)
    try:
        yield from within_expansion(reader.documents(), file.path)
    except InputError as error:
        raise type(error)(error.problem, file=file.path, line=error.line) from error
    if reader.unfit and not reader.count:
        raise InputError(" In ".join(error.problem for error in reader.unfit.values()), file=file.path)
    for refusal in reader.unfit.values():
        omit(refusal.problem)
    if textless := reader.textless:
        more = "; …" if len(textless) > _ROWS_NAMED else ""
        omit(f"rows with no text: {len(textless):,} ({'; '.join(textless[:_ROWS_NAMED])}{more}).")


def within_expansion(documents: Iterable[Document], path: Path) -> Iterator[Document]:
    """A table stores a name, or a value that recurs, once for any number of rows."""
    size, limit = 0, 0
    for document in documents:
        size += len(document.text) + len(document.title) + 20 * len(document.metadata)
        size += sum([len(value) for value in document.metadata.values() if type(value) is str])
        if size > (limit := limit or expanded_limit(path)):
            limit //= limits.MEGABYTE
            raise InputError(
                f"repeats itself to more than the limit of {limit:,} MB for a file of its size.", file=path
            )
        yield document


class _Reader:
    def __init__(self, file: SourceFile, options: ReaderOptions, omit: Omit) -> None:
        self._file, self._options, self._omit = file, options, omit
        self._expected, self._separator = expected_names(options), ""
        self._names_text = any(name != EVERY_COLUMN for name in options.text_field)
        self._is_flagged = bool(options.text_field or options.id_field or options.title_field)
        self._listing = replace(options, text_field=(EVERY_COLUMN,))
        self._stem = "" if options.text_field else PurePosixPath(file.name.removesuffix(".gz")).stem
        self.count = 0  # Of rows.
        self._hidden = self._notes = 0
        self.unfit: dict[str, InputError] = {}
        self.textless: list[str] = []

    def documents(self) -> Iterator[Document]:
        if suffix(self._file.path) not in workbooks.SUFFIXES:
            yield from self._of_sheet("", self._delimited, [])
            return
        hidden_sheets: list[str] = []
        for sheet in workbooks.sheets_of(self._file.path, self._options.nest):
            if sheet.is_hidden:
                hidden_sheets += [sheet.name] if sheet.cells or sheet.labels else []
                continue
            rows = sheet.seen(self._omit)
            sheet.cells.clear()
            hidden = [number for number, cells in reversed(rows) if cells is None]
            yield from self._of_sheet(sheet.name, rows.__iter__, hidden)
            self._hidden += len(hidden)
            comments = [(-1, f"Comment on {cell.shown}: {cell.comment}") for cell in sheet.commented if cell.comment]
            for row, text in dict.fromkeys([*sheet.labels, *comments]):
                if text.strip():
                    yield self._note(sheet.name, Note(row + 1, text.strip()))
        if hidden_sheets:
            self._omit(f"hidden sheets: {counted(hidden_sheets)}. {UNHIDE}")

    def _delimited(self) -> Rows:
        self._separator, rows = delimited.read_cells(self._file.path, self._options.encoding, self._expected)
        return rows

    def _of_sheet(self, sheet: str, rows: Callable[[], Rows], hidden: list[int]) -> Iterator[Document]:
        """Hidden rows are counted, so that a filter changes no id. `hidden` has those to come, the next one last."""
        parts = partial(self._parts, sheet, rows)
        cells = CellReader(lambda: (part.row for part in parts() if not isinstance(part, Note)))
        for part in parts():
            if isinstance(part, Note):
                yield self._note(sheet, part)
                continue
            row = part.row
            while hidden and hidden[-1] < row.line:
                self._hidden += bool(hidden.pop())
            comments = _take_comments(row) if row.special else ""
            if document := self._document(part, cells):
                yield replace(document, text=f"{document.text}\n\n{comments}".lstrip()) if comments else document

    def _parts(self, sheet: str, rows: Callable[[], Rows]) -> Iterator[_Titled | Note]:
        headerless = ("id", "text") if suffix(self._file.path) == ".tsv" else ()
        gaps: set[int] = set()
        seen = _noting_gaps(_lines(rows(), is_sheet=bool(sheet)), gaps)
        records = below_header(seen, self._expected, headerless, widen=bool(sheet))
        names = [name.lower() for name in records.names]
        is_contents = bool(sheet) and names[:2] == ["contents", "column 2"]  # The title of a list of sheets.
        if not self._names_text and (is_contents or not has_text(names)):
            yield from self._listed(sheet, _lines(rows(), is_sheet=bool(sheet)))
            return
        # In a CSV file of records, what stands above the header is an exporter's preamble.
        above = [row_line(list(filter(None, cells))) for _, cells in records.above if sheet]
        is_title = len(" ".join(above)) <= TITLE_CHARACTERS and not (self._options.title_field or "title" in names)
        if above and not is_title:
            yield Note(records.above[0][0], "\n".join(above))
        stack = _Stack(records, gaps, self._holds_records)
        titles: list[str] | None = above if is_title else []
        while titles is not None:
            for row in named_rows(self._file.path, sheet, self._separator, Records(stack.names, stack.rows())):
                yield _Titled(row, titles, is_record=True)
            titles = stack.next_titles()
        yield from self._listed(sheet, stack.rest())

    def _holds_records(self, header: Cells) -> bool:
        wanted = {name.strip().lower() for name in self._options.text_field if name != EVERY_COLUMN}
        return wanted <= {name.lower() for name in header} if wanted else has_text(header)

    def _listed(self, sheet: str, lines: Iterator[Line]) -> Iterator[_Titled | Note]:
        head = list(lines) if sheet else _head(lines)
        rest = next(lines, None)
        last = Table([], [])
        for region in regions(head, is_whole=rest is None):
            if isinstance(region, Note):
                yield region
                continue
            last = region
            for line, group in region.rows:
                yield _Titled(Row.of(line.number, sheet, last.names, line.cells, self._separator), last.titles, group)
        for line in chain([rest], lines) if rest else ():
            if len(line.cells) > len(last.names):
                last.names = column_names(last.names + [""] * (len(line.cells) - len(last.names)))
            yield _Titled(Row.of(line.number, sheet, last.names, line.cells, self._separator), last.titles, "")

    def _document(self, part: _Titled, cells: CellReader) -> Document | None:
        row, options = part.row, self._options if part.is_record else self._listing
        if is_plain := not (part.is_record or self._is_flagged):
            # Its id column is a column like any other, since two ordinary tables may well both count from 1.
            fields = Fields(None, (), None, None, tuple(row.cells), listed=True)
        else:
            try:
                fields = choose_fields(tuple(row.cells), options)
            except InputError as error:
                if not row.sheet:
                    raise _placed(error, row) from error
                self.unfit.setdefault(row.sheet, _placed(error, row))
                return None
        self.count += 1
        if not fields.listed and not any(row.cells[column] for column in (*fields.texts, fields.title) if column):
            self.textless.append(_place(row))
            return None
        name = f"{self._file.name}#{self.count + self._hidden}"
        try:
            record = _record(row, fields, cells)
            origin = _origin(self._file.name, row, fields, record)
            title = " – ".join(part.titles) if part.is_record else self._title(row.sheet, part.titles, part.group)
            if is_plain:
                return Document(name, column_lines(as_written(record, origin)), title, record, origin)
            document = to_document(record, options, name, origin)
        except InputError as error:
            raise _placed(error, row) from error
        return replace(document, title=title) if title and not document.title else document

    def _note(self, sheet: str, note: Note) -> Document:
        self._notes += 1
        origin = (
            Origin(self._file.name, row=note.number, sheet=sheet) if sheet else Origin(self._file.name, note.number)
        )
        return Document(f"{self._file.name}#note{self._notes}", note.text, self._title(sheet, note.titles), {}, origin)

    def _title(self, sheet: str, titles: Sequence[str], group: str = "") -> str:
        titles = titles or [self._stem]
        tells_more = sheet and not _UNNAMED_SHEET.fullmatch(sheet) and sheet.lower() not in " ".join(titles).lower()
        return " ".join(" – ".join(filter(None, [*titles, sheet if tells_more else "", group])).split())


class _Stack:
    """A table of records, and whatever tables stand below it. Of its rows, only a few are held at a time."""

    def __init__(self, records: Records, gaps: set[int], holds_records: Callable[[Cells], bool]) -> None:
        self.names, self._rows, self._gaps, self._holds_records = records.names, records.rows, gaps, holds_records
        self._ahead: deque[tuple[int, Cells]] = deque()
        self._header: int | None = None  # The next table's, among the rows ahead.

    def rows(self) -> Iterator[tuple[int, Cells]]:
        """Up to the next table."""
        ahead, names, was_apart = self._ahead, set(self.names), True
        above: deque[Cells] = deque(maxlen=SEEN_ROWS)
        while row := ahead.popleft() if ahead else next(self._rows, None):
            number, cells = row
            is_apart = number in self._gaps
            if cells[0] in names and len(names) > 1 and names == set(filter(None, cells)):  # Files joined end to end.
                self._header = 0
            elif is_apart and not was_apart:  # Some files have a gap after every row.
                self._header = starts_table(self.names, list(above), self._peek(row))
            elif not above and (own := units(cells, [line.cells for line in self._peek(row)[1:]])):
                row = number, own
            if self._header is not None:
                ahead.appendleft(row)
                return
            self._gaps.discard(number)
            was_apart = is_apart
            above.append(cells)
            yield row

    def _peek(self, row: tuple[int, Cells]) -> list[Line]:
        self._ahead += islice(self._rows, max(2 * SEEN_ROWS - len(self._ahead), 0))
        return list(map(self._line, [row, *self._ahead]))

    def _line(self, row: tuple[int, Cells]) -> Line:
        return Line(*row, row[0] in self._gaps)

    def next_titles(self) -> list[str] | None:
        """Go on to the next table, if that holds records too."""
        header, self._header = self._header, None
        if header is None or not self._holds_records(cells := self._ahead[header][1]):
            return None
        self.names = column_names(cells)
        return ["".join(self._ahead.popleft()[1]).strip() for _ in range(header + 1)][:-1]

    def rest(self) -> Iterator[Line]:
        return map(self._line, chain(self._ahead, self._rows))


def _noting_gaps(lines: Iterable[Line], gaps: set[int]) -> Iterator[tuple[int, Cells]]:
    for number, cells, after_gap in lines:
        if after_gap:
            gaps.add(number)
        yield number, cells


def _lines(rows: Rows, *, is_sheet: bool) -> Iterator[Line]:
    """Without typed lines. A sheet gives only the rows that hold something, with their cells stripped."""
    before, after_gap = 0, False
    for number, cells in rows:
        after_gap, before = after_gap or (is_sheet and number > before + 1), number
        if cells is not None and not (cells and is_rule(cells)):
            if any(cells := cells if is_sheet else list(map(str.strip, cells))):
                yield Line(number, cells, after_gap)
            after_gap = not any(cells) and (after_gap or not is_sheet)


def _head(lines: Iterator[Line]) -> list[Line]:
    """The first lines of a CSV file, made one width."""
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += sum(map(len, line.cells)) + len(line.cells)
        if len(head) == DIVIDED_ROWS or size > DIVIDED_CHARACTERS:
            break
    width = max((extent(line.cells) for line in head), default=0)
    check_cells(width * len(head), limits.TABLE_PLACES)
    return [line._replace(cells=line.cells[:width] + [""] * (width - len(line.cells))) for line in head]


def _take_comments(row: Row) -> str:
    lines = [f"Comment on {name}: {cell.comment}" for name, cell in row.special.items() if cell.comment]
    for cell in row.special.values():
        cell.comment = ""
    return "\n".join(lines)


def _place(row: Row) -> str:
    return f'sheet "{row.sheet}", row {row.line}' if row.sheet else f"line {row.line}"


def _placed(error: InputError, row: Row) -> InputError:
    return InputError(f"{_place(row)}: {error.problem}") if row.sheet else InputError(error.problem, line=row.line)


def _origin(name: str, row: Row, fields: Fields, record: Record) -> Origin:
    """A row of many cells stays whole. One that holds a page of text does not."""
    cells = ((column, row.shown(column)) for column in fields.others if column in record)
    written = tuple((column, cell) for column, cell in cells if str(record[column]) != cell)
    whole = fields.listed and max(map(len, row.cells.values())) <= PAGE_CHARACTERS
    if row.sheet:
        return Origin(name, row=row.line, sheet=row.sheet, written=written, whole=whole)
    return Origin(name, line=row.line, written=written, whole=whole)


def _record(row: Row, fields: Fields, cells: CellReader) -> Record:
    record: Record = dict(row.cells)
    for column, cell in row.special.items():
        if column != fields.id:
            record[column] = row.shown(column)
        elif is_copy(cell):  # Rows under one merged id need ids of their own.
            record[column] += f"#{row.line}"
    for column in fields.others:
        if row.cells[column]:
            record[column] = cells.value(row, column)
        else:
            del record[column]
    if fields.nested is not None:
        record[fields.nested] = _nested(row.cells[fields.nested])
    return record


def _nested(cell: str) -> Any:
    """Data frames write a column of dictionaries as JSON."""
    with suppress(ValueError):
        return checked_record(decode(cell))
    return cell or None
