"""Numbers and dates as people type them."""

import math
import re
from datetime import UTC, datetime

from whyrank.errors import InputError

_LONGEST = 64  # No date is longer, so prose is turned away before any pattern sees it.
_INTEGER = re.compile(r"[+-]?\d{1,4000}")
_DECIMAL = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?")
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d|$)")
_CLOCK = re.compile(
    r"(?:T|,? (?:at )?)(?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:Z|UTC|GMT|[+-]\d\d:?\d\d))?)$",
    re.IGNORECASE,
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)|(\d{4})年(\d\d?)月(\d\d?)日")
# A short year follows slashes only: 3.11.10 is a version.
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<=/)\d\d)")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_NAMED_MONTH = [
    re.compile(rf"{_WEEKDAY}{_DAY}(?: of)?[-/ ]?{_MONTH},?[-/ ]?(?P<year>\d{{4}}|\d\d)", re.IGNORECASE),
    re.compile(rf"{_WEEKDAY}{_MONTH}[-/ ]{_DAY}(?:, ?|[-/ ])(?P<year>\d{{4}}|\d\d)", re.IGNORECASE),
    re.compile(rf"(?P<year>\d{{4}})[-/ ]{_MONTH}[-/ ]{_DAY}", re.IGNORECASE),
]


def parse_number(text: str) -> int | float | None:
    """A finite number, or None.

    >>> [parse_number(text) for text in ("42", " -1.5e3 ", "nan", "1_000", "3.11.7")]
    [42, -1500.0, None, None, None]
    """
    text = text.strip()
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(number := float(text)):
        return number
    return None


def parse_date(text: str, *, day_first: bool | None = None) -> datetime | None:
    """A whole date, with or without a time, as naive UTC; or None.

    `day_first` settles 01/02/2024, which is otherwise an error. With dots, the day comes first by custom.

    >>> parse_date("3 March 2021") == parse_date("2021/03/03") == parse_date("2021-03-03T01:00+01:00")
    True
    >>> parse_date("2021"), parse_date("3.11.7")
    (None, None)
    """
    text = text.strip()
    if len(text) > _LONGEST:
        return None
    try:
        moment = _parse_iso(text) or _parse_spelled(" ".join(text.split()), day_first)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment and moment.tzinfo else moment
    except InputError:
        raise
    except (ValueError, OverflowError):  # 31 February
        return None


def shows_day_first(text: str) -> bool | None:
    """The order that a date proves: True for 25/12/2021, False for 12/25/2021, else None."""
    match = _YEAR_LAST.match(text)
    if not match or (int(match[1]) > 12) == (int(match[3]) > 12) or not parse_date(text):
        return None
    return int(match[1]) > 12


def _parse_iso(text: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if _ISO.match(text) else None
    except ValueError:
        return None


def _parse_spelled(text: str, day_first: bool | None) -> datetime | None:
    # The shapes are matched here because dateutil, left alone, finds a date in "3.11.7" and fills gaps from today.
    clock = _CLOCK.search(text)
    day = _parse_day(text[: clock.start()] if clock else text, day_first)
    if not (day and clock):
        return day
    from dateutil.parser import parse

    return parse(clock["clock"].upper(), default=day)


def _parse_day(text: str, day_first: bool | None) -> datetime | None:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = (int(part) for part in match.groups() if part and part.isdigit())
        return datetime(year, month, day)
    if match := _YEAR_LAST.fullmatch(text):
        return _parse_year_last(match, day_first)
    for shape in _NAMED_MONTH:
        if match := shape.fullmatch(text):
            from dateutil.parser import parserinfo

            named = parserinfo().month(match["month"])
            return datetime(_full_year(match["year"]), named, int(match["day"])) if named else None
    return None


def _parse_year_last(match: re.Match[str], day_first: bool | None) -> datetime:
    first, second, year = int(match[1]), int(match[3]), _full_year(match[4])
    if first > 12 or second > 12 or first == second:
        return datetime(year, min(first, second), max(first, second))
    by_day, by_month = datetime(year, second, first), datetime(year, first, second)
    if day_first is None and match[2] != ".":
        raise InputError(
            f'the date "{match[0]}" is ambiguous: the day or the month may come first. '
            f"Write {by_day.date()} or {by_month.date()}."
        )
    return by_month if day_first is False else by_day


def _full_year(digits: str) -> int:
    """Short years follow POSIX (69 is 1969, 68 is 2068), so that the result never depends on today's date."""
    return int(digits) if len(digits) == 4 else datetime.strptime(digits, "%y").year
