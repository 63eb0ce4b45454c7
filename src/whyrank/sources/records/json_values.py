"""JSON text as values, within the limit on nesting."""

import json
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from whyrank import limits
from whyrank.errors import InputError
from whyrank.sources.files import read_text
from whyrank.sources.records.mapping import Record
from whyrank.sources.records.metadata import json_value, too_deep


def load(path: Path, encoding: str = "utf-8") -> Any:
    text = read_text(path, encoding=encoding)
    try:
        return decode(text)
    except json.JSONDecodeError as error:
        problem = f"is not JSON ({error.msg}: column {error.colno}). Mend it there."
        raise InputError(problem, file=path, line=error.lineno) from error
    except InputError as error:
        raise InputError(error.problem, file=path) from error


def decode(text: str) -> Any:
    """JSON, and the NaN that Python programs write for a missing value. Raises JSONDecodeError or InputError."""
    try:
        try:
            return msgspec.json.decode(text)
        except msgspec.DecodeError:
            # The standard parser also knows the line and column of a fault.
            return json_value(json.loads(text))
    except RecursionError as error:
        raise too_deep() from error
    except (json.JSONDecodeError, InputError):
        raise
    except ValueError as error:
        raise InputError("a number has thousands of digits. Write it as a string.") from error


def checked_record(value: object) -> Record:
    if not isinstance(value, dict):
        raise InputError(f'expected a record such as {{"id": "a", "text": "..."}}, not {value!r:.40}.')
    if not within_nesting([value]):
        raise too_deep()
    return value


def within_nesting(records: list[Record]) -> bool:
    level: Iterable[Any] = chain.from_iterable(map(dict.values, records))
    for _ in range(limits.NESTING):
        values = list(level)
        if {dict, list}.isdisjoint(map(type, values)):
            return True
        level = chain.from_iterable(
            value.values() if type(value) is dict else value for value in values if type(value) in (dict, list)
        )
    return False
