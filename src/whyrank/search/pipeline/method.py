"""A method: a pipeline bound to one view, which takes queries as the user typed them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any

from whyrank.index.views.view import View
from whyrank.model import Arithmetic
from whyrank.scoring.arrays import Integers, Scored
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.pipeline import Pipeline, create_pipeline
from whyrank.search.pipeline.query import Asked, Query, as_query
from whyrank.search.pipeline.registry import stages_of
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.specs import Spec

REASONS = {
    "empty_query": "The query has no searchable word.",
    "empty_index": "The index holds no text.",
    "no_eligible_documents": "The policy leaves no document to search.",
    "no_known_terms": "No eligible document holds any word of the query.",
    "filtered_by_query": "No passage meets all of the query's phrases and conditions.",
    "no_results": "The retriever returned nothing that is in the index and eligible.",
    "no_evidence": "The model knows no word of the query: every chunk scores 0, and the order is that of the ids.",
    "over_budget": "The best hit alone has more words than the budget.",
}


class Method:
    support_threshold: float | None = None  # The one that the index's setup holds for this method, if any.

    def __init__(
        self, spec: str, pipeline: Pipeline, stages: Sequence[StageConfig] = (), resources: Resources | None = None
    ) -> None:
        self._resources = resources or Resources()
        self.spec, self.pipeline, self.stages = spec, pipeline, stages
        self.view, self.lexical = pipeline.view, pipeline.lexical
        self._parts = list(pipeline.walk())[1:]

    def varied(self, spec: Spec) -> "Method":
        """Another method on this view. It shares the stages that are the same, with their vectors and caches."""
        stages = stages_of(spec, self._resources)
        return Method(
            str(spec), create_pipeline(stages, self.view, self._resources, self.pipeline.inner), stages, self._resources
        )

    @cached_property
    def exact(self) -> "Method | None":
        """The same method with exact search, if this one's is approximate."""
        stages = [stage.exact() for stage in self.stages]
        if not any(part.approximate for part in self._parts):
            return None
        exact = create_pipeline(stages, self.pipeline.view, self._resources)
        return None if any(part.approximate for part in exact.walk()) else Method(self.spec, exact, stages)

    def rank(self, queries: Sequence[Asked], k: int, threads: int = 1) -> list[Scored]:
        """The k best chunks for each query. A greater k never changes the first ones."""
        return self.pipeline.rank(list(map(as_query, queries)), k, threads)

    def matches(self, query: Asked, k: int) -> Integers:
        """Up to k of the chunks that the retriever finds, before any reranker."""
        return self.pipeline.ranked([self.rewritten(query)], k, rerankers=0)[0].numbers

    def rewritten(self, query: Asked) -> Query:
        return self.pipeline.rewritten(as_query(query))

    def arithmetic(self, query: Asked, number: int) -> Arithmetic:
        return self.pipeline.arithmetic(as_query(query), number)

    def query_terms(self, query: Asked) -> Mapping[str, float]:
        """The terms that count as matches, after any rewriting."""
        return self.pipeline.marked_terms(as_query(query))

    def unknown_terms(self, query: Asked) -> list[str]:
        return self.pipeline.unknown_terms(as_query(query))

    def lacks_evidence(self, query: Asked) -> bool:
        return self.pipeline.lacks_evidence(as_query(query))

    def reason(self, query: Asked, scored: Scored) -> str | None:
        """A key of `REASONS`, where the ranking is empty or means nothing."""
        if len(scored.numbers):
            return "no_evidence" if self.lacks_evidence(query) else None
        return self.pipeline.reason(as_query(query))

    def provenance(self) -> dict[str, Any]:
        """That of every stage. Where two give one key, the second is numbered, as in `encoder 2`."""
        merged: dict[str, Any] = {}
        for name, value in (entry for part in self._parts for entry in part.provenance().items()):
            keys = (f"{name} {number}" if number > 1 else name for number in count(1))
            if name == "trained_queries":
                merged[name] = list(dict.fromkeys([*merged.get(name, ()), *value]))
            else:
                merged[next(key for key in keys if key not in merged)] = value
        return merged

    def warnings(self) -> list[str]:
        return list(dict.fromkeys(line for part in self._parts for line in part.warnings()))

    def outdated(self) -> bool:
        return any(part.outdated() for part in self._parts)


def create_method(spec: Spec, view: View, resources: Resources) -> Method:
    stages = stages_of(spec, resources)
    return Method(str(spec), create_pipeline(stages, view, resources), stages, resources)
