"""Reads the user's own stop words and protected terms, from a file or a list."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from whyrank import limits
from whyrank.errors import InputError

WordList = str | os.PathLike[str] | Iterable[str]  # A string names a file.

LIST_ENTRIES = 20_000

_STOP_LIST_COMMENT = re.compile(r"(?:^|\s)#.*|\|.*")  # Solr's and Snowball's.
_PROTECTED_COMMENT = re.compile(r"^\s*#+(?:\s.*|$)|\s#\s.*")  # C# and #include are terms.


def read_stop_words(given: WordList, read: Callable[[Path], str]) -> tuple[str, ...]:
    """Words may share a line, between spaces, commas or semicolons."""
    return _entries(given, read, "stop words", _STOP_LIST_COMMENT, r"[\s,;]+")


def read_protected(given: WordList, read: Callable[[Path], str]) -> tuple[str, ...]:
    """A term may hold spaces."""
    return _entries(given, read, "protected terms", _PROTECTED_COMMENT, r"[,;](?:\s|$)|\t")


def _entries(
    given: WordList, read: Callable[[Path], str], what: str, comment: re.Pattern[str], separator: str
) -> tuple[str, ...]:
    file = None
    if isinstance(given, str | os.PathLike):
        file = Path(given).expanduser()
        lines = [comment.sub("", line) for line in read(file).splitlines()] if given else []
    elif isinstance(given, Iterable):
        lines = list(given)
    else:
        raise InputError(f"The {what} must be a list of strings or the path of a file, not {given!r}.")
    entries: dict[str, None] = {}
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise InputError(f"The {what} must be strings, and {line!r} is not.")
        for entry in filter(None, (_unquoted(cell.strip()) for cell in re.split(separator, line))):
            entries[entry] = None
            if problem := _problem(entry, len(entries)):
                raise InputError(f"The {what} {problem}.", file=file, line=number if file else None)
    return tuple(entries)


def _unquoted(cell: str) -> str:
    return cell[1:-1] if len(cell) > 2 and cell[0] == cell[-1] and cell[0] in "\"'" else cell


def _problem(entry: str, entries: int) -> str:
    if entries > LIST_ENTRIES:
        return f"are more than the limit of {LIST_ENTRIES:,}. Shorten the list"
    if len(entry) > limits.TERM_CHARACTERS:
        return f"hold one that is longer than the limit of {limits.TERM_CHARACTERS} characters. Write one on each line"
    if re.search(r"[\x00-\x08\ud800-\udfff]", entry):
        return "hold a character that is not text. Give plain text, saved as UTF-8"
    return ""
