"""reStructuredText: its structure, found line by line so that offsets stay true."""

import re
from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from whyrank.layout import Table
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.outline import Outline
from whyrank.sources.formats.verbatim import BLANK, Lines, add_indented_terms, add_lists, read_marked_up
from whyrank.sources.options import Omit, ReadOptions
from whyrank.text.leads import HEADING_CHARACTERS

HEADER_LINES = 3

_DIRECTIVE = re.compile(r"\s*\.\. (?:\w+:)?([\w-]+)::\s*(.*)")
_DESCRIPTIONS = frozenset(
    [
        "attribute",
        "class",
        "classmethod",
        "cmdoption",
        "confval",
        "data",
        "decorator",
        "describe",
        "envvar",
        "exception",
        "function",
        "macro",
        "member",
        "method",
        "option",
        "property",
        "setting",
        "staticmethod",
        "struct",
        "type",
        "var",
    ]
)
_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1*+\s*")
_CODE = re.compile(
    r"\s*\.\. (?:code|code-block|sourcecode|doctest|testcode|math|parsed-literal|(?:list-|csv-)?table)::"
)
_UNBROKEN = re.compile(r"\s*(?:>>> |\+[-=]{2,}\+|={2,} +=)")  # A doctest or a table, which ends at a blank line.
_ROLE = re.compile(r"(?::[\w:.+-]+:)?``?[~!]?([^`]+?)(?:\s<[^<>`]*>)?``?_{0,2}")


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    yield read_marked_up(file.path, file.name, options.encoding, _scan)


def _scan(lines: Lines) -> Outline:
    outline, taken = Outline(), set[int]()
    texts = [*lines.texts, "", ""]
    levels: dict[str, int] = {}  # A style's level is the order in which it was first met.
    number = done = 0  # No title or block reaches past line `done`.
    while number < len(lines.texts):
        if (number == done or not texts[number - 1].strip()) and (title := _title(texts, number)):
            style, heading = title
            start = lines.starts[_first_label(texts, number, done)]
            outline.open(start, levels.setdefault(style, len(levels)), _shown(heading))
            done = number + len(style) + 1
        elif (stop := _block_end(lines, number)) > number:
            number += _introduces(texts[number])
            outline.blocks.append(lines.span(number, done := stop))
            outline.tables += _tables(lines, number, stop)
        else:
            _add_directive(lines, number, outline)
            number += 1
            continue
        taken.update(range(number, done))
        number = done
    add_lists(lines, outline, taken)
    add_indented_terms(lines, outline, taken, _shown)
    return outline


def _add_directive(lines: Lines, number: int, outline: Outline) -> None:
    """Sphinx's description of an option, a setting or a function, or a table of contents."""
    if not (found := _DIRECTIVE.match(lines.texts[number])):
        return
    stop = lines.below(number)
    if found[1] == "toctree":
        outline.links.append(lines.span(number, stop))
    elif found[1] in _DESCRIPTIONS and found[2] and stop > number + 1:
        entry = lines.entry(number, number + 1, stop, found[2].partition("(")[0] or found[2])
        outline.entries.append(replace(entry, local=False))


def _tables(lines: Lines, first: int, stop: int) -> list[Table]:
    """The block as a table, if it is one."""
    line = lines.texts[first].lstrip()
    if line.startswith(("+-", "+=", "==")):
        return [ruled_table(lines, first, stop)]
    if line.startswith(".. table::"):
        rules = (number for number in range(first, stop) if _UNBROKEN.match(lines.texts[number]))
        return [replace(ruled_table(lines, rule, stop), start=lines.starts[first]) for rule in islice(rules, 1)]
    body = [number for number in range(first + 1, stop) if lines.texts[number].strip()[:1] not in ("", ":")]
    if line.startswith(".. csv-table::") and body:
        named = (text.strip()[8:] for text in lines.texts[first : body[0]] if text.strip().startswith(":header:"))
        return [lines.table(first, stop, next(named, lines.texts[body[0]]), body)]
    rows = [number for number in body if lines.texts[number].lstrip().startswith("* -")]
    if line.startswith(".. list-table::") and len(rows) > 1:
        names = (text.strip(" *-") for text in lines.texts[rows[0] : rows[1]] if text.strip())
        return [lines.table(first, stop, " | ".join(names), rows[1:])]
    return []


def ruled_table(lines: Lines, first: int, stop: int) -> Table:
    """A table that is drawn with rules. A row runs on over the lines whose first cell is empty, or up to a rule."""
    rules = [number for number in range(first, stop) if not lines.texts[number].strip("+-=| :\t")]
    texts = sorted({*range(first, stop)}.difference(rules))
    after = next((rule for rule in rules if texts and texts[0] < rule < texts[-1]), first + 2)
    head, body = [number for number in texts if number < after], [number for number in texts if number >= after]
    if len(rules) > 3:
        rows = [rule + 1 for rule in rules if after <= rule < stop - 1]
    else:
        rows = [number for number in body if lines.texts[number][lines.indents[first] :][:4].strip("| ")]
    return lines.table(first, stop, " ".join(lines.texts[number] for number in head[:HEADER_LINES]), rows)


def _title(texts: list[str], number: int) -> tuple[str, str] | None:
    """The style (one mark for an underline, two with an overline) and the text of a title that starts here."""
    first, second, third = texts[number : number + 3]
    if _ADORNMENT.fullmatch(first):
        return (first[0] * 2, second) if _underlines(third, second) and third[0] == first[0] else None
    return (second[0], first) if first[:1].strip() and _underlines(second, first) else None


def _underlines(line: str, heading: str) -> bool:
    """Docutils takes an underline that is too short, if it has four marks."""
    return bool(_ADORNMENT.fullmatch(line)) and 0 < min(len(heading.strip()), 4) <= len(line.rstrip())


def _first_label(texts: list[str], title: int, done: int) -> int:
    """Labels such as `.. _cooling:` belong to the title below them."""
    first = title
    for number in range(title - 1, done - 1, -1):
        if texts[number].startswith(".. _") and texts[number].rstrip().endswith(":"):
            first = number
        elif texts[number].strip():
            break
    return first


def _introduces(line: str) -> bool:
    return line.rstrip().endswith("::") and not line.lstrip().startswith(".. ")


def _block_end(lines: Lines, number: int) -> int:
    """The line after the block that starts, or is introduced, at this one; `number` if there is none."""
    line = lines.texts[number]
    if _UNBROKEN.match(line):
        return lines.indents.index(BLANK, number)
    stop = lines.below(number) if "::" in line and (_CODE.match(line) or _introduces(line)) else number
    return stop if stop > number + 1 else number


def _shown(heading: str) -> str:
    """
    >>> _shown(":mod:`os` and ``**kwargs``, *briefly*")
    'os and **kwargs, briefly'
    """
    plain = re.sub(r"(?<!\S)\*\*?(\w[^*`]*)\*\*?", r"\1", heading[: 2 * HEADING_CHARACTERS])
    return re.sub(r"\\(.)", r"\1", _ROLE.sub(r"\1", plain))
