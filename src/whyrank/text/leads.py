"""A chunk's lead: what it needs in order to be read alone, from the structure around it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter, itemgetter
from typing import NamedTuple

from whyrank.layout import Entry, Layout, Section, span_around
from whyrank.model import Document

HEADER_CHARACTERS = 600
LEAD_IN_CHARACTERS = 200
LONG_LINKS = 600  # Characters. A longer run of links is kept apart from the text around it.
NAME_PARTS = 3  # Of a file's path, the last so many.
HEADING_CHARACTERS = 300
NUMBERING_WORDS = 3  # What marks or numbers may add to a heading's line.

_RULE = r"[ \t]*(?:[-=~^\"'`#*+_:.]{2,}|[-=])[ \t]*(?![^\r\n])"
_BREAK = r"(?:\r\n?|\n)"
_LABEL = rf"\.\. _[^\r\n]*{_BREAK}\s*|\[\[[^\r\n]*\]\]{_BREAK}(?!{_RULE})(?=\S)"  # Of reStructuredText or AsciiDoc.
# Labels, an overline, the heading's own line, an underline.
_HEADING = re.compile(rf"\s*(?:{_LABEL})*(?:{_RULE}{_BREAK})?([^\r\n]*)(?:{_BREAK}{_RULE})?")
_WORD = re.compile(r"[^\W_]+")
_LAST_SENTENCE = re.compile(r"(?s:.*)(?:[.!?]\s|[。！？]|\n\s*\n)")
# A heading that is the name of an option, a setting or a function.
_NAME = re.compile(r"(?:--?\w|[a-z]+-[a-z]|[A-Za-z_]\w*?(?:[._][A-Za-z]|[a-z][A-Z]|\(\)))[^\s(]*(?:\(.*\)|\))?")
_NUMBERING = re.compile(r"\A[A-Z0-9]\d*(?:\.\d+)+\.? ")
_KINDS = frozenset(("class", "interface", "function", "method", "static method", "property", "option", "type"))
_SIGNATURE = re.compile(r"(?:(?:[a-z]+|\W) ){1,4}([A-Za-z_]\w*)(?:<[^()]*>)?\(")
_DESCRIBES = re.compile("descri|meaning|purpose|explanation|effect", re.IGNORECASE)
_ROW = re.compile(r"^[| `*]*([A-Za-z_][\w.]*)(?:\(| \([ )])", re.MULTILINE)
_START = attrgetter("start")


class Lead(NamedTuple):
    title: str = ""
    name: str = ""  # The file's, without its suffix.
    headings: tuple[str, ...] = ()  # Outermost first, down to the term, the question or the qualified name in code.
    header: str = ""  # Of the table, or the lead-in of the list, that the chunk starts in.
    defines: str = ""  # The terms, questions or names whose definitions start in this chunk, between commas.

    @property
    def context(self) -> str:
        """All but the title, which is counted by its own weight."""
        return "\n".join(filter(None, (self.name, " > ".join(self.headings), self.header)))

    def __str__(self) -> str:
        """
        >>> print(Lead("Nursery", "shop/trees", ("Stock", "Nuts"), "Tree | Price"))
        Nursery (shop/trees)
        Stock > Nuts
        Tree | Price
        """
        named = f"{self.title} ({self.name})" if self.title and self.name else self.title or self.name
        return "\n".join(filter(None, (named, " > ".join(self.headings), self.header)))


class Place(NamedTuple):
    headings: tuple[str, ...]
    anchor: str
    start: int  # Of the innermost heading; -1 under a term.


def lead_of(document: Document, start: int, end: int) -> str:
    """A line for the title and name, one for the headings and term, and one for the table's header."""
    return str(lead_parts(document, start, end)) if document.layout else document.title


def lead_parts(document: Document, start: int, end: int) -> Lead:
    """A document without a layout has only its title."""
    origin = document.origin
    if origin is None or (layout := origin.layout) is None:
        return Lead(document.title)
    headings, anchor, opened = place_of(document.text, layout, start, end)
    defines = _defined(layout, start, end) if layout.entries else ""
    if layout.links and (run := span_around(layout.links, end - 1)) and run[1] - run[0] > LONG_LINKS:
        headings = ()  # In an index, each line is a heading.
    elif not defines and opened >= start and headings:
        defines = _declared(headings[-1], anchor)
    if layout.tables and not span_around(layout.links, end - 1):
        defines = ", ".join(dict.fromkeys(filter(None, [defines, *_in_rows(document.text, layout, start, end)])))
    if headings and headings[0] == document.title:
        headings = headings[1:]
    name = _name(document.id, is_file=False) if layout.kind == "record" else _name(origin.file, is_file=True)
    return Lead(document.title, name, headings, _header(document.text, layout, start), defines)


def _in_rows(text: str, layout: Layout, start: int, end: int) -> Iterator[str]:
    """The functions that a table of reference defines, each by a signature at the start of a row."""
    first = max(bisect_right(layout.tables, start, key=_START) - 1, 0)
    for table in layout.tables[first : bisect_left(layout.tables, end, key=_START)]:
        if _DESCRIBES.search(table.header):
            yield from _ROW.findall(text, max(start, table.start), min(end, table.end))


def _declared(heading: str, anchor: str) -> str:
    """What a heading names, if that is code.

    >>> [_declared(heading, "") for heading in ("Class: os.Pipe", "fn push<T>(it: T)", "2.3. pg_am", "Use open() well")]
    ['os.Pipe', 'push', 'pg_am', '']
    """
    heading = _NUMBERING.sub("", heading)
    if _NAME.fullmatch(heading) or anchor.startswith(f"{heading}("):
        return heading
    kind, _, name = heading.partition(": ")
    if kind.lower() in _KINDS and _NAME.fullmatch(name):
        return name
    return signature[1] if "(" in heading and (signature := _SIGNATURE.match(heading)) else ""


def is_record(document: Document) -> bool:
    layout = document.layout
    return layout is None or layout.kind == "record"


@lru_cache(maxsize=64)
def _name(path: str, *, is_file: bool) -> str:
    """A record's id is a name only if it is a file's. The folders of an absolute path say nothing of the document.

    >>> _name("guides/modbus.md.gz", is_file=True), _name("/home/ann/a.pdf", is_file=True), _name("D7", is_file=False)
    ('guides/modbus', 'a', '')
    """
    stem, suffixes = re.subn(r"(?<=[^/])(?:\.rst)?\.[A-Za-z][A-Za-z0-9]{0,7}(?:\.gz)?$", "", path)
    parts = re.split(r"[/\\]", stem)
    absolute = not parts[0] or parts[0].endswith(":")
    return "/".join(parts[-1 if absolute else -NAME_PARTS :]) if is_file or suffixes else ""


def _header(text: str, layout: Layout, start: int) -> str:
    if (place := bisect_left(layout.tables, start, key=_START)) and start < (table := layout.tables[place - 1]).end:
        return table.header[:HEADER_CHARACTERS]
    if (place := bisect_left(layout.lists, start, key=itemgetter(0))) and start < layout.lists[place - 1][1]:
        first = layout.lists[place - 1][0]
        before = text[max(layout.body, first - LEAD_IN_CHARACTERS) : first].rstrip()
        if before.endswith((":", "：")):
            ended = _LAST_SENTENCE.match(before)
            return " ".join(before[ended.end() if ended else 0 :].split()[not ended and first > LEAD_IN_CHARACTERS :])
    return ""


def place_of(text: str, layout: Layout, start: int, end: int) -> Place:
    """The headings and terms above a chunk, and the nearest anchor."""
    section = section_of(text, layout, start, end)
    entries = _entries_around(text, layout.entries, start, end) if layout.entries else []
    if not entries:
        return Place(section.headings, section.anchor, section.start)
    names = [entry.name for entry in entries]
    if layout.kind == "code":
        return Place((".".join(names),), "", -1)
    above = section.headings
    if section.start >= entries[-1].body and above[-len(names) - 1 : -1] == tuple(names):
        return Place(above, section.anchor, -1)  # A class with no text of its own, down to its first member.
    if above and entries[-1].start < section.start < entries[-1].body and text.startswith(above[-1], section.start):
        above = above[:-1]  # One of more terms in a row than the entry's name holds.
    while above and section.start >= entries[0].start and any(above[-1] in name for name in names):
        above = above[:-1]  # A term with an anchor is a heading too.
    anchor = next((entry.anchor for entry in reversed(entries) if entry.anchor), section.anchor)
    return Place((*above, *names), anchor, -1)


def _defined(layout: Layout, start: int, end: int) -> str:
    first, stop = bisect_left(layout.entries, start, key=_START), bisect_left(layout.entries, end, key=_START)
    # The comment above a definition may have been too long to share its chunk.
    names = [entry.name for entry in layout.entries[max(first - 1, 0) : stop] if start <= entry.body < end]
    return ", ".join(dict.fromkeys([name.rpartition(".")[2] for name in names] if layout.kind == "code" else names))


def anchored_names(document: Document, start: int, end: int) -> set[str]:
    """The full names of what a chunk defines, which manuals of code give in their anchors: os.path.join, c.PyList."""
    sections = document.layout.sections if document.layout else ()
    own = sections[bisect_left(sections, start, key=_START) : bisect_left(sections, end, key=_START)]
    named = (each for each in own if each.headings and all(map(str.isidentifier, each.anchor.split("."))))
    return {each.anchor for each in named if each.anchor.rpartition(".")[2] == re.split(r"\W", each.headings[-1])[-1]}


def _entries_around(text: str, entries: tuple[Entry, ...], start: int, end: int) -> list[Entry]:
    """Outermost first. A chunk that opens with a heading or a lead-in belongs to the entry that follows."""
    while end > start + 1 and not text[end - 1].isalnum():  # Such as the brace that closes a class.
        end -= 1
    place = bisect_left(entries, start, key=_START)
    if place == len(entries) or not entries[place].start < end <= entries[place].end:
        place -= 1
    around = []
    while place >= 0:
        if end <= entries[place].end:
            around.append(entries[place])
        place = entries[place].parent
    return around[::-1]


def section_of(text: str, layout: Layout, start: int, end: int) -> Section:
    """The section of the chunk's first text: a chunk that opens with several headings belongs to the last."""
    sections = layout.sections
    position = bisect_right(sections, start, key=_START) - 1
    if position < 0:
        return Section(0, ())
    while position + 1 < len(sections) and (following := sections[position + 1].start) < end:
        if text[heading_end(text, sections[position], following) : following].strip():
            break
        position += 1
    return sections[position]


def heading_end(text: str, section: Section, end: int) -> int:
    """Where the text under a section's heading starts: at once, if the section does not open with its heading."""
    found = _HEADING.match(text, section.start, end)
    if not found or not section.headings or len(found[1]) > HEADING_CHARACTERS:
        return section.start
    line = found[1].casefold()
    shown = all(word in line for word in _WORD.findall(section.headings[-1].casefold())[:3])
    # A section that is taken up again may open with prose that happens to hold the heading's words.
    brief = len(line.split()) <= len(section.headings[-1].split()) + NUMBERING_WORDS
    apart = found.end() == end or text.startswith("\n\n", found.end())
    return found.end() if shown and (brief or (apart and not line.endswith("."))) else section.start
