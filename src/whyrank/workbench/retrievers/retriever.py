"""What an experiment needs of anything that ranks: one of our methods, a user's function or a saved run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.evaluation.permissions import own_policy, written_policy
from whyrank.index.policy import Policy
from whyrank.index.view import View
from whyrank.retrieval.method import Method
from whyrank.retrieval.passages import Retrieved
from whyrank.workbench.retrievers.cutoffs import Cutoffs

_KEPT_TEXTS = 256


class Scope(NamedTuple):
    """What one policy lets a case see."""

    view: View | None  # None where there is no index to look documents up in.
    method: Method | None = None  # None where only the results can be seen.


Narrow = Callable[[Policy], Scope]  # The scope under a case's own policy, on top of the experiment's.


class Retriever(ABC):
    unbounded_depth = False  # Whether it ranks as deep as it is asked, so that a measure needs some cutoff.

    def __init__(self, name: str, scope: Scope, narrow: Narrow | None = None) -> None:
        self.name, self.view, self.method = name, scope.view, scope.method
        self.unusable: dict[str, str] = {}  # By case id, why its own policy could not be applied.
        self.text_of = lru_cache(_KEPT_TEXTS)(self._text_of)
        self._scope, self._narrow = scope, narrow
        self._scopes: dict[Policy, Scope] = {}

    def scope(self, case: Case) -> Scope:
        if not written_policy(case):
            return self._scope
        try:
            if (policy := own_policy(case)) not in self._scopes:
                if self._narrow is None and self.view:
                    raise InputError("Only eval and compare apply a case's own policy.")
                self._scopes[policy] = self._narrow(policy) if self._narrow else self._scope
        except InputError as error:
            self.unusable[case.id] = str(error)
            return self._scope
        return self._scopes[policy]

    @abstractmethod
    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        """By case id, at least as deep as the cutoffs and the measures need."""

    def has_text(self) -> bool:
        return self.view is not None

    def _text_of(self, doc_id: str) -> str | None:
        document = self.view.document(doc_id) if self.view else None
        return document.text if document else None

    def withheld(self, case: Case) -> Sequence[str]:
        """The documents that it returned, and that were dropped because the policy excludes them."""
        return ()

    def returned(self, retrieved: Retrieved, listed: int) -> Sequence[str]:
        """The documents that would reach the user."""
        return retrieved.doc_ids[:listed]

    def provenance(self) -> dict[str, Any]:
        return {}

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        return []


def without_document(retrieved: Retrieved, doc_id: str) -> Retrieved:
    if doc_id not in retrieved.doc_ids:
        return retrieved
    places = [place for place, other in enumerate(retrieved.doc_ids) if other != doc_id]
    return Retrieved(
        [retrieved.doc_ids[place] for place in places],
        [retrieved.scores[place] for place in places],
        lambda place: retrieved.fetch(places[place]),
        lambda place: retrieved.arithmetic(places[place]),
        retrieved.copies,
    )
