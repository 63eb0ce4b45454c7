"""Cases as the `query,docid,rating` table of Quepid, in CSV or Excel. Further columns appear only when needed."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from whyrank.errors import InputError
from whyrank.evaluation.cases import (
    STRICT,
    TABLE_ROWS,
    Case,
    Problems,
    case_from_dict,
    count_labels,
    default_id,
    parse_grade,
    parse_label,
    without_verdict,
)
from whyrank.evaluation.columns import DOC_ID, GRADE, OTHER, QUERY, QUERY_ID, Columns, read_columns
from whyrank.evaluation.qrels import Grades, add_grade, undisputed
from whyrank.evaluation.spans import Requirement, SpanLabel
from whyrank.saving import write_text
from whyrank.sources.files import BOM, suffix
from whyrank.sources.tables.delimited import read_cells

Row = dict[str, str | int]

REQUIRED = ("query", "docid", "rating")
OPTIONAL = ("quote", "start", "end", "span", "alternative", "id", "split", "extra")
COLUMNS = Columns(
    {"query": QUERY, "docid": DOC_ID, "rating": GRADE}
    | {name: (name,) for name in OPTIONAL}
    | {"id": QUERY_ID, "quote": ("quote", "quotes", "quotation")},
    REQUIRED,
    keeps_others=True,
)
UNRATED = "none"  # As the rating of a quoted document, which a blank would give the grade 1.
# Text that a spreadsheet would run, or that looks as if it were guarded already, gets one more apostrophe.
FORMULA = re.compile(r"'*[=+\-@]")


@dataclass
class _Draft:
    """The rows of one case so far."""

    line: int
    fields: dict[str, str] = field(default_factory=dict)
    grades: Grades | None = None
    spans: dict[object, dict[object, list[SpanLabel]]] = field(default_factory=dict)
    rows: list[dict[str, str]] = field(default_factory=list)
    whole: bool = True  # Whether every row could be read.

    def add(self, cells: dict[str, str]) -> None:
        if not cells["query"]:
            raise InputError("the query is missing. Repeat it on each of its rows.")
        for name in ("query", "id", "split", "extra"):
            if (cell := cells.get(name)) and self.fields.setdefault(name, cell).split() != cell.split():
                raise InputError(f'the {name} "{cell}" differs from "{self.fields[name]}" on line {self.line}.')
        if cells["rating"]:
            self.grades = self.grades or {}
            if cells["rating"].lower() == UNRATED:
                self.grades.setdefault(cells["docid"], None)
            elif cells["docid"]:
                add_grade(self.grades, cells["docid"], cells["rating"])
            elif parse_grade(cells["rating"]) > 0:
                raise InputError("a rating has no docid. Name the document, or rate 0 if the query has no answer.")
        if any(cells.get(name) for name in ("quote", "start", "end")):
            offsets = {name: _offset(cells.get(name, "")) for name in ("start", "end")}
            label = parse_label({"doc_id": cells["docid"], "quote": cells.get("quote") or None, **offsets})
            alternatives = self.spans.setdefault(cells.get("span") or object(), {})
            alternatives.setdefault(cells.get("alternative") or object(), []).append(label)
        others = {
            _unguarded(name.removeprefix(OTHER)): cell
            for name, cell in cells.items()
            if name.startswith(OTHER) and cell
        }
        if others or (cells["docid"] and not cells["rating"] and not cells.get("quote")):
            self.rows.append({name: cells[name] for name in ("docid", "quote") if cells.get(name)} | others)

    def finish(self) -> Case:
        fields = dict(self.fields)
        try:
            case = case_from_dict(json.loads(fields.pop("extra", "{}")) | fields)
        except (json.JSONDecodeError, TypeError, RecursionError):
            raise InputError('"extra" must hold a JSON object, such as {"answer": "nine"}.') from None
        spans = tuple(Requirement(tuple(map(tuple, groups.values()))) for groups in self.spans.values())
        quoted = {label.doc_id: 1 for requirement in spans for label in requirement.labels}
        relevant = undisputed({**quoted, **(self.grades or {})}) if quoted or self.grades is not None else None
        extra = {**case.extra, TABLE_ROWS: self.rows} if self.rows else case.extra
        case = replace(case, relevant=relevant, spans=spans, extra=extra)
        return case if self.whole else without_verdict(case)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def _offset(cell: str) -> int | str | None:
    digits = cell.removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else cell or None


def read_ratings(path: Path, *, encoding: str = "utf-8", problems: Problems = STRICT) -> list[Case]:
    """Rows with one id, or with one query where they have no id, make one case."""
    drafts: dict[str, _Draft] = {}
    id_of: dict[str, str] = {}
    for line, cells in read_columns(path, COLUMNS, encoding=encoding, skip=problems.add_error):
        cells = {name: _unguarded(cell) for name, cell in cells.items()}
        unnamed = default_id(cells["query"])
        id_of[unnamed] = cells.get("id") or id_of.get(unnamed, unnamed)
        draft = drafts.setdefault(id_of[unnamed], _Draft(line))
        try:
            draft.add(cells)
        except InputError as error:
            draft.whole = False
            problems.add(error.problem, path, line, case=id_of[unnamed] if draft.fields else "", doc_id=cells["docid"])
    cases = []
    for case_id, draft in drafts.items():
        try:
            cases += [draft.finish()] if draft.fields else []
        except InputError as error:
            problems.add(error.problem, path, draft.line, case=case_id)
    problems.refuse_if_most(path, good=count_labels(cases))
    return cases


def write_ratings(path: Path, cases: Sequence[Case], *, like: Path | None = None) -> None:
    """`like` is the file that this one replaces, whose separator is kept."""
    named = any(case.id != default_id(case.query) for case in cases)
    rows = [
        _case_cells(case, named=named) | row
        for case in cases
        for row in _with_table_rows(case, list(_label_rows(case)))
    ]
    names = [*REQUIRED, *(name for name in OPTIONAL if any(name in row for row in rows))]
    names = list(dict.fromkeys([*names, *(name for row in rows for name in row)]))
    table: list[Sequence[str | int]] = [names, *([row.get(name, "") for name in names] for row in rows)]
    if suffix(path) == ".xlsx":
        _write_workbook(path, table)
    else:
        _write_csv(path, table, _separator(like or path))


def _separator(path: Path) -> str:
    if path.is_file():
        with suppress(InputError):  # What cannot be read has no separator to keep.
            return read_cells(path, "utf-8", COLUMNS.spellings)[0]
    return "\t" if suffix(path) == ".tsv" else ","


def without_table_rows(case: Case) -> Case:
    if not _table_rows(case):
        return case
    return replace(case, extra={key: value for key, value in case.extra.items() if key != TABLE_ROWS})


def _table_rows(case: Case) -> list[Row]:
    """None unless they are as reading left them. Anything else under that key goes into the `extra` column."""
    rows = case.extra.get(TABLE_ROWS)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        return []
    labels = set(COLUMNS.names) - {"docid", "quote"}
    return (
        rows if all(isinstance(cell, str) and name not in labels for row in rows for name, cell in row.items()) else []
    )


def _with_table_rows(case: Case, rows: list[Row]) -> list[Row]:
    """Each goes back beside the label of its document and quote, or else on a row of its own."""
    free, own = list(range(len(rows))), []
    for kept in _table_rows(case):
        fitting = [place for place in free if rows[place].get("docid") == kept.get("docid")]
        fitting.sort(key=lambda place: rows[place].get("quote") != kept.get("quote"))
        cells = {name: cell for name, cell in kept.items() if name != "quote"}
        if fitting:
            free.remove(fitting[0])
            rows[fitting[0]] |= cells
        else:
            own.append(cells)
    return [*filter(None, rows), *own] or rows


def _case_cells(case: Case, *, named: bool) -> Row:
    cells: Row = {"query": case.query}
    if named:
        cells["id"] = case.id
    if case.split != "dev":
        cells["split"] = case.split
    if extra := without_table_rows(case).extra:
        cells["extra"] = json.dumps(dict(extra), ensure_ascii=False)
    return cells


def _label_rows(case: Case) -> Iterator[Row]:
    if not case.labelled:
        yield {}
    elif not case.relevant and not case.spans:
        yield {"rating": 0}
    grades = case.relevant or {}
    for span, requirement in enumerate(case.spans, 1):
        for alternative, labels in enumerate(requirement.alternatives, 1):
            grouping: Row = {"span": span, "alternative": alternative} if len(requirement.labels) > 1 else {}
            for label in labels:
                row: Row = {"docid": label.doc_id, "rating": grades.get(label.doc_id, UNRATED)}
                yield row | grouping | {key: at for key in OPTIONAL[:3] if (at := getattr(label, key)) is not None}
    quoted = {label.doc_id for label in case.labels}
    for doc_id, grade in grades.items():
        if doc_id not in quoted:
            yield {"docid": doc_id, "rating": grade}


def guarded(cell: str | int) -> str | int:
    if not isinstance(cell, str):
        return cell
    return "'" + cell.strip() if FORMULA.match(cell.strip()) else cell.strip()


def _write_csv(path: Path, table: Sequence[Sequence[str | int]], separator: str) -> None:
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(map(guarded, row) for row in table)
    # Without a BOM, Excel reads CSV in the system's code page.
    write_text(path, ["" if text.getvalue().isascii() else BOM, text.getvalue()])


def _write_workbook(path: Path, table: Sequence[Sequence[str | int]]) -> None:
    from datetime import datetime

    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        workbook.set_properties({"created": datetime(2000, 1, 1)})  # Equal cases give equal bytes.
        sheet, as_text = workbook.add_worksheet("ratings"), workbook.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, 0, 50)
        for row, cells in enumerate(table):
            for column, cell in enumerate(cells):
                if isinstance(cell, int):
                    failed = sheet.write_number(row, column, cell)
                else:
                    # A string cell is never run, so only text that reading would unguard needs the guard.
                    text = guarded(cell) if cell.lstrip().startswith("'") else cell
                    failed = cell and sheet.write_string(row, column, text, as_text)
                if failed:
                    raise InputError(f"row {row + 1} is past Excel's limits on rows or on text in a cell. Use .jsonl.")
    path.write_bytes(content.getvalue())
