"""The lab's cases: where they come from, and saving labels among them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.evaluation.case_files import cases_of, read_cases
from whyrank.evaluation.cases import Case, default_id
from whyrank.evaluation.spans import Requirement, SpanLabel
from whyrank.index.folder import is_index
from whyrank.model import Document
from whyrank.sources.files import suffix
from whyrank.sources.records import squad
from whyrank.workbench.labelling import judgements as labelling

OWN_FILE = "cases.jsonl"
TRAINING_FILE = "train.cases.jsonl"


class Casebook:
    """A file is read again whenever it changes. Cases that a BEIR folder or a SQuAD file brings cannot be changed."""

    def __init__(self, confined: Confined, target: Path, file: Path | None) -> None:
        self._confined = confined
        self._read = lru_cache(maxsize=2)(lambda path, stamp: read_cases(path))
        self._brought: list[Case] = []
        self._brought_training: list[Case] = []
        if file is None and (target / "qrels").is_dir():
            self._brought, self._brought_training = (
                _split(target, "dev") or _split(target, "test"),
                _split(target, "train"),
            )
        elif file is None and target.is_dir() and not is_index(target):
            packed = target / f"{OWN_FILE}.gz"
            file = packed if packed.exists() and not (target / OWN_FILE).exists() else target / OWN_FILE
        elif file is None and target.is_file() and _is_squad(target):
            file = target
        elif file is not None:
            self._of(file)  # A fault in a file that was named shows at start.
        self._file = file
        self.writable = None if file is None or (file.exists() and _is_squad(file)) else file

    def cases(self) -> list[Case]:
        return self._confined.cases(self._of(self._file) if self._file else self._brought)

    def training_cases(self) -> list[Case]:
        beside = self._of(self._file.with_name(TRAINING_FILE)) if self._file else self._brought_training
        both = {(case.id, case.query): case for case in (*self.cases(), *self._confined.cases(beside))}
        return [case for case in both.values() if case.split == "train"]

    def find(self, case_id: str, query: str) -> Case:
        """By id, or else by its question, which may be a new one."""
        for case in self.cases():
            if case.id == case_id if case_id else case.query.split() == query.split():
                return case
        if case_id or not query.strip():
            raise InputError(f'No case has the id "{case_id}". Choose one from the list, or ask a new question.')
        return Case(default_id(query), query.strip())

    def grade(self, case: Case, doc_id: str, grade: int | None) -> None:
        """None takes the judgement back."""
        if grade is None:
            self._revise(case, lambda saved: _ungraded(saved, doc_id), removing=doc_id)
        else:
            document = self._document(doc_id)
            self._revise(case, lambda saved: labelling.graded(saved, document.id, grade))

    def add_span(self, case: Case, doc_id: str, start: int, end: int, quote: str) -> None:
        document = self._document(doc_id)
        if document.text[start:end] != quote:
            raise InputError(f'"{doc_id}" has changed since it was shown, so nothing was saved. Select the text again.')
        self._revise(case, lambda saved: labelling.quoted(saved, document, start, end))

    def remove_span(self, case: Case, label: SpanLabel) -> None:
        self._revise(case, lambda saved: _unquoted(saved, label), removing=label.doc_id)

    def _revise(self, case: Case, change: Callable[[Case], Case], *, removing: str | None = None) -> None:
        if self.writable is None:
            raise InputError("There is no file to save labels in. Start the server with --cases FILE.")
        # A label that the policy hides is in the file but not in `case`, and must stay as it is.
        if removing is None or removing in (case.relevant or {}) or any(at.doc_id == removing for at in case.labels):
            labelling.revise(self.writable, case.query, change, case_id=case.id)

    def _document(self, doc_id: str) -> Document:
        document = self._confined.document(doc_id)
        if document is None:
            raise InputError(f'No document has the id "{doc_id}".')
        return document

    def _of(self, file: Path) -> list[Case]:
        if not file.exists():
            return []
        status = file.stat()
        cases: list[Case] = self._read(file, (status.st_ino, status.st_size, status.st_mtime_ns))
        return cases


def _is_squad(file: Path) -> bool:
    return suffix(file) == ".json" and squad.is_squad(file)


def _split(folder: Path, split: str) -> list[Case]:
    with suppress(InputError):
        return cases_of(folder, split)
    return []


def _ungraded(case: Case, doc_id: str) -> Case:
    case = labelling.graded(case, doc_id, 0)  # This drops its spans.
    relevant = {other: grade for other, grade in (case.relevant or {}).items() if other != doc_id}
    return replace(case, relevant=relevant or None)


def _unquoted(case: Case, label: SpanLabel) -> Case:
    choices = ([tuple(at for at in group if at != label) for group in entry.alternatives] for entry in case.spans)
    return replace(case, spans=tuple(Requirement(tuple(filter(None, groups))) for groups in choices if any(groups)))
