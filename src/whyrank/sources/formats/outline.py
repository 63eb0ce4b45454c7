"""Headings as sections, and text put together from the paragraphs of a file that has no text of its own."""

from collections.abc import Iterable

from msgspec.structs import replace

from whyrank import limits
from whyrank.layout import Entry, Layout, Origin, Page, Section, Span, Table
from whyrank.model import Document
from whyrank.sources.options import Omit
from whyrank.sources.superscripts import spelt
from whyrank.sources.tables.grid import table_texts
from whyrank.text.leads import HEADING_CHARACTERS


class Outline:
    """The structure of a text, noted in reading order."""

    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.blocks: list[Span] = []
        self.entries: list[Entry] = []
        self.tables: list[Table] = []
        self.lists: list[Span] = []
        self.links: list[Span] = []
        self._open: list[tuple[int, Section]] = []

    def open(self, start: int, level: int, heading: str, anchor: str = "") -> None:
        """Start a section, under the open ones of a lower level."""
        heading = " ".join(heading.split())[:HEADING_CHARACTERS]
        if heading:
            self.close(level)
            above = self._open[-1][1] if self._open else Section(0, ())
            self._open.append((level, Section(start, (*above.headings, heading), anchor or above.anchor)))
            self._add(self._open[-1][1])

    def close(self, level: int) -> None:
        del self._open[limits.NESTING :]
        while self._open and self._open[-1][0] >= level:
            self._open.pop()

    def resume(self, start: int) -> None:
        """Start a section that goes on under the open headings."""
        current = self._open[-1][1] if self._open else Section(0, ())
        self._add(Section(start, current.headings, current.anchor))

    @property
    def level(self) -> int:
        """Of the innermost open section; 0 if there is none."""
        return self._open[-1][0] if self._open else 0

    @property
    def first_heading(self) -> str:
        return next((section.headings[0] for section in self.sections if section.headings), "")

    def layout(self) -> Layout:
        return Layout(
            tuple(self.sections),
            tuple(self.blocks),
            entries=_nested(self.entries),
            tables=tuple(self.tables),
            lists=tuple(self.lists),
            links=tuple(self.links),
        )

    def _add(self, section: Section) -> None:
        if self.sections and self.sections[-1].start == section.start:
            self.sections.pop()
        self.sections.append(section)


def _nested(entries: list[Entry]) -> tuple[Entry, ...]:
    """In order, each with its parent, and ending no later than that."""
    nested: list[Entry] = []
    parent = -1
    for entry in sorted(entries, key=lambda entry: (entry.start, -entry.end)):
        while parent >= 0 and nested[parent].end <= entry.start:
            parent = nested[parent].parent
        end = entry.end if parent < 0 else min(entry.end, nested[parent].end)
        nested.append(replace(entry, end=end, parent=parent, name=" ".join(entry.name.split())[:HEADING_CHARACTERS]))
        parent = len(nested) - 1
    return tuple(nested)


class Composer:
    """Paragraphs with a blank line after each but the last. Raised text in them is spelt out."""

    def __init__(self, unit: str = "paragraph") -> None:
        self.outline = Outline()
        self.offset = 0  # Where the next paragraph will start.
        self._unit = unit
        self._paragraphs: list[str] = []
        self._pages: list[Page] = []

    def add(self, paragraph: str, *, block: bool = False, number: str = "", item: bool = False) -> None:
        """`number` is what a numbered paragraph is cited by. Each `item` in a row belongs to one list."""
        paragraph = _as_seen(paragraph)
        if paragraph.strip():
            if block:
                self.outline.blocks.append((self.offset, self.offset + len(paragraph)))
            if item:
                lists = self.outline.lists
                start = lists.pop()[0] if lists and lists[-1][1] + 2 == self.offset else self.offset
                lists.append((start, self.offset + len(paragraph)))
            if self._unit == "paragraph" and (number or (self._pages and self._pages[-1].label)):
                self._pages.append(Page(self.offset, 0, number))
            self._paragraphs.append(paragraph)
            self.offset += len(paragraph) + 2

    def add_table(self, rows: Iterable[Iterable[str]], caption: str = "") -> None:
        """Its cells are placed as in HTML. The caption and the header are in the lead of each later chunk."""
        for number, (text, header) in enumerate(table_texts(rows) or [("", 0)]):
            above = " ".join(caption.split())
            start = self.offset
            self.add(f"{above}\n{text}".strip("\n") if number == 0 else text, block=True)
            if self.offset > start:
                self.outline.tables.append(Table(start, self.offset - 2, _as_seen(f"{above}\n{text[:header]}").strip()))

    def add_heading(self, heading: str, level: int, anchor: str = "") -> None:
        self.outline.open(self.offset, level, _as_seen(heading), anchor)
        self.add(" ".join(heading.split()))

    def add_part(self, name: str, paragraphs: Iterable[str]) -> None:
        """Text that lies under no heading, such as a page's header. Each paragraph is added once."""
        if distinct := [*dict.fromkeys(filter(None, map(str.strip, paragraphs)))]:
            self.outline.open(self.offset, -1, name)
            for paragraph in distinct:
                self.add(paragraph)

    def start_slide(self, number: int, title: str) -> None:
        if self._pages and self._pages[-1].start == self.offset:
            self._pages.pop()
        self._pages.append(Page(self.offset, number))
        self.outline.close(0)
        self.outline.resume(self.offset)
        self.add_heading(title, 1)

    def document(self, name: str, title: str, omit: Omit) -> Document:
        text = "\n\n".join(self._paragraphs)
        if not text:
            omit("any pictures and scripts, and it has no text besides.")
        sections = tuple(section for section in self.outline.sections if section.start < len(text))
        pages = tuple(page for page in self._pages if page.start < len(text))
        layout = replace(self.outline.layout(), sections=sections, pages=pages, unit=self._unit if pages else "page")
        return Document(name, text, " ".join(_as_seen(title).split()), origin=Origin(name, layout=layout))


def _as_seen(text: str) -> str:
    """A soft hyphen shows only where a line happens to end."""
    return spelt(text.replace("\xad", ""))


def table_text(rows: list[list[str]]) -> str:
    """A row to a line, so that a long table is cut between rows."""
    tidy = ([" ".join(cell.split()) for cell in row] for row in rows)
    return "\n".join(" | ".join(row).strip() for row in tidy if any(row))
