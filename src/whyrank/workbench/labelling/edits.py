"""The changes that a person can make to one case. Each does only what was asked, or refuses.

A question is unanswerable only when the person says so. Until then, the documents that were rejected wait under the
key `unfinished`, and the case counts as unlabelled.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import astuple, replace
from functools import reduce

from whyrank.errors import InputError
from whyrank.evaluation import model_labels
from whyrank.evaluation.cases import Case, parse_grade
from whyrank.evaluation.spans import Requirement, SpanLabel
from whyrank.model import Document
from whyrank.workbench.labelling.judgements import UNFINISHED, quoted, rejected_documents


def grades_of(case: Case) -> dict[str, int]:
    """Those that wait under `unfinished` too."""
    return dict.fromkeys(rejected_documents(case), 0) | dict(case.relevant or {})


def revision(case: Case, doc_id: str | None = None) -> str:
    """A hash of one document's labels, or else of the whole case. It is empty for a document without labels.

    Two people can so grade different documents of one case at once, and neither is refused.
    """
    waiting = model_labels.unreviewed(case)  # A review that agrees with the model changes no label, and still counts.
    if doc_id is None:
        content = [case.query, grades_of(case), case.labelled, case.split, [astuple(at) for at in case.labels]]
        content += [waiting, model_labels.is_pending_draft(case)]
    else:
        content = [grades_of(case).get(doc_id), *(astuple(at) for at in case.labels if at.doc_id == doc_id)]
        content += [doc_id] * (doc_id in waiting)
    return "" if content == [None] else hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:12]


def is_unanswerable(case: Case) -> bool:
    """By a person's word. A model's grades of 0 say only that the hits were wrong."""
    return case.labelled and not case.answerable and not model_labels.unreviewed(case)


def set_model_grade(case: Case, doc_id: str, grade: int, model: str) -> Case:
    """A person who called the question unanswerable has thereby given every document a 0, which stands."""
    grades = ({doc_id: 0} if is_unanswerable(case) else {}) | grades_of(case)
    changed = model_labels.graded_by_model(replace(case, relevant=grades), doc_id, grade, model)
    return _with_grades(changed, changed.relevant or {}, is_unanswerable(case))


def set_grade(case: Case, doc_id: str, grade: int | None) -> Case:
    """None takes the grade back. A document that holds a span is relevant, so it then has the grade 1."""
    grades = grades_of(case)
    if any(label.doc_id == doc_id for label in case.labels):
        if grade is None and grades.get(doc_id, 1) > 1:
            grade = 1
        if grade is None or grade < 1:
            raise InputError("A grade is for the whole document, which holds a span. Remove that under Labels first.")
    if grade is None:
        grades.pop(doc_id, None)
        return _with_grades(case, grades, is_unanswerable(case))
    changed = _with_grades(case, grades | {doc_id: parse_grade(grade)}, is_unanswerable(case))
    return model_labels.reviewed(changed, doc_id)


def add_span(case: Case, document: Document, start: int, end: int, *, alternative: bool = False) -> Case:
    changed = quoted(case, document, start, end, alternative=alternative)
    return _with_grades(replace(changed, extra=_marks_of(changed, case)), grades_of(changed), unanswerable=False)


def remove_span(case: Case, label: SpanLabel) -> Case:
    """The document keeps its grade."""
    choices = ([tuple(at for at in group if at != label) for group in entry.alternatives] for entry in case.spans)
    return replace(case, spans=tuple(Requirement(tuple(filter(None, groups))) for groups in choices if any(groups)))


def set_unanswerable(case: Case, unanswerable: bool) -> Case:
    if case.answerable:
        raise InputError("This question has a relevant document, so it is answerable. Remove its grade first.")
    changed = _with_grades(case, grades_of(case), unanswerable)
    return reduce(model_labels.reviewed, model_labels.unreviewed(changed) if unanswerable else (), changed)


def restore_document(case: Case, doc_id: str, *, before: Case, after: Case) -> Case:
    """Take back the change from `before` to `after` of one document's labels, and keep later changes of others."""
    kept = [entry for entry in case.spans if entry in before.spans or entry not in after.spans]
    spans = (*kept, *(entry for entry in before.spans if entry not in after.spans and entry not in kept))
    grades = {other: grade for other, grade in grades_of(case).items() if other != doc_id}
    grades |= {other: grade for other, grade in grades_of(before).items() if other == doc_id}
    if doc_id in model_labels.unreviewed(before):
        case = model_labels.graded_by_model(
            replace(case, relevant={}, spans=()), doc_id, grades[doc_id], model_labels.model_labels(case).model
        )
    return _with_grades(replace(case, spans=spans), grades, is_unanswerable(before))


def _marks_of(changed: Case, case: Case) -> dict[str, object]:
    """The other keys of `changed`, with `unfinished` as `case` had it."""
    return {**changed.extra, **{key: value for key, value in case.extra.items() if key == UNFINISHED}}


def _with_grades(case: Case, grades: Mapping[str, int], unanswerable: bool) -> Case:
    extra = {key: value for key, value in case.extra.items() if key != UNFINISHED}
    if any(grade > 0 for grade in grades.values()):
        # An empty list is the mark of `whyrank label`, which has more hits to show for this question.
        return replace(case, relevant=grades, extra=case.extra if case.extra.get(UNFINISHED) == [] else extra)
    if unanswerable:
        return replace(case, relevant=grades, extra=extra)
    return replace(case, relevant=None, extra=extra | ({UNFINISHED: list(grades)} if grades else {}))
