"""What a case says of who asks: its own policy, under `where`, and the documents that it must never be given."""

from typing import Any

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, parse_id
from whyrank.index.policy import Policy, parse_policy

WHERE, FORBIDDEN = "where", "forbidden"


def written_policy(case: Case) -> Any:
    """As it stands in the file; None if the case has none."""
    return case.extra.get(WHERE) or None


def own_policy(case: Case) -> Policy:
    return parse_policy(written_policy(case))


def forbidden(case: Case) -> list[str]:
    """The ids of the documents."""
    named = case.extra.get(FORBIDDEN)
    if named is None:
        return []
    if isinstance(named, bool | dict):
        raise InputError(f'"{FORBIDDEN}" must list document ids, such as ["salaries.md"].')
    return [parse_id(doc_id, FORBIDDEN) for doc_id in (named if isinstance(named, list | tuple | set) else [named])]
