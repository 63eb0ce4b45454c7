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


# Numbers as spreadsheets format them: 1,234.75 and 1.234,75, 1.25E+01, $12.50, (12.50) and 15%.

_LONGEST_AMOUNT = 64
_FULL_WIDTH = str.maketrans("０１２３４５６７８９，．－％￥", "0123456789,.-%¥")
_CURRENCY = r"(?:[$€£¥₹₽₩]\s?)?"
_AMOUNT = re.compile(
    rf"{_CURRENCY}(?P<sign>[-−+]?){_CURRENCY}(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?)"
    r"(?P<exponent>[eE][+-]?\d{1,3})?\s?(?:(?P<percent>%)|[$€£¥₹₽₩])?"
)
# By whether the comma is the decimal mark. Thousands are grouped by the other mark, a space or an apostrophe; India
# groups in twos above the thousands.
_DIGITS = {
    comma: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?:[{group}'’\s]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:[{mark}](\d+))?")
    for comma, group, mark in ((False, ",", "."), (True, ".", ","))
}


def parse_amount(text: str, *, decimal_comma: bool | None = None) -> int | float | None:
    """A finite number, or None. `decimal_comma` settles 1.234, which is otherwise read plainly, and 1,234, an error.

    >>> [parse_amount(text) for text in ("1,234.75", "1.234,75 €", "1,25E+01", "($12.50)", "15%", "3.11.7")]
    [1234.75, 1234.75, 12.5, -12.5, 0.15, None]
    """
    if not decimal_comma and (number := parse_number(text)) is not None:
        return number
    readings = _readings(text)
    if len(set(readings.values())) < 2:
        return next(iter(readings.values()), None)
    if decimal_comma is None and "," in text:
        raise InputError(
            f'the number "{text}" is ambiguous: a comma may mark thousands or decimals. '
            f"Write {readings[False]} or {readings[True]}."
        )
    return readings[bool(decimal_comma)]


def shows_decimal_comma(text: str) -> bool | None:
    """The decimal mark that a number proves: True for 12,5 and 1.234.567, False for 12.5, else None."""
    readings = _readings(text)
    return next(iter(readings)) if len(readings) == 1 else None


def _readings(text: str) -> dict[bool, int | float]:
    """The value with a decimal point, under False, and with a decimal comma, under True, where each is possible."""
    text = text.strip().translate(_FULL_WIDTH) if len(text) <= _LONGEST_AMOUNT else ""
    if text.startswith("(") and text.endswith(")"):
        text = f"-{text[1:-1]}"
    amount = _AMOUNT.fullmatch(text)
    if amount is None:
        return {}
    sign = "-" if amount["sign"] in ("-", "−") else ""
    power = int((amount["exponent"] or "e0")[1:]) - (2 if amount["percent"] else 0)
    readings = {}
    for comma, shape in _DIGITS.items():
        if digits := shape.fullmatch(amount["digits"]):
            whole, fraction = re.sub(r"\D", "", digits[1]), f".{digits[2]}" if digits[2] else ""
            if (number := parse_number(sign + whole + fraction + (f"e{power}" if power else ""))) is not None:
                readings[comma] = number
    return readings
