"""One comparison, such as `year>=2020`, judged on one value. `columns.py` judges many at once, and must agree."""

import operator
import re
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime, time
from functools import cached_property
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.index.policy.fields import DOC_ID, FILETYPE, FOLDER, MODIFIED, Field, folded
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


@dataclass(frozen=True)
class Operand:
    """A value of a condition, read in each way that it can be."""

    text: str
    moment: datetime | None

    @classmethod
    def read(cls, text: str) -> "Operand":
        return cls(folded(text), parse_date(text))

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
        if folded(value) == self.text or self._holds_for_date(operator.eq, value):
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
    meaning: Field | None = None  # Of `field`, once an index has settled it.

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
        # Outer spaces are not read, so one keeps a value's first or last character from being taken for syntax.
        spelled = [value.replace("|", r"\|") for value in self.values]
        spelled[:-1] = [value + " " * value.endswith("\\") for value in spelled[:-1]]
        values = "|".join(spelled)
        return self.field + self.operator + " " * values.startswith(("=", "<", ">")) + values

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

    @cached_property
    def operands(self) -> tuple[Operand, ...]:
        return tuple(map(Operand.read, self.values))

    @cached_property
    def globs(self) -> Globs:
        """The values of a condition that `compares_names`."""
        if self.builtin == DOC_ID:
            return Globs(literal=self.values)
        if self.builtin == FILETYPE:
            return Globs(value.lower().removeprefix("*.").lstrip(".") for value in self.values)
        if self.builtin == FOLDER:
            return Globs(value.rstrip("/") for value in self.values)
        return Globs([*self.values, *(f"{value}/*" for value in self.values if _holds_files(value))])

    def names(self, field: str) -> bool:
        return folded(field) == folded(self.field)

    def resolved(self, own_fields: Collection[str]) -> "Condition":
        if self.meaning:
            return self
        return replace(self, meaning=Field(self.field).resolved(own_fields, used_by=f' that "{self}" tests'))

    def shortfall(self, document: Document) -> str | None:
        """What a document has instead of what this asks for; None if it passes."""
        meaning = self.meaning or Field(self.field).resolved_among(document.metadata)
        value = meaning.value_of(document)
        if (self if self.meaning else replace(self, meaning=meaning)).holds_for(value):
            return None
        if value is None:
            return f"it has no {self.field}"
        return f"its {self.field} is {value[-1] if meaning.builtin == FOLDER else value}"

    def holds_for(self, value: Any) -> bool:
        """A missing or nested value never passes, even `!=`. Of a list, one member must pass; for `!=`, all must."""
        if value is None or is_nested(value):
            return False
        if self.compares_names:
            return any(map(self.globs.match, members(value))) == (self.operator == "=")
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

    def judge(self, value: Any, unlike: list[Any]) -> bool:
        """`holds_for`, noting the first value that fails only because it cannot be compared."""
        if is_nested(value):
            unlike[:] = unlike or [value]
            return False
        if self.holds_for(value):
            return True
        if self.compares_amounts and not unlike and all(operand.is_unlike(value) for operand in self.operands):
            unlike.append(value)
        return False

    def warn_of(self, unlike: list[Any]) -> None:
        for value in unlike:
            problem = f'{self} leaves out values that it cannot compare, such as "{value!s:.60}".'
            remedy = _FLATTEN if is_nested(value) else "Write a number without its unit, and a date as 2024-01-31."
            warnings.warn(f"{problem} {remedy}", stacklevel=2)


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
