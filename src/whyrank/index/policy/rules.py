"""A policy: rules that must all hold, each one condition or a choice of several. So adding a rule can only narrow."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache, partial
from itertools import chain, product
from math import prod
from typing import Any

from whyrank import limits
from whyrank.errors import InputError
from whyrank.index.policy.conditions import Condition
from whyrank.index.policy.fields import Field, is_builtin
from whyrank.model import Document


@dataclass(frozen=True)
class Either:
    """Holds if one of its conditions does."""

    alternatives: tuple[Condition, ...]

    def __str__(self) -> str:
        return " || ".join(map(str, self.alternatives))

    def names(self, field: str) -> bool:
        return any(condition.names(field) for condition in self.alternatives)

    def resolved(self, own_fields: Collection[str]) -> "Either":
        return Either(tuple(condition.resolved(own_fields) for condition in self.alternatives))

    def shortfall(self, document: Document) -> str | None:
        shortfalls = []
        for condition in self.alternatives:
            if (shortfall := condition.shortfall(document)) is None:
                return None
            shortfalls.append(shortfall)
        return ", and ".join(dict.fromkeys(shortfalls))


Rule = Condition | Either


@dataclass(frozen=True)
class Policy:
    conditions: tuple[Rule, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.conditions)

    def __and__(self, other: "Policy") -> "Policy":
        """Admits what both admit."""
        own = set(self.rules())
        return Policy(self.conditions + tuple(rule for rule in other.conditions if str(rule) not in own))

    def rules(self) -> list[str]:
        """The rules, as `parse_policy` reads them."""
        return [str(rule) for rule in self.conditions]

    def resolved(self, own_fields: Collection[str]) -> "Policy":
        """This policy as it applies to an index whose documents have these fields. An unknown field is an error."""
        return Policy(tuple(rule.resolved(own_fields) for rule in self.conditions))

    def resolved_among(self, own_fields: Collection[str]) -> "Policy":
        """As `resolved`, but a name that is neither a field nor built in is one that every document lacks."""
        named = (condition.field for rule in self.conditions for condition in rule.alternatives)
        return self.resolved({*own_fields, *(name for name in named if not is_builtin(name))})

    def objection(self, document: Document) -> str | None:
        """The first rule that excludes a document, with the value that it has; None if it is eligible."""
        for rule in self.conditions:
            if shortfall := rule.shortfall(document):
                return f"The rule {rule} excludes it: {shortfall}."
        return None

    def admits(self, metadata: Iterable[Mapping[str, Any]]) -> list[bool]:
        """Which sets of fields pass, judging each distinct text only once. A built-in field is taken from them too."""
        unlike: dict[Condition, list[Any]] = {c: [] for rule in self.conditions for c in rule.alternatives}

        def judges(condition: Condition) -> tuple[Any, Any, Any]:
            judge = partial(condition.judge, unlike=unlike[condition])
            return Field(condition.builtin or condition.field).value_in, judge, lru_cache(maxsize=None)(judge)

        rules = [list(map(judges, rule.alternatives)) for rule in self.conditions]
        verdicts = [
            all(
                any((once if isinstance(value := find(fields), str) else judge)(value) for find, judge, once in rule)
                for rule in rules
            )
            for fields in metadata
        ]
        for condition, values in unlike.items():
            condition.warn_of(values)
        return verdicts


NO_POLICY = Policy()


# Reads a policy from text rules, such as `year>=2020`, or from Python's mappings and lists.

Where = Mapping[str, Any] | Iterable[str | Mapping[str, Any]] | str | None

EITHER = "$or"
MAX_ALTERNATIVES = 100  # Conditions in one rule; and the rules that one `$or` may come to.

_CONDITION = re.compile(r"([^=!<>]+)(!=|<=|>=|==|=|<|>)(?![=<>])(.*)", re.DOTALL)
_BAR, _TWO_BARS = re.compile(r"(?<!\\)\|"), re.compile(r"(?<!\\)\|\|")


def parse_policy(where: Where) -> Policy:
    """Read rules such as `year>=2020` and `lang=en|de`, or a mapping from fields to a value or a list of values.

    >>> parse_policy({"lang": ["en", "de"], "draft": False}).rules()
    ['lang=en|de', 'draft=false']
    >>> parse_policy({"$or": [{"owner": "ann"}, ["group=hr", "year>=2020"]]}).rules()
    ['owner=ann || group=hr', 'owner=ann || year>=2020']
    """
    return Policy(tuple(_rules(where))) if where else NO_POLICY


def _rules(where: Where, depth: int = 0) -> Iterator[Rule]:
    if depth > limits.NESTING:
        raise InputError(f"A policy may be nested {limits.NESTING} levels deep. Flatten it.")
    if isinstance(where, str):
        yield _parse_rule(where)
    elif isinstance(where, Mapping):
        for field, value in where.items():
            yield from _either(value, depth) if field == EITHER else [Condition(str(field), "=", _spelled(value))]
    elif isinstance(where, Iterable):
        for rule in where:
            yield from _rules(rule if isinstance(rule, Mapping) else str(rule), depth + 1)
    else:
        raise InputError(f'`where` must be a mapping, or a list of rules such as "year>=2020", not {where!r}.')


def _either(choices: Any, depth: int) -> list[Rule]:
    """(a and b) or c is (a or c) and (b or c)."""
    policies = [list(_rules(each, depth + 1)) for each in choices] if isinstance(choices, list | tuple) else []
    if not policies or not all(policies):  # An empty choice would admit every document.
        example = {EITHER: [{"group": "hr"}, {"owner": "ann"}]}
        raise InputError(f"{EITHER} takes a list of policies, none of them empty, as in {example}.")
    if prod(map(len, policies)) > MAX_ALTERNATIVES:
        raise InputError(
            f"This {EITHER} comes to over {MAX_ALTERNATIVES} rules. Move what its choices share out of it."
        )
    return [_any_of(chain.from_iterable(rule.alternatives for rule in rules)) for rules in product(*policies)]


def _any_of(conditions: Iterable[Condition]) -> Rule:
    listed = list(dict.fromkeys(conditions))
    if len(listed) > MAX_ALTERNATIVES:
        raise InputError(f"A rule may have {MAX_ALTERNATIVES} alternatives. Join values of one field as FIELD=a|b.")
    possible = [condition for condition in listed if condition.values] or listed[:1]  # As of a user with no groups.
    return Either(tuple(possible)) if len(possible) > 1 else possible[0]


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
def _parse_rule(rule: str) -> Rule:
    if len(rule) > limits.QUERY_CHARACTERS:
        raise InputError(f"A rule may have at most {limits.QUERY_CHARACTERS:,} characters. Shorten it.")
    return _any_of(_parse_condition(text, rule) for text in _TWO_BARS.split(rule))


def _parse_condition(text: str, rule: str) -> Condition:
    parts = _CONDITION.fullmatch(text.strip())
    values = tuple(value.strip().replace(r"\|", "|") for value in _BAR.split(parts[3])) if parts else ()
    if parts is None or not parts[1].strip() or not all(values):
        raise InputError(
            f'"{rule}" is not a rule. Write FIELD=VALUE, or use != < <= > >=, and a|b for any of. '
            "For either of two rules, write group=hr || owner=ann."
        )
    return Condition(parts[1].strip(), "=" if parts[2] == "==" else parts[2], values)
