"""The measures: their formulas, their names as in ir-measures and trec_eval, and a run's values and means."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

from whyrank import limits
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.columns import first_ids, require_shared_ids
from whyrank.evaluation.spans import Coverage, TextOf, coverage
from whyrank.search.passages import Retrieved, Run
from whyrank.text.words import count_words


@dataclass(frozen=True)
class Outcome:
    """One case beside one ranking: all that a formula may read. A cutoff `k` of None means the whole ranking."""

    case: Case
    ranking: Retrieved
    text_of: TextOf
    is_weak: Callable[[str], bool] | None = None  # Whether the support is, by case id.

    @cached_property
    def documents(self) -> list[str]:
        """Each document once, at its best chunk."""
        return list(dict.fromkeys(self.ranking.doc_ids))

    @cached_property
    def grades(self) -> list[int]:
        return list((self.case.relevant or {}).values())

    @cached_property
    def judged(self) -> list[tuple[int, int]]:
        """The rank, from 1, and the grade of each judged document that was returned."""
        grade_of = self.case.relevant or {}
        return [(rank, grade_of[doc_id]) for rank, doc_id in enumerate(self.documents, 1) if doc_id in grade_of]

    def judged_within(self, k: int | None) -> list[tuple[int, int]]:
        return [(rank, grade) for rank, grade in self.judged if k is None or rank <= k]

    def relevant_ranks(self, k: int | None, rel: int) -> list[int]:
        return [rank for rank, grade in self.judged_within(k) if grade >= rel]

    def relevant_count(self, rel: int) -> int:
        return sum(grade >= rel for grade in self.grades)


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def dcg(graded_ranks: Iterable[tuple[int, int]]) -> float:
    """The gain is the grade itself, and nothing for a negative one.

    >>> round(dcg([(1, -2), (2, 1)]), 4)
    0.6309
    """
    return math.fsum(grade / math.log2(rank + 1) for rank, grade in graded_ranks if grade > 0)


def ndcg(outcome: Outcome, k: int | None, rel: int) -> float:
    ideal = sorted(outcome.grades, reverse=True)[:k]
    return _share(dcg(outcome.judged_within(k)), dcg(enumerate(ideal, 1)))


def reciprocal_rank(outcome: Outcome, k: int | None, rel: int) -> float:
    return _share(1, min(outcome.relevant_ranks(k, rel), default=0))


def recall(outcome: Outcome, k: int | None, rel: int) -> float:
    return _share(len(outcome.relevant_ranks(k, rel)), outcome.relevant_count(rel))


def precision(outcome: Outcome, k: int | None, rel: int) -> float:
    return _share(len(outcome.relevant_ranks(k, rel)), k or len(outcome.documents))


def average_precision(outcome: Outcome, k: int | None, rel: int) -> float:
    precisions = (found / rank for found, rank in enumerate(outcome.relevant_ranks(k, rel), 1))
    return _share(math.fsum(precisions), outcome.relevant_count(rel))


def success(outcome: Outcome, k: int | None, rel: int) -> float:
    return float(bool(outcome.relevant_ranks(k, rel)))


def r_precision(outcome: Outcome, k: int | None, rel: int) -> float:
    relevant = outcome.relevant_count(rel)
    return _share(len(outcome.relevant_ranks(min(relevant, k or relevant), rel)), relevant)


def bpref(outcome: Outcome, k: int | None, rel: int) -> float:
    """As in trec_eval, a negative grade stands for a document that was not judged."""
    relevant = outcome.relevant_count(rel)
    most = min(relevant, sum(0 <= grade < rel for grade in outcome.grades))
    rejected, credits = 0, []
    for _, grade in outcome.judged_within(k):
        if grade >= rel:
            credits.append(1 - _share(min(rejected, relevant), most))
        elif grade >= 0:
            rejected += 1
    return _share(math.fsum(credits), relevant)


def judged(outcome: Outcome, k: int | None, rel: int) -> float:
    return _share(len(outcome.judged_within(k)), len(outcome.documents[:k]))


def span_recall(outcome: Outcome, k: int | None, rel: int) -> float | None:
    if not outcome.case.spans:
        return None
    quoted = {label.doc_id for label in outcome.case.labels}
    returned = outcome.ranking.first(k or len(outcome.ranking.doc_ids)).keeping(quoted.__contains__).passages()
    found = sum(coverage(entry, returned, outcome.text_of) is Coverage.FULL for entry in outcome.case.spans)
    return found / len(outcome.case.spans)


def words(outcome: Outcome, k: int | None, rel: int) -> float:
    return float(sum(count_words(outcome.ranking.text(place)) for place in range(len(outcome.ranking.doc_ids))[:k]))


def called_weak(outcome: Outcome, k: int | None, rel: int) -> float:
    if outcome.is_weak is None:
        raise InputError("FalseAlarms and Catches measure support, which only whyrank's own methods give.")
    return float(outcome.is_weak(outcome.case.id))


@dataclass(frozen=True, slots=True)
class Family:
    """A measure without its cutoff and threshold. `compute` gives None for a case that it does not apply to."""

    name: str
    compute: Callable[[Outcome, int | None, int], float | None]
    formula: str
    thresholded: bool = True
    over_chunks: bool = False
    higher_is_better: bool = True
    counts: Callable[[Case], bool] = attrgetter("counted")  # Whether a case enters its mean.


FAMILIES = (
    Family("nDCG", ndcg, "sum of grade / log2(rank + 1), over the same for the ideal order", thresholded=False),
    Family("RR", reciprocal_rank, "1 / rank of the first relevant document"),
    Family("R", recall, "relevant documents returned / all relevant documents"),
    Family("P", precision, "relevant documents returned / k"),
    Family("AP", average_precision, "sum of the precision at each relevant rank / all relevant documents"),
    Family("Success", success, "1 if a relevant document is returned"),
    Family("Rprec", r_precision, "precision at rank R, where R documents are relevant"),
    Family("Bpref", bpref, "mean over the relevant of 1 - judged irrelevant documents above it / min(R, all such)"),
    Family("Judged", judged, "judged documents returned / documents returned", thresholded=False),
    Family("SpanRecall", span_recall, "spans wholly returned / required spans", thresholded=False, over_chunks=True),
    Family("Words", words, "words in the chunks returned", thresholded=False, over_chunks=True, higher_is_better=False),
    Family(
        "FalseAlarms",
        called_weak,
        "1 if the support of an answerable question is weak",
        thresholded=False,
        higher_is_better=False,
        counts=attrgetter("answerable"),
    ),
    Family(
        "Catches",
        called_weak,
        "1 if the support of an unanswerable question is weak",
        thresholded=False,
        counts=lambda case: case.labelled and not case.answerable,
    ),
)
ALIASES = {"mrr": "rr", "map": "ap", "recall": "r", "precision": "p"}
ALIASES |= {"ndcg_cut": "ndcg", "map_cut": "ap", "recip_rank": "rr", "set_p": "p", "set_recall": "r"}  # trec_eval's.
NAME = re.compile(r"([a-z]+(?:_[a-z]+)?)(?:\(rel=(-?[0-9]{1,9})\))?(?:[@_.](-?[0-9]{1,18}))?")


@dataclass(frozen=True, slots=True)
class Measure:
    family: Family
    k: int | None = None
    rel: int = 1  # The lowest grade that counts as relevant.

    @property
    def name(self) -> str:
        return self.family.name + (f"(rel={self.rel})" if self.rel != 1 else "") + (f"@{self.k}" if self.k else "")

    @property
    def reads_unjudged(self) -> bool:
        """Whether its value depends on how many documents follow the last judged one."""
        return self.family.compute is judged or (self.family.compute is precision and self.k is None)

    @property
    def of_support(self) -> bool:
        return self.family.compute is called_weak

    def __str__(self) -> str:
        return self.name


def parse_measure(name: str, *, rel: int = 1) -> Measure:
    """`rel` is the threshold for a name that gives none.

    >>> [parse_measure(name, rel=3).name for name in ("ndcg@10", "p(REL=2)@5", "MAP", "ndcg_cut_5")]
    ['nDCG@10', 'P(rel=2)@5', 'AP(rel=3)', 'nDCG@5']
    """
    match = NAME.fullmatch("".join(name.lower().split()))
    family = match and {family.name.lower(): family for family in FAMILIES}.get(ALIASES.get(match[1], match[1]))
    if not match or not family:
        known = ", ".join(family.name for family in FAMILIES)
        raise InputError(f'the measure "{name}" is unknown. Use one of {known}, as in nDCG@10 or P(rel=2)@5.')
    if match[1].endswith("_cut") and not match[3]:
        raise InputError(f'the measure "{name}" needs one cutoff, as in {match[1]}_10.')
    if match[2] and not family.thresholded:
        raise InputError(f'{family.name} takes no relevance threshold. Remove (rel={match[2]}) from "{name}".')
    k, threshold = int(match[3]) if match[3] else None, int(match[2] or rel)
    if k is not None and not 1 <= k <= limits.K:
        raise InputError(f'the cutoff of "{name}" is out of range. Use 1 to {limits.K:,}.')
    if threshold < 1:
        raise InputError(f'the relevance threshold of "{name}" is {threshold}. Use 1 or more.')
    return Measure(family, None if family.compute is called_weak else k, threshold if family.thresholded else 1)


def parse_measures(names: Sequence[str | Measure], *, rel: int = 1) -> tuple[Measure, ...]:
    """In the order given, each once."""
    names = [names] if isinstance(names, str) else names
    return tuple(dict.fromkeys(parse_measure(name, rel=rel) if isinstance(name, str) else name for name in names))


# A run measured against cases: a value for each case, and means with their denominators.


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
    cases: Sequence[Case],
    run: Run,
    measures: Sequence[str | Measure],
    *,
    rel: int = 1,
    text_of: TextOf | None = None,
    is_weak: Callable[[str], bool] | None = None,
) -> Results:
    """Measure the cases that count. `rel` is the default threshold; SpanRecall needs `text_of` to find its quotes."""
    parsed = parse_measures(measures, rel=rel)
    require_shared_ids(dict.fromkeys(case.id for case in cases), run, names=("labels", "run"))
    counted = [case for case in cases if case.counted]
    values: dict[str, dict[str, float]] = {measure.name: {} for measure in parsed}
    for case in cases:
        outcome = Outcome(case, run.get(case.id, Retrieved()), text_of or _no_text, is_weak)
        for measure in (measure for measure in parsed if measure.family.counts(case)):
            if (value := measure.family.compute(outcome, measure.k, measure.rel)) is not None:
                values[measure.name][case.id] = value
    return Results(
        values=values,
        without_hits=tuple(case.id for case in counted if not len(run.get(case.id, Retrieved()).doc_ids)),
        warnings=_document_id_warnings(counted, run),
    )


def _no_text(doc_id: str) -> str | None:
    raise InputError("SpanRecall needs the documents' text to find its spans. Pass text_of.")


def _document_id_warnings(cases: Sequence[Case], run: Run) -> tuple[str, ...]:
    """Only a warning, since a poor run over few labels looks the same."""
    judged = dict.fromkeys(doc_id for case in cases for doc_id in case.relevant or ())
    rankings = [ranking.doc_ids for ranking in run.values() if len(ranking.doc_ids)]
    if not judged or not rankings or any(doc_id in judged for doc_ids in rankings for doc_id in doc_ids):
        return ()
    return (
        f"No returned document is judged: {first_ids(judged)} in the labels, but {first_ids(rankings[0])} in the run. "
        "Check that both use the same document ids.",
    )
