"""One run of an experiment: a retriever's measures, hits and misses on the labelled cases."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from whyrank import limits, progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.evaluation.ranking import Ranking
from whyrank.evaluation.results import measure_run
from whyrank.model import Arithmetic, TermScore
from whyrank.retrieval.diagnosis.causes import CAUSES
from whyrank.retrieval.passages import Passage, Retrieved
from whyrank.workbench.experiments.misses import Miss, MissFinder
from whyrank.workbench.retrievers.cutoffs import Cutoffs
from whyrank.workbench.retrievers.retriever import Retriever


@dataclass(frozen=True)
class ListedHit:
    rank: int
    id: str
    doc_id: str
    start: int
    end: int
    text: str
    score: float | None  # None from a function that gives no scores.
    grade: int | None  # None if its document is not judged.
    arithmetic: Arithmetic | None

    @property
    def terms(self) -> list[TermScore]:
        return self.arithmetic.strongest() if self.arithmetic else []

    def to_dict(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in ("rank", "id", "doc_id", "start", "end", "score", "grade")}
        return fields | {"terms": [{"term": term.term, "score": term.score} for term in self.terms]}


class CaseResult:
    def __init__(self, run: "MeasuredRun", case: Case, retrieved: Retrieved, measures: dict[str, float]) -> None:
        self._run, self.case, self.retrieved, self.measures = run, case, retrieved, measures
        self.id, self.query, self.labelled, self.answerable = case.id, case.query, case.labelled, case.answerable
        self.relevant = {doc_id: grade for doc_id, grade in (case.relevant or {}).items() if grade >= run.rel}
        fitting = retrieved.fitting(run.cutoffs.budget)
        self.listed = min(fitting, run.cutoffs.k or fitting)
        self.unsupported_hit = case.labelled and not case.answerable and self.listed > 0

    @cached_property
    def hits(self) -> list[ListedHit]:
        found, grades = self.retrieved, self.case.relevant or {}
        return [
            ListedHit(place + 1, *hit, found.scores[place], grades.get(hit.doc_id), found.arithmetic(place))
            for place, hit in enumerate(found.passages(self.listed))
        ]

    @cached_property
    def misses(self) -> list[Miss]:
        if not self.answerable:
            return []
        run = self._run
        return MissFinder(self.case, run.retriever, self.retrieved, run.cutoffs, self.listed).misses(self.relevant)

    @property
    def unknown_terms(self) -> list[str]:
        return self._run.retriever.unknown_terms(self.query)

    def to_dict(self) -> dict[str, Any]:
        plain = ("id", "query", "labelled", "answerable", "unsupported_hit", "unknown_terms")
        return {name: getattr(self, name) for name in plain} | {
            "split": self.case.split,
            "relevant": dict(self.relevant),
            "denominator": len(self.relevant),
            "measures": dict(self.measures),
            "hits": [hit.to_dict() for hit in self.hits],
            "misses": [miss.to_dict() for miss in self.misses],
        }


class MeasuredRun:
    """A run of a report. `columns` maps a measure as it was asked for, such as R@k, to what that means here."""

    def __init__(
        self, retriever: Retriever, cutoffs: Cutoffs, cases: Sequence[Case], names: Sequence[str], rel: int, label: str
    ) -> None:
        self.retriever, self.cutoffs, self.rel, self.label = retriever, cutoffs, rel, label
        self.method, self.k, self.budget = retriever.name, cutoffs.k, cutoffs.budget
        self.columns = {name: cutoffs.measure(name, rel) for name in names}
        measures = list(dict.fromkeys(self.columns.values()))
        if not retriever.has_text() and (cutoffs.budget or any(each.family.over_chunks for each in measures)):
            raise InputError(f"A budget, SpanRecall and Words need text. Give the documents beside {self.method}.")
        self._cases, self._retrieved = cases, retriever.retrieve(cases, cutoffs, measures)
        self.values: dict[str, Mapping[str, float]] = {each.name: {} for each in measures}  # Then by case id.
        self.measures: dict[str, float | None] = dict.fromkeys(self.values)
        self.warnings = retriever.warnings(cases) + list(self._cap_warnings(measures))
        self._measure(measures)
        self.queries = sum(case.counted for case in cases)

    def _measure(self, measures: Sequence[Measure]) -> None:
        """Measures that read equally far are computed together."""
        groups: dict[tuple[int, int | None], list[Measure]] = {}
        for measure in measures:
            groups.setdefault(self._reach(measure), []).append(measure)
        for reach, group in groups.items():
            run = {case_id: self._ranking(retrieved, *reach) for case_id, retrieved in self._retrieved.items()}
            results = measure_run(self._cases, run, group, text_of=self.retriever.text_of)
            self.values |= results.values
            self.measures |= {name: mean.value for name, mean in results.means.items()}
        self.warnings += results.warnings
        self.without_hits = results.without_hits

    def _reach(self, measure: Measure) -> tuple[int, int | None]:
        """The chunks and documents that a measure may see. Without a cutoff, it must not depend on its neighbours."""
        if measure.k is None and measure.family.over_chunks:
            return self.cutoffs.cutoff(measure), None
        return limits.K, self.cutoffs.cutoff(measure) if measure.k is None and self.retriever.unbounded_depth else None

    def _ranking(self, retrieved: Retrieved, chunks: int, documents: int | None) -> Ranking:
        count = min(chunks, retrieved.fitting(self.budget))
        return ranking_of(retrieved, min(count, retrieved.holding(documents)) if documents else count)

    def _cap_warnings(self, measures: Sequence[Measure]) -> Iterator[str]:
        """Runs compared at one budget have not read equally if a count of hits stopped them first."""
        caps = {self.cutoffs.cutoff(measure) for measure in measures if measure.family.over_chunks} | {self.k}
        if self.budget and (cap := min(filter(None, caps), default=0)):
            capped = sum(retrieved.fitting(self.budget) > cap for retrieved in self._retrieved.values())
            if capped:
                yield (
                    f"{self.label}: in {capped:,} of {len(self._cases):,} cases, a cutoff of {cap} came before the "
                    f"budget of {self.budget:,} words was spent. For equal reading, give no k, and use SpanRecall@k."
                )

    @cached_property
    def cases(self) -> list[CaseResult]:
        def values_of(case: Case) -> dict[str, float]:
            return {name: values[case.id] for name, values in self.values.items() if case.id in values}

        return [CaseResult(self, case, self._retrieved[case.id], values_of(case)) for case in self._cases]

    @cached_property
    def causes(self) -> dict[str, int]:
        """How many misses have each cause that occurs."""
        counts: Counter[str] = Counter()
        with progress.task("Diagnosing misses", len(self.cases)) as advance:
            for case in self.cases:
                counts.update(miss.cause for miss in case.misses)
                advance(1)
        return {cause: counts[cause] for cause in CAUSES if counts[cause]}

    @property
    def settings(self) -> dict[str, Any]:
        view = self.retriever.view
        cutoffs = {"k": self.k, **self.cutoffs.options.described()}
        return (view.settings.described() if view else {}) | cutoffs

    def __repr__(self) -> str:
        return f"Run({self.label!r}, {self.measures})"

    def to_dict(self) -> dict[str, Any]:
        view = self.retriever.view
        return {
            "label": self.label,
            "method": self.method,
            "index_version": view.version if view else None,
            **self.settings,
            "provenance": self.retriever.provenance(),
            "queries": self.queries,
            "measures": dict(self.measures),
            "denominators": {name: len(values) for name, values in self.values.items()},
            "without_hits": list(self.without_hits),
            "causes": dict(self.causes),
            "cases": [case.to_dict() for case in self.cases],
        }


class _Passages(Sequence[Passage]):
    """Fetches no more than a measure reads."""

    def __init__(self, retrieved: Retrieved, count: int) -> None:
        self._retrieved, self._places = retrieved, range(count)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, place: Any) -> Any:
        return self._retrieved.passage(self._places[place])


def ranking_of(retrieved: Retrieved, count: int) -> Ranking:
    """The first hits, as the measures take them."""
    return Ranking(retrieved.doc_ids[:count], chunks=_Passages(retrieved, count))
