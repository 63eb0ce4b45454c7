"""What a search for better settings raises: the mean of one measure over the development cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.workbench.retrievers.cutoffs import Cutoffs

_BUDGET_WORDS = 500


@dataclass(frozen=True)
class Objective:
    cases: Sequence[Case]
    measure: str
    cutoffs: Cutoffs
    rel: int = 1


def choose_objective(cases: Sequence[Case], names: Sequence[str], asked: Cutoffs, rel: int) -> Objective:
    """A measure over chunks always has a budget: by count alone, the largest chunks would win."""
    if any(case.split == "test" for case in cases):
        raise InputError("These are test cases, which never take part in tuning. Give development cases.")
    cases = [case for case in cases if case.answerable]
    with_spans = [case for case in cases if case.spans]
    names = names or ["SpanRecall" if with_spans and 2 * len(with_spans) >= len(cases) else "nDCG@k"]
    measures = [Cutoffs(asked.k).measure(name, rel) for name in names]
    measure = next((measure for measure in measures if measure.family.higher_is_better), None)
    if measure is None:
        raise InputError("The fewest words come from returning nothing. Limit them with --budget instead.")
    if not measure.family.over_chunks:
        return Objective(cases, measure.name, replace(asked, k=None) if asked.budget else asked, rel)
    if not with_spans:
        raise InputError(f"{measure.name} needs cases with spans. Mark some with `whyrank label`, or use nDCG@10.")
    budgeted = replace(asked.options, budget=asked.budget or _BUDGET_WORDS)
    return Objective(with_spans, measure.name, replace(asked, k=None, options=budgeted), rel)
