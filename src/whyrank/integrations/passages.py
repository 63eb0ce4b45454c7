"""What both retrievers share: filters that only narrow, and a hit's metadata."""

from collections.abc import Iterable
from typing import Any

from whyrank.errors import InputError
from whyrank.index.policy import Condition, Where, parse_policy
from whyrank.retrieval.ranking import Hit


def narrowed(*wheres: Where) -> list[str]:
    """All of the filters at once.

    >>> narrowed({"open": True}, None, "open=true|false")
    ['open=true', 'open=true|false']
    """
    return as_rules(condition for where in wheres for condition in parse_policy(where).conditions)


def as_rules(conditions: Iterable[Condition]) -> list[str]:
    """Refuses a condition that would read back as another, such as one whose field holds a `=`."""
    rules = []
    for condition in conditions:
        meant = Condition(condition.field.strip(), condition.operator, tuple(map(str.strip, condition.values)))
        if not (meant.values and all(meant.values)) or parse_policy(str(meant)).conditions != (meant,):
            raise InputError(f'The filter "{meant}" cannot be a rule. Give a value, and a field without = ! < >.')
        rules.append(str(meant))
    return rules


def hit_metadata(hit: Hit) -> dict[str, Any]:
    """The hit's own keys come last, so that no document can forge its citation."""
    return hit.metadata | ({"title": hit.title} if hit.title else {}) | {"citation": hit.citation}
