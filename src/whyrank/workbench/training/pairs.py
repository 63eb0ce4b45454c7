"""Which cases may train a model, and the pairs that they give. Development and test cases never do."""

import os
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.evaluation import ratings
from whyrank.evaluation.case_files import TABLES, cases_of, read_cases
from whyrank.evaluation.cases import Case, cases_from_dicts
from whyrank.evaluation.columns import read_columns
from whyrank.evaluation.queries import read_json_lines
from whyrank.index.views.view import View
from whyrank.sources.files import suffix
from whyrank.sources.records import squad

Pairs = str | os.PathLike[str] | Iterable[Case | Mapping[str, Any]]


def training_cases(pairs: Pairs) -> list[Case]:
    """Those of the split `train`; or all of them, where none states a split. A folder gives its own."""
    path = None
    if isinstance(pairs, str | os.PathLike):
        path = Path(pairs)
        cases = own_training_cases(path) if path.is_dir() else _of_file(path)
    else:
        entries = list(pairs)
        cases = _chosen(cases_from_dicts(entries), stated=any(map(_states_split, entries)))
    if not cases:
        advice = 'Give the cases to learn from "split": "train"; development and test cases never train.'
        raise InputError(f"there is no training case. {advice}", file=path)
    return cases


def own_training_cases(target: Path) -> list[Case]:
    """From a BEIR folder's qrels/train.tsv; else its train.cases.jsonl and the training lines of its cases.jsonl."""
    if _present(target / "qrels", "train.tsv"):
        return cases_of(target, "train")
    named = [case for file in _present(target, "train.cases.jsonl") for case in _of_file(file)]
    marked = [case for file in _present(target, "cases.jsonl") for case in read_cases(file) if case.split == "train"]
    return named + marked


def _present(folder: Path, name: str) -> list[Path]:
    return [path for path in (folder / name, folder / f"{name}.gz") if path.is_file()][:1]


def _of_file(path: Path) -> list[Case]:
    cases = read_cases(path)
    if suffix(path) == ".json" and squad.is_squad(path):
        return _chosen(cases, stated=False)
    if suffix(path) in TABLES:
        rows = read_columns(path, ratings.COLUMNS, encoding="utf-8")
        return _chosen(cases, stated=any(_states_split(cells) for _, cells in rows))
    return _chosen(cases, stated=any(_states_split(line) for _, line in read_json_lines(path, "utf-8")))


def _states_split(entry: Case | Mapping[str, Any]) -> bool:
    """A `Case` cannot tell a stated `dev` from the default, so it counts as stated."""
    return isinstance(entry, Case) or bool(entry.get("split"))


def _chosen(cases: Sequence[Case], *, stated: bool) -> list[Case]:
    return [replace(case, split="train") for case in cases if case.split == "train" or not stated]


def labelled_pairs(view: View, cases: Iterable[Case], eligible: Collection[str]) -> list[tuple[str, str]]:
    """Each training query with each of its relevant documents, sorted, so that the order of cases does not count."""
    labelled = sorted(
        (case.query, doc_id)
        for case in cases
        if case.split == "train"
        for doc_id, grade in (case.relevant or {}).items()
        if grade > 0
    )
    pairs, faults = [], dict[str, list[str]]()
    for query, doc_id in labelled:
        if doc_id not in eligible:
            fault = (
                "the document is missing" if view.document(doc_id) is None else "the document is ineligible or empty"
            )
            faults.setdefault(fault, []).append(doc_id)
        elif not view.settings.analyzer.terms(query):
            faults.setdefault("the query has no searchable word", []).append(query)
        else:
            pairs.append((query, doc_id))
    notes = [f'{len(names):,} where {fault} (such as "{names[0]}")' for fault, names in faults.items()]
    if notes and not pairs:
        raise InputError(f"No training pair can be used: {'; '.join(notes)}. Check the cases against the documents.")
    if notes:
        warnings.warn(f"Training pairs left out: {'; '.join(notes)}.", stacklevel=2)
    return pairs
