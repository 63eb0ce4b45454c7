"""Which documents are eligible: conditions on metadata, all of which must hold."""

import operator
import re
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import cached_property, lru_cache, partial
from typing import Any

from whyrank import limits
from whyrank.errors import InputError
from whyrank.text.amounts import parse_amount
from whyrank.text.values import parse_date, parse_number

Where = Mapping[str, Any] | Iterable[str] | str | None

_CONDITION = re.compile(r"([^=!<>]+)(!=|<=|>=|==|=|<|>)(?![=<>])(.*)", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")  # What a shell's bytes become if they are not UTF-8.
_DIGIT = re.compile(r"\d")
_FLATTEN = "Give the part that you want to test a field of its own."
_ORDERS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _folded(text: str) -> str:
    return text.strip().casefold()


@dataclass(frozen=True)
class _Operand:
    """A value of a condition, read in each way that it can be."""

    text: str
    moment: datetime | None

    @classmethod
    def read(cls, text: str) -> "_Operand":
        return cls(_folded(text), parse_date(text))

    @cached_property
    def number(self) -> float | None:
        """Read late, since 1,234 is ambiguous only as a number."""
        return parse_amount(self.text)

    def equals(self, value: Any) -> bool:
        if isinstance(value, bool):
            return self.text == str(value).lower()
        if isinstance(value, int | float):
            return value == self.number
        if not isinstance(value, str):
            return False
        if _folded(value) == self.text or self._holds_for_date(operator.eq, value):
            return True
        # Text that is only digits and a point is not compared as a number here: version "3.10" is not 3.1.
        formatted = parse_number(value) is None and parse_number(self.text) is not None
        return formatted and parse_amount(value) == self.number

    def bounds(self, order: Callable[[Any, Any], bool], value: Any) -> bool:
        if isinstance(value, str):
            number = None if self.number is None else parse_amount(value)
            if number is None and self.number in range(1000, 10000) and (moment := parse_date(value)):
                number = moment.year  # date>=2020
            if number is None:
                return self._holds_for_date(order, value)
            value = number
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return is_number and self.number is not None and order(value, self.number)

    def is_unlike(self, value: Any) -> bool:
        """Whether a value has digits, but is not of this kind: "12 kg" for a number, or 44280 for a date."""
        if type(value) not in (str, int, float) or not _DIGIT.search(str(value)):
            return False
        return not (self.bounds(operator.le, value) or self.bounds(operator.gt, value))

    def _holds_for_date(self, order: Callable[[Any, Any], bool], value: str) -> bool:
        moment = parse_date(value) if self.moment else None
        if moment is None or self.moment is None:
            return False
        whole_day = self.moment.time() == time() and ":" not in self.text
        return order(moment.date(), self.moment.date()) if whole_day else order(moment, self.moment)


@dataclass(frozen=True)
class Condition:
    field: str
    operator: str
    values: tuple[str, ...]  # Any one of them will do.

    def __post_init__(self) -> None:
        if _SURROGATE.search(str(self)):
            raise InputError(f"The rule {str(self)!a} is not valid Unicode. Set the terminal to UTF-8.")
        for text, operand in zip(self.values, self._operands, strict=True):
            if self.operator in _ORDERS and operand.number is None and operand.moment is None:
                raise InputError(
                    f'"{self}": {self.operator} compares numbers and dates, and "{text}" is neither. '
                    "Write a date as 2024-01-31, or compare text with = or !=."
                )

    def __str__(self) -> str:
        return self.field + self.operator + "|".join(value.replace("|", r"\|") for value in self.values)

    @cached_property
    def _operands(self) -> tuple[_Operand, ...]:
        return tuple(map(_Operand.read, self.values))

    def names(self, field: str) -> bool:
        return _folded(field) == _folded(self.field)

    def value_in(self, metadata: Mapping[str, Any]) -> Any:
        if self.field in metadata:
            return metadata[self.field]
        return next((value for field, value in metadata.items() if self.names(field)), None)

    def holds_for(self, value: Any) -> bool:
        """A missing or nested value never passes, even `!=`. Of a list, one member must pass; for `!=`, all must."""
        if value is None or _is_nested(value):
            return False
        pairs = [(operand, member) for operand in self._operands for member in _members(value)]
        try:
            if self.operator in _ORDERS:
                return any(operand.bounds(_ORDERS[self.operator], member) for operand, member in pairs)
            return any(operand.equals(member) for operand, member in pairs) == (self.operator == "=")
        except InputError as error:
            raise InputError(f'"{self}" cannot be tested: {error.problem}') from error

    def judge(self, value: Any, unlike: list[Any]) -> bool:
        """`holds_for`, noting a value that fails only because it cannot be compared."""
        if _is_nested(value):
            unlike[:] = unlike or [value]
            return False
        if self.holds_for(value):
            return True
        compares = self.operator in _ORDERS or (self.operator == "=" and any(o.moment for o in self._operands))
        if compares and not unlike and all(operand.is_unlike(value) for operand in self._operands):
            unlike.append(value)
        return False


def _is_nested(value: Any) -> bool:
    return isinstance(value, dict) or (isinstance(value, list) and any(isinstance(member, dict) for member in value))


def _members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


@dataclass(frozen=True)
class Policy:
    conditions: tuple[Condition, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def rules(self) -> list[str]:
        """The conditions, as `parse_policy` reads them."""
        return [str(condition) for condition in self.conditions]

    def objection(self, metadata: Mapping[str, Any]) -> str | None:
        """The first rule that excludes a document, with the value that it has; None if it is eligible."""
        for condition in self.conditions:
            value = condition.value_in(metadata)
            if not condition.holds_for(value):
                has = f"it has no {condition.field}" if value is None else f"its {condition.field} is {value}"
                return f"The rule {condition} excludes it: {has}."
        return None

    def admits(self, metadata: Iterable[Mapping[str, Any]]) -> list[bool]:
        """`objection(...) is None` for many documents, judging each distinct text only once."""
        unlike: dict[Condition, list[Any]] = {condition: [] for condition in self.conditions}
        plain = [(c.value_in, partial(c.judge, unlike=unlike[c])) for c in self.conditions]
        judges = [(find, judge, lru_cache(maxsize=None)(judge)) for find, judge in plain]
        verdicts = [
            all((once if isinstance(value := find(fields), str) else judge)(value) for find, judge, once in judges)
            for fields in metadata
        ]
        for condition, values in unlike.items():
            for value in values:
                problem = f'{condition} leaves out values that it cannot compare, such as "{value!s:.60}".'
                remedy = _FLATTEN if _is_nested(value) else "Write a number without its unit, and a date as 2024-01-31."
                warnings.warn(f"{problem} {remedy}", stacklevel=2)
        return verdicts

    def check_fields(self, fields: Collection[str]) -> None:
        for condition in self.conditions:
            if not any(map(condition.names, fields)):
                known = f"The fields are: {', '.join(sorted(fields)[:40])}." if fields else "None has any metadata."
                raise InputError(f'No document has the field "{condition.field}" that "{condition}" tests. {known}')


NO_POLICY = Policy()


def parse_policy(where: Where) -> Policy:
    """Read rules such as `year>=2020` and `lang=en|de`, or a mapping from fields to a value or a list of values.

    >>> parse_policy({"lang": ["en", "de"], "draft": False}).rules()
    ['lang=en|de', 'draft=false']
    """
    if not where:
        return NO_POLICY
    if isinstance(where, Mapping):
        return Policy(tuple(Condition(str(field), "=", _spelled(value)) for field, value in where.items()))
    if not isinstance(where, Iterable):
        raise InputError(f'`where` must be a mapping, or a list of rules such as "year>=2020", not {where!r}.')
    return Policy(tuple(_parse_condition(str(rule)) for rule in ([where] if isinstance(where, str) else where)))


def _spelled(value: Any) -> tuple[str, ...]:
    if value is None or isinstance(value, Mapping | bytes) or callable(value):
        raise InputError(f'A policy cannot compare with {value!r}. Give a value, or a rule such as "year>=2020".')
    if isinstance(value, Iterable) and not isinstance(value, str):
        members = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return tuple(text for member in members for text in _spelled(member))
    if isinstance(value, date):
        return (value.isoformat(),)
    return (str(value).lower() if isinstance(value, bool) else str(value),)


@lru_cache(maxsize=256)
def _parse_condition(rule: str) -> Condition:
    if len(rule) > limits.QUERY_CHARACTERS:
        raise InputError(f"A rule may have at most {limits.QUERY_CHARACTERS:,} characters. Shorten it.")
    parts = _CONDITION.fullmatch(rule.strip())
    values = tuple(text.strip().replace(r"\|", "|") for text in re.split(r"(?<!\\)\|", parts[3])) if parts else ()
    if parts is None or not parts[1].strip() or not all(values):
        raise InputError(f'"{rule}" is not a rule. Write FIELD=VALUE, or use != < <= > >=, and a|b for any of.')
    return Condition(parts[1].strip(), "=" if parts[2] == "==" else parts[2], values)
