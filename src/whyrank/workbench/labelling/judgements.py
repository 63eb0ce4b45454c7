"""Recording judgements in a cases file. Each is saved at once, into the file as it is then."""

import filecmp
import itertools
import shutil
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from whyrank.errors import InputError
from whyrank.evaluation.case_files import TABLES, read_cases, write_cases
from whyrank.evaluation.cases import Case, case_from_dict, default_id, parse_grade, parse_id
from whyrank.evaluation.spans import Requirement, SpanLabel, locate
from whyrank.model import Document
from whyrank.sources.files import suffix
from whyrank.sources.records import squad
from whyrank.sources.tables import workbooks

# A key of a case that was left half done. It lists the documents rejected while none was relevant: as grades of 0,
# they would declare the question unanswerable before anyone had decided that.
UNFINISHED = "unfinished"

_saving = threading.RLock()


def graded(case: Case, doc_id: str, grade: int) -> Case:
    """A document that is not relevant cannot hold a required span, so its spans go."""
    doc_id, grade = parse_id(doc_id, "doc_id"), parse_grade(grade)
    spans = case.spans if grade > 0 else _without(case.spans, doc_id)
    rejected = dict.fromkeys(rejected_documents(case), 0)
    extra = {**case.extra, UNFINISHED: []} if rejected else case.extra
    return replace(case, relevant={**rejected, **(case.relevant or {}), doc_id: grade}, spans=spans, extra=extra)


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
    """Change one case and save. The file is read anew, so that what was edited meanwhile is kept."""
    with _saving:
        cases = editable_cases(file)
        place = _place(cases, query, case_id)
        if place is None:
            case = change(_with_free_id(case_from_dict({"id": case_id or default_id(query), "query": query}), cases))
            _save(file, cases, [*cases, case])
        else:
            case = change(cases[place])
            _save(file, cases, [*cases[:place], case, *cases[place + 1 :]])
        return case


def _place(cases: Sequence[Case], query: str, case_id: str | None) -> int | None:
    same = (case.id == case_id if case_id else case.query.split() == query.split() for case in cases)
    return next((place for place, found in enumerate(same) if found), None)


def _with_free_id(case: Case, cases: Sequence[Case]) -> Case:
    taken, stem = {other.id for other in cases}, default_id(case.query)
    ids = itertools.chain([case.id, stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return replace(case, id=next(case_id for case_id in ids if case_id not in taken))


def add_cases(file: Path, new: Iterable[Case]) -> list[Case]:
    """Add those whose questions the file lacks, and return all that it then holds."""
    with _saving:
        before = editable_cases(file)
        cases, asked = list(before), {default_id(case.query) for case in before}
        ids = {case.id for case in before}
        for case in new:
            if default_id(case.query) not in asked:
                cases.append(_with_free_id(case, cases) if case.id in ids else case)
                ids.add(cases[-1].id)
        _save(file, before, cases)
        return cases


def editable_cases(file: Path) -> list[Case]:
    """The cases of a file that can be written back; none if it does not exist yet."""
    advice = "so labels cannot be saved in it. Name a .jsonl, .csv or .xlsx file for them with --out."
    if suffix(file) in workbooks.SUFFIXES and file.suffix.lower() != ".xlsx":
        raise InputError(f"is of a format that whyrank only reads, {advice}", file=file)
    if not file.exists():
        return []
    if suffix(file) == ".json" and squad.is_squad(file):
        raise InputError(f"holds documents too, {advice}", file=file)
    if suffix(file) == ".xlsx" and sum(any(rows) for _, rows in workbooks.read_sheets(file)) > 1:
        raise InputError(f"has several sheets, {advice}", file=file)
    return read_cases(file)


def convert(cases: Sequence[Case], file: Path) -> None:
    """Write cases in the format that the file's name says."""
    if file.is_file() and not _is_written_from(file, cases):
        _keep_original(file)
    _write(file, cases)


def _save(file: Path, before: Sequence[Case], cases: Sequence[Case]) -> None:
    if cases == before:
        return
    # A table may hold what no case does: a title, colours, formulas.
    if suffix(file) in TABLES and file.exists() and not _is_written_from(file, before):
        _keep_original(file)
    _write(file, cases)


def _write(file: Path, cases: Sequence[Case]) -> None:
    for line in write_cases(file, cases):
        warnings.warn(line, stacklevel=2)


def _is_written_from(file: Path, cases: Sequence[Case]) -> bool:
    with TemporaryDirectory() as folder:
        twin = Path(shutil.copyfile(file, Path(folder) / file.name))
        write_cases(twin, cases)
        return twin.read_bytes() == file.read_bytes()


def _keep_original(file: Path) -> None:
    for number in itertools.count(1):
        copy = file.with_name(f"{file.name}.orig{number if number > 1 else ''}")
        if not copy.exists():
            shutil.copy2(file, copy)
            warnings.warn(f"{file} is written anew. What it held before is kept as {copy}.", stacklevel=2)
            return
        if filecmp.cmp(file, copy, shallow=False):
            return
