"""One comparison, such as `year>=2020`, judged on one value. `columns.py` judges many at once, and must agree."""

import json
import operator
import re
import unicodedata
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, time
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.index.policy.fields import DOC_ID, FILETYPE, FOLDER, MODIFIED, PATH, Field, Fields, folded
from whyrank.model import Document
from whyrank.sources.patterns import Globs
from whyrank.text.values import parse_amount, parse_date, parse_number

_SURROGATE = re.compile("[\ud800-\udfff]")  # What a shell's bytes become if they are not UTF-8.
_DIGIT = re.compile(r"\d")
_FLATTEN = "Give the part that you want to test a field of its own."
ORDERS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
EXACTLY, NO_VALUE = "==", "[]"
_PLAIN_NAME = re.compile(r'[^\s"=!<>|]([^=!<>|]*[^\s=!<>|])?')
_PLAIN_VALUE = re.compile(r'(?!\[\]$)[^\s"=<>|\\]([^|\\]*[^\s|\\])?')


class Verdict(IntEnum):
    FAILS = 0
    PASSES = 1
    UNLIKE = 2  # It fails only because it cannot be compared, which is worth a warning.
    AMBIGUOUS = 3  # It can be read two ways, which is an error.


@dataclass(frozen=True)
class Operand:
    """A value of a condition, read in each way that it can be."""

    text: str
    moment: datetime | None
    spelling: str | None = None  # The one way in which text must be written to equal it. None forgives letter case.

    @classmethod
    def read(cls, text: str, spelling: str | None = None) -> "Operand":
        moment = parse_date(text)
        return cls(folded(text), moment, None if moment or folded(text) in ("true", "false") else spelling)

    @cached_property
    def number(self) -> float | None:
        """Read late, since 1,234 is ambiguous only as a number."""
        return parse_amount(self.text)

    @property
    def is_year(self) -> bool:
        """As in date>=2020."""
        return self.number in range(1000, 10000)

    @property
    def is_whole_day(self) -> bool:
        return self.moment is not None and self.moment.time() == time() and ":" not in self.text

    def equals(self, value: Any) -> bool:
        if isinstance(value, bool):
            return self.text == str(value).lower()
        if isinstance(value, int | float):
            return value == self.number
        if not isinstance(value, str):
            return False
        spelt_alike = folded(value) == self.text if self.spelling is None else value.strip() == self.spelling
        if spelt_alike or self._holds_for_date(operator.eq, value):
            return True
        # Text that is only digits and a point is not compared as a number here: version "3.10" is not 3.1.
        formatted = parse_number(value) is None and parse_number(self.text) is not None
        return formatted and parse_amount(value) == self.number

    def bounds(self, order: Callable[[Any, Any], bool], value: Any) -> bool:
        if isinstance(value, str):
            number = None if self.number is None else parse_amount(value)
            if number is None and self.is_year and (moment := parse_date(value)):
                number = moment.year
            if number is None:
                return self._holds_for_date(order, value)
            value = number
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and self.number is not None and order(value, self.number)

    def is_unlike(self, value: Any) -> bool:
        """Whether a value has digits, but is not of this kind: "12 kg" for a number, or 44280 for a date."""
        return has_digits(value) and not (self.bounds(operator.le, value) or self.bounds(operator.gt, value))

    def _holds_for_date(self, order: Callable[[Any, Any], bool], value: str) -> bool:
        moment = parse_date(value) if self.moment else None
        if moment is None or self.moment is None:
            return False
        return order(moment.date(), self.moment.date()) if self.is_whole_day else order(moment, self.moment)


@dataclass(frozen=True)
class Condition:
    field: str
    operator: str
    values: tuple[str, ...]  # Any one of them will do.
    exact: bool = False  # Of `=` alone: text must be the same in every character, and is never a number or a date.
    meaning: Field | None = None  # Of `field`, once an index has settled it.
    spellings: tuple[str, ...] = ()  # Of `values` in that index, where letter case is forgiven.

    def __post_init__(self) -> None:
        if _SURROGATE.search(str(self)):
            raise InputError(f"The rule {str(self)!a} is not valid Unicode. Set the terminal to UTF-8.")
        if self.operator in ORDERS and self.compares_names:
            raise InputError(f'"{self}": {self.field} is a name, which has no order. Compare it with = or !=.')
        if self.builtin == MODIFIED:
            self._check_dates()
        for text, operand in zip(self.values, self.operands, strict=True) if self.operator in ORDERS else ():
            if operand.number is None and operand.moment is None:
                raise InputError(
                    f'"{self}": {self.operator} compares numbers and dates, and "{text}" is neither. '
                    "Write a date as 2024-01-31, or compare text with = or !=."
                )

    def _check_dates(self) -> None:
        if not all(operand.moment or (self.operator in ORDERS and operand.is_year) for operand in self.operands):
            raise InputError(f'"{self}": {self.field} is a date. Write {self.field}>=2024-01-31 or {self.field}<2024.')

    def __str__(self) -> str:
        """As `parse_policy` reads it back."""
        field = _quoted(self.field, _PLAIN_NAME)
        if self.exact:
            return field + EXACTLY + ("|".join(_quoted(value, _PLAIN_VALUE) for value in self.values) or NO_VALUE)
        # Outer spaces are not read, so one keeps a value's first or last character from being taken for syntax.
        spelled = [value.replace("|", r"\|") for value in self.values]
        spelled[:-1] = [value + " " * value.endswith("\\") for value in spelled[:-1]]
        values = "|".join(spelled)
        return field + self.operator + " " * values.startswith(("=", "<", ">")) + values

    @property
    def alternatives(self) -> tuple["Condition", ...]:
        return (self,)

    @property
    def builtin(self) -> str | None:
        """The built-in field that this tests, if it does."""
        return self.meaning.builtin if self.meaning else None

    @property
    def compares_names(self) -> bool:
        """Ids, paths and file types are never numbers or dates."""
        return self.builtin not in (None, MODIFIED)

    @property
    def compares_exactly(self) -> bool:
        return self.exact and not self.builtin

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        if self.compares_exactly:
            return ()
        return tuple(map(Operand.read, self.values, self.spellings or [None] * len(self.values)))

    @cached_property
    def exact_values(self) -> frozenset[str]:
        return frozenset(self.values)

    @cached_property
    def globs(self) -> Globs:
        """The values of a condition that `compares_names`. One that excludes is read as widely as it can be meant."""
        excludes = self.operator == "!="
        if self.builtin == DOC_ID:
            return Globs(literal=self.values)
        if self.builtin == FILETYPE:
            kinds = [value.lower().removeprefix("*.").lstrip(".") for value in self.values]
            return Globs(literal=kinds) if self.exact else Globs(kinds)
        if self.builtin == FOLDER:
            folders = [value.rstrip("/") for value in self.values]
            return Globs(literal=map(_folder, folders)) if self.exact else Globs(folders, any_case=excludes)
        assert self.builtin == PATH
        within = (f"{value.rstrip('/')}/*" for value in self.values if excludes or _holds_files(value))
        return Globs([*self.values, *within], any_case=excludes, wildcards="*" if self.exact else "*?")

    def names(self, field: str) -> bool:
        return folded(field) == folded(self.meaning.name if self.meaning else self.field)

    def resolved(self, fields: Fields) -> "Condition":
        """With the meaning of its field, and of each value that may be typed in another letter case."""
        meaning = self.meaning or Field(self.field).resolved(fields)
        if meaning.builtin or self.exact or self.operator != "=":
            return self if self.meaning else replace(self, meaning=meaning)
        forgiving = {operand.text for operand in map(Operand.read, self.values, self.values) if operand.spelling}
        held = fields.spellings(meaning, forgiving)
        earlier = self.spellings or [None] * len(self.values)
        spellings = tuple(self._spelling(value, held, one) for value, one in zip(self.values, earlier, strict=True))
        return replace(self, meaning=meaning, spellings=spellings)

    def _spelling(self, value: str, held: set[str], earlier: str | None) -> str:
        """What was settled once never moves on to another value, which may be somebody else's."""
        if value in held:
            return value
        if earlier:
            return earlier
        alike = [spelling for spelling in held if folded(spelling) == folded(value)]
        if len(alike) > 1:
            raise InputError(
                f'In "{self}", "{value}" fits several values that differ only in letter case. '
                f"Write the one that you mean, or each of them, as {self.field}=a|A."
            )
        return alike[0] if alike else value

    def shortfall(self, document: Document) -> str | None:
        """What a document has instead of what this asks for; None if it passes. It must be `resolved`."""
        assert self.meaning, "The policy was not resolved."
        value = self.meaning.value_of(document)
        if self.verdict(value) == Verdict.PASSES:
            return None
        if value is None:
            return f"it has no {self.field}"
        return f"its {self.field} is {value[-1] if self.builtin == FOLDER else value}"

    def holds_for(self, value: Any) -> bool:
        """A missing or nested value never passes, even `!=`. Of a list, one member must pass; for `!=`, all must."""
        if value is None or is_nested(value):
            return False
        if self.compares_names:
            return any(map(self.globs.match, members(value))) == (self.operator == "=")
        if self.compares_exactly:
            return any(not self.exact_values.isdisjoint(exact_spellings(member)) for member in members(value))
        pairs = [(operand, member) for operand in self.operands for member in members(value)]
        try:
            if self.operator in ORDERS:
                return any(operand.bounds(ORDERS[self.operator], member) for operand, member in pairs)
            return any(operand.equals(member) for operand, member in pairs) == (self.operator == "=")
        except InputError as error:
            raise InputError(f'"{self}" cannot be tested: {error.problem}') from error

    @cached_property
    def compares_amounts(self) -> bool:
        """Whether a value that is no number or date is worth a warning."""
        if self.builtin:
            return False
        return self.operator in ORDERS or (self.operator == "=" and any(operand.moment for operand in self.operands))

    def verdict(self, value: Any) -> Verdict:
        if is_nested(value):
            return Verdict.UNLIKE
        try:
            if self.holds_for(value):
                return Verdict.PASSES
            unlike = self.compares_amounts and all(operand.is_unlike(value) for operand in self.operands)
        except InputError:
            return Verdict.AMBIGUOUS
        return Verdict.UNLIKE if unlike else Verdict.FAILS

    def complain_of(self, value: Any) -> None:
        """Raise the error, or give the warning, for a value whose verdict calls for one."""
        if not is_nested(value):
            self.holds_for(value)
            all(operand.is_unlike(value) for operand in self.operands)
        problem = f'{self} leaves out values that it cannot compare, such as "{value!s:.60}".'
        remedy = _FLATTEN if is_nested(value) else "Write a number without its unit, and a date as 2024-01-31."
        warnings.warn(f"{problem} {remedy}", stacklevel=2)


def exact_spellings(scalar: Any) -> tuple[str, ...]:
    """The values of an exact condition that a scalar equals.

    >>> [exact_spellings(scalar) for scalar in (" Ab", True, 7, 7.0, 0.5, None)]
    [(' Ab',), ('true',), ('7', '7.0'), ('7', '7.0'), ('0.5',), ()]
    """
    if isinstance(scalar, str | bool):
        return (scalar if isinstance(scalar, str) else str(scalar).lower(),)
    if not isinstance(scalar, int | float):
        return ()
    return (str(int(scalar)), f"{int(scalar)}.0") if isinstance(scalar, int) or scalar.is_integer() else (str(scalar),)


def _quoted(text: str, plain: re.Pattern[str]) -> str:
    return text if plain.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _folder(name: str) -> str:
    return unicodedata.normalize("NFC", name).removeprefix("./")


def _holds_files(path: str) -> bool:
    """A rule that names an archive or a message must also reach the files within."""
    from whyrank.sources.files import suffix
    from whyrank.sources.kinds import READERS

    reader = READERS.get(suffix(Path(path)))
    return reader is not None and reader.container


def has_digits(value: Any) -> bool:
    return type(value) in (str, int, float) and bool(_DIGIT.search(str(value)))


def is_nested(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(member, dict) for member in value))


def members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
