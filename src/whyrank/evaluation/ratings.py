"""Cases as the `query,docid,rating` table of Quepid, in CSV or Excel. Further columns appear only when needed."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, case_from_dict, default_id, parse_grade, parse_label
from whyrank.evaluation.columns import DOC_ID, GRADE, QUERY, QUERY_ID, Columns, read_columns
from whyrank.evaluation.qrels import add_grade
from whyrank.evaluation.saving import write_text
from whyrank.evaluation.spans import Requirement, SpanLabel
from whyrank.sources.files import BOM, suffix

Row = dict[str, str | int]

REQUIRED = ("query", "docid", "rating")
OPTIONAL = ("quote", "start", "end", "span", "alternative", "id", "split", "extra")
COLUMNS = Columns(
    {"query": QUERY, "docid": DOC_ID, "rating": GRADE} | {name: (name,) for name in OPTIONAL} | {"id": QUERY_ID},
    REQUIRED,
)
# Text that a spreadsheet would run, or that looks as if it were guarded already, gets one more apostrophe.
FORMULA = re.compile(r"'*[=+\-@]")


@dataclass
class _Draft:
    """The rows of one case so far."""

    line: int
    fields: dict[str, str] = field(default_factory=dict)
    grades: dict[str, int] | None = None
    spans: dict[object, dict[object, list[SpanLabel]]] = field(default_factory=dict)

    def add(self, cells: dict[str, str]) -> None:
        if not cells["query"]:
            raise InputError("the query is missing. Repeat it on each of its rows.")
        for name in ("query", "id", "split", "extra"):
            if (cell := cells.get(name)) and self.fields.setdefault(name, cell).split() != cell.split():
                raise InputError(f'the {name} "{cell}" differs from "{self.fields[name]}" on line {self.line}.')
        if cells["rating"]:
            self.grades = self.grades or {}
            if cells["docid"]:
                add_grade(self.grades, cells["docid"], cells["rating"])
            elif parse_grade(cells["rating"]) > 0:
                raise InputError("a rating has no docid. Name the document, or rate 0 if the query has no answer.")
        if any(cells.get(name) for name in ("quote", "start", "end")):
            offsets = {name: _offset(cells.get(name, "")) for name in ("start", "end")}
            label = parse_label({"doc_id": cells["docid"], "quote": cells.get("quote") or None, **offsets})
            alternatives = self.spans.setdefault(cells.get("span") or object(), {})
            alternatives.setdefault(cells.get("alternative") or object(), []).append(label)

    def finish(self) -> Case:
        fields = dict(self.fields)
        try:
            case = case_from_dict(json.loads(fields.pop("extra", "{}")) | fields)
        except (json.JSONDecodeError, TypeError, RecursionError):
            raise InputError('"extra" must hold a JSON object, such as {"answer": "nine"}.') from None
        spans = tuple(Requirement(tuple(map(tuple, groups.values()))) for groups in self.spans.values())
        quoted = {label.doc_id: 1 for requirement in spans for label in requirement.labels}
        return replace(case, relevant=quoted | (self.grades or {}) if quoted else self.grades, spans=spans)


def _offset(cell: str) -> int | str | None:
    digits = cell.removesuffix(".0")
    return int(digits) if digits.isdecimal() and len(digits) < 19 else cell or None


def read_ratings(path: Path, *, encoding: str = "utf-8") -> list[Case]:
    """Rows with one id, or with one query where they have no id, make one case."""
    drafts: dict[str, _Draft] = {}
    id_of: dict[str, str] = {}
    for line, cells in read_columns(path, COLUMNS, encoding=encoding):
        cells = {name: cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for name, cell in cells.items()}
        unnamed = default_id(cells["query"])
        id_of[unnamed] = cells.get("id") or id_of.get(unnamed, unnamed)
        try:
            drafts.setdefault(id_of[unnamed], _Draft(line)).add(cells)
        except InputError as error:
            raise InputError(error.problem, file=path, line=line) from None
    return [_finished(draft, path) for draft in drafts.values()]


def _finished(draft: _Draft, path: Path) -> Case:
    try:
        return draft.finish()
    except InputError as error:
        raise InputError(error.problem, file=path, line=draft.line) from None


def write_ratings(path: Path, cases: Sequence[Case]) -> None:
    named = any(case.id != default_id(case.query) for case in cases)
    rows = [_case_cells(case, named=named) | row for case in cases for row in _label_rows(case)]
    names = [*REQUIRED, *(name for name in OPTIONAL if any(name in row for row in rows))]
    table: list[Sequence[str | int]] = [names, *([row.get(name, "") for name in names] for row in rows)]
    (_write_workbook if suffix(path) == ".xlsx" else _write_csv)(path, table)


def _case_cells(case: Case, *, named: bool) -> Row:
    cells: Row = {"query": case.query}
    if named:
        cells["id"] = case.id
    if case.split != "dev":
        cells["split"] = case.split
    if case.extra:
        cells["extra"] = json.dumps(dict(case.extra), ensure_ascii=False)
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
                row: Row = {"docid": label.doc_id, "rating": grades.get(label.doc_id, 0)}
                yield row | grouping | {key: at for key in OPTIONAL[:3] if (at := getattr(label, key)) is not None}
    quoted = {label.doc_id for label in case.labels}
    for doc_id, grade in grades.items():
        if doc_id not in quoted:
            yield {"docid": doc_id, "rating": grade}


def _guarded(cell: str | int) -> str | int:
    if not isinstance(cell, str):
        return cell
    return "'" + cell.strip() if FORMULA.match(cell.strip()) else cell.strip()


def _write_csv(path: Path, table: Sequence[Sequence[str | int]]) -> None:
    text = io.StringIO()
    csv.writer(text, delimiter="\t" if suffix(path) == ".tsv" else ",").writerows(map(_guarded, row) for row in table)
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
                    text = _guarded(cell) if cell.lstrip().startswith("'") else cell
                    failed = cell and sheet.write_string(row, column, text, as_text)
                if failed:
                    raise InputError(f"row {row + 1} is past Excel's limits on rows or on text in a cell. Use .jsonl.")
    path.write_bytes(content.getvalue())
