"""A number under one of Excel's format codes: its value as plain text, and what the sheet shows."""

import re
from datetime import date, datetime, time, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|am/pm|e[+-]|y+|m+|d+|h+|s+|.', re.IGNORECASE)
_CONDITION = re.compile(r"\[(<=?|>=?|=)(-?\d+(?:\.\d+)?)\]")
_DIGITS = ("0", "#", "?")
_MONTHS = "January February March April May June July August September October November December"
_DAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_ROUNDING = Context(prec=800, rounding=ROUND_HALF_UP)

ISO_DATE = "[iso]y"  # For a date whose look depends on the computer's region.
# The formats that a file names by number alone.
BUILT_IN = {
    **{1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00", 12: "# ?/?", 13: "# ??/??"},
    **dict.fromkeys((14, 22, 45, 47, *range(27, 37), *range(50, 59)), ISO_DATE),
    **{15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss"},
    **dict.fromkeys((37, 38), "#,##0;(#,##0)"),
    **dict.fromkeys((39, 40), "#,##0.00;(#,##0.00)"),
    46: "[h]:mm:ss",
}


def formatted(number: float, code: str, *, from_1904: bool = False) -> tuple[str, str]:
    """A code that only looks like a number, such as a postcode, has what is shown as its value.

    >>> formatted(0.075, "0.0%"), formatted(2134, "00000"), formatted(45356, "d mmm yyyy")
    (('0.075', '7.5%'), ('02134', '02134'), ('2024-03-05', '5 Mar 2024'))
    """
    plain = plain_text(number)
    if code in ("", "General", "@"):
        return plain, plain
    tokens, signed = _section(code, number)
    if any(re.fullmatch(r"\[(h+|m+|s+)\]", token, re.IGNORECASE) for token in tokens):
        return (duration := plain_text(timedelta(days=number))), duration
    if any(token[0] in "ymdhsYMDHS" for token in tokens):
        if not 0 <= number < 2_958_466:  # The sheet shows ##### there.
            return plain, plain
        # Excel counts a 29 February 1900.
        epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 30 if number >= 60 else 31)
        moment = epoch + timedelta(milliseconds=round(number * 86_400_000))
        value = plain_text(moment.time() if number < 1 else moment)
        return value, value if code == ISO_DATE else _moment(moment, tokens)
    shown = ("-" if signed and number < 0 else "") + " ".join(_number(abs(number), tokens).split())
    return shown if is_code(shown) else plain, shown


def shows_nothing(code: str) -> bool:
    """The usual way to hide a single cell."""
    return code in (";;;", '"";"";"";""')


def is_code(shown: str) -> bool:
    """Whether a number is shown as a postcode, a telephone number or an article's number is."""
    return bool(re.fullmatch(r"(?:[A-Z]+-?)?0\d+|[A-Z]+-\d+|[\d() +]*\d\)? ?-[-\d]+", shown))


def plain_text(value: object) -> str:
    """
    >>> [plain_text(value) for value in (42.0, 0.1 + 0.2, True, datetime(2021, 3, 3), timedelta(days=1.5))]
    ['42', '0.3', 'true', '2021-03-03', '36:00:00']
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # A spreadsheet shows 15 digits; those beyond are the noise of binary fractions.
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00") if isinstance(value, datetime) else value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:255]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section(code: str, number: float) -> tuple[list[str], bool]:
    """The part of the code that is for this number, and whether a minus sign must be added to it."""
    sections = [tokens for tokens in _sections(code)[:3] if "@" not in tokens] or [["General"]]
    if _CONDITION.search(code):
        for tokens in sections:
            rule = _CONDITION.search("".join(tokens))
            if rule is None or "=<>"[(number < float(rule[2])) + 2 * (number > float(rule[2]))] in rule[1]:
                return tokens, True
    place = 1 if number < 0 else 2 if number == 0 else 0
    return (sections[place], False) if place < len(sections) else (sections[0], True)


def _literal(token: str) -> str:
    if token.startswith("[$"):  # A currency and its region.
        return token[2:-1].partition("-")[0]
    return {'"': token[1:-1], "\\": token[1:], "_": " ", "*": " ", "[": ""}.get(token[0], token)


def _moment(moment: datetime, tokens: list[str]) -> str:
    fields = [token.lower() for token in tokens]
    units = [place for place, token in enumerate(fields) if token[0] in "ymdhs"]
    hour = (moment.hour - 1) % 12 + 1 if "am/pm" in fields else moment.hour
    parts = ["AP"[moment.hour // 12] + "M" if token.lower() == "am/pm" else _literal(token) for token in tokens]
    for before, place, after in zip([None, *units], units, [*units[1:], None], strict=False):
        unit, width = fields[place][0], len(fields[place])
        is_minute = (before is not None and fields[before][0] == "h") or (after is not None and fields[after][0] == "s")
        if unit == "y":
            parts[place] = str(moment.year)[-2 if width < 3 else 0 :]
        elif unit in "md" and width > 2:
            name = _MONTHS.split()[moment.month - 1] if unit == "m" else _DAYS.split()[moment.weekday()]
            parts[place] = name[:3] if width == 3 else name
        else:
            values = {"m": moment.minute if is_minute else moment.month, "d": moment.day, "h": hour, "s": moment.second}
            parts[place] = str(values[unit]).zfill(width)
    return "".join(parts)


def _number(number: float, tokens: list[str]) -> str:
    parts = [plain_text(number) if token.lower() == "general" else _literal(token) for token in tokens]
    places = [place for place, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return "".join(parts)
    first, last = places[0], places[-1]
    if "/" in tokens[first:last]:
        whole, rest = divmod(Fraction(number).limit_denominator(10 ** min(last - tokens.index("/"), 4) - 1), 1)
        return "".join([*parts[:first], f"{whole or ''} {rest or ''}".strip() or "0", *parts[last + 1 :]])
    exponent = next((place for place, token in enumerate(tokens) if token.lower() in ("e+", "e-")), len(tokens))
    point = tokens.index(".") if "." in tokens else exponent
    decimals = [place for place in places if point < place < exponent]
    if exponent < len(tokens):
        return f"{number:.{len(decimals)}E}"
    commas = [place for place, token in enumerate(tokens) if token == "," and place > first]
    scaled = Decimal(f"{number:.15g}").scaleb(2 * tokens.count("%") - 3 * sum(place > last for place in commas))
    digits, _, fraction = f"{scaled.quantize(Decimal(1).scaleb(-len(decimals)), context=_ROUNDING):f}".partition(".")
    wholes = [place for place in places if place < point]
    digits = digits.lstrip("0").zfill(sum(tokens[place] == "0" for place in wholes))
    for place in (*places, *commas):
        parts[place] = ""
    for place, digit in zip(decimals, fraction.rstrip("0").ljust(len(decimals)), strict=True):
        parts[place] = digit.strip() or "0" * (tokens[place] == "0")
    if digits and any(place < last for place in commas):
        digits, wholes = f"{int(digits):,}", wholes[:1]
    for place in reversed(wholes[1:]):  # From the right, around any dashes between the digits.
        digits, parts[place] = digits[:-1], digits[-1:]
    parts[min(first, point)] = digits + parts[min(first, point)]
    return "".join(parts)
