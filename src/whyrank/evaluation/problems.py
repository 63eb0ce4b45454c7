"""Labels that cannot be read. One of them is listed and left out, and does not refuse its whole file."""

from collections.abc import Sequence
from os import PathLike

import msgspec

from whyrank.errors import InputError


class LabelProblem(msgspec.Struct, frozen=True):
    case: str  # Empty where a line does not say, and so is `doc_id`.
    doc_id: str
    problem: str  # `unreadable`, `stale`, `ambiguous`, `missing` or `unusable`.
    evidence: str


class Problems:
    """Given to a reader of labels, it collects what is left out. A strict one raises the first error instead.

    Whatever writes a file back must read it strictly, or the lines that were left out would be lost.
    """

    def __init__(self, *, strict: bool = False) -> None:
        self._strict = strict
        self.found: list[LabelProblem] = []
        self._errors: list[InputError] = []

    def add(
        self,
        problem: str,
        file: str | PathLike[str] | None,
        line: int | None,
        *,
        case: str = "",
        doc_id: str = "",
        guards: bool = False,
    ) -> None:
        """Without a file, `line` is the position in a list. A line that `guards` against a leak is never left out."""
        error = InputError(problem, file=file, line=line) if file else InputError(f"case {line}: {problem}")
        if self._strict or guards:
            raise error from None
        self._errors.append(error)
        self.found.append(LabelProblem(case, doc_id, "unreadable", str(error)))

    def add_error(self, error: InputError) -> None:
        self.add(error.problem, error.file, error.line)

    def refuse_if_most(self, file: str | PathLike[str] | None, *, good: int) -> None:
        """A file with more bad labels than good ones is of another kind, or was saved wrongly as a whole."""
        errors = [error for error in self._errors if error.file == file]
        if len(errors) > good:
            raise errors[0] from None


STRICT = Problems(strict=True)


def unread_warning(unread: Sequence[LabelProblem]) -> str:
    several = f"{len(unread):,} labels cannot be read, and are left out (--strict refuses them). The first:"
    one = "A label cannot be read, and is left out (--strict refuses it)."
    return f"{several if unread[1:] else one} {unread[0].evidence}"
