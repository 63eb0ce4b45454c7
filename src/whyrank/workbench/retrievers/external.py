"""Retrievers that whyrank did not write: a user's function, or a saved run. Only their results can be seen."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import asdict

from whyrank import progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import WHERE, Case, is_guarded, written
from whyrank.evaluation.columns import require_shared_ids, spelt_like
from whyrank.evaluation.measures import Measure
from whyrank.evaluation.runs import SavedHit, holds_passages, read_passage_run, read_run
from whyrank.index.policy import Policy, Where
from whyrank.search.external_hits import ResultReader, eligible, whole
from whyrank.search.index import Index, view_of
from whyrank.search.passages import Retrieved
from whyrank.search.selection import DEFAULT_K
from whyrank.text.lists import some
from whyrank.workbench.retrievers.retriever import Cutoffs, Retriever, Scope, without_document

Function = Callable[..., Any]
T = TypeVar("T")


class External(Retriever):
    def __init__(self, name: str, index: Index | None, where: Where) -> None:
        view = view_of(index, where) if index else None

        def narrow(policy: Policy) -> Scope:
            return Scope(view_of(index, (view.policy & policy).rules()) if index and view else None)

        super().__init__(name, Scope(view), narrow)
        self._reader = ResultReader(name, view)
        self._notes: list[str] = []
        self._withheld: dict[str, list[str]] = {}
        self._untraced: dict[str, list[str]] = {}

    @abstractmethod
    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]: ...

    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        if cutoffs.options.collapse:
            raise InputError(f"{self.name} cannot be collapsed. Give it to the index, in methods=, and use its name.")
        rankings, dropped = self._rankings(cases), 0
        for case in cases:
            hits = without_document(rankings[case.id], case.id) if cutoffs.ignore_identical_ids else rankings[case.id]
            view = self.scope(case).view
            if view and is_guarded(case):
                self._untraced[case.id] = [doc_id for doc_id in hits.doc_ids if self.text_of(doc_id) is None]
            kept = rankings[case.id] = eligible(hits, view) if view and view.policy else hits
            if view and len(kept.doc_ids) < len(hits.doc_ids):
                dropped += len(hits.doc_ids) - len(kept.doc_ids)
                self._withheld[case.id] = sorted(filter(view.document, set(hits.doc_ids) - set(kept.doc_ids)))
        if dropped:
            self._notes.append(f"{self.name} returned {dropped:,} hits that the policy excludes. They were dropped.")
        self._notes += self._shortfalls(rankings, cutoffs, measures)
        return rankings

    def _shortfalls(
        self, rankings: Mapping[str, Retrieved], cutoffs: Cutoffs, measures: Sequence[Measure]
    ) -> Iterator[str]:
        """Warnings that it holds less than is measured."""
        return iter(())

    def withheld(self, case: Case) -> Sequence[str]:
        return self._withheld.get(case.id, ())

    def untraced(self, case: Case) -> Sequence[str]:
        return self._untraced.get(case.id, ())

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        return list(dict.fromkeys([*self._reader.warnings(), *self._notes]))

    def _are_chunks(self, ids: Iterable[str]) -> bool:
        """Whether each names one chunk, as a short record's id does. Of a longer document, any part may be meant."""
        return self.view is not None and all(len(self.view.chunks_of(each)) < 2 for each in set(ids))

    def _of_cases(self, run: Mapping[str, T], cases: Sequence[Case]) -> dict[str, T]:
        case_ids = dict.fromkeys(case.id for case in cases)
        run = spelt_like(run, case_ids)
        require_shared_ids(case_ids, run, names=("labels", "run"))
        if others := [query_id for query_id in run if query_id not in case_ids]:
            self._notes.append(f"{self.name} has queries that are not among the cases, left out: {some(others)}.")
        return run


def saved_run(path: Path, index: Index | None, where: Where, *, encoding: str = "utf-8") -> External:
    return (PassageRun if holds_passages(path, encoding) else DocumentRun)(path, index, where, encoding)


class DocumentRun(External):
    """Its ids are those of documents or of chunks."""

    def __init__(self, path: Path, index: Index | None, where: Where, encoding: str) -> None:
        super().__init__(str(path), index, where)
        self._run = read_run(path, encoding=encoding)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        run = self._of_cases(self._run, cases)
        pairs = {case.id: (saved.doc_ids, saved.scores) if (saved := run.get(case.id)) else ((), ()) for case in cases}
        return {case_id: self._ranking(*pair) for case_id, pair in pairs.items()}

    def _ranking(self, ids: Sequence[str], scores: Sequence[float | None]) -> Retrieved:
        if self.view and any("#" in each and self.text_of(each) is None for each in ids):
            return self._reader.read(zip(ids, scores, strict=True))
        return Retrieved(ids, scores, lambda place: whole(self.view, ids[place]))

    def has_passages(self) -> bool:
        return self._are_chunks(doc_id for saved in self._run.values() for doc_id in saved.doc_ids[:DEFAULT_K])


class PassageRun(External):
    def __init__(self, path: Path, index: Index | None, where: Where, encoding: str) -> None:
        super().__init__(str(path), index, where)
        self._run = read_passage_run(path, encoding=encoding)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        run = self._of_cases(self._run, cases)
        return {case.id: self._ranking(run[case.id].hits if case.id in run else []) for case in cases}

    def _ranking(self, hits: Sequence[SavedHit]) -> Retrieved:
        found = self._reader.read(map(self._placed, hits))
        ids = [None if hit.id is None else str(hit.id) for hit in hits]
        return Retrieved(
            found.doc_ids, found.scores, lambda at: (hit := found.fetch(at))._replace(id=ids[at] or hit.id)
        )

    def has_passages(self) -> bool:
        hits = (hit for saved in self._run.values() for hit in saved.hits if not hit.text and hit.end is None)
        return self._are_chunks(str(hit.doc_id if hit.id is None else hit.id) for hit in hits)

    def _placed(self, hit: SavedHit) -> dict[str, Any]:
        """Where the document has changed since, the passage is looked for by its text."""
        moved = hit.text and (self.text_of(str(hit.doc_id)) or "")[hit.start : hit.end] != hit.text
        return asdict(hit) | ({"start": None, "end": None} if moved else {})

    def _shortfalls(
        self, rankings: Mapping[str, Retrieved], cutoffs: Cutoffs, measures: Sequence[Measure]
    ) -> Iterator[str]:
        cut = [(saved.k, rankings[key]) for key, saved in self._run.items() if saved.k and key in rankings]
        wanted = max(cutoffs.depth(measures))
        if short := [k for k, ranking in cut if k < wanted and ranking.fitting(cutoffs.budget) >= k]:
            yield f"{self.name} was saved with -k {min(short)}, and is measured further down. Save it with a greater k."


class UserFunction(External):
    """It is called once for each query and policy, and its order is kept."""

    def __init__(self, name: str, function: Function, index: Index | None, where: Where) -> None:
        super().__init__(name, index, where)
        self._function = function
        self._answers: dict[tuple[str, str], Retrieved] = {}
        self._where: inspect.Parameter | None = None
        with suppress(TypeError, ValueError):  # A function written in C may have no signature.
            self._where = inspect.signature(function).parameters.get(WHERE)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        rankings = {}
        with progress.task(f"Searching with {self.name}", len(cases)) as advance:
            for case in cases:
                arguments = self._arguments(case)
                if (key := (case.query, repr(arguments))) not in self._answers:
                    self._answers[key] = self._reader.read(
                        self._function(case.query, **arguments) if case.query else ()
                    )
                rankings[case.id] = self._answers[key]
                advance(1)
        return rankings

    def _arguments(self, case: Case) -> dict[str, Any]:
        """A function with a parameter `where` is told the case's own policy, as it is written."""
        told = self._where and (written(case, WHERE) or self._where.default is inspect.Parameter.empty)
        return {WHERE: written(case, WHERE)} if told else {}

    def returned(self, retrieved: Retrieved, listed: int) -> Sequence[str]:
        return retrieved.doc_ids
