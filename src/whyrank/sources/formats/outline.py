"""Headings as sections, and text put together from the paragraphs of a file that has no text of its own."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.layout import Entry, Layout, Origin, Page, Section, Span, Table, span_around
from whyrank.model import Document
from whyrank.sources.options import Omit
from whyrank.sources.superscripts import spelt
from whyrank.sources.tables.grid import TableText, table_texts
from whyrank.text.leads import HEADING_CHARACTERS

LEAST_LINKS = 5  # Fewer are no table of contents.
QUESTION_CHARACTERS, ANSWER_CHARACTERS = 250, 3000

_LABEL, _LABEL_TIMES = re.compile(r"[A-Z][a-z]+(?: [A-Za-z]+){0,2}:?"), 3
_MARKED = r"[ \t*_]*Q(?:uestion)? ?[0-9]{0,3}[*_]*[.:：)][*_]*"
_CAPTION = re.compile(r"Tab(?:le|elle|leau|la)\s\w{0,2}[.-]?[0-9].{0,150}")
_Q = re.compile(_MARKED)
_QUESTION_MARK = re.compile(rf"^(?:{_MARKED}|\s*(?:[-*+•]|[0-9]+[.)])\s)")
_QUESTION_END = re.compile(r"[?？؟][*_]{0,3}[ \t]*(?=[\r\n])")
_MORE_THAN_A_QUESTION = re.compile(r"[.!:]\s*[\r\n]|\w{3}[.!]\s|^\s*(?:[#>\"“|]|=+ )")
_PARAGRAPH_START = re.compile(
    rf"(?s:.*)(?:\n[^\S\n]*\n|\r\r|[\r\n](?={_MARKED}|[-*+•] |[0-9]+[.)] )|(?<![^\r\n])[#=-][#= -][^\r\n]*(?:\r\n?|\n))"
)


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

    def layout(self, text: str = "", body: int = 0) -> Layout:
        """With the `text`, the questions from `body` on and their answers are entries too."""
        labels = _labels(self.entries)
        entries = (entry for entry in self.entries if entry.anchor or entry.name not in labels)
        entries = (entry for entry in entries if not (self.links and span_around(self.links, entry.start)))
        return Layout(
            tuple(self.sections),
            tuple(self.blocks),
            entries=_nested([*entries, *self._questions(text, body)]),
            tables=tuple(self.tables),
            lists=tuple(self.lists),
            links=tuple(self.links),
        )

    def _questions(self, text: str, first: int) -> Iterator[Entry]:
        """Prose asks questions too, so they count only if marked, or if several have answers of a usual length."""
        asked = [found for found in _asked(text) if found[0] >= first and not span_around(self.blocks, found[0])]
        if not asked:
            return
        starts = {*(section.start for section in self.sections if section.headings), *(e.start for e in self.entries)}
        ends = sorted(
            {*(section.start for section in self.sections), *starts, *(e.end for e in self.entries), len(text)}
        )
        for stretch, group in groupby(asked, lambda found: bisect_right(ends, found[0])):
            questions = [found for found in group if found[0] not in starts]
            stops = [*(start for start, _ in questions[1:]), ends[stretch]]
            entries = []
            for (start, body), stop in zip(questions, stops, strict=False):
                answer = text[body:stop].rstrip()
                if answer and len(answer) <= ANSWER_CHARACTERS:
                    name = _QUESTION_MARK.sub("", text[start:body], 1).strip().strip("*_")
                    entries.append(Entry(start, body, body + len(answer), name, local=True))
            several = len(entries) > 1 and 2 * len(entries) > len(questions)
            yield from (entry for entry in entries if several or _Q.match(text, entry.start))

    def _add(self, section: Section) -> None:
        if self.sections and self.sections[-1].start == section.start:
            self.sections.pop()
        self.sections.append(section)


def _labels(entries: list[Entry]) -> set[str]:
    """Plain words that recur, such as "Returns:" or "See also", label a part of a definition and define nothing."""
    counts = Counter(entry.name for entry in entries)
    return {name for name, count in counts.items() if count >= _LABEL_TIMES and _LABEL.fullmatch(name)}


def _asked(text: str) -> Iterator[Span]:
    """Each question that is a short paragraph or a list's item, or that opens one on a line of its own."""
    for found in _QUESTION_END.finditer(text):
        first = max(found.start() - QUESTION_CHARACTERS, 0)
        opened = _PARAGRAPH_START.match(text, first, found.start())
        start = opened.end() if opened else 0
        if first and not opened:
            continue
        question = text[start : found.start()]
        if _Q.match(question) or (len(question.splitlines()) <= 2 and not _MORE_THAN_A_QUESTION.search(question)):
            yield start, found.end()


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
            if len(self._paragraphs) >= limits.PARAGRAPHS:
                raise InputError(f"has more than the limit of {limits.PARAGRAPHS:,} paragraphs. Split it.")
            self._paragraphs.append(paragraph)
            self.offset += len(paragraph) + 2

    def add_table(self, rows: Iterable[Iterable[str]], caption: str = "") -> None:
        """Its cells are placed as in HTML. The caption and the header are in the lead of each later chunk."""
        caption, before = " ".join(caption.split()), self._paragraphs[-1] if self._paragraphs else ""
        title = caption or (before if _CAPTION.fullmatch(before) else "")
        for text, header in table_texts(rows) or [TableText("", 0)]:
            start = self.offset
            self.add(f"{caption}\n{text}".strip("\n"), block=True)
            if self.offset > start:
                self.outline.tables.append(Table(start, self.offset - 2, _as_seen(f"{title}\n{text[:header]}").strip()))
            caption = ""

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
        layout = replace(
            self.outline.layout(text), sections=sections, pages=pages, unit=self._unit if pages else "page"
        )
        return Document(name, text, " ".join(_as_seen(title).split()), origin=Origin(name, layout=layout))


def _as_seen(text: str) -> str:
    """A soft hyphen shows only where a line happens to end."""
    return spelt(text.replace("\xad", ""))
