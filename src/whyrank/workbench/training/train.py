"""Training a token-mean model on an index."""

import csv
import json
import os
import re
import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.evaluation import ratings
from whyrank.evaluation.case_files import TABLES, cases_of, read_cases
from whyrank.evaluation.cases import Case, cases_from_dicts
from whyrank.evaluation.columns import read_columns
from whyrank.evaluation.queries import read_json_lines
from whyrank.index.policy import Where
from whyrank.index.views.view import LocalView, View
from whyrank.saving import replacing, write_text
from whyrank.search.index import Index, bind
from whyrank.search.pipeline.stage import local_view
from whyrank.sources.files import open_bytes, suffix
from whyrank.sources.records import squad
from whyrank.vectors.learned.model import TokenMeans, is_model, model_bytes
from whyrank.vectors.learned.trainer import DIM, RATE, Trainer

# Which cases may train a model, and the pairs that they give. Development and test cases never do.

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


# The result of training, and the files that it can be written to.

# How `export` starts each kind of file.
_EXPORT_STARTS = {".json": re.compile(rb'\{\n"[^\n]*": \[-?\d'), ".csv": re.compile(rb"token,d1[,\r]")}


@dataclass(frozen=True, kw_only=True)
class Trained:
    """A trained token-mean model. Save it, and search with the method `learned(model=PATH)`."""

    _model: TokenMeans = field(repr=False)
    losses: list[float] = field(repr=False)  # Before any update, and then after each.
    pairs: int
    documents: int
    full_batch: bool
    rate: float
    seed: int

    @property
    def parameters(self) -> int:
        return self._model.parameters

    @property
    def model_hash(self) -> str:
        return self._model.hash

    def vectors(self) -> dict[str, list[float]]:
        """Every parameter, by token."""
        return self._model.to_dict()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Atomically. It replaces another model, but no other kind of file."""
        check_model_path(Path(path))
        with replacing(Path(path)) as draft:
            draft.write_bytes(model_bytes(self._model))

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write every parameter as JSON or CSV, by the name's ending. It replaces no file but another export."""
        path, model = Path(path), self._model
        check_export(path)
        # One row at a time: as Python floats, a large table would take eight times its size.
        rows = ((token, vector.tolist()) for token, vector in zip(model.tokens, model.table, strict=True))
        with replacing(path) as draft:
            if path.suffix.lower() == ".json":
                lines = (f"{json.dumps(token, ensure_ascii=False)}: {json.dumps(vector)}" for token, vector in rows)
                write_text(draft, chain((f"{',' if at else '{'}\n{line}" for at, line in enumerate(lines)), ["\n}\n"]))
                return
            with draft.open("w", encoding="utf-8", newline="") as file:
                # A token starts with a letter or a digit, so no spreadsheet takes it for a formula.
                writer = csv.writer(file)
                writer.writerow(["token", *(f"d{place}" for place in range(1, model.dim + 1))])
                writer.writerows([token, *vector] for token, vector in rows)

    def to_dict(self) -> dict[str, Any]:
        model = self._model
        return {
            "model_hash": model.hash,
            "parameters": model.parameters,
            "tokens": len(model.tokens),
            "dim": model.dim,
            **{name: getattr(self, name) for name in ("pairs", "documents", "full_batch", "rate", "seed")},
            "updates": len(self.losses) - 1,
            "losses": list(self.losses),
        }


def check_model_path(path: Path) -> None:
    _check_folder(path)
    if path.exists() and not is_model(path) and not (path.is_file() and path.stat().st_size == 0):
        raise InputError("exists and is not a model, so it is left as it is. Choose another name.", file=path)


def check_export(path: Path) -> None:
    start = _EXPORT_STARTS.get(path.suffix.lower())
    if start is None:
        raise InputError("an export is JSON or CSV. End its name with .json or .csv.", file=path)
    _check_folder(path)
    if path.is_file() and path.stat().st_size:
        with open_bytes(path) as file:
            if not start.match(file.read(4096)):
                raise InputError("exists and is not an export, so it is left as it is. Choose another name.", file=path)


def _check_folder(path: Path) -> None:
    if not path.parent.is_dir():
        raise InputError(f"cannot be written: there is no folder {path.parent}. Create it first.", file=path)


def train(
    index: Index,
    pairs: Pairs | None = None,
    *,
    dim: int = DIM,
    rate: float = RATE,
    updates: int | None = None,
    seed: int = 0,
    where: Where = None,
) -> Trained:
    """Learn a vector for each token, from the training cases among `pairs`, or with none from the corpus alone.

    `pairs` is a file of cases, a folder that brings some, or dicts shaped like the lines of such a file.
    """
    if not isinstance(index, Index):
        raise InputError(f"`train` takes an Index, not {type(index).__name__}. Make one with Index.build(source).")
    cases = [] if pairs is None else training_cases(pairs)
    trainer = trainer_for(bind(index, "bm25", where).view, cases, dim=dim, seed=seed)
    if pairs is not None and not trainer.pairs:
        raise InputError("No training case has a relevant document. Label some, or train on the corpus alone.")
    trainer.step(trainer.default_updates if updates is None else updates, rate)
    first, last = trainer.losses[0], trainer.losses[-1]
    if last > first:
        warnings.warn(f"The loss rose from {first:.3f} to {last:.3f}. Try a lower rate, or more updates.", stacklevel=2)
    return Trained(
        _model=trainer.model,
        losses=trainer.losses,
        pairs=trainer.pairs,
        documents=trainer.documents,
        full_batch=trainer.full_batch,
        rate=float(rate),
        seed=trainer.seed,
    )


def trainer_for(view: View, cases: Sequence[Case], *, dim: int = DIM, seed: int = 0) -> Trainer:
    """Every eligible document, whole, and a pair for each relevant document of each case of the split `train`."""
    local = local_view(view, "training")
    doc_ids = list(dict.fromkeys(local.doc_ids(local.numbers)))
    places = {doc_id: place for place, doc_id in enumerate(doc_ids)}
    pairs = [(query, places[doc_id]) for query, doc_id in labelled_pairs(view, cases, places)]
    return Trainer.from_tokens(
        (_whole(local, doc_id) for doc_id in doc_ids),
        [(view.settings.analyzer.terms(query), place) for query, place in pairs],
        recipe=view.settings.recipe,
        dim=dim,
        seed=seed,
        queries=[query for query, _ in pairs],
    )


def _whole(view: LocalView, doc_id: str) -> list[str]:
    numbers = view.chunks_of(doc_id)
    first, last = view.chunk(numbers[0]), view.chunk(numbers[-1])
    return view.settings.chunk_terms(first, first.document.text[first.start : last.end])
