"""The one error family. A message says what is wrong, where, and what to do."""

import importlib
from os import PathLike
from types import ModuleType


class WhyrankError(Exception):
    """Anything that the user can mend. The command line prints it and exits with status 2."""


class InputError(WhyrankError, ValueError):
    """A bad file, argument or setting.

    >>> str(InputError('grade "high" is not a number. Use 0 or more.', file="qrels.tsv", line=14))
    'qrels.tsv, line 14: grade "high" is not a number. Use 0 or more.'
    """

    def __init__(self, problem: str, *, file: str | PathLike[str] | None = None, line: int | None = None) -> None:
        place = ", ".join(filter(None, [str(file or ""), f"line {line}" if line else ""]))
        super().__init__(f"{place}: {problem}" if place else problem)
        self.problem = problem
        self.file = file
        self.line = line


class StorageError(WhyrankError):
    """A saved index that is damaged, of a newer format, locked by another writer, or cannot be written."""


class MissingExtraError(WhyrankError, ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"This needs the `{extra}` extra ({error}). Install whyrank again with it, "
            f"as in: pip install '.[{extra}]' in its checkout, or pip install 'WHEEL_FILE[{extra}]'"
        ) from error
