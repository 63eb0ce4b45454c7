"""`improve` around a user's own retriever: making it a stage, and the Python that puts the result in front of it."""

import inspect
from dataclasses import replace
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.index.policy import Where, parse_policy
from whyrank.index.store import LocalStore
from whyrank.search.index import Index, resources_of, setup_of, store_of
from whyrank.search.selection import DEFAULT_K
from whyrank.search.setup import LIFT, given_layer
from whyrank.text.words import some
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.selection import Objective
from whyrank.workbench.retrievers.calls import Calls, Function
from whyrank.workbench.retrievers.external import Known, UserFunction
from whyrank.workbench.retrievers.stored import Chunks, corpus_of, read_stored

NAME = "mine"  # Of its stage.


class Outside:
    """Every pipeline shares one answer for each question. Only a corrected spelling or a miss costs a further call."""

    def __init__(
        self, function: Function, index: Index | None, stored: Chunks | None, objective: Objective, where: Where
    ) -> None:
        self._function, self._k = function, objective.cutoffs.k or DEFAULT_K
        self.calls = Calls(getattr(function, "__name__", NAME).strip("<>"), function)
        measure = objective.cutoffs.measure(objective.measure, objective.rel)
        self.calls.depth = max(self.calls.own_depth or 1, self._k, measure.k or 1)
        chunks = None if stored is None else read_stored(stored)
        self.source = index or corpus_of(chunks or (), objective.cases)
        self.folder = Path(stored).with_suffix(".index") if isinstance(stored, str | Path) else Path("stored.index")
        self._rules = (setup_of(self.source).policy & parse_policy(where)).rules()
        resources = resources_of(self.source)
        self.index = Index(
            store_of(self.source),
            replace(resources, methods={**resources.methods, NAME: self.calls}),
            stated=[given_layer(where=[LIFT, *self._rules])],
        )
        self.retriever = UserFunction(self.calls, Known(self.index, None, chunks, is_corpus=index is None))
        self.retriever.retrieve(objective.cases, objective.cutoffs, ())
        failed = self.retriever.failed
        self.answered = [case for case in objective.cases if case.id not in failed]
        if not self.answered:
            raise InputError(f"Every call to {self.calls.name} failed. The first: {next(iter(failed.values()))}")
        self.notes = [f"{self.calls.name} failed for these cases, which were left out: {some(failed)}."] * bool(failed)

    @property
    def _opening(self) -> str | None:
        """The call that gives the same index again, without its last bracket. None if only a saved copy would."""
        store, setup = store_of(self.source), setup_of(self.source)
        if not isinstance(store, LocalStore):
            return None
        given: dict[str, Any] = {"where": self._rules} if self._rules else {}
        if store.folder:
            return f"whyrank.Index.open({_arguments(str(store.folder), given)}"
        given |= setup.reading | setup.indexing
        record = store.source_record
        writable = (
            all(isinstance(value, str | int | list | tuple) for value in given.values()) and "readers" not in given
        )
        if len(record.roots) != 1 or record.has_added_files or not writable:
            return None
        return f"whyrank.Index.build({_arguments(str(Path(record.roots[0]).absolute()), given)}"

    @property
    def needs_saving(self) -> bool:
        return self._opening is None

    def python(self, kept: Candidate) -> str:
        """A program that defines `search`. If the retriever cannot be imported, it is taken to be defined above."""
        imports, name = _imported(self._function)
        imports = ["import asyncio"] * _is_async(self._function) + ["import whyrank", *imports]
        if self.needs_saving:
            imports.append(
                "# It opens a copy of your chunks, which the command writes, as does the result's save(folder)."
            )
        opening = self._opening or f"whyrank.Index.open({str(self.folder)!r}"
        options = "".join(f", {key}={value!r}" for key, value in kept.options.described().items() if value)
        lines = [
            f'index = {opening}, methods={{"{NAME}": {self._stage(name)}}})',
            "",
            f"def search(query, k={self._k}):",
        ]
        return "\n".join(
            [*imports, "", *lines, f'    return index.search(query, k, method="{kept.spec}"{options})', ""]
        )

    def _stage(self, name: str) -> str:
        """The retriever as a function of the query alone, which asks as it was asked here."""
        told = [f"{self.calls.k_name}={self.calls.depth}"] * self.calls.takes_k
        told += [f"{key}={empty}" for key, empty in (("where", None), ("history", [])) if self.calls.takes(key)]
        call = f"{name}({', '.join(['query', *told])})"
        if _is_async(self._function):
            return f"lambda query: asyncio.run({call})"
        return f"lambda query: {call}" if told else name


def _imported(function: Function) -> tuple[list[str], str]:
    """Any line that imports it, and what it is then called. The command line names one as module:function."""
    module, _, name = getattr(function, "__name__", "").rpartition(":")
    own = inspect.getmodule(function)
    if own and own.__name__ != "__main__" and getattr(own, name, None) is function:
        module = own.__name__
    if module:
        first, dot, rest = name.partition(".")
        return [f"from {module.removesuffix('.py')} import {first} as retrieve"], f"retrieve{dot}{rest}"
    return [], name if inspect.isfunction(function) and name not in ("<lambda>", "search", "index") else "retrieve"


def _is_async(function: Function) -> bool:
    function = inspect.unwrap(function)
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def _arguments(path: str, given: dict[str, Any]) -> str:
    return ", ".join([repr(path), *(f"{key}={value!r}" for key, value in given.items())])
