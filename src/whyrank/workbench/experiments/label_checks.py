"""What is wrong with the labels, as far as only the documents can show, and what is valid but seldom meant."""

import difflib
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from whyrank.errors import InputError
from whyrank.evaluation.cases import (
    FORBIDDEN,
    HISTORY,
    WHERE,
    Case,
    LabelProblem,
    forbidden,
    parse_history,
    unread_warning,
    written,
)
from whyrank.evaluation.groups import keys_of
from whyrank.evaluation.spans import locate
from whyrank.search.diagnosis.names import near_names
from whyrank.text.words import some
from whyrank.workbench.experiments.case_result import CaseResult, described, nearest_quote
from whyrank.workbench.retrievers.retriever import Retriever

UNUSABLE, UNREADABLE, MISSING, ANSWERED = "unusable", "unreadable", "missing", "answered"
_LIKE_RELEVANT = re.compile("expect|gold|truth|relevan|correct|target|positive", re.IGNORECASE)
_HELD_TERMS = 2 / 3  # Of an unanswerable question, in a hit that casts doubt on that label.


def problems_of(case: Case, retriever: Retriever) -> Iterator[LabelProblem]:
    if reason := retriever.unusable.get(case.id):
        yield LabelProblem(case.id, "", UNUSABLE, f'Its "where" was not applied. {reason}')
    try:
        banned = forbidden(case)
    except InputError as error:
        yield LabelProblem(case.id, "", UNUSABLE, error.problem)
        banned = []
    try:
        parse_history(written(case, HISTORY))
    except InputError as error:
        yield LabelProblem(case.id, "", UNUSABLE, f'Its "{HISTORY}" was not used. {error.problem}')
    if key := misplaced_guard(case):
        yield LabelProblem(case.id, "", UNUSABLE, f'Its "{key}" is not checked for leaks. Name it "{FORBIDDEN}".')
    for key, value in case.extra.items():
        if key != WHERE and _is_typo_of(WHERE, key) and (isinstance(value, dict) or "=" in str(value)):
            yield LabelProblem(case.id, "", UNUSABLE, f'Its "{key}" was not applied. Name it "{WHERE}".')
    if banned and case.relevant is None and (scope := retriever.scope(case)).method and not scope.method.view.size:
        remedy = 'Check its values. If this user must get nothing, add "relevant": [].'
        yield LabelProblem(case.id, "", UNUSABLE, f"Its policy admits no document, so none could leak. {remedy}")
    if not retriever.has_text():
        return
    for key, value in () if case.labelled else case.extra.items():
        ids = value if isinstance(value, list | dict) else [value]
        if _LIKE_RELEVANT.search(str(key)) and any(isinstance(each, str) and retriever.text_of(each) for each in ids):
            yield LabelProblem(case.id, "", UNUSABLE, f'Its "{key}" is not read as a label. Name it "relevant".')
    for doc_id in (doc_id for doc_id in banned if retriever.text_of(doc_id) is None):
        if "*" in doc_id or doc_id.endswith("/"):
            yield LabelProblem(case.id, doc_id, UNUSABLE, f'"{FORBIDDEN}" takes exact ids, not the pattern "{doc_id}".')
        elif not retriever.is_left_out(doc_id):  # That file would leak if its exclusion were lost.
            near = near_names(retriever.view, doc_id) if retriever.view else []
            hint = f'Did you mean "{near[0]}"?' if near else "Give its present id, or take it out."
            yield LabelProblem(case.id, doc_id, MISSING, f'No document has the forbidden id "{doc_id}". {hint}')
    for label in case.labels:
        found = locate(label, text := retriever.text_of(label.doc_id))
        if found.status == "stale":
            evidence = f"Its label is stale: {described(label)} is gone from {label.doc_id}."
            yield LabelProblem(case.id, label.doc_id, "stale", evidence + nearest_quote(label, text))
        elif found.status == "ambiguous":
            evidence = f"Its label is ambiguous: {described(label)} occurs {len(found.places)} times in {label.doc_id}."
            yield LabelProblem(case.id, label.doc_id, "ambiguous", evidence)


def perhaps_answered(result: CaseResult) -> LabelProblem | None:
    """Documents come and change, and nobody goes back to the questions that once had no answer."""
    case, view = result.case, result.view
    if not result.unsupported_hit or view is None or (result.support and result.support.weak):
        return None
    hit, settings = result.retrieved.passage(0), view.settings
    if hit.doc_id in (case.relevant or ()) or (document := view.document(hit.doc_id)) is None:
        return None  # Someone has read it, and graded it 0.
    terms = settings.analyzer.counts(case.query).keys()
    held = terms & set(settings.analyzer.terms(f"{document.title} {hit.text}"))
    if len(held) < max(_HELD_TERMS * len(terms), min(len(case.query.split()), 2)) or case.history:
        return None
    evidence = f"It is labelled unanswerable, but {hit.doc_id} seems to answer it. Check the label."
    return LabelProblem(case.id, hit.doc_id, ANSWERED, f"{evidence} If it does not, give that document the grade 0.")


def misplaced_guard(case: Case) -> str | None:
    """A misspelt key or column that was meant to forbid documents and does not."""
    keys = () if FORBIDDEN in case.extra or written(case, FORBIDDEN) else keys_of([case])
    return next((key for key in keys if _is_typo_of(FORBIDDEN, key)), None)


@lru_cache
def _is_typo_of(meant: str, key: object) -> bool:
    return difflib.SequenceMatcher(None, meant, str(key).strip().lower()).ratio() > 0.86


def problem_warnings(problems: Sequence[LabelProblem]) -> Iterator[str]:
    """One for each kind that needs mending. Any place of an ambiguous quote counts, so that one does not."""
    for kind in dict.fromkeys(each.problem for each in problems if each.problem != "ambiguous"):
        first, *rest = faults = [each for each in problems if each.problem == kind]
        others = f" So too in: {some(fault.case for fault in rest)}." if rest else ""
        own = f'Case "{first.case}": {first.evidence}{others}'
        yield unread_warning(faults) if kind == UNREADABLE else own


def doubts(cases: Sequence[Case]) -> Iterator[str]:
    ungraded = [case.id for case in cases if any((case.relevant or {}).get(at.doc_id, 0) < 1 for at in case.labels)]
    if ungraded:
        yield f"Some cases need a span of a document that they do not grade as relevant: {some(ungraded)}."
    for key in sorted({str(key) for case in cases for key in case.extra} - {FORBIDDEN, "where"}):
        if meant := difflib.get_close_matches(key.lower(), [FORBIDDEN, "where"], n=1, cutoff=0.75):
            yield f'The cases\' key "{key}" has no effect. Did you mean "{meant[0]}"?'
    first: dict[tuple[str, str], Case] = {}
    for case in cases:
        if case.answerable and not case.from_qrels:
            other = first.setdefault((" ".join(case.query.casefold().split()), repr(case.extra.get("where"))), case)
            if (other.relevant or {}).keys().isdisjoint(case.relevant or ()):
                yield (
                    f'Cases "{other.id}" and "{case.id}" ask the same question of different documents, and each '
                    "counts the other's as wrong. If they are one case, merge them."
                )
                return
