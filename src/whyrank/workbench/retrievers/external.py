"""Retrievers that whyrank did not write: a user's function, or a saved run. Only their results can be seen."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from whyrank import progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.evaluation.results import require_shared_ids, spelt_like
from whyrank.evaluation.runs import read_run
from whyrank.index.view import View
from whyrank.retrieval.passages import Retrieved
from whyrank.retrieval.results import ResultReader, eligible, whole
from whyrank.text.lists import some
from whyrank.workbench.retrievers.cutoffs import Cutoffs
from whyrank.workbench.retrievers.retriever import Retriever

Function = Callable[[str], Any]


class External(Retriever):
    def __init__(self, name: str, view: View | None) -> None:
        self.name, self.view = name, view
        self._notes: list[str] = []

    @abstractmethod
    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]: ...

    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        if cutoffs.options.collapse:
            raise InputError(f"{self.name} cannot be collapsed. Give it to the index, in methods=, and use its name.")
        rankings = self._rankings(cases)
        if self.view is None or not self.view.policy:
            return rankings
        kept = {case_id: eligible(retrieved, self.view) for case_id, retrieved in rankings.items()}
        if dropped := sum(len(rankings[case_id].doc_ids) - len(kept[case_id].doc_ids) for case_id in kept):
            self._notes.append(f"{self.name} returned {dropped:,} hits that the policy excludes. They were dropped.")
        return kept

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        return list(dict.fromkeys(self._notes))


class SavedRun(External):
    """Each of its documents is read whole."""

    def __init__(self, path: Path, view: View | None, *, encoding: str = "utf-8") -> None:
        super().__init__(str(path), view)
        self._run = read_run(path, encoding=encoding)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        case_ids = dict.fromkeys(case.id for case in cases)
        self._run = spelt_like(self._run, case_ids)
        require_shared_ids(case_ids, self._run, names=("labels", "run"))
        if others := [query_id for query_id in self._run if query_id not in case_ids]:
            self._notes.append(f"{self.name} has queries that are not among the cases, left out: {some(others)}.")
        return {case_id: self._ranking(case_id) for case_id in case_ids}

    def _ranking(self, case_id: str) -> Retrieved:
        doc_ids, scores = (ranking.doc_ids, ranking.scores) if (ranking := self._run.get(case_id)) else ((), ())
        return Retrieved(doc_ids, scores, lambda place: whole(self.view, doc_ids[place]))


class UserFunction(External):
    """It is called once for each query, and its order is kept."""

    def __init__(self, name: str, function: Function, view: View | None) -> None:
        super().__init__(name, view)
        self._function = function
        self._answers: dict[str, Retrieved] = {}
        self._reader = ResultReader(name, view)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        with progress.task(f"Searching with {self.name}", len(cases)) as advance:
            for case in cases:
                if case.query not in self._answers:
                    self._answers[case.query] = self._reader.read(self._function(case.query) if case.query else ())
                advance(1)
        self._notes += self._reader.warnings()
        return {case.id: self._answers[case.query] for case in cases}
