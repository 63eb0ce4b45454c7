"""The lab's cases: where they come from, and what the server's policy shows of them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.evaluation.case_files import cases_of
from whyrank.evaluation.cases import HISTORY, Case, case_from_dict
from whyrank.index.format.folder import is_index
from whyrank.model import Turn
from whyrank.sources.files import suffix
from whyrank.sources.records import squad
from whyrank.workbench.labelling.cases_file import CasesFile
from whyrank.workbench.labelling.edits import UNFINISHED, rejected_documents

OWN_FILE = "cases.jsonl"
TRAINING_FILE = "train.cases.jsonl"


def new_case(query: str, history: Sequence[Turn]) -> Case:
    return case_from_dict({"query": query.strip()} | ({HISTORY: msgspec.to_builtins(list(history))} if history else {}))


class Casebook:
    """A file is read again whenever it changes. Cases that a BEIR folder or a SQuAD file brings cannot be changed."""

    def __init__(self, confined: Confined, target: Path, file: Path | None) -> None:
        self._confined = confined
        self._brought: list[Case] = []
        self._brought_training: list[Case] = []
        named = file is not None
        if not named and (target / "qrels").is_dir():
            self._brought = _split(target, "dev") or _split(target, "test")
            self._brought_training = _split(target, "train")
        elif not named and target.is_dir() and not is_index(target):
            packed = target / f"{OWN_FILE}.gz"
            file = packed if packed.exists() and not (target / OWN_FILE).exists() else target / OWN_FILE
        elif not named and target.is_file() and _is_squad(target):
            file = target
        self._file = CasesFile(file) if file else None
        self._training_file = CasesFile(file.with_name(TRAINING_FILE)) if file else None
        if named and self._file:
            self._file.read()  # A fault in a file that was named shows at start.
        self.writable = None if file is None or (file.exists() and _is_squad(file)) else self._file

    def cases(self) -> list[Case]:
        return self.visible(self._saved())

    def visible(self, cases: Sequence[Case]) -> list[Case]:
        """Without the labels on documents that the policy excludes, and the cases that only those answer."""
        shown = self._confined.cases(cases)
        return [self._rejections_within(case) for case in shown] if self._confined.policy else shown

    def training_cases(self) -> list[Case]:
        beside = self._training_file.read() if self._training_file else self._brought_training
        both = {(case.id, case.query): case for case in (*self.cases(), *self.visible(beside))}
        return [case for case in both.values() if case.split == "train"]

    def find(self, case_id: str, query: str, history: Sequence[Turn] = ()) -> Case | None:
        """By id or, without one, by its question and the turns before that."""
        return self.among(self._saved(), case_id, query, history)

    def among(self, cases: Sequence[Case], case_id: str, query: str, history: Sequence[Turn] = ()) -> Case | None:
        words = query.split()
        same = [case for case in cases if (case.id == case_id if case_id else case.query.split() == words)]
        return next((case for case in self.visible(same) if case_id or case.history == tuple(history)), None)

    def stamp(self) -> str:
        """It changes whenever the file does."""
        with suppress(OSError):
            if self._file:
                status = self._file.path.stat()
                return f"{hash((status.st_ino, status.st_size, status.st_mtime_ns)):x}"
        return ""

    def _saved(self) -> Sequence[Case]:
        return self._file.read() if self._file else self._brought

    def _rejections_within(self, case: Case) -> Case:
        rejected = [doc_id for doc_id in rejected_documents(case) if self._confined.document(doc_id)]
        return replace(case, extra={**case.extra, UNFINISHED: rejected}) if UNFINISHED in case.extra else case


def _is_squad(file: Path) -> bool:
    return suffix(file) == ".json" and squad.is_squad(file)


def _split(folder: Path, split: str) -> list[Case]:
    with suppress(InputError):
        return cases_of(folder, split)
    return []
