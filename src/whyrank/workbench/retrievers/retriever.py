"""What an experiment needs of anything that ranks: one of our methods, a user's function or a saved run."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.index.view import View
from whyrank.retrieval.method import Method
from whyrank.retrieval.passages import Retrieved
from whyrank.workbench.retrievers.cutoffs import Cutoffs


class Retriever(ABC):
    name: str
    view: View | None  # None where there is no index to look documents up in.
    method: Method | None = None  # None where only its results can be seen.
    unbounded_depth = (
        False  # Whether it ranks as deep as it is asked, so that a measure without a cutoff needs a limit.
    )

    @abstractmethod
    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        """By case id, at least as deep as the cutoffs and the measures need."""

    def has_text(self) -> bool:
        return self.view is not None

    def text_of(self, doc_id: str) -> str | None:
        document = self.view.document(doc_id) if self.view else None
        return document.text if document else None

    def unknown_terms(self, query: str) -> list[str]:
        return []

    def provenance(self) -> dict[str, Any]:
        return {}

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        return []
