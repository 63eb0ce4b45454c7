"""What is wrong with the labels, as far as only the documents can show, and what is valid but seldom meant."""

import difflib
from collections.abc import Iterator, Sequence
from functools import lru_cache

from whyrank.errors import InputError
from whyrank.evaluation.cases import FORBIDDEN, WHERE, Case, LabelProblem, forbidden, unread_warning
from whyrank.evaluation.groups import keys_of
from whyrank.evaluation.spans import locate
from whyrank.text.lists import some
from whyrank.workbench.experiments.case_result import described, nearest_quote
from whyrank.workbench.retrievers.retriever import Retriever

UNUSABLE = "unusable"


def problems_of(case: Case, retriever: Retriever) -> Iterator[LabelProblem]:
    if reason := retriever.unusable.get(case.id):
        yield LabelProblem(case.id, "", UNUSABLE, f'Its "where" was not applied. {reason}')
    try:
        banned = forbidden(case)
    except InputError as error:
        yield LabelProblem(case.id, "", UNUSABLE, error.problem)
        banned = []
    if key := misplaced_guard(case):
        advice = f'Name it "{FORBIDDEN}", in JSON lines or in the column "extra" of a table.'
        yield LabelProblem(case.id, "", UNUSABLE, f'Its "{key}" is not checked for leaks. {advice}')
    for key, value in case.extra.items():
        if key != WHERE and _is_slip_for(WHERE, key) and (isinstance(value, dict) or "=" in str(value)):
            yield LabelProblem(case.id, "", UNUSABLE, f'Its "{key}" was not applied. Name it "{WHERE}".')
    if not retriever.has_text():
        return
    for doc_id in (doc_id for doc_id in banned if retriever.text_of(doc_id) is None):
        if "*" in doc_id or doc_id.endswith("/"):
            yield LabelProblem(case.id, doc_id, UNUSABLE, f'"{FORBIDDEN}" takes exact ids, not the pattern "{doc_id}".')
        else:
            yield LabelProblem(
                case.id, doc_id, "missing", f'No document has the forbidden id "{doc_id}", so it cannot leak.'
            )
    for label in case.labels:
        found = locate(label, text := retriever.text_of(label.doc_id))
        if found.status == "stale":
            evidence = f"{described(label)} is gone from {label.doc_id}, so it never counts as found."
            yield LabelProblem(case.id, label.doc_id, "stale", evidence + nearest_quote(label, text))
        elif found.status == "ambiguous":
            evidence = f"{described(label)} occurs {len(found.places)} times in {label.doc_id}; any counts."
            yield LabelProblem(case.id, label.doc_id, "ambiguous", evidence)


def misplaced_guard(case: Case) -> str | None:
    """A misspelt key, or a table's column, that was meant to forbid documents and does not."""
    keys = () if FORBIDDEN in case.extra else keys_of([case])
    return next((key for key in keys if _is_slip_for(FORBIDDEN, key)), None)


@lru_cache
def _is_slip_for(meant: str, key: object) -> bool:
    return difflib.SequenceMatcher(None, meant, str(key).strip().lower()).ratio() > 0.86


def problem_warnings(problems: Sequence[LabelProblem]) -> Iterator[str]:
    """One for each kind."""
    for kind in dict.fromkeys(each.problem for each in problems):
        first, *rest = faults = [each for each in problems if each.problem == kind]
        others = f" So too in: {some(fault.case for fault in rest)}." if rest else ""
        own = f'Case "{first.case}" has a label that is {kind}: {first.evidence}{others}'
        yield unread_warning(faults) if kind == "unreadable" else own


def doubts(cases: Sequence[Case]) -> Iterator[str]:
    ungraded = [case.id for case in cases if any((case.relevant or {}).get(at.doc_id, 0) < 1 for at in case.labels)]
    if ungraded:
        yield f"Some cases need a span of a document that they do not grade as relevant: {some(ungraded)}."
    for key in sorted({str(key) for case in cases for key in case.extra} - {FORBIDDEN, "where"}):
        if meant := difflib.get_close_matches(key.lower(), [FORBIDDEN, "where"], n=1, cutoff=0.75):
            yield f'The cases\' key "{key}" has no effect. Did you mean "{meant[0]}"?'
    for key in sorted({FORBIDDEN, "where"}.intersection(keys_of(cases)).difference(*(case.extra for case in cases))):
        yield f'The table\'s column "{key}" has no effect. Give it as a key in the column "extra", or use JSON lines.'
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
