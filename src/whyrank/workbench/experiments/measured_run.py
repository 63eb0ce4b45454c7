"""One run of an experiment: a retriever's measures, hits and misses on the labelled cases."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, count
from typing import Any, NamedTuple

from whyrank import limits, progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure, measure_run
from whyrank.search.context import build_context
from whyrank.search.diagnosis.causes import CAUSES, CHECKS
from whyrank.search.diagnosis.outside import REMEDIES
from whyrank.search.passages import Passage, Retrieved
from whyrank.text.words import some
from whyrank.workbench.experiments.case_result import CaseResult, Measuring, served_support
from whyrank.workbench.retrievers.external import UserFunction
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs, Retriever

_FAULT = 0.15  # Of the misses. A sound store has a few of every kind.
_REMEDY_KEYS = ("change", "found", "lost", "untried")


class TriedRemedy(NamedTuple):
    change: str
    doing: str  # The same, to open a sentence.
    found: int  # Misses.
    lost: int
    untried: int  # Questions without a miss on which it could not be tried, since each is asked only once.


class MeasuredRun:
    """A run of a report. `columns` maps a measure as it was asked for, such as R@k, to what that means here."""

    def __init__(
        self, retriever: Retriever, cutoffs: Cutoffs, cases: Sequence[Case], names: Sequence[str], rel: int, label: str
    ) -> None:
        cutoffs = retriever.settled(cutoffs, cases)
        self.retriever, self.cutoffs, self.rel, self.label = retriever, cutoffs, rel, label
        self.method, self.k, self.budget = retriever.name, cutoffs.k, cutoffs.budget
        self.columns = {name: cutoffs.measure(name, rel) for name in names}
        measures = list(dict.fromkeys(self.columns.values()))
        self.has_passages = retriever.has_passages()
        if cutoffs.budget or cutoffs.context is not None or any(each.family.over_chunks for each in measures):
            self._require_passages()
        self._cases, self._budget = cases, cutoffs.of_hits.budget
        self._ranked = self._retrieved = retriever.retrieve(
            cases, cutoffs.of_hits, measures if cutoffs.context is None else ()
        )
        if cutoffs.context is not None:
            self._retrieved = {case.id: self._context(case, cutoffs.context) for case in cases}
        self.failed = retriever.failed
        self._asked = [case for case in cases if case.id not in self.failed]
        self.values: dict[str, Mapping[str, float]] = {each.name: {} for each in measures}  # Then by case id.
        self.measures: dict[str, float | None] = dict.fromkeys(self.values)
        self._warnings = [*self._cap_warnings(measures), *self._self_warnings()]
        self._measure(measures)
        self.queries = sum(case.counted for case in self._asked)

    def _require_passages(self) -> None:
        need = "A budget, a context, SpanRecall and Words need"
        if not self.retriever.has_text():
            raise InputError(f"{need} text. Give the documents beside {self.method}.")
        if not self.has_passages:
            raise InputError(
                f"{need} passages, and {self.method} has no passages: it names only documents. Use a measure such as "
                "R@10, or save the passages, as `whyrank run --out FILE.jsonl` does."
            )

    @property
    def warnings(self) -> list[str]:
        failures = [
            f"Calls to {self.label} failed for {some(self.failed)}, which were left out: {why}"
            for why in self.failed.values()
        ]
        return [*failures[:1], *self.retriever.warnings(self._cases), *self._warnings]

    def _context(self, case: Case, neighbours: int) -> Retrieved:
        """The passages that `Ranking.context` gives for the first k hits, each with the score of its best hit."""
        ranked, (view, method), k = self._ranked[case.id], self.retriever.scope(case), self.k or DEFAULT_K
        hits, support = ranked.passages(k), served_support(method, case, ranked, k)  # A weak one takes a line.
        options: dict[str, Any] = {"budget": self.budget, "count": self.cutoffs.count, "neighbours": neighbours}
        parts = build_context(view, hits, support=support, **options).passages if view else ()
        best = [part.ranks[0] - 1 for part in parts]
        return Retrieved(
            [part.doc_id for part in parts],
            [ranked.scores[place] for place in best],
            lambda at: Passage(hits[best[at]].id, parts[at].doc_id, parts[at].start, parts[at].end, parts[at].text),
            lambda at: ranked.arithmetic(best[at]),
        )

    def _measure(self, measures: Sequence[Measure]) -> None:
        """Measures that read equally far are computed together."""
        groups: dict[tuple[int, int | None], list[Measure]] = {}
        for measure in measures:
            groups.setdefault(self._reach(measure), []).append(measure)
        is_weak = self._is_weak if self.retriever.method else None
        for reach, group in groups.items():
            run = {case_id: self._ranking(retrieved, *reach) for case_id, retrieved in self._retrieved.items()}
            results = measure_run(self._asked, run, group, text_of=self.retriever.text_of, is_weak=is_weak)
            self.values |= results.values
            self.measures |= {name: mean.value for name, mean in results.means.items()}
        self._warnings += results.warnings
        self.without_hits = results.without_hits

    def _is_weak(self, case_id: str) -> bool:
        support = self._result(self._by_id[case_id], {}).support
        return bool(support and support.weak)

    @cached_property
    def _by_id(self) -> dict[str, Case]:
        return {case.id: case for case in self._cases}

    def _result(self, case: Case, values: dict[str, float]) -> CaseResult:
        measuring = Measuring(self.retriever, self.cutoffs, self.rel, self.has_passages)
        return CaseResult(measuring, case, self._ranked[case.id], self._retrieved[case.id], values)

    def _reach(self, measure: Measure) -> tuple[int, int | None]:
        """The chunks and documents that a measure may see. Without a cutoff, it must not depend on its neighbours."""
        if measure.k is None and measure.family.over_chunks:
            return self.cutoffs.cutoff(measure), None
        return limits.K, self.cutoffs.cutoff(measure) if measure.k is None and self.retriever.unbounded_depth else None

    def _ranking(self, retrieved: Retrieved, chunks: int, documents: int | None) -> Retrieved:
        read = min(chunks, retrieved.fitting(self._budget))
        return retrieved.first(min(read, retrieved.holding(documents)) if documents else read)

    def _cap_warnings(self, measures: Sequence[Measure]) -> Iterator[str]:
        """Runs compared at one budget have not read equally if a count of hits stopped them first."""
        caps = {self.cutoffs.cutoff(measure) for measure in measures if measure.family.over_chunks} | {self.k}
        if self._budget and (cap := min(filter(None, caps), default=0)):
            capped = sum(retrieved.fitting(self.budget) > cap for retrieved in self._retrieved.values())
            if capped:
                yield (
                    f"{self.label}: in {capped:,} of {len(self._cases):,} cases, a cutoff of {cap} came before the "
                    f"budget of {self.budget:,} words was spent. For equal reading, give no k, and use SpanRecall@k."
                )

    def _self_warnings(self) -> Iterator[str]:
        """Without the documents, only the ranks can show that the queries are documents."""
        cases = [] if self.retriever.has_text() else [case for case in self._cases if case.counted]
        first = [case for case in cases if case.id in self._ranked[case.id].doc_ids[:3]]
        first = [case for case in first if (case.relevant or {}).get(case.id, 0) < self.rel]
        if 2 * len(first) > len(cases):
            yield (
                f"Some queries are documents too, and find themselves: {some(case.id for case in first)}. "
                "To leave each query's own document out, as BEIR does, add --ignore-identical-ids."
            )

    @cached_property
    def cases(self) -> list[CaseResult]:
        def values_of(case: Case) -> dict[str, float]:
            return {name: values[case.id] for name, values in self.values.items() if case.id in values}

        results = [self._result(case, values_of(case)) for case in self._cases]
        if self.retriever.method is None:
            self.retriever.expect_misses([(each.case, each.outside) for each in results if each.outside and each.unmet])
        return results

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
    def calls(self) -> int | None:
        """How often a user's function was called."""
        return self.retriever.calls.made if isinstance(self.retriever, UserFunction) else None

    @cached_property
    def fault(self) -> str | None:
        """In a retriever that is not ours: the cause that calls for a change, if there is one behind many misses."""
        faults = {cause: n for cause, n in self.causes.items() if CHECKS[cause].advice and not self.retriever.method}
        commonest = max(faults, key=faults.__getitem__, default=None)
        return commonest if commonest and faults[commonest] >= _FAULT * sum(self.causes.values()) else None

    @cached_property
    def remedies(self) -> list[TriedRemedy]:
        """Those that find any miss, in the order in which to try them.

        First comes one that mends the fault. Then comes the greatest gain, of those whose losses are all known and
        which serve no more text.
        """
        cases = [case for case in self.cases if case.outside]
        ranked: list[tuple[tuple[int, ...], TriedRemedy]] = []
        for remedy in REMEDIES if any(case.misses for case in cases) else ():
            known = [each for case in cases if (each := case.tried(remedy))]
            found, lost = sum(each.found for each in known), sum(each.lost for each in known)
            untried = sum(not case.misses and case.tried(remedy) is None for case in cases)
            k = max(case.outside.k for case in cases if case.outside)
            order = (
                found <= lost,
                remedy.cause != self.fault,
                remedy.reads > 1,
                2 * untried > len(cases),
                lost - found,
            )
            simpler = max((each.found for _, each in ranked if each.change == remedy.beyond), default=0)
            words = [remedy.spelt(each, k) for each in (remedy.change, remedy.doing)]
            ranked += [(order, TriedRemedy(words[0], words[1], found, lost, untried))] if found > simpler else []
        return [remedy for _, remedy in sorted(ranked, key=lambda pair: pair[0])]

    @cached_property
    def support(self) -> dict[str, int] | None:
        """How often it was weak: `false_alarms` of the `answerable` cases, and `catches` of the `unanswerable`."""
        if self.retriever.method is None:
            return None
        labelled = [case for case in self.cases if case.labelled]
        weak = Counter(case.answerable for case in labelled if case.support and case.support.weak)
        every = Counter(case.answerable for case in labelled)
        return {
            "false_alarms": weak[True],
            "answerable": every[True],
            "catches": weak[False],
            "unanswerable": every[False],
        }

    @cached_property
    def recall_by_depth(self) -> dict[int, float]:
        """The mean share of a case's spans, or else of its relevant documents, within 1, 2, 5, 10, 20, … hits.

        No k or budget limits it. It ends where reading further would find nothing more.
        """
        counted = [case.depths for case in self.cases if case.case.counted and not case.failure]
        found = sorted((depth, 1 / len(depths)) for depths in counted for depth in depths if depth)
        totals, recall = [0.0, *accumulate(share for _, share in found)], {}
        for depth in (step * 10**power for power in count() for step in (1, 2, 5)) if counted else ():
            reached = bisect_right(found, (depth, math.inf))
            recall[depth] = round(totals[reached] / len(counted), 12)
            if reached == len(found):
                break
        return recall

    def means_of(self, case_ids: Sequence[str]) -> dict[str, float | None]:
        chosen = {name: [values[key] for key in case_ids if key in values] for name, values in self.values.items()}
        return {name: math.fsum(values) / len(values) if values else None for name, values in chosen.items()}

    @property
    def settings(self) -> dict[str, Any]:
        view = self.retriever.view
        cutoffs = {"k": self.k, **self.cutoffs.options.described(), "context": self.cutoffs.context}
        cutoffs["ignore_identical_ids"] = bool(self.cutoffs.ignore_identical_ids)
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
            "failed": dict(self.failed),
            "fault": self.fault,
            "remedies": [{name: getattr(each, name) for name in _REMEDY_KEYS} for each in self.remedies],
            "calls": self.calls,
            "support": self.support,
            "causes": dict(self.causes),
            "recall_by_depth": {str(depth): recall for depth, recall in self.recall_by_depth.items()},
            "cases": [case.to_dict() for case in self.cases],
        }
