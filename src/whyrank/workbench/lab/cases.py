"""The lab's cases, measured under the settings of one request."""

import threading
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Any

from whyrank import limits
from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.spans import locate
from whyrank.model import Explanation
from whyrank.retrieval.index import Index, rebuilt
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.words import count_words
from whyrank.workbench.experiments.experiment import evaluate
from whyrank.workbench.experiments.measured_run import CaseResult
from whyrank.workbench.lab.casebook import Casebook
from whyrank.workbench.reports.report import Report

_KEPT_CHUNKINGS = 3
_FEWEST_CHARACTERS = 20


@dataclass(frozen=True, kw_only=True)
class Setup:
    """Empty values stand for the server's own. With a budget and no k, the budget alone limits the hits."""

    method: str = ""
    where: Sequence[str] = ()
    chunk: str = ""
    k: int | None = None
    budget: int | None = None


class CaseLab:
    def __init__(self, confined: Confined, casebook: Casebook, k: int) -> None:
        self._confined, self._casebook, self._k = confined, casebook, k
        self._rebuilding = threading.Lock()
        self._rebuilt = lru_cache(_KEPT_CHUNKINGS)(lambda index, chunk: rebuilt(index, chunk=chunk))

    def summary(self, setup: Setup) -> dict[str, Any]:
        """The means, the causes of misses, and a row for each case."""
        cases = self._casebook.cases()
        if not cases:
            return {"cases": [], "measures": [], "causes": {}, "warnings": []}
        report = self._evaluate(self._index(setup), cases[: limits.LAB_CASES], setup)
        run = report.runs[0]
        cut = f"These are the first {limits.LAB_CASES:,} of {len(cases):,} cases. `whyrank eval` measures them all."
        return {
            "cases": [_row(result) for result in run.cases],
            "measures": [
                {"name": name, "mean": mean, "cases": len(run.values[name])} for name, mean in run.measures.items()
            ],
            "causes": run.causes,
            "warnings": [*report.warnings, *([cut] if len(cases) > limits.LAB_CASES else [])],
        }

    def detail(self, case: Case, setup: Setup) -> dict[str, Any]:
        """One case with its labels, its hits and its misses."""
        index = self._index(setup)
        report = self._evaluate(index, [case], setup)
        result, text_of = report.runs[0].cases[0], report.runs[0].retriever.text_of
        method = self._confined.method(setup.method)
        ranking = index.search(case.query, max(1, result.listed), method=method, where=setup.where, budget=setup.budget)
        spans = []
        for label in case.labels:
            text = text_of(label.doc_id)
            found, quote = locate(label, text), label.quote or (text or "")[label.start : label.end]
            spans.append({"label": asdict(label), "text": quote, "status": found.status, "places": found.places})
        return _row(result) | {
            "relevant": list((case.relevant or {}).items()),
            "spans": spans,
            "measures": result.measures,
            "misses": [miss.to_dict() for miss in result.misses],
            "ranking": ranking.to_dict(),
        }

    def explain(self, query: str, wanted: str, setup: Setup) -> Explanation:
        method = self._confined.method(setup.method)
        return self._index(setup).explain(query, wanted, k=setup.k or self._k, method=method, where=setup.where)

    def _evaluate(self, index: Index, cases: Sequence[Case], setup: Setup) -> Report:
        spans = ["SpanRecall@k"] if any(case.spans for case in cases) else []
        k, method = setup.k or (None if setup.budget else self._k), self._confined.method(setup.method)
        measures = [*spans, "R@k", *(["nDCG@k", "RR@k"] if k else []), "Words@k"]
        return evaluate(index, cases, methods=method, measures=measures, k=k, where=setup.where, budget=setup.budget)

    def _index(self, setup: Setup) -> Index:
        if not setup.chunk:
            return self._confined.current()
        chunker = parse_chunker(setup.chunk)
        if 2 * chunker.overlap > chunker.size or (chunker.name == "chars" and chunker.size < _FEWEST_CHARACTERS):
            raise InputError(
                f"The lab takes an overlap of at most half the size, and chunks of at least {_FEWEST_CHARACTERS} "
                "characters. For others, use `whyrank compare`."
            )
        with self._rebuilding:  # The list and the open case ask at once, and should share one build.
            index: Index = self._rebuilt(self._confined.current(), chunker.spec)
        return index


def _row(result: CaseResult) -> dict[str, Any]:
    causes = list(dict.fromkeys(miss.cause for miss in result.misses))
    unanswered = "unanswerable" if result.labelled else "unlabelled"
    return {
        "id": result.id,
        "query": result.query,
        "split": result.case.split,
        "outcome": ("missed" if causes else "found") if result.answerable else unanswered,
        "causes": causes,
        "unsupported_hit": result.unsupported_hit,
        "words": sum(count_words(passage.text) for passage in result.retrieved.passages(result.listed)),
    }
