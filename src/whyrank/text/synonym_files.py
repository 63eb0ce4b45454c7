"""Synonym files in Solr's format, as text: which phrases stand for which. No analyzer is involved yet."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from whyrank import limits
from whyrank.errors import InputError

_VERSION = re.compile(r"^[ \t]*#+[ \t]*version[ \t]*[:：][ \t]*(\S[^\r\n]*)", re.IGNORECASE | re.MULTILINE)
_LINE_END = re.compile(r"\r\n|\r|\n")
_COMMENT = r"^\s*#|\s#(?!\S)"  # Neither C# nor #1 begins one.
_DECIMAL_COMMA = re.compile(r"(?<!\\)\|\s*\d+,\d+\s*(?:,|$)")
_ESCAPE = re.compile(r"\\(.)")
_WEIGHT = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
# The commas of Chinese and Japanese keyboards separate as well.
_COMMA = "[,，、]"
# Solr would read these as part of one long phrase, which would silently never match.
_STRAY = {"[;；]": "a semicolon", r"\t": "a tab", "->|→|⇒|(?<!=)=(?!=)": "an arrow other than =>"}
_MAX_WEIGHT = 1000


class Entry(NamedTuple):
    phrase: str
    weight: float = 1.0


class Rule(NamedTuple):
    """A query that holds one of `phrases` gets all of `synonyms` in its place."""

    line: int
    phrases: tuple[Entry, ...]
    synonyms: tuple[Entry, ...]


def version_of(text: str) -> str | None:
    """
    >>> version_of("# Version: 2024-05 \\ntv, television")
    '2024-05'
    """
    found = _VERSION.search(_LINE_END.sub("\n", text))
    return found[1].strip() if found else None


def parse_rules(text: str, path: Path) -> Iterator[Rule]:
    for number, line in enumerate(_LINE_END.split(text), 1):
        rule = _split(line, _COMMENT)[0].strip()
        if not re.sub(rf"{_COMMA}|[;\s]", "", rule):  # A spreadsheet saves an empty row as its separators.
            continue
        try:
            yield _rule(number, rule)
        except InputError as error:
            raise InputError(error.problem, file=path, line=number) from None


def _rule(number: int, line: str) -> Rule:
    if _DECIMAL_COMMA.search(line):
        raise InputError("has a weight with a decimal comma. Write a point, or a space after a comma that separates.")
    sides = [_entries(side) for side in _split(line, "=>")]
    if len(sides) > 2:
        raise InputError("has more than one =>. Write one rule on each line.")
    if not all(sides):
        raise InputError("has nothing on one side of =>. Write, for example: tv => television")
    if len(sides) == 2 and any(entry.weight != 1 for entry in sides[0]):
        raise InputError("has a weight before =>, where it means nothing. Move it to the right side.")
    if len(sides[0]) * len(sides[-1]) > limits.SYNONYM_PAIRS:
        raise InputError(f"relates more than {limits.SYNONYM_PAIRS:,} pairs of phrases. Write one rule on each line.")
    return Rule(number, sides[0], sides[-1])


def _entries(side: str) -> tuple[Entry, ...]:
    return tuple(_entry(piece.strip()) for piece in _split(side, _COMMA) if piece.strip())


def _entry(piece: str) -> Entry:
    r"""
    >>> _entry(r"a\, b|0.5")
    Entry(phrase='a, b', weight=0.5)
    """
    for pattern, name in _STRAY.items():
        if len(_split(piece, pattern)) > 1:
            raise InputError(f'"{piece[:80]}" holds {name}. Separate with commas or =>, or put \\ before it.')
    phrase, *weights = (part.strip() for part in _split(piece, r"\|"))
    if not weights:
        return Entry(_ESCAPE.sub(r"\1", phrase))
    if not (phrase and len(weights) == 1 and _WEIGHT.fullmatch(weights[0]) and 0 < float(weights[0]) <= _MAX_WEIGHT):
        raise InputError(
            f'"{piece[:80]}" is not PHRASE|WEIGHT. A weight lies above 0, is at most {_MAX_WEIGHT:,} and has a '
            "decimal point, as in tv|0.5. Write \\| for the character itself."
        )
    return Entry(_ESCAPE.sub(r"\1", phrase), float(weights[0]))


def _split(text: str, separator: str) -> list[str]:
    """Cut at each separator that no backslash escapes. The escapes are kept."""
    pieces, start = [], 0
    for match in re.finditer(rf"\\.|({separator})", text):
        if match[1] is not None:
            pieces.append(text[start : match.start()])
            start = match.end()
    return [*pieces, text[start:]]
