"""`whyrank.lock`: the settings and test cases as they were before the test was run."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, hash_cases
from whyrank.evaluation.ratings import without_table_rows
from whyrank.index.settings import default_settings
from whyrank.index.views.view import View
from whyrank.saving import replacing, write_text
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.registry import STAGES, with_paths
from whyrank.search.pipeline.specs import Spec, StageSpec, parse_spec
from whyrank.search.selection import NO_OPTIONS, SearchOptions
from whyrank.sources.files import read_text
from whyrank.text.lists import some
from whyrank.workbench.experiments.findings import Findings, Gate
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.retrievers.builtin import Builtin

FILE = "whyrank.lock"
FORMAT = 1

_RM3, _DENSE = "k1 b feedback terms share", "file pooling max_tokens query_prefix chunk_prefix"
# The first release hashed these arguments even at their defaults. The table must never change.
_FIRST_ARGUMENTS = {
    "bm25": "k1 b",
    "tfidf": "",
    "keyword": "",
    "rm3": _RM3,
    "dense": _DENSE,
    "hybrid": f"{_RM3} {_DENSE} weight fusion vector_share",
    "learned": "similarity",
    "adapted": "k1 b weight feedback seed",
}


class _Versioned(msgspec.Struct, frozen=True):
    format: int


class Lock(_Versioned, frozen=True):
    revision: int  # How often these cases were frozen. After the first, the test may have been seen.
    settings_hash: str
    cases_hash: str
    cases: int
    settings: dict[str, Any]  # Kept to name what changed. Only the hash decides.
    spec: str | None = None  # The method as it was typed, with its files' paths from the lock's folder.


def lock_beside(cases: Path) -> Path:
    """A BEIR folder has one lock, whether its qrels are named or not."""
    folder = cases if cases.is_dir() else cases.parent
    return (folder.parent if folder.name == "qrels" else folder) / FILE


def settings_of(method: Method, options: SearchOptions, context: int | None = None) -> dict[str, Any]:
    """All that decides what is returned, however it was spelt. A dictionary or model counts by content, not by path.

    What came after the first release is left out while it is at its default, so that older locks still match.
    """
    provenance = {
        name: value["sha256"] if name.startswith("synonyms") else value
        for name, value in Builtin(method).provenance().items()
    }
    first, *others = method.stages
    if others or first.name not in _FIRST_ARGUMENTS:
        stages = {"method": _canonical(method.stages)}
    else:
        stages = {"method": first.name, **_arguments(first, _FIRST_ARGUMENTS[first.name].split())}
    return _with_shared_settings(stages | provenance, method.view, options, context)


def _with_shared_settings(
    own: Mapping[str, Any], view: View, options: SearchOptions, context: int | None
) -> dict[str, Any]:
    defaults = NO_OPTIONS.described()
    chosen = {
        name: value for name, value in options.described().items() if name == "collapse" or value != defaults[name]
    }
    settings = {**own, **view.settings.described(), "policy": sorted(view.policy.rules())}
    settings |= {**chosen, "context": context, "chunk": view.settings.chunker.spec}
    return {name: value for name, value in settings.items() if value is not None}


def _arguments(stage: StageConfig, always: Sequence[str] = ()) -> dict[str, Any]:
    """Without those that name files, and with numbers as floats."""
    declared = stage.declared()
    return {
        name: float(value) if isinstance(value, int) else value
        for name, value in stage.arguments().items()
        if name not in declared
        or (not declared[name].metadata.get("path") and (name in always or value != declared[name].default))
    }


def _canonical(stages: Sequence[StageConfig]) -> str:
    def written(stage: StageConfig) -> str:
        arguments = [f"{name}={value}" for name, value in sorted(_arguments(stage).items())]
        inner = ",".join([*map(_canonical, getattr(stage, "sides", ())), *arguments])
        return f"{stage.name}({inner})" if inner else stage.name

    return " | ".join(map(written, stages))


def freeze(
    lock_file: Path, settings: Mapping[str, Any], cases: Sequence[Case], *, spec: str | None = None, again: bool = False
) -> Lock:
    """Record the test cases among `cases`. A lock that says something else is replaced only if `again`."""
    tests = _tests(cases)
    if not tests:
        raise InputError('There are no test cases. Give "split": "test" to cases that no tuning has seen.')
    revision = 1
    if lock_file.exists():
        lock, status = read_lock(lock_file), frozen_status(lock_file, settings, tests)
        if status["settings_match"] and status["cases_match"]:
            return lock
        if not again:
            advice = "To replace it, add --again; reports will then say so."
            raise InputError(f"{status['summary']} {advice}", file=lock_file)
        revision = lock.revision + 1
    lock = Lock(
        FORMAT,
        revision,
        _hash(settings),
        hash_cases(tests),
        len(tests),
        dict(settings),
        spec and _moved(spec, Path(), lock_file.parent),
    )
    with replacing(lock_file) as draft:
        write_text(draft, [msgspec.json.format(msgspec.json.encode(lock)).decode(), "\n"])
    return lock


def read_lock(lock_file: Path) -> Lock:
    text = read_text(lock_file)
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).format) > FORMAT:
            problem = f"is of format {version}, and this whyrank reads {FORMAT}. Upgrade whyrank."
            raise InputError(problem, file=lock_file)
        return msgspec.json.decode(text, type=Lock)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"is damaged ({error}). Restore it, or delete it and freeze again.", file=lock_file) from None


def _moved(spec: str, start: Path, end: Path) -> str:
    """The same files, named from another folder. What is no file there, such as a hub's model, stays as it is."""

    def moved(path: str) -> str:
        return os.path.relpath(start / path, end) if path and os.path.exists(start / path) else path  # noqa: PTH110

    return str(with_paths(parse_spec(spec), moved))


def locked(lock_file: Path | None) -> dict[str, Any]:
    """The lock's settings, under the names of the flags. A method that it cannot name is left out."""
    if lock_file is None or not lock_file.exists():
        raise InputError("Nothing is frozen for these cases. Run `whyrank freeze` on their file first.", file=lock_file)
    lock = read_lock(lock_file)
    settings = {name: lock.settings.get(name) for name in ("analyzer", "chunk", "title_weight", "context")}
    settings |= {name: lock.settings.get(name, default) for name, default in NO_OPTIONS.described().items()}
    settings["where"] = lock.settings.get("policy", [])
    if settings["chunk"] == (usual := default_settings()).chunker.spec:
        settings["chunk"] = usual.chunk  # Without its size, or the same index would get another version.
    if lock.spec is None:
        return settings | _first_method(lock.settings)
    if any(":" in stage.name for stage in parse_spec(lock.spec).walk()):
        return settings  # A file must not be able to run Python code.
    return settings | {"method": _moved(lock.spec, lock_file.parent, Path())}


def locked_method(settings: Mapping[str, Any]) -> str:
    if "method" not in settings:
        raise InputError("The lock cannot name its method's files or Python functions. Give the method with --method.")
    return str(settings["method"])


def _first_method(settings: Mapping[str, Any]) -> dict[str, str]:
    """The first release kept no spec, and so no path of a dictionary or a model."""
    name = str(settings.get("method"))
    if name not in _FIRST_ARGUMENTS or name == "learned" or "synonyms" in settings:
        return {}
    declared = STAGES[name].load().declared()
    changed = (key for key in declared if settings.get(key) not in (None, declared[key].default))
    arguments = tuple((key, str(settings[key]).removesuffix(".0")) for key in changed)
    return {"method": str(Spec((StageSpec(name, arguments),)))}


def frozen_gates(lock_file: Path, report: Findings) -> list[Gate]:
    statuses = {run.label: frozen_status(lock_file, _settings_of_run(run), report.cases) for run in report.runs}
    return [
        Gate(label, "frozen", bool(status["settings_match"] and status["cases_match"]), status["summary"], [])
        for label, status in statuses.items()
    ]


def frozen_status(lock_file: Path, settings: Mapping[str, Any], cases: Sequence[Case]) -> dict[str, Any]:
    """`settings_match` and `cases_match`, both None if nothing was frozen, and a `summary` for a report."""
    if not lock_file.exists():
        summary = "Nothing was frozen, so nothing shows that the settings were fixed before this test."
        return {"settings_match": None, "cases_match": None, "summary": summary}
    lock, tests = read_lock(lock_file), _tests(cases)
    settings_match, cases_match = _hash(settings) == lock.settings_hash, hash_cases(tests) == lock.cases_hash
    changed = [
        name for name in {**lock.settings, **settings} if _hash(lock.settings.get(name)) != _hash(settings.get(name))
    ]
    changed = ["method"] if "method" in changed else changed
    of_settings = "match" if settings_match else f"differ ({', '.join(changed) or 'by their hash'})"
    counts = f" ({lock.cases:,} then, {len(tests):,} now)" if lock.cases != len(tests) else ""
    of_cases = "match" if cases_match else f"differ{counts}"
    again = f" It was frozen {lock.revision:,} times, perhaps after the test was seen." if lock.revision > 1 else ""
    summary = f"Against {lock_file.name}, the settings {of_settings} and the test cases {of_cases}.{again}"
    return {"settings_match": settings_match, "cases_match": cases_match, "summary": summary}


def status_of_report(lock_file: Path, report: Findings) -> dict[str, Any] | None:
    """None without test cases. Of several runs, it speaks of the one that was frozen, or else of the first."""
    if not _tests(report.cases):
        return None
    statuses = {run.label: frozen_status(lock_file, _settings_of_run(run), report.cases) for run in report.runs}
    status = max(statuses.values(), key=lambda status: bool(status["settings_match"]))
    alike = [label for label, other in statuses.items() if other == status]
    if len(alike) == len(statuses):
        return status
    return status | {"summary": f"{status['summary']} That holds only for: {some(alike)}."}


def _settings_of_run(run: MeasuredRun) -> dict[str, Any]:
    own, options, context = run.retriever, run.cutoffs.options, run.cutoffs.context
    if isinstance(own, Builtin):
        return settings_of(own.method, options, context)
    return _with_shared_settings({"method": own.name}, own.view, options, context) if own.view else {"method": own.name}


def _tests(cases: Sequence[Case]) -> list[Case]:
    """A note in a table changes no measure."""
    return [without_table_rows(case) for case in cases if case.split == "test"]


def _hash(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
