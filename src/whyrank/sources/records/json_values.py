"""JSON text and Python values as the JSON values that a record may hold, within the limit on nesting."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from itertools import chain
from pathlib import Path, PurePath
from typing import Any
from uuid import UUID

import msgspec

from whyrank import limits
from whyrank.errors import InputError
from whyrank.sources.files import read_text


def json_value(value: object, depth: int = 0) -> Any:
    """A copy made of JSON values alone. NaN, the missing value of data frames, becomes None.

    >>> json_value({"on": date(2021, 3, 3), "sizes": (1, 2.5, math.nan)})
    {'on': '2021-03-03', 'sizes': [1, 2.5, None]}
    """
    if isinstance(value, Enum):
        return json_value(value.value, depth)
    if isinstance(value, str):
        return checked_text(value)
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if not isinstance(value, Mapping | list | tuple | set | frozenset):
        return _converted(value, depth)
    if depth >= limits.NESTING:
        raise too_deep()
    if isinstance(value, Mapping):
        return {_key(key): json_value(inner, depth + 1) for key, inner in value.items()}
    members = [json_value(inner, depth + 1) for inner in value]
    return sorted(members, key=repr) if isinstance(value, set | frozenset) else members


def checked_text(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError(
                f"a string holds a lone surrogate (U+{ord(text[error.start]):04X} at offset {error.start}), "
                "which is not a character. Decode its source with the right encoding."
            ) from error
    return str(text)


def too_deep() -> InputError:
    return InputError(f"values are nested deeper than the limit of {limits.NESTING} levels. Flatten them.")


def _converted(value: Any, depth: int) -> Any:
    # A value of NumPy or pandas can only come from a program that has imported it.
    numpy, pandas = sys.modules.get("numpy"), sys.modules.get("pandas")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, PurePath | UUID):
        return checked_text(str(value))
    if numpy and isinstance(value, numpy.generic | numpy.ndarray):
        if value.dtype.kind == "f":
            value = value.astype(str).astype(float)  # float32(0.1) is 0.1, not 0.10000000149.
        elif value.dtype.kind == "M" and numpy.datetime_data(value.dtype)[0] == "ns":
            value = value.astype("datetime64[us]")  # Nanoseconds would come out as an integer.
        if not isinstance(plain := value.tolist(), numpy.generic):
            return json_value(plain, depth)
    raise InputError(
        f"a value of type {type(value).__name__} cannot be stored. "
        "Use text, numbers, booleans, dates, lists and dictionaries."
    )


def _key(key: object) -> str:
    if isinstance(key, str | int):
        return checked_text(str(key))
    raise InputError(f"a field's name must be text, not {type(key).__name__}.")


# JSON text as values, within the limit on nesting.

Record = dict[str, Any]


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
