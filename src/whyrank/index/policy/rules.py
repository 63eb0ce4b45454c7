"""A policy: rules that must all hold, each one condition or a choice of several. So adding a rule can only narrow."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import chain, product
from math import prod
from typing import Any

from whyrank import limits
from whyrank.errors import InputError
from whyrank.index.policy.conditions import EXACTLY, NO_VALUE, Condition, Verdict
from whyrank.index.policy.fields import Fields
from whyrank.model import Document


@dataclass(frozen=True)
class Either:
    """Holds if one of its conditions does."""

    alternatives: tuple[Condition, ...]

    def __str__(self) -> str:
        return " || ".join(map(str, self.alternatives))

    def names(self, field: str) -> bool:
        return any(condition.names(field) for condition in self.alternatives)

    def resolved(self, fields: Fields) -> "Either":
        return Either(tuple(condition.resolved(fields) for condition in self.alternatives))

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

    def typed(self) -> "Policy":
        """With `=` for `==`, as the locks of earlier releases spell a dictionary. It admits more, so never apply it."""
        choices = ([replace(condition, exact=False) for condition in rule.alternatives] for rule in self.conditions)
        return Policy(tuple(map(_any_of, choices)))

    @property
    def tests(self) -> list[Condition]:
        """The conditions of all the rules."""
        return [condition for rule in self.conditions for condition in rule.alternatives]

    def resolved_among(self, fields: Fields) -> "Policy":
        """This policy as it applies to one index. A name that no document has is a field that every document lacks."""
        return Policy(tuple(rule.resolved(fields) for rule in self.conditions))

    def resolved(self, fields: Fields, names_under: Callable[["Policy"], Collection[str]]) -> "Policy":
        """As `resolved_among`, but such a name is an error, unless an earlier version has settled it.

        The error lists only the fields of the documents that the other rules admit, which `names_under` finds.
        """
        policy = self.resolved_among(fields)
        for given, condition in zip(self.tests, policy.tests, strict=True):
            assert condition.meaning
            if not (given.meaning or condition.meaning.is_among(fields.names)):
                others = Policy(tuple(rule for rule in policy.conditions if _tests_any(rule, fields.names)))
                raise condition.meaning.unknown(names_under(others), used_by=f' that "{condition}" tests')
        return policy

    def objection(self, document: Document) -> str | None:
        """The first rule that excludes a document, with the value that it has; None if it is eligible.

        The policy must be resolved, as a view's is.
        """
        for rule in self.conditions:
            if shortfall := rule.shortfall(document):
                return f"The rule {rule} excludes it: {shortfall}."
        return None

    def admits(self, document: Document) -> bool:
        """The plain way to apply a resolved policy, and the reference for the others.

        A value that cannot be compared is quoted only from a document that no other rule excludes.
        """
        doubts = []
        for rule in self.conditions:
            values = [(each, each.meaning.value_of(document)) for each in rule.alternatives if each.meaning]
            verdicts = [condition.verdict(value) for condition, value in values]
            if Verdict.PASSES not in verdicts:
                if not any(verdicts):
                    return False
                doubts += [pair for pair, verdict in zip(values, verdicts, strict=True) if verdict]
        for condition, value in doubts:
            condition.complain_of(value)
        return not doubts


def _tests_any(rule: Rule, names: Collection[str]) -> bool:
    return any(condition.meaning and condition.meaning.is_among(names) for condition in rule.alternatives)


NO_POLICY = Policy()


# Reads a policy from text rules, such as `year>=2020`, or from Python's mappings and lists.

Where = Mapping[str, Any] | Iterable[str | Mapping[str, Any]] | str | None

EITHER = "$or"
MAX_ALTERNATIVES = 100  # Conditions in one rule; and the rules that one `$or` may come to.

_QUOTED = r'"(?:[^"\\]|\\.)*+"'
_HEAD = re.compile(rf"\s*+({_QUOTED}\s*+|[^=!<>|]++)(!=|<=|>=|==|=|<|>)(?![=<>])", re.DOTALL)
_VALUE = r"(?:\\\||[^|])*+"
_TYPED_VALUE, _EXACT_VALUE = re.compile(_VALUE), re.compile(rf"\s*{_QUOTED}\s*(?=\||$)|{_VALUE}", re.DOTALL)


def parse_policy(where: Where) -> Policy:
    """Read rules such as `year>=2020` and `lang=en|de`, or a mapping from fields to a value or a list of values.

    A mapping compares exactly, as a rule does with `==`.

    >>> parse_policy({"lang": ["en", "de"], "draft": False}).rules()
    ['lang==en|de', 'draft=false']
    >>> parse_policy({"$or": [{"owner": "ann"}, ["group=hr", "year>=2020"]]}).rules()
    ['owner==ann || group=hr', 'owner==ann || year>=2020']
    """
    return Policy(tuple(_rules(where))) if where else NO_POLICY


def _rules(where: Where, depth: int = 0) -> Iterator[Rule]:
    if depth > limits.NESTING:
        raise InputError(f"A policy may be nested {limits.NESTING} levels deep. Flatten it.")
    if isinstance(where, str):
        yield _parse_rule(where)
    elif isinstance(where, Mapping):
        for field, value in where.items():
            yield from _either(value, depth) if field == EITHER else [_equal(str(field), value)]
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


def _equal(field: str, value: Any) -> Condition:
    """Dates and truth values have no second value to be mistaken for, and so match however a file spells them."""
    values = _members(value)
    exact = not (values and all(isinstance(member, date | bool) for member in values))
    return Condition(field, "=", tuple(map(_spelled, values)), exact)


def _members(value: Any) -> list[Any]:
    if value is None or isinstance(value, Mapping | bytes) or callable(value):
        raise InputError(f'A policy cannot compare with {value!r}. Give a value, or a rule such as "year>=2020".')
    if isinstance(value, Iterable) and not isinstance(value, str):
        members = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [inner for member in members for inner in _members(member)]
    return [value]


def _spelled(value: Any) -> str:
    if isinstance(value, date):
        return value.isoformat()
    return str(value).lower() if isinstance(value, bool) else str(value)


@lru_cache(maxsize=256)
def _parse_rule(rule: str) -> Rule:
    if len(rule) > limits.QUERY_CHARACTERS:
        raise InputError(f"A rule may have at most {limits.QUERY_CHARACTERS:,} characters. Shorten it.")
    try:
        return _any_of(_conditions(rule))
    except (json.JSONDecodeError, _NoRuleError):
        raise InputError(
            f'"{rule}" is not a rule. Write FIELD=VALUE, or use != < <= > >=, and a|b for any of. '
            "For either of two rules, write group=hr || owner=ann."
        ) from None


class _NoRuleError(Exception):
    pass


def _conditions(rule: str) -> Iterator[Condition]:
    start = 0
    while head := _HEAD.match(rule, start):
        exact, texts, end = head[2] == EXACTLY, list[str](), head.end() - 1
        while not texts or (rule.startswith("|", end) and not rule.startswith("||", end)):
            value = (_EXACT_VALUE if exact else _TYPED_VALUE).match(rule, end + 1)
            assert value
            texts.append(value[0].strip())
            end = value.end()
        if not (head[1].strip() and all(texts)):
            break
        values = [_unquoted(text) if exact else text.replace(r"\|", "|") for text in texts]
        values += _also_meant(values) if head[2] == "!=" else ()
        listed = () if exact and texts == [NO_VALUE] else tuple(values)
        yield Condition(_unquoted(head[1].strip()), "=" if exact else head[2], listed, exact)
        if end == len(rule):
            return
        start = end + len("||")
    raise _NoRuleError


def _also_meant(values: list[str]) -> list[str]:
    """A rule that excludes is read as widely as it can be meant: without its quotes, and as a list.

    >>> _also_meant(["'staff'", "hr, board", "1,000", "hr"])
    ['staff', 'board']
    """
    parts = (part.strip(" \"'()[]") for value in values for part in re.split(r"(?<!\d)[,;]|[,;](?!\d)", value))
    return [part for part in dict.fromkeys(parts) if part and part not in values]


def _unquoted(text: str) -> str:
    return str(json.loads(text)) if re.fullmatch(_QUOTED, text, re.DOTALL) else text.replace(r"\|", "|")
