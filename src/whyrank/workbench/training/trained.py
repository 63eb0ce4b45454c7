"""The result of training, and the files that it can be written to."""

import csv
import json
import os
import re
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.retrieval.learned.model import TokenMeans
from whyrank.retrieval.learned.model_file import is_model, model_bytes
from whyrank.saving import replacing, write_text
from whyrank.sources.files import open_bytes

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
