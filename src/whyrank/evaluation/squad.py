"""The questions of a SQuAD file as cases. Public sets have many wrong offsets, so an answer's text comes first."""

from pathlib import Path
from typing import Any

import msgspec

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, count_labels
from whyrank.evaluation.problems import Problems
from whyrank.evaluation.spans import Requirement, SpanLabel
from whyrank.sources.records import squad
from whyrank.text.quotes import places_of, respelt_place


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
