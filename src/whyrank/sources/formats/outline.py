"""Headings as sections, and text put together from the paragraphs of a file that has no text of its own."""

from whyrank import limits
from whyrank.layout import Layout, Section, Span
from whyrank.text.chunkers.structure import HEADING_CHARACTERS


class Outline:
    def __init__(self) -> None:
        self.sections: list[Section] = []
        self._open: list[tuple[int, Section]] = []

    def open(self, start: int, level: int, heading: str, anchor: str = "") -> None:
        """Start a section, under the open ones of a lower level."""
        heading = " ".join(heading.split())[:HEADING_CHARACTERS]
        if heading:
            self.close(level)
            above = self._open[-1][1].headings if self._open else ()
            self._open.append((level, Section(start, (*above, heading), anchor)))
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
    def first_heading(self) -> str:
        return next((section.headings[0] for section in self.sections if section.headings), "")

    def _add(self, section: Section) -> None:
        if self.sections and self.sections[-1].start == section.start:
            self.sections.pop()
        self.sections.append(section)


class Composer:
    """Paragraphs with a blank line after each but the last."""

    def __init__(self) -> None:
        self.outline = Outline()
        self.offset = 0  # Where the next paragraph will start.
        self._paragraphs: list[str] = []
        self._blocks: list[Span] = []

    def add(self, paragraph: str, *, block: bool = False) -> None:
        if paragraph.strip():
            if block:
                self._blocks.append((self.offset, self.offset + len(paragraph)))
            self._paragraphs.append(paragraph)
            self.offset += len(paragraph) + 2

    def add_heading(self, heading: str, level: int, anchor: str = "") -> None:
        self.outline.open(self.offset, level, heading, anchor)
        self.add(" ".join(heading.split()))

    def finish(self) -> tuple[str, Layout]:
        text = "\n\n".join(self._paragraphs)
        sections = tuple(section for section in self.outline.sections if section.start < len(text))
        return text, Layout(sections=sections, blocks=tuple(self._blocks))


def table_text(rows: list[list[str]]) -> str:
    """A row to a line, so that a long table is cut between rows."""
    tidy = ([" ".join(cell.split()) for cell in row] for row in rows)
    return "\n".join(" | ".join(row).strip() for row in tidy if any(row))
