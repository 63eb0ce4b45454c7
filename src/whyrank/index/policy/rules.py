"""A policy: rules that must all hold, each one condition or a choice of several. So adding a rule can only narrow."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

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
