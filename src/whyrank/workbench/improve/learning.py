"""Learning from labels: which passages answered which questions, and the weights of the linear ranker."""

from collections.abc import Mapping, Sequence

import numpy as np

from whyrank.evaluation.cases import Case
from whyrank.evaluation.spans import locate
from whyrank.index.views.view import View
from whyrank.scoring.arrays import Flags, Floats
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import Query
from whyrank.search.stages.linear import DEPTH, FEATURES, Features
from whyrank.search.stages.questions import Answer, PastQuestion, Place, Questions, answering

Examples = Sequence[tuple[Floats, Floats]]

# The penalty on each squared weight, beside the summed loss of the cases. With few cases it keeps the order as it came.
_PENALTY = 1.0
_START = 4.0  # The weight of the first stage, towards which the penalty pulls.


def answers_of(case: Case, view: View, rel: int) -> dict[Answer, int]:
    """With their grades. A document with spans answers through those alone."""
    grades, answers = {doc_id: grade for doc_id, grade in (case.relevant or {}).items() if grade >= rel}, {}
    for label in case.labels:
        if document := view.document(label.doc_id):
            for span in locate(label, document.text).places:
                answers[Answer(label.doc_id, place=Place.of(document.text, *span))] = grades.get(label.doc_id, rel)
    quoted = {label.doc_id for label in case.labels}
    whole = {Answer(doc_id): grade for doc_id, grade in grades.items() if doc_id not in quoted}
    return {answer: grade for answer, grade in (answers | whole).items() if answering(view, answer)}


class OtherQuestions(Questions):
    """For measuring on the very cases that it holds: a question finds neither itself nor its near copies."""

    def __init__(self, view: View, questions: Sequence[PastQuestion], groups: Mapping[str, int]) -> None:
        super().__init__(view, questions)
        self._groups, self._own = groups, np.array([groups[question.query] for question in questions], np.int64)

    def counted(self, query: Query) -> Flags:
        counted: Flags = self._own != self._groups.get(query.typed, -1)
        return counted


def examples(method: Method, features: Features, answers: Sequence[tuple[Case, Mapping[Answer, int]]]) -> Examples:
    """For each case with a right hit to learn from: its hits' features, and their grades."""
    found = []
    for (case, its), hits in zip(answers, method.rank([case.asked for case, _ in answers], DEPTH), strict=True):
        graded = {number: grade for answer, grade in its.items() for number in answering(method.view, answer)}
        grades = np.array([graded.get(number, 0) for number in hits.numbers.tolist()], float)
        if grades.any():
            found.append((features.of_hits(method.rewritten(case.asked), hits), grades))
    return found


def fitted_weights(examples: Examples) -> dict[str, float]:
    """Newton's method on the listwise softmax loss. The weights are rounded, for redoing a score by hand."""
    prior = _START * np.eye(len(FEATURES))[0]
    weights, size = prior.copy(), max((len(grades) for _, grades in examples), default=1)
    rows, wanted, real = (
        np.zeros((len(examples), size, len(prior))),
        np.zeros((len(examples), size)),
        np.zeros((len(examples), size)),
    )
    for place, (features, grades) in enumerate(examples):
        rows[place, : len(grades)], wanted[place, : len(grades)], real[place, : len(grades)] = (
            features,
            grades / grades.sum(),
            1,
        )
    for _ in range(50):
        scores = rows @ weights
        shares = real * np.exp(scores - scores.max(axis=1, keepdims=True, initial=0.0))
        shares /= shares.sum(axis=1, keepdims=True)
        means = np.einsum("ch,chf->cf", shares, rows)
        gradient = np.einsum("ch,chf->f", shares - wanted, rows) + _PENALTY * (weights - prior)
        curvature = np.einsum("ch,chf,chg->fg", shares, rows, rows) - means.T @ means + _PENALTY * np.eye(len(prior))
        move = np.linalg.solve(curvature, gradient)
        weights -= move / max(1.0, float(np.abs(move).max()))  # A long step could overshoot.
        if np.abs(move).max() < 1e-6:
            break
    return {name: round(float(weight), 2) + 0.0 for name, weight in zip(FEATURES, weights, strict=True)}
