"""One of whyrank's own methods in an experiment."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from whyrank import limits, progress
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.retrieval.checks import checked_query
from whyrank.retrieval.method import Method
from whyrank.retrieval.passages import Retrieved
from whyrank.retrieval.selection import retrieved, select
from whyrank.text.lists import some
from whyrank.workbench.retrievers.cutoffs import Cutoffs
from whyrank.workbench.retrievers.retriever import Retriever

_BATCH = 1000
_FIRST_DEPTH_OF_A_BUDGET = 32
_TRAINED = "trained_queries"


class Builtin(Retriever):
    unbounded_depth = True
    method: Method

    def __init__(self, method: Method) -> None:
        self.method, self.name, self.view = method, method.spec, method.view

    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        found: dict[str, Retrieved] = {}
        with progress.task(f"Searching with {self.name}", len(cases)) as advance:
            for first in range(0, len(cases), _BATCH):
                batch = cases[first : first + _BATCH]
                found |= self._deep_enough(batch, cutoffs, *cutoffs.depth(measures))
                advance(len(batch))
        return found

    def _deep_enough(self, cases: Sequence[Case], cutoffs: Cutoffs, chunks: int, docs: int) -> dict[str, Retrieved]:
        found: dict[str, Retrieved] = {}
        depth = max(cutoffs.k or 1, _FIRST_DEPTH_OF_A_BUDGET) if cutoffs.budget else max(chunks, docs)

        unbudgeted = replace(cutoffs.options, budget=None)

        def wants_more(hits: Retrieved) -> bool:
            unspent = len(hits.doc_ids) == depth == hits.fitting(cutoffs.budget)
            return unspent and depth < limits.K and (depth < chunks or len(set(hits.doc_ids)) < docs)

        while cases:
            queries = [checked_query(case.query) for case in cases]
            for case, query, chosen in zip(
                cases, queries, select(self.method, queries, depth, unbudgeted), strict=True
            ):
                found[case.id] = retrieved(self.method, query, chosen)
            cases = [case for case in cases if wants_more(found[case.id])]
            depth *= 4
        return found

    def unknown_terms(self, query: str) -> list[str]:
        return self.method.unknown_terms(checked_query(query))

    def provenance(self) -> dict[str, Any]:
        return {name: value for name, value in self.method.provenance().items() if name != _TRAINED}

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        seen = _trained_on(cases, set(self.method.provenance().get(_TRAINED, ())))
        leak = f"{self.name} was trained on {len(seen):,} of these cases ({some(seen)}), so its figures flatter it."
        tied = [case.id for case in cases if case.counted and self.method.lacks_evidence(checked_query(case.query))]
        luck = (
            f"{self.name} knows no word of {len(tied):,} of these cases ({some(tied)}). "
            "Their hits come in the order of the ids, so a right one is luck."
        )
        return [*self.method.warnings(), *([leak] if seen else []), *([luck] if tied else [])]


def _trained_on(cases: Sequence[Case], hashes: set[str]) -> list[str]:
    if not hashes:
        return []
    from whyrank.retrieval.learned.model import query_hash

    return [case.id for case in cases if case.counted and query_hash(case.query) in hashes]
