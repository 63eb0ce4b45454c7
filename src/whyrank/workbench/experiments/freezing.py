"""`whyrank.lock`: the settings and test cases as they were before the test was run."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from whyrank.errors import InputError
from whyrank.evaluation.cases import FORBIDDEN, HISTORY, WHERE, Case, hash_cases, written
from whyrank.evaluation.ratings import without_table_rows
from whyrank.index.policy import parse_policy
from whyrank.index.store import LocalStore
from whyrank.index.views.view import View
from whyrank.saving import replacing, write_text
from whyrank.search.index import Index, store_of
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.registry import STAGES, with_paths
from whyrank.search.pipeline.specs import Spec, StageSpec, parse_spec
from whyrank.search.selection import NO_OPTIONS, OPTIONS, SearchOptions
from whyrank.sources.files import read_text
from whyrank.sources.settings_file import FILE as SETTINGS_FILE
from whyrank.sources.settings_file import spelt
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.words import some
from whyrank.workbench.experiments.findings import Findings, Gate
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.retrievers.builtin import Builtin

FILE = "whyrank.lock"
FORMAT = 1

_PATTERNS = ("exclude", "include")
_READING = (*_PATTERNS, "folder_rules")
# The keys of a lock's settings that are not the method's.
_SHARED = {"analyzer", "stop_list_version", "stemmer_version", "stop_words", "protect", "title_weight", "language"}
_SHARED |= {"chunk", "chunk_size", "leads", "policy", "context", *OPTIONS, *_READING}
_SAID_AS = {"chunk_size": "chunk", "leads": "chunk", "stop_list_version": "analyzer", "stemmer_version": "analyzer"}
_SAID_AS |= {"language": "analyzer"}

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


def reading_of(index: Index | None) -> dict[str, list[str]]:
    """The patterns that choose the files, and the rules of other folders' whyrank.toml. A cluster knows neither."""
    store = store_of(index) if index else None
    if not isinstance(store, LocalStore):
        return {}
    record = store.source_record
    return {name: list(getattr(record.options, name)) for name in _PATTERNS} | {"folder_rules": list(record.rules)}


def settings_of(method: Method, options: SearchOptions, context: int | None = None) -> dict[str, Any]:
    """All that decides what is returned, however it was spelt. A dictionary or model counts by content, not by path.

    What came after the first release is left out while it is at its default, so that older locks still match.
    """
    provenance = {
        name: value["sha256"] if name.startswith("synonyms") else value
        for name, value in Builtin(method).provenance().items()
    }
    # What `auto` stands for may change between releases, so it is locked as it is written out.
    configs = [each for stage in method.stages for each in (stage.expanded() if stage.name == "auto" else [stage])]
    first, *others = configs
    if others or first.name not in _FIRST_ARGUMENTS:
        stages = {"method": _canonical(configs)}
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
    settings |= {**chosen, "context": context, "chunk": view.settings.chunker.spec.replace("classic", "auto")}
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
    def spelt_out(stage: StageConfig) -> str:
        arguments = [f"{name}={value}" for name, value in sorted(_arguments(stage).items())]
        inner = ",".join([*map(_canonical, getattr(stage, "sides", ())), *arguments])
        return f"{stage.name}({inner})" if inner else stage.name

    return " | ".join(map(spelt_out, stages))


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
        same = status["settings_match"] and status["cases_match"]
        if same and settings.keys() <= lock.settings.keys():
            return lock
        if not (same or again):
            advice = "To replace it, add --again; reports will then say so."
            raise InputError(f"{status['summary']} {advice}", file=lock_file)
        revision = lock.revision + (not same)  # An earlier release's lock only gains what it did not hold.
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


def require_lock(lock_file: Path | None) -> None:
    if lock_file is None or not lock_file.exists():
        raise InputError("Nothing is frozen for these cases. Run `whyrank freeze` on their file first.", file=lock_file)


def _restoring_lines(lock: Lock, changed: Sequence[str]) -> list[str]:
    """What whyrank.toml must say for the locked settings to be served. Paths are from the lock's folder."""
    then = lock.settings
    wanted = {name: then.get(name) for name in ("analyzer", "title_weight", *OPTIONS, *_PATTERNS) if name in changed}
    if "language" in changed and then.get("language") and then.get("analyzer") == "auto":
        wanted["analyzer"] = f"auto:{then['language']}"
    if {"chunk", "chunk_size", "leads"}.intersection(changed):
        chunk = str(then.get("chunk")) if then.get("leads") else str(then.get("chunk")).replace("auto", "classic")
        name = chunk.partition(":")[0]
        wanted["chunk"] = (
            name if name in ("auto", "classic") and chunk == f"{name}:{parse_chunker(name).size}" else chunk
        )
    if "policy" in changed:
        wanted["where"] = then.get("policy")
    if "method" in changed or not set(changed) <= _SHARED:
        spec = lock.spec or _first_method(then)
        wanted["method"] = None if not spec or any(":" in stage.name for stage in parse_spec(spec).walk()) else spec
    stated = {name: value for name, value in wanted.items() if value not in (None, [])}
    return [f"{spelt(name)} = {msgspec.json.encode(value).decode()}" for name, value in stated.items()]


def _first_method(settings: Mapping[str, Any]) -> str | None:
    """The first release kept no spec, and so no path of a dictionary or a model."""
    name = str(settings.get("method"))
    if name not in _FIRST_ARGUMENTS or name == "learned" or "synonyms" in settings:
        return None
    declared = STAGES[name].load().declared()
    changed = (key for key in declared if settings.get(key) not in (None, declared[key].default))
    arguments = tuple((key, str(settings[key]).removesuffix(".0")) for key in changed)
    return str(Spec((StageSpec(name, arguments),)))


def _statuses(lock_file: Path, report: Findings) -> dict[str, dict[str, Any]]:
    return {
        run.label: frozen_status(lock_file, _settings_of_run(run) | dict(report.reading), report.cases)
        for run in report.runs
    }


def frozen_gates(lock_file: Path, report: Findings) -> list[Gate]:
    return [
        Gate(label, "frozen", bool(status["settings_match"] and status["cases_match"]), _with_remedy(status), [])
        for label, status in _statuses(lock_file, report).items()
    ]


def _with_remedy(status: Mapping[str, Any]) -> str:
    opening = f" To serve what was locked, put these lines in {SETTINGS_FILE}:" if status["restore"] else ""
    return "\n".join([status["summary"] + opening, *status["restore"]])


def frozen_status(lock_file: Path, settings: Mapping[str, Any], cases: Sequence[Case]) -> dict[str, Any]:
    """`settings_match` and `cases_match`, both None if nothing was frozen, a `summary`, and lines that `restore`."""
    if not lock_file.exists():
        summary = "Nothing was frozen, so nothing shows that the settings were fixed before this test."
        return {"settings_match": None, "cases_match": None, "summary": summary, "restore": []}
    lock, tests = read_lock(lock_file), _tests(cases)
    # Earlier releases spelt a dictionary's rules as typed ones, and locked none of a table's further columns.
    if "policy" in settings and (
        typed := sorted(parse_policy(settings["policy"]).typed().rules())
    ) == lock.settings.get("policy"):
        settings = {**settings, "policy": typed}
    # They had no patterns either, and nor has a cluster.
    patterns = {name: settings.get(name, lock.settings[name]) for name in _READING if name in lock.settings}
    settings = {name: value for name, value in settings.items() if name not in _READING} | patterns
    settings_match = _hash(settings) == lock.settings_hash
    cases_match = lock.cases_hash in (hash_cases(tests), hash_cases(_tests(cases, columns=())))
    changed = [
        name for name in {**lock.settings, **settings} if _hash(lock.settings.get(name)) != _hash(settings.get(name))
    ]
    named = [name for name in changed if name in {"method", *_SHARED}] if "method" in changed else changed
    named = list(dict.fromkeys(_SAID_AS.get(name, name) for name in named))
    of_settings = "match" if settings_match else f"differ ({', '.join(named) or 'by their hash'})"
    counts = f" ({lock.cases:,} then, {len(tests):,} now)" if lock.cases != len(tests) else ""
    of_cases = "match" if cases_match else f"differ{counts}"
    again = f" It was frozen {lock.revision:,} times, perhaps after the test was seen." if lock.revision > 1 else ""
    summary = f"Against {lock_file.name}, the settings {of_settings} and the test cases {of_cases}.{again}"
    if "folder_rules" in changed:
        then, now = (set(each["folder_rules"]) for each in (lock.settings, settings))
        summary += "".join(f" {'Gone' if rule in then else 'New'}: {rule}." for rule in sorted(then ^ now))
    restore = [] if settings_match else _restoring_lines(lock, changed)
    return {"settings_match": settings_match, "cases_match": cases_match, "summary": summary, "restore": restore}


def status_of_report(lock_file: Path, report: Findings) -> dict[str, Any] | None:
    """None without test cases. Of several runs, it speaks of the one that was frozen, or else of the first."""
    if not _tests(report.cases):
        return None
    statuses = _statuses(lock_file, report)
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


def _tests(cases: Sequence[Case], columns: Sequence[str] = (WHERE, FORBIDDEN, HISTORY)) -> list[Case]:
    """Of a table's further columns, only these change a measure."""
    tests = []
    for case in (case for case in cases if case.split == "test"):
        cells = {name: value for name in columns if (value := written(case, name))}
        tests.append(without_table_rows(replace(case, extra=cells | dict(case.extra))))
    return tests


def _hash(value: Any) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
