"""What one run gave for one case: its hits, and the misses and leaks among them."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from whyrank.checks import checked_query
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, hash_labels
from whyrank.evaluation.model_labels import is_model_labelled
from whyrank.evaluation.permissions import forbidden, written_policy
from whyrank.model import Arithmetic, TermScore
from whyrank.search.passages import Retrieved
from whyrank.workbench.experiments.misses import Miss, MissFinder
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs, Retriever


class Setup(NamedTuple):
    """What all the cases of a run share."""

    retriever: Retriever
    cutoffs: Cutoffs
    rel: int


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
    """`retrieved` is what is measured: the `ranked` hits themselves, or the passages of the context made of them."""

    def __init__(
        self, run: Setup, case: Case, ranked: Retrieved, retrieved: Retrieved, measures: dict[str, float]
    ) -> None:
        self._run, self.case, self.ranked, self.retrieved, self.measures = run, case, ranked, retrieved, measures
        self.id, self.query, self.labelled, self.answerable = case.id, case.query, case.labelled, case.answerable
        self.relevant = {doc_id: grade for doc_id, grade in (case.relevant or {}).items() if grade >= run.rel}
        fitting = retrieved.fitting(run.cutoffs.of_hits.budget)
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
        return self._finder.misses(self.relevant) if self.answerable else []

    @cached_property
    def depths(self) -> list[int | None]:
        return self._finder.depths(self.relevant) if self.answerable else []

    @cached_property
    def _finder(self) -> MissFinder:
        run = self._run
        if run.cutoffs.context is None:
            return MissFinder(self.case, run.retriever, self.ranked, run.cutoffs, self.listed)
        offered = min(run.cutoffs.k or DEFAULT_K, len(self.ranked.doc_ids))
        return MissFinder(
            self.case, run.retriever, self.ranked, run.cutoffs, offered, self.retrieved.passages(self.listed)
        )

    @cached_property
    def leaks(self) -> list[str]:
        """The documents that it was given and must not be: those it forbids, and those outside its own policy."""
        retriever, banned = self._run.retriever, set[str]()
        with suppress(InputError):  # The report lists it, and its gates cannot be judged.
            banned.update(forbidden(self.case))
        withheld = retriever.withheld(self.case)
        banned.update(withheld if written_policy(self.case) else ())
        given = (
            [*retriever.returned(self.ranked, self.listed if self.ranked is self.retrieved else 0), *withheld]
            if banned
            else []
        )
        return sorted(banned.intersection([*given, *self.retrieved.doc_ids[: self.listed]]))

    @property
    def unknown_terms(self) -> list[str]:
        method = self._run.retriever.scope(self.case).method
        return method.unknown_terms(checked_query(self.query)) if method else []

    def to_dict(self) -> dict[str, Any]:
        plain = ("id", "query", "labelled", "answerable", "unsupported_hit", "unknown_terms", "leaks", "depths")
        return {name: getattr(self, name) for name in plain} | {
            "split": self.case.split,
            "model_labelled": is_model_labelled(self.case),
            "labels_hash": hash_labels(self.case),
            "relevant": dict(self.relevant),
            "denominator": len(self.relevant),
            "measures": dict(self.measures),
            "hits": [hit.to_dict() for hit in self.hits],
            "misses": [miss.to_dict() for miss in self.misses],
        }
