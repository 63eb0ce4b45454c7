"""Reading and writing cases, and finding those that a collection brings."""

import json
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from whyrank.errors import InputError
from whyrank.evaluation.cases import (
    HISTORY,
    STRICT,
    Case,
    LabelProblem,
    Problems,
    case_to_dict,
    cases_from_dicts,
    collect_cases,
    count_labels,
    hash_cases,
    parse_split,
)
from whyrank.evaluation.qrels import Qrels, cases_from_qrels, read_qrels
from whyrank.evaluation.queries import Question, is_log, read_json_lines, read_questions
from whyrank.evaluation.ratings import read_ratings, without_table_rows, write_ratings
from whyrank.evaluation.spans import Requirement, SpanLabel
from whyrank.saving import replacing, write_text
from whyrank.sources.files import suffix
from whyrank.sources.records import squad
from whyrank.sources.tables import workbooks
from whyrank.text.quotes import places_of, respelt_place

Cases = str | PathLike[str] | Iterable[Case | Mapping[str, Any]]

# The questions of a SQuAD file as cases. Public sets have many wrong offsets, so an answer's text comes first.


class _Answer(msgspec.Struct):
    text: str
    answer_start: Any = None


class _Question(msgspec.Struct):
    id: str | int
    question: str
    answers: list[Any] | None = None


def squad_cases(path: Path, encoding: str, problems: Problems) -> list[Case]:
    """Any one of a question's answers will do. A question that has none is unanswerable."""
    cases: dict[str, Case] = {}
    for doc_id, context, entry in squad.read_questions(path, encoding=encoding):
        try:
            asked = msgspec.convert(entry, _Question, strict=False)
            if (case_id := str(asked.id)) in cases:
                raise InputError(f'the id "{case_id}" is used twice. Give each question an id of its own')
        except (msgspec.ValidationError, InputError) as error:
            case_id = str(entry.get("id", "")) if isinstance(entry, dict) else ""
            problems.add(
                f"a question on {doc_id} is not valid SQuAD: {error}.", path, None, case=case_id, doc_id=doc_id
            )
            continue
        labels = []
        for answer in asked.answers or ():
            try:
                labels.append(_label(doc_id, context, msgspec.convert(answer, _Answer)))
            except (msgspec.ValidationError, InputError) as error:
                problem = f"an answer to question {case_id} is not valid SQuAD: {error}."
                problems.add(problem, path, None, case=case_id, doc_id=doc_id)
        answers = tuple(
            (label,) for label in sorted(dict.fromkeys(labels), key=lambda at: (at.start or 0, at.end or 0))
        )
        spans = (Requirement(answers),) if answers else ()
        cases[case_id] = Case(case_id, asked.question, {doc_id: 1} if asked.answers else {}, spans)
    problems.refuse_if_most(path, good=count_labels(cases.values()))
    return list(cases.values())


def _label(doc_id: str, context: str, answer: _Answer) -> SpanLabel:
    """At a wrong offset, the nearest occurrence is meant. Without either, a report lists it as ambiguous or stale."""
    if not answer.text.strip():
        raise InputError("its text is empty")
    try:
        start = msgspec.convert(answer.answer_start, int, strict=False)
    except msgspec.ValidationError:
        start = -1
    if start >= 0 and context.startswith(answer.text, start):
        return SpanLabel(doc_id, None, start, start + len(answer.text))
    places = places_of(answer.text, context) or list(filter(None, [respelt_place(answer.text, context)]))
    if len(places) == 1 or (places and start >= 0):
        return SpanLabel(doc_id, None, *min(places, key=lambda place: abs(place[0] - start)))
    return SpanLabel(doc_id, answer.text)


TABLES = (".csv", ".tsv", *workbooks.SUFFIXES)


def read_cases(path: str | PathLike[str], *, encoding: str = "utf-8", problems: Problems = STRICT) -> list[Case]:
    """A ratings table if the name ends as a table's does, the questions of a SQuAD file, or else JSON lines."""
    path = Path(path)
    if suffix(path) in TABLES:
        return read_ratings(path, encoding=encoding, problems=problems)
    if suffix(path) == ".json" and squad.is_squad(path, encoding=encoding):
        return squad_cases(path, encoding, problems)
    try:
        return collect_cases(read_json_lines(path, encoding, problems), path, problems)
    except InputError as error:
        if suffix(path) != ".txt" or error.line != 1:
            raise
        advice = "If these are questions, label them first, with `whyrank label TARGET --queries FILE`."
        raise InputError(f"{error.problem} {advice}", file=path, line=1) from None


def write_cases(path: str | PathLike[str], cases: Sequence[Case]) -> list[str]:
    """Write JSON lines, CSV, TSV or .xlsx, atomically. Returns a warning if some case would not read back the same."""
    path = Path(path)
    if suffix(path) in workbooks.SUFFIXES and path.suffix.lower() != ".xlsx":
        raise InputError("cannot be written in this format. Use .xlsx, .csv or .jsonl.", file=path)
    lines = [case_to_dict(case) for case in cases]
    kept = cases_from_dicts(lines)
    with replacing(path) as draft:
        if suffix(path) in TABLES:
            write_ratings(draft, cases, like=path)
            kept = read_ratings(draft)
        else:
            write_text(draft, (json.dumps(line, ensure_ascii=False) + "\n" for line in lines))
    hashes = {hash_cases([without_table_rows(case)]) for case in kept}
    return [_loss(case) for case in cases if hash_cases([without_table_rows(case)]) not in hashes]


def _loss(case: Case) -> str:
    if case.counted and not case.answerable:
        return f'Case "{case.id}" has no relevant document: it counted as 0 in qrels, and now stays out of the means.'
    return f'Case "{case.id}" changed: a table drops spaces around ids. A .jsonl file keeps it as it is.'


def cases_of(
    path: str | PathLike[str], split: str | None = None, *, encoding: str = "utf-8", problems: Problems = STRICT
) -> list[Case]:
    """The cases that a BEIR folder, a SQuAD file or a folder with a cases.jsonl brings.

    `split` chooses a BEIR folder's qrels, by default `test`. Elsewhere it keeps only the cases of that split.
    """
    path, split = Path(path), None if split is None else parse_split(split)
    if (queries := _find(path, "queries.jsonl")) and (path / "qrels").is_dir():
        return _beir_cases(queries, path / "qrels", split or "test", encoding, problems)
    if own := _find(path, "cases.jsonl"):
        return in_split(read_cases(own, encoding=encoding, problems=problems), split)
    if path.is_file() and squad.is_squad(path, encoding=encoding):
        return in_split(squad_cases(path, encoding, problems), split)
    raise InputError("brings no cases. Name them with --cases FILE, or with --queries FILE --qrels FILE.", file=path)


def in_split(cases: Sequence[Case], split: str | None) -> "CaseSet":
    """All the cases if `split` is None. A split that none of them has is an error."""
    chosen, wanted = copy(cases) if isinstance(cases, CaseSet) else CaseSet(), split and parse_split(split)
    chosen[:] = [case for case in cases if wanted in (None, case.split)]
    chosen.others = [*chosen.others, *(case for case in cases if wanted not in (None, case.split))]
    if cases and not chosen:
        present = ", ".join(sorted({case.split for case in cases}))
        raise InputError(f'no case has the split "{split}". These cases have: {present}.')
    return chosen


def _find(folder: Path, name: str) -> Path | None:
    return next((path for path in (folder / name, folder / f"{name}.gz") if path.is_file()), None)


def _beir_cases(queries: Path, folder: Path, split: str, encoding: str, problems: Problems) -> list[Case]:
    if not (qrels := _find(folder, f"{split}.tsv")):
        present = ", ".join(sorted(path.name for path in folder.iterdir())) or "nothing"
        raise InputError(f"has no {split}.tsv. Choose another split; the folder holds {present}.", file=folder)
    # The queries of every split share one file.
    judged = read_qrels(qrels, encoding=encoding, problems=problems)
    asked = read_questions(queries, encoding=encoding, problems=problems, numbered=True)
    cases = [case for case in judged_questions(judged, asked, split) if case.labelled]
    # That file names no split, so it goes with the usual one, and its questions stay out of any training.
    if split == "test" and (file := _find(folder.parent, "unanswerable.jsonl")):
        asked = read_questions(file, encoding=encoding, problems=problems)
        cases += [replace(each.as_case(), relevant={}, split=split) for each in asked if each.id not in judged]
    return with_conversations(cases, folder.parent, encoding, problems)


def judged_questions(judged: Qrels, asked: Sequence[Question], split: str) -> list[Case]:
    """Each with the history and the policy that its question has."""
    extras = {each.id: each.as_case().extra for each in asked}
    cases = cases_from_qrels(judged, {each.id: each.query for each in asked}, split=split)
    return [replace(case, extra=extras[case.id]) if extras.get(case.id) else case for case in cases]


def with_conversations(cases: list[Case], folder: Path, encoding: str, problems: Problems) -> list[Case]:
    """A conversations.jsonl beside a BEIR folder's queries gives their earlier turns."""
    histories = {}
    file = _find(folder, "conversations.jsonl")
    for line, record in read_json_lines(file, encoding, problems) if file else ():
        if isinstance(record, dict) and (key := record.get("_id", record.get("id"))) is not None:
            histories[str(key)] = record.get(HISTORY)
        else:
            problems.add('this is no conversation. Write {"_id": "1", "history": [...]}.', file, line)
    return [
        replace(case, extra={**case.extra, HISTORY: histories[case.id]}) if histories.get(case.id) else case
        for case in cases
    ]


class CaseSet(list[Case]):
    """Cases, with what is known of how they were read."""

    unread: Sequence[LabelProblem] = ()  # The labels that were left out.
    questions: Sequence[Question] = ()  # Where they are questions that people asked, with no labels.
    others: Sequence[Case] = ()  # Those of the splits that were not asked for.
    path: Path | None = None  # Of their labels, beside which a lock lies.
    encoding = "utf-8"

    @classmethod
    def of(cls, cases: Iterable[Case], problems: Problems, path: Path | None, encoding: str) -> "CaseSet":
        read = cls(cases)
        read.others = cases.others if isinstance(cases, CaseSet) else ()
        read.unread, read.path, read.encoding = problems.found, path, encoding
        return read

    @classmethod
    def asked(cls, questions: Sequence[Question], problems: Problems, path: Path, encoding: str) -> "CaseSet":
        read = cls.of((each.as_case() for each in questions), problems, path, encoding)
        read.questions = questions
        return read


def load_cases(cases: Cases, split: str | None = None, *, encoding: str = "utf-8", strict: bool = False) -> CaseSet:
    """From a file of cases, a folder that brings some, a query log or a list."""
    if isinstance(cases, CaseSet):
        return in_split(cases, split)
    problems = Problems(strict=strict)
    if not isinstance(cases, str | PathLike):
        if isinstance(cases, Mapping) or not isinstance(cases, Iterable):
            raise InputError('Cases must be a path, or a list of dicts such as {"query": "kiln", "relevant": ["a"]}.')
        return CaseSet.of(in_split(cases_from_dicts(cases, problems), split), problems, None, encoding)
    if (path := Path(cases)).is_dir():
        return CaseSet.of(cases_of(path, split, encoding=encoding, problems=problems), problems, path, encoding)
    if is_log(path, encoding):
        return CaseSet.asked(read_questions(path, encoding=encoding), problems, path, encoding)
    return CaseSet.of(in_split(read_cases(path, encoding=encoding, problems=problems), split), problems, path, encoding)
