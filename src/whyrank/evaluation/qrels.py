"""Relevance judgements in TREC's or BEIR's form, and the cases that they make."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path

from whyrank.errors import InputError
from whyrank.evaluation.cases import STRICT, Case, Problems, parse_grade
from whyrank.evaluation.columns import (
    DOC_ID,
    GRADE,
    QUERY_ID,
    Columns,
    first_lines,
    is_delimited,
    mostly,
    read_columns,
    require_shared_ids,
    spelt_like,
)

Qrels = Mapping[str, Mapping[str, int]]  # Grades by query id and document id.
Grades = dict[str, int | None]  # While a file is read. None stands for grades that disagree.

COLUMNS = Columns(
    {"query": (*QUERY_ID, "query"), "document": DOC_ID, "grade": GRADE},
    required=("query", "document", "grade"),
    headerless={3: ("query", "document", "grade"), 4: ("query", "", "document", "grade")},
    comments=True,
)


def read_qrels(path: str | PathLike[str], *, encoding: str = "utf-8", problems: Problems = STRICT) -> Qrels:
    path = Path(path)
    lines = first_lines(path, encoding)
    spaced = not is_delimited(path, lines) and not mostly(lines, r"[^\t]*\t[^\t]*\t")
    graded: dict[str, Grades] = {}
    for line, cells in read_columns(path, COLUMNS, encoding=encoding, spaced=spaced, skip=problems.add_error):
        try:
            if missing := [name for name, cell in cells.items() if not cell]:
                raise InputError(f"the {missing[0]} is missing. Each row needs a query id, a document id and a grade.")
            add_grade(graded.setdefault(cells["query"], {}), cells["document"], cells["grade"])
        except InputError as error:
            problems.add(error.problem, path, line, case=cells["query"], doc_id=cells["document"])
    qrels = {query_id: kept for query_id, grades in graded.items() if (kept := undisputed(grades))}
    problems.refuse_if_most(path, good=sum(map(len, qrels.values())))
    if not qrels:
        raise InputError("holds no judgements. Write lines such as: q1 0 doc7 1", file=path)
    return qrels


def add_grade(grades: Grades, doc_id: str, cell: str) -> None:
    """A repeated judgement is harmless. One that disagrees is an error, and then neither counts."""
    grade = parse_grade(cell)
    if (earlier := grades.setdefault(doc_id, grade)) not in (grade, None):
        grades[doc_id] = None
        raise InputError(f'document "{doc_id}" has grades {earlier} and {grade} for one query. Keep one.')


def undisputed(grades: Grades) -> dict[str, int]:
    return {doc_id: grade for doc_id, grade in grades.items() if grade is not None}


def cases_from_qrels(qrels: Qrels, queries: Mapping[str, str] | None = None, *, split: str = "dev") -> list[Case]:
    """A query without judgements is unlabelled. A judged query without a text is kept, with an empty one."""
    queries = queries or {}
    qrels = spelt_like(qrels, queries)
    require_shared_ids(qrels, queries, names=("qrels", "queries"))
    return [
        Case(query_id, queries.get(query_id, ""), qrels.get(query_id), split=split, from_qrels=True)
        for query_id in dict.fromkeys([*queries, *qrels])
    ]
