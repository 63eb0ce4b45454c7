"""Which of a case's labels a language model gave, and how far a person agreed with it.

`relevant` always holds the grades that are measured. The key `model_labels` says where they came from:

    {"model": "qwen3", "drafted": true, "accepted": true, "grades": {"a": 1, "b": 2}, "reviewed": ["b"]}
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import msgspec
from msgspec.structs import replace as changed

from whyrank.evaluation.cases import Case

KEY = "model_labels"


class ModelLabels(msgspec.Struct, frozen=True, omit_defaults=True):
    model: str = ""  # The one that last wrote to this case.
    drafted: bool = False  # The model wrote the question, and chose its spans.
    accepted: bool = False  # A person has read the draft, and kept it.
    grades: dict[str, int] = {}  # The model's own, by document id. A person's grade never replaces them.
    reviewed: list[str] = []  # Those of these documents that a person has graded too.


class Agreement(msgspec.Struct, frozen=True):
    """Over the pairs of a question and a document that both a model and a person graded."""

    pairs: int
    same_grade: int
    same_side: int  # Both found it relevant, or neither did.
    kappa: float | None  # Cohen's, on relevant or not. None if both always gave one and the same answer.


def model_labels(case: Case) -> ModelLabels:
    """Empty for a case that people labelled, and for one that uses the key for something else."""
    try:
        return msgspec.convert(case.extra[KEY], ModelLabels) if KEY in case.extra else ModelLabels()
    except msgspec.ValidationError:
        return ModelLabels()


def is_pending_draft(case: Case) -> bool:
    marks = model_labels(case)
    return marks.drafted and not marks.accepted


def unreviewed(case: Case) -> list[str]:
    """The documents whose grade is the model's alone. A grade that was edited in the file is a person's."""
    marks, waiting = model_labels(case), case.extra.get("unfinished")  # Grades of 0 wait there until one is higher.
    grades = dict.fromkeys(map(str, waiting if isinstance(waiting, list) else ()), 0) | dict(case.relevant or {})
    return [
        doc_id for doc_id, grade in marks.grades.items() if grades.get(doc_id) == grade and doc_id not in marks.reviewed
    ]


def is_model_labelled(case: Case) -> bool:
    """Whether its measures rest on something that no person has checked."""
    return is_pending_draft(case) or bool(unreviewed(case))


def drafted(case: Case, model: str) -> Case:
    """Mark a new case, with its question, spans and grades, as a model's."""
    return _marked(case, ModelLabels(model, drafted=True, grades=dict(case.relevant or {})))


def accepted(case: Case) -> Case:
    """A person keeps a draft, and so vouches for its spans.

    Their documents stay out of the agreement, which the drafts that were thrown away would otherwise flatter.
    """
    marks, quoted = model_labels(case), {label.doc_id for label in case.labels}
    if not marks.drafted:
        return case
    grades = {doc_id: grade for doc_id, grade in marks.grades.items() if doc_id not in quoted}
    reviewed = [doc_id for doc_id in marks.reviewed if doc_id in grades]
    return _marked(case, changed(marks, accepted=True, grades=grades, reviewed=reviewed))


def graded_by_model(case: Case, doc_id: str, grade: int, model: str) -> Case:
    """Where a person has graded the document, that grade stays the one that is measured.

    >>> case = graded_by_model(graded_by_model(Case("1", "kiln", {"a": 1}), "a", 0, "m"), "b", 2, "m")
    >>> case.relevant, unreviewed(case), graded_pairs(case)
    ({'a': 1, 'b': 2}, ['b'], [(1, 0)])
    """
    marks, grades = model_labels(case), dict(case.relevant or {})
    reviewed = [other for other in marks.reviewed if other != doc_id]
    if doc_id in grades and doc_id not in unreviewed(case):
        reviewed.append(doc_id)
    elif any(label.doc_id == doc_id for label in case.labels):
        return case  # The document that a draft quotes: only a person can take that back.
    else:
        grades[doc_id] = grade
    marks = changed(marks, model=model, grades={**marks.grades, doc_id: grade}, reviewed=reviewed)
    return _marked(replace(case, relevant=grades), marks)


def reviewed(case: Case, doc_id: str) -> Case:
    """Note that the document's grade in `relevant` is a person's, even if it equals the model's."""
    marks = model_labels(case)
    if doc_id not in marks.grades or doc_id in marks.reviewed:
        return case
    return _marked(case, changed(marks, reviewed=[*marks.reviewed, doc_id]))


def _marked(case: Case, marks: ModelLabels) -> Case:
    return replace(case, extra={**case.extra, KEY: msgspec.to_builtins(marks)})


def graded_pairs(case: Case) -> list[tuple[int, int]]:
    """The person's grade and the model's, for each document that has both."""
    grades, alone = case.relevant or {}, set(unreviewed(case))
    pairs = model_labels(case).grades.items()
    return [(grades[doc_id], grade) for doc_id, grade in pairs if doc_id in grades and doc_id not in alone]


def agreement(cases: Iterable[Case], rel: int = 1) -> Agreement | None:
    """None if no pair has both grades. `rel` is the lowest relevant grade."""
    pairs = [pair for case in cases for pair in graded_pairs(case)]
    if not pairs:
        return None
    sides = Counter((person >= rel, model >= rel) for person, model in pairs)
    same_side = sides[True, True] + sides[False, False]
    by_person = (sides[True, True] + sides[True, False]) / len(pairs)
    by_model = (sides[True, True] + sides[False, True]) / len(pairs)
    chance = by_person * by_model + (1 - by_person) * (1 - by_model)
    kappa = (same_side / len(pairs) - chance) / (1 - chance) if chance < 1 else None
    return Agreement(len(pairs), sum(person == model for person, model in pairs), same_side, kappa)
