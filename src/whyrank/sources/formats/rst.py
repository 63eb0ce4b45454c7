"""reStructuredText: titles, literal blocks and tables, found line by line so that offsets stay true."""

import re
from collections.abc import Iterator

from whyrank.layout import Span
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.outline import Outline
from whyrank.sources.formats.verbatim import Lines, read_marked_up
from whyrank.sources.options import Omit, ReadOptions
from whyrank.text.leads import HEADING_CHARACTERS

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1*+\s*")
_CODE = re.compile(
    r"\s*\.\. (?:code|code-block|sourcecode|doctest|testcode|math|parsed-literal|(?:list-|csv-)?table)::"
)
_UNBROKEN = re.compile(r"\s*(?:>>> |\+[-=]{2,}\+|={2,} +=)")  # A doctest or a table, which ends at a blank line.
_ROLE = re.compile(r"(?::[\w:.+-]+:)?``?[~!]?([^`]+?)(?:\s<[^<>`]*>)?``?_{0,2}")


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    yield read_marked_up(file.path, file.name, options.encoding, _scan)


def _scan(lines: Lines) -> tuple[Outline, list[Span]]:
    outline, blocks = Outline(), []
    texts = [*lines.texts, "", ""]
    levels: dict[str, int] = {}  # A style's level is the order in which it was first met.
    number = done = 0  # No title or block reaches past line `done`.
    while number < len(lines.texts):
        if (number == done or not texts[number - 1].strip()) and (title := _title(texts, number)):
            style, heading = title
            start = lines.starts[_first_label(texts, number, done)]
            outline.open(start, levels.setdefault(style, len(levels)), _shown(heading))
            number = done = number + len(style) + 1
        elif (stop := _block_end(texts, number)) > number:
            blocks.append(lines.span(number + _introduces(texts[number]), stop))
            number = done = stop
        else:
            number += 1
    return outline, blocks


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


def _block_end(texts: list[str], number: int) -> int:
    """The line after the block that starts, or is introduced, at this one; `number` if there is none."""
    line, stop = texts[number], number + 1
    if _UNBROKEN.match(line):
        while texts[stop].strip():
            stop += 1
        return stop
    if not (_CODE.match(line) or _introduces(line)):
        return number
    last = number
    while stop < len(texts) and (not texts[stop].strip() or _indent(texts[stop]) > _indent(line)):
        last, stop = stop if texts[stop].strip() else last, stop + 1
    return last + 1 if last > number else number


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs())


def _shown(heading: str) -> str:
    """
    >>> _shown(":mod:`os` and ``**kwargs``, *briefly*")
    'os and **kwargs, briefly'
    """
    plain = re.sub(r"(?<!\S)\*\*?(\w[^*`]*)\*\*?", r"\1", heading[: 2 * HEADING_CHARACTERS])
    return re.sub(r"\\(.)", r"\1", _ROLE.sub(r"\1", plain))
