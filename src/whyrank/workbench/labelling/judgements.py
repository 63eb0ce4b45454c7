"""Recording judgements in a cases file. Each is saved at once, into the file as it is then."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, case_from_dict, default_id, parse_grade, parse_id
from whyrank.evaluation.model_labels import reviewed
from whyrank.evaluation.spans import Requirement, SpanLabel, locate
from whyrank.model import Document
from whyrank.workbench.labelling import cases_file
from whyrank.workbench.labelling.cases_file import CasesFile

# A key of a case that was left half done. It lists the documents rejected while none was relevant: as grades of 0,
# they would declare the question unanswerable before anyone had decided that.
UNFINISHED = "unfinished"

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


def add_cases(file: Path, new: Iterable[Case]) -> list[Case]:
    """Add those whose questions the file lacks, and return all that it then holds."""
    with _opened(file).editing() as cases:
        asked, ids = {default_id(case.query) for case in cases}, {case.id for case in cases}
        for case in new:
            if default_id(case.query) not in asked:
                cases.append(with_free_id(case, cases) if case.id in ids else case)
                ids.add(cases[-1].id)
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
