"""Changes to the lab's cases: each is checked against what its window showed, saved under a lock, and can be undone."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace

from cachetools import FIFOCache

from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, case_from_dict, case_to_dict, hash_cases, parse_split
from whyrank.evaluation.model_labels import accepted
from whyrank.evaluation.ratings import without_table_rows
from whyrank.evaluation.spans import SpanLabel
from whyrank.model import Document, Turn
from whyrank.web.lab.casebook import Casebook, new_case
from whyrank.workbench.labelling import edits
from whyrank.workbench.labelling.cases_file import CasesFile
from whyrank.workbench.labelling.edits import place_of, revision, with_free_id

UNDO_STEPS = 1_000  # Of all windows together, while the server runs.


class StaleError(InputError):
    """The window showed something that is no longer so."""


@dataclass(frozen=True)
class Shown:
    """A case as a window shows it. `seen` is the `revision` of the part that is to change."""

    case_id: str  # Empty for a question that may be new.
    query: str
    seen: str = ""
    history: tuple[Turn, ...] = ()  # Of a question that may be new.


@dataclass(frozen=True)
class Saved:
    case: Case | None  # None if the change removed it.
    undo: str = ""  # Empty if there is nothing to take back.


@dataclass(frozen=True)
class _Step:
    before: Case | None
    after: Case | None
    place: int
    doc_id: str | None


class Editor:
    def __init__(self, confined: Confined, casebook: Casebook) -> None:
        self._confined, self._casebook = confined, casebook
        self._steps: FIFOCache[str, _Step] = FIFOCache(UNDO_STEPS)  # Touched only under the file's lock.

    def grade(self, shown: Shown, doc_id: str, grade: int | None) -> Saved:
        """None takes the grade back."""
        if grade is not None or self._confined.policy:
            self._document(doc_id)
        return self._change(shown, lambda case: edits.set_grade(case, doc_id, grade), doc_id)

    def add_span(self, shown: Shown, label: SpanLabel, *, alternative: bool = False) -> Saved:
        document, start, end = self._document(label.doc_id), label.start or 0, label.end or 0
        if document.text[start:end] != label.quote:
            raise StaleError(f'"{document.id}" has changed since it was shown, so nothing was saved. Select it again.')
        return self._change(
            shown, lambda case: edits.add_span(case, document, start, end, alternative=alternative), document.id
        )

    def remove_span(self, shown: Shown, label: SpanLabel) -> Saved:
        if self._confined.policy:
            self._document(label.doc_id)
        return self._change(shown, lambda case: edits.remove_span(case, label), label.doc_id)

    def set_unanswerable(self, shown: Shown, unanswerable: bool) -> Saved:
        return self._change(shown, lambda case: edits.set_unanswerable(case, unanswerable))

    def set_split(self, shown: Shown, split: str) -> Saved:
        return self._change(shown, lambda case: replace(case, split=parse_split(split)))

    def accept(self, shown: Shown) -> Saved:
        """Keep a case that a model drafted."""
        return self._change(shown, accepted)

    def rename(self, shown: Shown, query: str) -> Saved:
        """The case keeps its id, so that saved runs and baselines still know it."""

        def change(case: Case) -> Case:
            if (other := self._casebook.find("", query, case.history)) and other.id != case.id:
                raise InputError(f'The case "{other.id}" asks that question already. Word this one otherwise.')
            return case_from_dict(case_to_dict(case) | {"query": query.strip()})

        return self._change(shown, change)

    def delete(self, shown: Shown) -> Saved:
        if self._confined.policy:
            raise InputError("A case may hold labels that the server's policy hides. To delete it, serve without one.")
        return self._change(shown, lambda case: None)

    def undo(self, token: str) -> Saved:
        """This is a change too, which can itself be undone."""
        with self._file.editing() as cases:
            step = self._steps.get(token)
            if step is None:
                raise StaleError("That change can no longer be undone, since the server has been restarted.")
            known = step.after or step.before
            place = place_of(cases, "", known.id) if known else None
            current = None if place is None else cases[place]
            restored = _undone(step, current)
            start = step.place if place is None else place
            cases[start : start + (place is not None)] = [restored] if restored else []
            return Saved(restored, self._remember(_Step(current, restored, start, step.doc_id)))

    def _change(self, shown: Shown, change: Callable[[Case], Case | None], doc_id: str | None = None) -> Saved:
        """The change is made to the case in the file, whose labels that the policy hides stay as they are."""
        with self._file.editing() as cases:
            visible = self._casebook.among(cases, shown.case_id, shown.query, shown.history)
            if visible is None and shown.case_id:
                raise StaleError("This case has been deleted meanwhile, so nothing was saved.")
            ids = [each.id for each in cases]
            place = ids.index(visible.id) if visible else len(cases)
            before = cases[place] if visible else None
            case = before or with_free_id(new_case(shown.query, shown.history), cases)
            _check_seen(shown, visible or case, doc_id)
            after = change(case)
            if after == case:
                return Saved(case)
            cases[place : place + 1] = [after] if after else []
            return Saved(after, self._remember(_Step(before, after, place, doc_id)))

    def _remember(self, step: _Step) -> str:
        token = secrets.token_hex(8)
        self._steps[token] = step
        return token

    @property
    def _file(self) -> CasesFile:
        if self._casebook.writable is None:
            raise InputError("There is no file to save labels in. Start the server with --cases FILE.")
        return self._casebook.writable

    def _document(self, doc_id: str) -> Document:
        document = self._confined.document(doc_id)
        if document is None:
            raise InputError(f'No document has the id "{doc_id}".')
        return document


def _check_seen(shown: Shown, case: Case, doc_id: str | None) -> None:
    renamed = shown.query.strip() and shown.query.split() != case.query.split()
    if renamed or shown.seen != revision(case, doc_id):
        raise StaleError("This case was changed elsewhere, so nothing was saved. It now shows as it is in the file.")


def _content(case: Case | None) -> str | None:
    return hash_cases([without_table_rows(case)]) if case else None


def _undone(step: _Step, current: Case | None) -> Case | None:
    """The case without the step's change. What was done since to other documents stays."""
    if _content(current) == _content(step.after):
        return step.before
    if current and step.after and step.doc_id and revision(current, step.doc_id) == revision(step.after, step.doc_id):
        before = step.before or Case(current.id, current.query)
        return edits.restore_document(current, step.doc_id, before=before, after=step.after)
    raise StaleError("The case has changed since, so that was not undone. It now shows as it is in the file.")
