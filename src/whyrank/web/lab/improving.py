"""`improve` in the lab: run in the background from the page's settings, then tried there or applied to the folder."""

from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from whyrank import progress
from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.index.settings import default_settings
from whyrank.search.index import view_of
from whyrank.web.lab.casebook import Casebook
from whyrank.web.lab.jobs import Job
from whyrank.web.lab.setups import Setup, Setups, uses_trained_model
from whyrank.workbench.improve import presentation
from whyrank.workbench.improve.candidates import as_flags
from whyrank.workbench.improve.improvement import Improvement
from whyrank.workbench.improve.improving import Search, refuse_to_lose_vectors
from whyrank.workbench.improve.selection import choose_objective
from whyrank.workbench.retrievers.retriever import DEFAULT_K, Cutoffs

_KEPT_RESULTS = 4  # A page may still use the files of an earlier one.
_OF_THE_INDEX = ("analyzer", "chunk", "title_weight")


@dataclass
class _Run:
    found: Improvement
    start: Setup
    queries: dict[str, str]  # By case id.
    index_version: str
    applied: bool = False


class Improving:
    """`folder` is where whyrank.toml goes, or None if the target is no folder."""

    def __init__(self, confined: Confined, casebook: Casebook, setups: Setups, folder: Path | None) -> None:
        self._confined, self._casebook, self._setups, self._folder = confined, casebook, setups, folder
        self._kept: deque[Improvement] = deque(maxlen=_KEPT_RESULTS)
        self.job: Job[_Run] = Job("Improve")

    def start(self, setup: Setup, *, models: bool = False) -> None:
        if uses_trained_model(setup.method):
            raise InputError("The Learn tab's model keeps changing, so it cannot be improved. Choose another method.")
        cases = [case for case in self._casebook.cases() if case.split == "dev" and case.answerable]
        if not cases:
            remedy = (
                "Label some on the Cases tab first" if self._casebook.writable else "Start the server with --cases FILE"
            )
            raise InputError(f"No case of the split dev has an answer. {remedy}.")
        objective = choose_objective(cases, [], Cutoffs(self._setups.k(setup) or DEFAULT_K, setup.options), 1)
        spec, version = self._setups.spec(setup), self._confined.view().version

        def work(stop: Callable[[], bool]) -> _Run:
            index = self._setups.index(setup)
            if models:
                refuse_to_lose_vectors(view_of(index, setup.where))
            search = Search(index, objective, spec, setup.where)
            cost = search.cost(models=models)
            with progress.task(cost.rstrip("."), None) if cost else nullcontext():
                found = search.improve(models=models, stop=stop)
            found.result["settings"] = self._settings(found)
            self._kept.append(found)
            self._confined.offers.add(found.method)
            return _Run(found, setup, {case.id: case.query for case in cases}, version)

        self.job.start(work)

    def status(self) -> dict[str, Any]:
        status, run = self.job.status(), self._run()
        return status | {"result": run and self._shown(run), "applies": self._folder is not None}

    def apply(self) -> None:
        run = self._run()
        if run is None or not run.found["changed"]:
            raise InputError("There is nothing to apply. Run Improve first.")
        if self._folder is None:
            raise InputError("Only a folder can hold a whyrank.toml. Give the flags to your commands instead.")
        run.found.save(self._folder)
        self._confined.serve_own_setup()
        run.applied, run.index_version = True, self._confined.view().version

    def _run(self) -> _Run | None:
        """A result is dropped at the next commit, since it may quote a document that is now excluded."""
        run = self.job.result
        return run if run and run.index_version == self._confined.view().version else None

    def _settings(self, found: Improvement) -> dict[str, Any]:
        """What `improve` changed, and also what the server or the page had set, since the rest was chosen for that."""
        chosen, served, usual = found.index.info(), self._confined.info(), default_settings().described()
        unusual = [name for name in _OF_THE_INDEX if not chosen[name] == served[name] == usual[name]]
        own = {name.replace("_", "-"): chosen[name] for name in unusual}
        return dict(found["settings"]) | own | ({"collapse": True} if found.collapse else {})

    def _shown(self, run: _Run) -> dict[str, Any]:
        found, start, budget = run.found, run.start, run.found["budget"]
        before = {name: getattr(start, name) for name in ("method", "where", *_OF_THE_INDEX)}
        before |= {"k": None if budget else self._setups.k(start), "budget": budget, "collapse": start.options.collapse}
        served = self._confined.methods[0]
        named = {case_id for each in found["remedies"] for case_id in (*each["fixed"], *each["broken"])}
        return {
            "verdict": presentation.verdict_lines({**found, "finished": True}),
            "finished": found["finished"],
            "summary": [
                presentation.tried_line(found),
                presentation.causes_line(found),
                *presentation.gain_lines(found),
            ],
            "remedies": found["remedies"],
            "queries": {case_id: run.queries[case_id] for case_id in named},
            "lists": {
                "For a person": presentation.by_hand_lines(found),
                "Synonyms to review": presentation.synonym_lines(found),
                "Not tried": found["not_tried"],
            },
            "flags": as_flags(found["settings"]) if found["changed"] else None,
            "replaces": served if start.method and start.method != served else None,
            "before": before,
            "after": before | dict(found.setup.settings) | {"method": found.method, "collapse": found.collapse},
            "applied": run.applied,
        }
