"""Cases in groups, by the value that they have under a key."""

import json
from collections.abc import Mapping, Sequence

from whyrank.errors import InputError
from whyrank.evaluation import model_labels
from whyrank.evaluation.cases import HISTORY, TABLE_ROWS, Case
from whyrank.text.words import some

NONE = "(none)"
_MOST_EVIDENT_GROUPS = 30


def _fields(case: Case) -> dict[str, object]:
    """A ratings table's further columns count as keys too."""
    columns: dict[str, list[object]] = {}
    rows = case.extra.get(TABLE_ROWS)
    for row in rows if isinstance(rows, list) else ():
        for name, cell in row.items() if isinstance(row, dict) else ():
            columns.setdefault(name, []).append(cell)
    own = {key: value for key, value in case.extra.items() if key not in (TABLE_ROWS, HISTORY, model_labels.KEY)}
    further = {name: cells for name, cells in columns.items() if name not in ("docid", "quote", HISTORY)}
    return {"split": case.split, "model_labelled": model_labels.is_model_labelled(case), **further, **own}


def _names(value: object) -> list[str]:
    """A case with a list of values is in the group of each.

    >>> _names(["b", "a", "b"]), _names(None), _names(True), _names({"team": "hr"})
    (['b', 'a'], ['(none)'], ['true'], ['{"team": "hr"}'])
    """
    values = [each for each in (value if isinstance(value, list | tuple) else [value]) if each not in (None, "")]
    names = (each if isinstance(each, str) else json.dumps(each, ensure_ascii=False, default=str) for each in values)
    return list(dict.fromkeys(names)) or [NONE]


def keys_of(cases: Sequence[Case]) -> list[str]:
    return list(dict.fromkeys(key for case in cases for key in _fields(case)))


def grouped(cases: Sequence[Case], key: str) -> dict[str, list[str]]:
    """The ids of each group's cases, by the group's name, in order."""
    fields = [_fields(case) for case in cases]
    if not any(key in each for each in fields):
        raise InputError(f'No case has the key "{key}". Group by one of: {some(keys_of(cases), 20)}.')
    groups: dict[str, list[str]] = {}
    for case, each in zip(cases, fields, strict=True):
        for name in _names(each.get(key)):
            groups.setdefault(name, []).append(case.id)
    return dict(sorted(groups.items(), key=lambda group: (group[0] == NONE, group[0])))


def names_by_case(groups: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    for name, case_ids in groups.items():
        for case_id in case_ids:
            names.setdefault(case_id, []).append(name)
    return names


def evident_keys(cases: Sequence[Case]) -> list[str]:
    """Those that sort the cases into a few groups, as a topic does and an expected answer does not."""
    most = min(_MOST_EVIDENT_GROUPS, len(cases) - 1)
    return [key for key in keys_of(cases)[:_MOST_EVIDENT_GROUPS] if 1 < len(grouped(cases, key)) <= most]
