"""Relevance judgements in TREC's or BEIR's form, and the cases that they make."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, parse_grade
from whyrank.evaluation.columns import DOC_ID, GRADE, QUERY_ID, Columns, first_lines, is_delimited, mostly, read_columns
from whyrank.evaluation.results import require_shared_ids, spelt_like

Qrels = Mapping[str, Mapping[str, int]]  # Grades by query id and document id.

COLUMNS = Columns(
    {"query": (*QUERY_ID, "query"), "document": DOC_ID, "grade": GRADE},
    required=("query", "document", "grade"),
    headerless={3: ("query", "document", "grade"), 4: ("query", "", "document", "grade")},
    comments=True,
)


def read_qrels(path: str | PathLike[str], *, encoding: str = "utf-8") -> Qrels:
    path = Path(path)
    lines = first_lines(path, encoding)
    spaced = not is_delimited(path, lines) and not mostly(lines, r"[^\t]*\t[^\t]*\t")
    qrels: dict[str, dict[str, int]] = {}
    for line, cells in read_columns(path, COLUMNS, encoding=encoding, spaced=spaced):
        try:
            if missing := [name for name, cell in cells.items() if not cell]:
                raise InputError(f"the {missing[0]} is missing. Each row needs a query id, a document id and a grade.")
            add_grade(qrels.setdefault(cells["query"], {}), cells["document"], cells["grade"])
        except InputError as error:
            raise InputError(error.problem, file=path, line=line) from None
    if not qrels:
        raise InputError("holds no judgements. Write lines such as: q1 0 doc7 1", file=path)
    return qrels


def add_grade(grades: dict[str, int], doc_id: str, cell: str) -> None:
    """A repeated judgement is harmless; one that disagrees is an error."""
    grade = parse_grade(cell)
    if grades.setdefault(doc_id, grade) != grade:
        raise InputError(f'document "{doc_id}" has grades {grades[doc_id]} and {grade} for one query. Keep one.')


def cases_from_qrels(qrels: Qrels, queries: Mapping[str, str] | None = None, *, split: str = "dev") -> list[Case]:
    """A query without judgements is unlabelled. A judged query without a text is kept, with an empty one."""
    queries = queries or {}
    qrels = spelt_like(qrels, queries)
    require_shared_ids(qrels, queries, names=("qrels", "queries"))
    return [
        Case(query_id, queries.get(query_id, ""), qrels.get(query_id), split=split, from_qrels=True)
        for query_id in dict.fromkeys([*queries, *qrels])
    ]
