"""A run measured against cases: a value for each case, and means with their denominators."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure, Outcome, parse_measures
from whyrank.evaluation.ranking import Ranking, Run
from whyrank.evaluation.spans import TextOf

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Mean:
    value: float | None  # None when no case counts.
    cases: int


@dataclass(frozen=True, slots=True)
class Results:
    """`values[measure name][case id]` holds exactly the cases that enter that measure's mean."""

    values: Mapping[str, Mapping[str, float]]
    without_hits: tuple[str, ...]  # The ids of cases that are counted, as 0.
    warnings: tuple[str, ...]

    @property
    def means(self) -> dict[str, Mean]:
        return {
            name: Mean(math.fsum(values.values()) / len(values) if values else None, len(values))
            for name, values in self.values.items()
        }


def measure_run(
    cases: Sequence[Case], run: Run, measures: Sequence[str | Measure], *, rel: int = 1, text_of: TextOf | None = None
) -> Results:
    """Measure every counted case. `rel` is the default threshold; SpanRecall needs `text_of` to find its quotes."""
    parsed = parse_measures(measures, rel=rel)
    require_shared_ids(dict.fromkeys(case.id for case in cases), run, names=("labels", "run"))
    counted = [case for case in cases if case.counted]
    values: dict[str, dict[str, float]] = {measure.name: {} for measure in parsed}
    for case in counted:
        outcome = Outcome(case, run.get(case.id, Ranking()), text_of or _no_text)
        for measure in parsed:
            if (value := measure.family.compute(outcome, measure.k, measure.rel)) is not None:
                values[measure.name][case.id] = value
    return Results(
        values=values,
        without_hits=tuple(case.id for case in counted if not len(run.get(case.id, Ranking()).doc_ids)),
        warnings=_document_id_warnings(counted, run),
    )


def _no_text(doc_id: str) -> str | None:
    raise InputError("SpanRecall needs the documents' text to find its spans. Pass text_of.")


def without_point(key: str) -> str:
    """An id as it was before a spreadsheet or a data frame took it for a number.

    >>> [without_point(key) for key in ("7.0", "7,00", "7.10", "v7.0")]
    ['7', '7', '7.10', 'v7.0']
    """
    return whole[1] if (whole := re.fullmatch(r"(\d+)[.,]00?", key)) else key


def spelt_like(by_query: Mapping[str, T], others: Mapping[str, object]) -> dict[str, T]:
    """Query `1.0` and query `1` are one, where neither side has a partner of its own spelling."""
    unmatched = {without_point(key): key for key in others if key not in by_query}
    return {key if key in others else unmatched.pop(without_point(key), key): each for key, each in by_query.items()}


def require_shared_ids(first: Mapping[str, object], second: Mapping[str, object], *, names: tuple[str, str]) -> None:
    """Two sides with no query id in common would score a plausible 0."""
    if first and second and first.keys().isdisjoint(second):
        raise InputError(
            f"the query ids do not line up: {_sample(first)} in the {names[0]}, but {_sample(second)} in the "
            f"{names[1]}. Use the same ids in both."
        )


def _document_id_warnings(cases: Sequence[Case], run: Run) -> tuple[str, ...]:
    """Only a warning, since a poor run over few labels looks the same."""
    judged = dict.fromkeys(doc_id for case in cases for doc_id in case.relevant or ())
    rankings = [ranking.doc_ids for ranking in run.values() if len(ranking.doc_ids)]
    if not judged or not rankings or any(doc_id in judged for doc_ids in rankings for doc_id in doc_ids):
        return ()
    return (
        f"No returned document is judged: {_sample(judged)} in the labels, but {_sample(rankings[0])} in the run. "
        "Check that both use the same document ids.",
    )


def _sample(ids: Iterable[str]) -> str:
    return ", ".join(f'"{key}"' for key in islice(ids, 3))
