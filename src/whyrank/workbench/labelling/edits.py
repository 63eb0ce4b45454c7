"""The changes that can be made to a case, and saving them. Only a person makes a question unanswerable."""

import hashlib
import itertools
import json
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import astuple, replace
from functools import lru_cache, reduce
from pathlib import Path

from whyrank.errors import InputError
from whyrank.evaluation import model_labels
from whyrank.evaluation.cases import WHERE, Case, case_from_dict, default_id, parse_grade, parse_id
from whyrank.evaluation.model_labels import reviewed
from whyrank.evaluation.spans import Requirement, SpanLabel, locate
from whyrank.model import Document
from whyrank.workbench.labelling import cases_file
from whyrank.workbench.labelling.cases_file import CasesFile

# A key of a case that was left half done. It lists the documents rejected while none was relevant: as grades of 0,
# they would declare the question unanswerable before anyone had decided that.
UNFINISHED = "unfinished"
HINTS = ("count", "thumbs_up", "thumbs_down")  # Keys of a case, from the log that its question came from.

_opened = lru_cache(maxsize=2)(CasesFile)  # So that a run of judgements parses its file once.


def graded(case: Case, doc_id: str, grade: int) -> Case:
    """A document that is not relevant cannot hold a required span, so its spans go."""
    doc_id, grade = parse_id(doc_id, "doc_id"), parse_grade(grade)
    spans = case.spans if grade > 0 else _without(case.spans, doc_id)
    rejected = dict.fromkeys(rejected_documents(case), 0)
    extra = {**case.extra, UNFINISHED: []} if rejected else case.extra
    relevant = {**rejected, **(case.relevant or {}), doc_id: grade}
    return reviewed(replace(case, relevant=relevant, spans=spans, extra=extra), doc_id)


def _without(spans: Iterable[Requirement], doc_id: str) -> tuple[Requirement, ...]:
    def kept(entry: Requirement) -> tuple[tuple[SpanLabel, ...], ...]:
        return tuple(group for group in entry.alternatives if all(label.doc_id != doc_id for label in group))

    return tuple(Requirement(groups) for groups in map(kept, spans) if groups)


def quoted(case: Case, document: Document, start: int, end: int, *, alternative: bool = False) -> Case:
    """With `alternative`, the quote may stand in for the case's last span, instead of being required beside it."""
    label = _quote(document, start, end)
    case = graded(case, document.id, max(1, (case.relevant or {}).get(document.id, 1)))
    if label in case.labels:
        return case
    if alternative and case.spans:
        return replace(case, spans=(*case.spans[:-1], Requirement((*case.spans[-1].alternatives, (label,)))))
    return replace(case, spans=(*case.spans, Requirement(((label,),))))


def _quote(document: Document, start: int, end: int) -> SpanLabel:
    text = document.text[start:end]
    if not 0 <= start < end <= len(document.text) or not text.strip():
        raise InputError(f'{start} to {end} is no text of "{document.id}". Select some of its words.')
    start += len(text) - len(text.lstrip())
    label = SpanLabel(document.id, text.strip())
    unique = locate(label, document.text).status == "found"
    return label if unique else replace(label, start=start, end=start + len(text.strip()))


def rejected_documents(case: Case) -> list[str]:
    rejected = case.extra.get(UNFINISHED)
    return [str(doc_id) for doc_id in rejected] if isinstance(rejected, list) else []


def revise(file: Path, query: str, change: Callable[[Case], Case], *, case_id: str | None = None) -> Case:
    """Change one case and save. The file is read anew under its lock, so what others saved meanwhile is kept."""
    with _opened(file).editing() as cases:
        place = place_of(cases, query, case_id)
        if place is None:
            place = len(cases)
            cases.append(with_free_id(case_from_dict({"id": case_id or default_id(query), "query": query}), cases))
        cases[place] = change(cases[place])
    return cases[place]


def place_of(cases: Sequence[Case], query: str, case_id: str | None) -> int | None:
    """Where the case of this id is or, without an id, the case of this question."""
    words = query.split()
    same = (case.id == case_id if case_id else case.query.split() == words for case in cases)
    return next((place for place, found in enumerate(same) if found), None)


def with_free_id(case: Case, cases: Sequence[Case]) -> Case:
    taken, stem = {other.id for other in cases}, default_id(case.query)
    ids = itertools.chain([case.id, stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return replace(case, id=next(case_id for case_id in ids if case_id not in taken))


def asking(case: Case) -> Hashable:
    """The same words after other turns, or under another policy, are another question."""
    return default_id(case.query.lower()), case.history, repr(case.extra.get(WHERE) or None)


def merged(cases: Sequence[Case], new: Iterable[Case]) -> list[Case]:
    """With the questions that they lack. Those still to be labelled get the newer counts and thumbs."""
    cases = list(cases)
    places, ids = {asking(case): place for place, case in enumerate(cases)}, {case.id for case in cases}
    earlier = len(cases)
    for case in new:
        if (place := places.setdefault(asking(case), len(cases))) == len(cases) or (place >= earlier and case.labelled):
            cases.append(with_free_id(case, cases) if case.id in ids else case)
            ids.add(cases[-1].id)
        elif hints := {key: case.extra[key] for key in HINTS if key in case.extra and not cases[place].labelled}:
            cases[place] = replace(cases[place], extra={**cases[place].extra, **hints})
    return cases


def add_cases(file: Path, new: Iterable[Case]) -> list[Case]:
    """Add those whose questions the file lacks, and return all that it then holds."""
    with _opened(file).editing() as cases:
        cases[:] = merged(cases, new)
    return cases


def editable_cases(file: Path) -> list[Case]:
    """The cases of a file that can be written back; none if it does not exist yet."""
    cases_file.check_editable(file)
    return list(_opened(file).read())


def convert(cases: Sequence[Case], file: Path) -> None:
    """Write cases in the format that the file's name says."""
    with cases_file.locked(file):
        if file.is_file():
            cases_file.keep_original_unless_written_from(file, cases)
        cases_file.write(file, cases)


# The changes that a person can make to one case. Each does only what was asked, or refuses.
# A question is unanswerable only when the person says so. Until then, the documents that were rejected wait under the
# key `unfinished`, and the case counts as unlabelled.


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
