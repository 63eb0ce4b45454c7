"""A long list of names, cut short for a message."""

from collections.abc import Iterable


def some(names: Iterable[str], most: int = 5) -> str:
    """
    >>> some("abc", 2)
    'a, b and 1 more'
    """
    listed = list(names)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most:,} more" if len(listed) > most else "")
