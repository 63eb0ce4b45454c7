"""What both retrievers share: filters that only narrow, and hits with their metadata."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

from whyrank.access.screens import redacted_in
from whyrank.errors import InputError
from whyrank.index.policy import Condition, Either, Rule, Where, parse_policy
from whyrank.retrieval.index import Index, bind
from whyrank.retrieval.ranking import Hit


def narrowed(*wheres: Where) -> list[str]:
    """All of the filters at once.

    >>> narrowed({"open": True}, None, "open=true|false")
    ['open=true', 'open=true|false']
    """
    return as_rules(condition for where in wheres for condition in parse_policy(where).conditions)


def as_rules(conditions: Iterable[Rule]) -> list[str]:
    """Refuses a condition that would read back as another, such as one whose field holds a `=`."""
    return [str(Either(tuple(map(_checked, rule.alternatives)))) for rule in conditions]


def _checked(condition: Condition) -> Condition:
    meant = Condition(condition.field.strip(), condition.operator, tuple(map(str.strip, condition.values)))
    if not (meant.values and all(meant.values)) or parse_policy(str(meant)).conditions != (meant,):
        raise InputError(f'The filter "{meant}" cannot be a rule. Give a value, and a field without = ! < >.')
    return meant


def retrieved(index: Index, query: str, k: int, method: str, rules: list[str]) -> Iterator[tuple[Hit, dict[str, Any]]]:
    """Each hit with its metadata, which may go into a prompt, and so never names a successor that the rules exclude."""
    view = bind(index, method, rules).view
    for hit in index.search(query, k, method=method, where=rules):
        metadata = deepcopy(redacted_in(view, hit.chunk.document).metadata)  # Documents are cached.
        # The hit's own keys come last, so that no document can forge its citation.
        yield hit, {**metadata, **({"title": hit.title} if hit.title else {}), "citation": hit.citation}
