"""Lines in reading order, joined into one text with its paragraphs, tables, pages and sections."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from itertools import pairwise

from msgspec.structs import replace

from whyrank.layout import Layout, Page, Table
from whyrank.sources.formats.outline import Outline
from whyrank.sources.formats.pdf.headings import place
from whyrank.sources.formats.pdf.lines import HYPHEN, WRAP, Line, PdfPage
from whyrank.sources.formats.pdf.pages import Bookmark
from whyrank.sources.formats.pdf.tables import align, find_tables
from whyrank.sources.formats.pdf.terms import find_terms
from whyrank.text.spelling.typos import real_words

HYPHENS = ("-", "‐", HYPHEN)

_WORD = re.compile(r"\w+(?:-\w+)*")
_ENDINGS = re.compile("ing|able|less|ness|ment|ate|ion|ally|ant|ance|ism|ist|ship|age|led|ted|red|ties|ably|ability")


class Joiner:
    """The file's own spelling elsewhere decides, and failing that an English word list."""

    def __init__(self, lines: list[str]) -> None:
        self._spellings: Counter[str] = Counter()
        for word, count in Counter(_WORD.findall("\n".join(lines).casefold())).items():
            parts = word.split("-")
            for spelling in (*parts, *map("-".join, pairwise(parts))):
                self._spellings[spelling] += count
        self._is_english = not self._spellings.keys().isdisjoint(("the", "and", "is", "of", "with"))
        breaks = [self._is_known_compound(*halves) for pair in pairwise(lines) if (halves := _halves(*pair))]
        # Many programs never break a word, so that every hyphen is the writer's.
        self._breaks_words = not self._is_english or breaks.count(True) < 2 or False in breaks

    def ending(self, line: str, following: str, space: str = "\n") -> str:
        """A line as it stands before the next of its paragraph."""
        if not (halves := _halves(line, following)):
            return line + space
        head, tail = halves
        if re.match("(?:and|or|und|oder) ", following) and (head + tail).casefold() not in self._known(head + tail):
            return line + space  # As in "pre- and post-war".
        return line[:-1] + ("-" if self._is_compound(head, tail) else "")

    def unwrapped(self, row: str) -> str:
        parts = row.split(WRAP)
        return "".join([*map(self.ending, parts, parts[1:], " " * len(parts)), parts[-1]])

    def _known(self, word: str) -> Container[str]:
        return self._spellings if word.casefold() in self._spellings else real_words("english")

    def _is_compound(self, head: str, tail: str) -> bool:
        known = self._is_known_compound(head, tail)
        return not self._breaks_words if known is None else known

    def _is_known_compound(self, head: str, tail: str) -> bool | None:
        hyphenated, solid = (self._spellings[f"{head}{joint}{tail}".casefold()] for joint in ("-", ""))
        if hyphenated or solid:
            return hyphenated > solid
        if re.search("[a-z][A-Z]", f"{head} {tail}") and tail[0].isupper():  # A name in camel case.
            return False
        if head[-1].isdigit() or tail[0].isdigit() or head.isupper() != tail[0].isupper():
            return True
        head, tail = head.casefold(), tail.casefold()
        if not self._is_english:
            return None
        if head + tail in real_words("english") or _ENDINGS.fullmatch(tail):
            return False
        # Each half is in the file once for this very break.
        known = (
            self._spellings[half] > 2 or (half in real_words("english") and len(half) > 2) for half in (head, tail)
        )
        return all(known) or None


def _halves(line: str, following: str) -> tuple[str, str] | None:
    if line.endswith(HYPHENS) and line[-2:-1].isalnum() and following[:1].isalnum():
        return re.split(r"\W", line[-60:-1])[-1], re.split(r"\W", following[:60])[0]
    return None


# Lines in reading order, joined into one text with its paragraphs, tables, pages and sections.

PARAGRAPH_GAP = 1.15  # Times the usual distance between lines.
FULL_LINE_CHARACTERS = 20  # A shorter last line does not run on to the next page or column.
NOTE_SIZE = 0.92  # Footnotes are smaller than this, against the text above them.
NOTE_LINES = 40

_SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)]?(?:\^\w+)?$")
_ITEM = r"(?:[•◦▪‣●○■□\uf0b7\uf0a7–*-]|\(?(?:\d{1,2}|[a-z])[.)]) [^\n]+(?:\n[^\n]+)*"  # To the end of its paragraph.
_LIST = re.compile(rf"^{_ITEM}(?:\n\n{_ITEM})*", re.MULTILINE)
_FIRST_SENTENCE = re.compile(r".*?[.!?][\"'”’)]?\s+(?=[^\sa-z])|.*?\n\n", re.DOTALL)


def compose(pages: list[PdfPage], bookmarks: list[Bookmark]) -> tuple[str, Layout]:
    flow = _Flow(pages, bookmarks)
    parts: list[str] = []
    starts: list[tuple[int, Bookmark | None]] = []
    turns: list[Page] = []
    offsets: dict[Line, int] = {}
    offset, previous, running_on = 0, None, set()
    for line, runs_on in flow:
        running_on.update([line] * runs_on)
        if previous is not None:
            gap = "\n" if line in flow.later_rows and previous.is_table_row else "\n\n"
            parts.append(flow.joiner.ending(previous.text, line.text) if runs_on else previous.text + gap)
            offset += len(parts[-1])
        offsets[line] = offset
        starts += [(offset, bookmark) for bookmark in flow.headings.get(line, ())]
        page = flow.page[line]
        if not turns or turns[-1].number != page.number:
            turns.append(Page(offset, page.number, "" if page.label == str(page.number) else page.label))
        previous = line
    text = "".join([*parts, previous.text if previous else ""]).replace(HYPHEN, "-")
    outline = Outline()
    body = [line for line in offsets if not line.is_aside]
    breaks = {line for above, line in pairwise(body) if flow.is_elsewhere(above, line) and above.y < line.y}
    outline.entries += find_terms(offsets, flow.headings, running_on, breaks)
    terms = {entry.start for entry in outline.entries}
    for rows, header in flow.tables:
        start, end = offsets[rows[0]], offsets[rows[-1]] + len(rows[-1].text)
        if end > start >= (outline.blocks[-1][1] if outline.blocks else 0):  # Small type may have waited for its turn.
            outline.blocks.append((start, end))
            outline.tables.append(Table(start, end, "" if start in terms else header.replace(HYPHEN, "-")))
    outline.lists += (found.span() for found in _LIST.finditer(text))
    row_starts = {offsets[row] for rows, _ in flow.tables for row in rows}
    starts += [(turn.start if turn.start in row_starts else _page_turn(text, turn.start), None) for turn in turns[1:]]
    for start, mark in sorted(starts, key=lambda entry: entry[0]):
        if mark:
            outline.open(start, mark.level, mark.title)
        else:
            outline.resume(start)
    return text, replace(outline.layout(text), pages=tuple(turns))


def _page_turn(text: str, start: int) -> int:
    """Where a page's first sentence starts. A section starts there, so that few passages lie on two pages."""
    runs_over = text[start - 2 : start] != "\n\n" and " | " not in text[start : start + 1000].partition("\n")[0]
    rest = _FIRST_SENTENCE.match(text, start, start + 1000) if runs_over else None
    return rest.end() if rest else start


class _Flow:
    """The lines, each with whether it goes on with the paragraph of the one before."""

    def __init__(self, pages: list[PdfPage], bookmarks: list[Bookmark]) -> None:
        self.headings, self._heading_ends = place(bookmarks, pages)
        for heading in self._heading_ends:  # A gap after its number does not make it a table's row.
            if heading.is_table_row and heading.text.count(" | ") == 1:
                heading.text, heading.cells = heading.text.replace(" | ", " "), []
        self.page = {line: page for page in pages for line in page.lines}
        self.joiner = Joiner([line.text for line in self.page])
        self.tables: list[tuple[list[Line], str]] = []  # The rows of each, and its header.
        for rows in list(find_tables([line for line in self.page if not line.is_aside], self.headings)):
            header = align(rows, self.joiner.unwrapped)
            kept = [row for row in rows if row.text]
            if rows[0] in self.headings:
                self.headings[kept[0]] = self.headings.pop(rows[0])
            self.tables.append((kept, header))
        self.later_rows = {row for rows, _ in self.tables for row in rows[1:]}
        self.lines = [line for line in self.page if line.text]
        edges = {line: re.sub(r"\d", "", line.text) for page in pages for line in page.lines[:1] + page.lines[-1:]}
        counts = Counter(edges.values())
        self._recurring = {line for line, text in edges.items() if counts[text] > 2}  # Headers set close to the text.
        steps = Counter(round((above.y - line.y) / line.size, 2) for above, line in pairwise(self.lines) if line.size)
        self._leading = next((step for step, _ in steps.most_common() if 0.8 < step < 2.6), 1.2)

    def __iter__(self) -> Iterator[tuple[Line, bool]]:
        """Footnotes and headers that stand in the midst of a sentence wait for the end of its paragraph."""
        waiting: list[tuple[Line, bool]] = []
        position, runs_on = 0, False
        while position < len(self.lines):
            if not runs_on:
                yield from waiting
                waiting.clear()
            yield self.lines[position], runs_on
            following = self._after_notes(position)
            waiting += [(self.lines[at], self._runs_on(at - 1, at)) for at in range(position + 1, following)]
            runs_on = following < len(self.lines) and self._runs_on(position, following)
            position = following
        yield from waiting

    def _after_notes(self, position: int) -> int:
        line = self.lines[position]
        for at in range(position + 1, min(position + NOTE_LINES, len(self.lines))):
            other = self.lines[at]
            is_note = other.is_aside or other in self._recurring or other.size < NOTE_SIZE * line.size
            if not is_note or other in self.headings:
                skips = at > position + 1 and self.is_elsewhere(line, other) and self._runs_on(position, at)
                goes_on = self.lines[position + 1] not in self._recurring and self._runs_on(position, position + 1)
                return at if skips and not goes_on else position + 1
        return position + 1

    def is_elsewhere(self, previous: Line, line: Line) -> bool:
        """On another page, or in another column."""
        return self.page[previous] is not self.page[line] or line.y > previous.y + line.size or line.x > previous.right

    def _runs_on(self, before: int, at: int) -> bool:
        previous, line = self.lines[before], self.lines[at]
        if previous.is_table_row or line.is_table_row or previous.is_aside != line.is_aside:
            return False
        if line in self.headings or previous in self._heading_ends:
            return False
        if line.opens_paragraph is False and at == before + 1:
            return True
        ended = _SENTENCE_END.search(previous.text[-8:])
        if line.opens_paragraph or self.is_elsewhere(previous, line):
            return not ended and self._runs_over(before, line)
        size, drop = max(previous.size, line.size), previous.y - line.y
        if previous.text.endswith(HYPHENS) and line.text[0].islower() and line.size > NOTE_SIZE * size:
            return True
        indented = line.x - previous.x > size / 2 and drop > size / 2 and ended
        return drop <= PARAGRAPH_GAP * self._leading * size and not indented

    def _runs_over(self, before: int, line: Line) -> bool:
        """Whether an unfinished sentence goes on after a break. Before a capital, its line must be full."""
        previous, above = self.lines[before], self.lines[max(before - 1, 0)]
        alike = NOTE_SIZE < line.size / (previous.size or 1) < 1 / NOTE_SIZE or line.opens_paragraph is not None
        if not alike or not (previous.text.endswith(HYPHENS) or len(previous.text) >= FULL_LINE_CHARACTERS):
            return False
        full = above is not previous and len(above.text) >= FULL_LINE_CHARACTERS and previous.right > above.right - 60
        return line.text[0].islower() or (full and self._is_wrapped(above, previous))

    def _is_wrapped(self, above: Line, line: Line) -> bool:
        return line.opens_paragraph is False or 0 < above.y - line.y <= PARAGRAPH_GAP * self._leading * line.size
