"""Lists of options and definitions: a term at the left, and sentences that are indented below it or beside it."""

import re
from collections.abc import Container, Iterator

from whyrank.layout import Entry
from whyrank.sources.formats.pdf.lines import Line
from whyrank.sources.formats.verbatim import BULLET, NO_TERM, SPELLINGS, TERM_CHARACTERS

TERM_WORDS = 6
DEFINITION_LINES = 600

_SENTENCE_END = re.compile(r"\S \S.*[.:。][\"'”’)]?$")


def find_terms(
    offsets: dict[Line, int], headings: Container[Line], running_on: Container[Line], turns: Container[Line]
) -> Iterator[Entry]:
    """`turns` are the lines that open a page or column. Much else is indented, so a term needs a neighbour."""
    lines = [line for line in offsets if not line.is_aside]
    found: list[tuple[int, int, Entry]] = []
    at = 0
    while at < len(lines):
        first, names = at, []
        above, left = lines[at - 1], lines[at].x
        if lines[at] not in running_on or (above.cells or [above])[-1].x > left + above.size:
            while at < min(len(lines), first + SPELLINGS) and abs(lines[at].x - left) < 1 and lines[at] not in headings:
                if not _is_term(name := (lines[at].cells or [lines[at]])[0].text) or lines[at].cells[2:]:
                    break
                names.append(name.replace("−", "-").strip("‘’“”"))
                if lines[at].cells[1:]:
                    break
                at += 1
        if names and at < len(lines) and (indent := _indent(lines[at], left, turns)):
            stop = at + 1
            while stop < min(len(lines), at + DEFINITION_LINES) and (line := lines[stop]) not in headings:
                if line in turns and line in running_on:  # The margin may differ from page to page.
                    indent += line.x - lines[stop - 1].x
                elif line.x < indent - 1 or (line in turns and line.x > indent + 1):
                    break
                stop += 1
            last, is_cut = lines[stop - 1], stop < len(lines) and lines[stop] in running_on
            if any(_SENTENCE_END.search(line.text) for line in ([last] if is_cut else lines[at:stop])):
                body = offsets[lines[at]] + (lines[at].text.find(" | ") + 1 if lines[at].x < left + 1 else 0)
                end = offsets[last] + len(last.text)
                found.append((first, stop, Entry(offsets[lines[first]], body, end, ", ".join(names), local=True)))
        at = max(at + (at < len(lines) and lines[at].x < left + 1), first + 1) if names else first + 1
    firsts, stops = {first for first, _, _ in found}, {stop for _, stop, _ in found}
    return (entry for first, stop, entry in found if first in stops or stop in firsts)


def _is_term(text: str) -> bool:
    is_brief = len(text) <= TERM_CHARACTERS and len(text.split()) <= TERM_WORDS
    return is_brief and any(map(str.isalpha, text)) and not (BULLET.match(f"{text} x") or NO_TERM.search(text))


def _indent(line: Line, left: float, turns: Container[Line]) -> float:
    """Where the definition starts, if this line opens that of a term at `left`. Otherwise 0."""
    if line.x < left + 1:
        return line.cells[1].x if len(line.cells) == 2 and line.x > left - 1 and _is_term(line.cells[0].text) else 0
    return line.x if line.size < line.x - left < 12 * line.size and line not in turns else 0
