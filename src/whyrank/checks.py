"""Checks on what callers pass to a search."""

from numbers import Integral

from whyrank import limits
from whyrank.errors import InputError

MAX_THREADS = 256


def checked_count(name: str, value: object, most: int = limits.K) -> int:
    if (type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))) and 1 <= int(
        value
    ) <= most:
        return int(value)
    raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")


def checked_query(query: object) -> str:
    if not isinstance(query, str):
        raise InputError(f"A query must be a string, not {type(query).__name__}.")
    if len(query) > limits.QUERY_CHARACTERS:
        raise InputError(
            f"The query has {len(query):,} characters, and the limit is {limits.QUERY_CHARACTERS:,}. Shorten it."
        )
    # A shell can pass bytes that are not UTF-8. They arrive as lone surrogates, which no output can hold.
    return query if query.isascii() else query.encode(errors="replace").decode()
