"""How well questions are answered, apart from how well their records are retrieved."""

from collections.abc import Callable, Sequence
from typing import Any

from whyrank.answering.answers import Answer, answer_by
from whyrank.answering.catalogue import catalogue_of
from whyrank.answering.grammar import GrammarName, as_text, load_grammar, value_key
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.search.pipeline.method import Method


def answer_figures(
    method_of: Callable[[Case], Method], cases: Sequence[Case], given: GrammarName | None
) -> dict[str, Any] | None:
    """Counts and traces for the cases that have an `answer` key; None if none has. Each has its own policy.

    Labels of prose often carry reference answers too. So, unless a grammar is given, there must be a record.
    """
    cases = [case for case in cases if "answer" in case.extra]
    if not cases:
        return None
    grammar, views = load_grammar(given), [method_of(case).view for case in cases]
    if given is None and not any(view.local and catalogue_of(view.local, grammar) for view in views):
        return None
    traces = [_trace(case, _expected(case), answer_by(method_of(case), case.query, grammar)) for case in cases]
    judged = [trace["retrieved_first"] for trace in traces if trace["retrieved_first"] is not None]
    outcomes = [trace["outcome"] for trace in traces]
    return {
        "grammar": grammar.name,
        "questions": len(traces),
        "judged": len(judged),
        "retrieved_first": sum(judged),
        "answerable": sum(trace["expected"] is not None for trace in traces),
        "rescued": sum(trace["rescued"] for trace in traces),
        "right": outcomes.count("right"),
        "wrong": outcomes.count("wrong"),
        "right_abstentions": outcomes.count("right_abstention"),
        "wrong_abstentions": outcomes.count("wrong_abstention"),
        "cases": traces,
    }


def _expected(case: Case) -> str | None:
    value = case.extra["answer"]
    if isinstance(value, dict):
        raise InputError(f'case "{case.id}": "answer" is an object. Give a value, or null where it should abstain.')
    return as_text(value) or None


def _trace(case: Case, expected: str | None, given: Answer) -> dict[str, Any]:
    relevant = {doc_id for doc_id, grade in (case.relevant or {}).items() if grade > 0}
    first = not relevant.isdisjoint(given.candidates.doc_ids[:1])
    outcome = _outcome(expected, given, relevant)
    fields = given.to_dict()
    shown = ("rank", "id", "doc_id", "score", "terms", "verdict")
    return {
        "id": case.id,
        "expected": expected,
        "outcome": outcome,
        "retrieved_first": first if relevant and expected is not None else None,
        "rescued": outcome == "right" and given.rank != 1,
        **{name: fields[name] for name in ("answer", "citation", "reason", "why", "doc_id", "rank")},
        "candidates": [{name: hit[name] for name in shown} for hit in fields["candidates"]],
    }


def _outcome(expected: str | None, given: Answer, relevant: set[str]) -> str:
    """The right value from a record that is labelled irrelevant is luck, and counts as wrong."""
    if given.answer is None:
        return "right_abstention" if expected is None else "wrong_abstention"
    same = expected is not None and value_key(expected) == value_key(given.answer)
    return "right" if same and (not relevant or given.doc_id in relevant) else "wrong"
