"""Numbers as spreadsheets format them: 1,234.75 and 1.234,75, 1.25E+01, $12.50, (12.50) and 15%."""

import re

from whyrank.errors import InputError
from whyrank.text.values import parse_number

_LONGEST = 64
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
    text = text.strip().translate(_FULL_WIDTH) if len(text) <= _LONGEST else ""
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
