"""The table of `--metadata`: each row gives fields to the files that its path pattern matches."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from whyrank.errors import InputError
from whyrank.sources.files import parents_of, suffix
from whyrank.sources.patterns import Globs
from whyrank.sources.records.json_values import json_value
from whyrank.sources.tables import workbooks
from whyrank.sources.tables.rows import CellReader, Row, read_rows

_PATTERN_NAMES = ("path", "pattern", "file")
_EXAMPLE = "Write a table with a column named path, such as the two lines path,group and hr/*,hr."


class _Rule(NamedTuple):
    pattern: str
    globs: Globs
    fields: dict[str, Any]


class TagTable:
    """A pattern that matches a folder or an archive covers all within. For each field, the last row that gives it wins.

    >>> table = TagTable.of({"*.md": {"group": "all"}, "hr": {"group": "hr", "keep": 7}})
    >>> table("hr/pay.md"), table("menu.md"), table("scan.pdf")
    ({'group': 'hr', 'keep': 7}, {'group': 'all', 'keep': None}, {'group': None, 'keep': None})
    """

    def __init__(self, rules: list[_Rule], columns: list[str]) -> None:
        self._rules, self._columns = rules, columns
        self._exact: defaultdict[str, list[int]] = defaultdict(list)
        # Each pattern is filed under its rarest piece of plain text, and tried only on the paths that hold that.
        self._by_piece: defaultdict[str, set[int]] = defaultdict(set)
        pieces = [[re.split(r"[*?]", variant) for variant in rule.globs.variants] for rule in rules]
        counts = Counter(piece for variants in pieces for variant in variants for piece in variant)
        for place, rule in enumerate(rules):
            for name in rule.globs.exact:
                self._exact[name].append(place)
            for variant in pieces[place]:
                self._by_piece[min(variant, key=lambda piece: (not piece, counts[piece]))].add(place)
        self._sizes = set(map(len, self._by_piece))
        self._used: set[int] = set()
        self.uncovered: list[str] = []  # Of the files that it was asked about.

    @classmethod
    def of(cls, rows: Mapping[str, Mapping[str, Any]]) -> "TagTable":
        if not all(isinstance(fields, Mapping) for fields in rows.values()):
            raise InputError('metadata must map path patterns to fields, as in {"hr/*": {"group": "hr"}}.')
        rules = [_rule(str(pattern), json_value(fields)) for pattern, fields in rows.items()]
        return cls(rules, list(dict.fromkeys(name for rule in rules for name in rule.fields)))

    @classmethod
    def read(cls, path: Path, encoding: str = "utf-8") -> "TagTable":
        if suffix(path) not in (".csv", ".tsv", ".txt", *workbooks.SUFFIXES):
            raise InputError(f"is not a CSV or TSV file or a workbook. {_EXAMPLE}", file=path)
        rows = partial(read_rows, path, encoding=encoding, expected=_PATTERN_NAMES)
        cells, rules = CellReader(rows), []
        columns: dict[str, None] = {}
        for row in rows():
            try:
                key = _pattern_column(row)
                columns |= dict.fromkeys(name for name in row.cells if name != key)
                rules.append(_rule(row.cells[key], dict(_fields(row, key, cells))))
            except InputError as error:
                raise InputError(error.problem, file=path, line=row.line) from error
        if not (rules and columns):
            raise InputError(f"gives no metadata. {_EXAMPLE}", file=path)
        return cls(rules, list(columns))

    def __call__(self, file: str) -> dict[str, Any]:
        """A column that no row gives the file is None, so that the file cannot give itself that field."""
        path = unicodedata.normalize("NFC", file)
        names = [path, *parents_of(path)]
        places = {place for name in names for place in self._exact.get(name, ())}
        pieces = {path[start : start + size] for size in self._sizes for start in range(len(path) - size + 1)}
        near = {place for piece in pieces for place in self._by_piece.get(piece, ())}
        places.update(place for place in near if any(map(self._rules[place].globs.match, names)))
        self._used |= places
        if not places:
            self.uncovered.append(file)
        fields = dict.fromkeys(self._columns)
        for place in sorted(places):
            fields |= self._rules[place].fields
        return fields

    @property
    def unused(self) -> list[str]:
        """The patterns that have matched no file so far."""
        return [rule.pattern for place, rule in enumerate(self._rules) if place not in self._used]


def _rule(pattern: str, fields: dict[str, Any]) -> _Rule:
    if not pattern.strip():
        raise InputError("this row has no path. Give one, or * for every file.")
    return _Rule(pattern, Globs([pattern.strip().replace("\\", "/").removeprefix("/")]), fields)


def _pattern_column(row: Row) -> str:
    names = {name.lower(): name for name in row.cells}
    if repeated := next((name for name in names if " (column " in name), None):
        raise InputError(f'two columns are named "{repeated.partition(" (")[0]}". Join their values as a|b in one.')
    key = next((names[name] for name in _PATTERN_NAMES if name in names), None)
    if key is None:
        raise InputError(f"the columns are {', '.join(row.cells):.200}, and none is named path. {_EXAMPLE}")
    return key


def _fields(row: Row, key: str, cells: CellReader) -> Iterator[tuple[str, Any]]:
    for name, cell in row.cells.items():
        if name != key and cell:
            yield name, list(filter(None, map(str.strip, cell.split("|")))) if "|" in cell else cells.value(row, name)
