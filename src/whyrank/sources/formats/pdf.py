"""PDF: lines joined into paragraphs, with pages, and with bookmarks as sections."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise, takewhile
from statistics import median

from whyrank.errors import InputError
from whyrank.layout import Layout, Origin, Page
from whyrank.model import Document
from whyrank.sources.formats.outline import Outline
from whyrank.sources.formats.pdf_margins import without_margins
from whyrank.sources.formats.pdf_pages import HYPHEN, Bookmark, Line, Sheet, read_pages
from whyrank.sources.listing import SourceFile
from whyrank.sources.options import Omit, ReadOptions

PARAGRAPH_GAP = 1.15  # Times the usual distance between lines.
TITLE_SIZE = 1.25  # Times the usual font size.
FULL_LINE_CHARACTERS = 40  # A shorter last line does not run on to the next page.

_SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)]?$")
_FIRST_SENTENCE = re.compile(r".*?[.!?][\"'”’)]?\s+(?=[^\sa-z])|.*?\n\n", re.DOTALL)
_NO_TITLE = re.compile(r"untitled|\(anonymous\)|unspecified|.*\.(?:pdf|docx?|odt|rtf|dvi|tex|ps|indd|pptx?|xlsx?|txt)")


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    sheets, bookmarks, title = read_pages(file.path)
    if not any(sheet.lines for sheet in sheets):
        raise InputError("has no text: it is probably scanned. Add a text layer with an OCR program.", file=file.path)
    if scanned := [str(sheet.number) for sheet in sheets if sheet.scanned]:
        pages = f"{len(scanned):,} of {len(sheets):,} pages ({', '.join(scanned[:5])}{', …' if scanned[5:] else ''})"
        omit(f"{pages}, with pictures and no text. If they are scanned, add a text layer with an OCR program.")
    text, layout = _compose(without_margins(sheets), bookmarks)
    title = " ".join(title.split())
    if not title or _NO_TITLE.fullmatch(title.lower()):
        opening = [bookmark.title for bookmark in bookmarks[:1] if bookmark.page == 1]
        title = _largest_type(sheets) or "".join(opening)
    yield Document(file.name, text, title, origin=Origin(file.name, layout=layout))


def _largest_type(sheets: list[Sheet]) -> str:
    """The first heading: the first run of the largest lines on the first page, if they stand out."""
    lines = next(sheet.lines for sheet in sheets if sheet.lines)
    first = max(range(len(lines)), key=lambda position: lines[position].size)
    if lines[first].size < TITLE_SIZE * median(line.size for sheet in sheets for line in sheet.lines):
        return ""
    run = takewhile(lambda line: line.size == lines[first].size, lines[first : first + 3])
    return " ".join(line.text for line in run).replace(f"{HYPHEN} ", "").replace(HYPHEN, "")


def _compose(sheets: list[Sheet], bookmarks: list[Bookmark]) -> tuple[str, Layout]:
    headings = _place(bookmarks, sheets)
    leading = _leading(sheets)
    writer = _Writer(sheets)
    starts: list[tuple[int, Bookmark | None]] = []
    pages = []
    previous: Line | None = None
    after_heading = False
    for sheet in sheets:
        for position, line in enumerate(sheet.lines):
            here = headings.get((sheet.number, position), [])
            runs_on = _runs_on(previous, line, leading) if position else _runs_over_page(previous, line)
            start = writer.write(line.text, runs_on=runs_on and not here and not after_heading)
            starts += [(start, bookmark) for bookmark in here]
            if position == 0:
                pages.append(Page(start, sheet.number, "" if sheet.label == str(sheet.number) else sheet.label))
            previous, after_heading = line, any(_shows(line, bookmark) for bookmark in here)
    text = writer.text()
    starts += [(_page_turn(text, page.start), None) for page in pages[1:]]
    outline = Outline()
    for start, mark in sorted(starts, key=lambda entry: entry[0]):
        outline.open(start, mark.level, mark.title) if mark else outline.resume(start)
    return text, Layout(sections=tuple(outline.sections), pages=tuple(pages))


def _page_turn(text: str, start: int) -> int:
    """Where a page's first sentence starts. A section starts there, so that a passage lies on the page it cites."""
    runs_over = text[start - 2 : start] != "\n\n"
    rest = _FIRST_SENTENCE.match(text, start, start + 1000) if runs_over else None
    return rest.end() if rest else start


def _leading(sheets: list[Sheet]) -> float:
    """The usual distance between lines, in font sizes."""
    pairs = (pair for sheet in sheets for pair in pairwise(sheet.lines))
    steps = Counter(round((above.y - line.y) / line.size, 2) for above, line in pairs if line.size > 0)
    return next((step for step, _ in steps.most_common() if 0.8 < step < 2.6), 1.2)


def _runs_on(previous: Line | None, line: Line, leading: float) -> bool:
    """Whether a line goes on with the paragraph of the one before it on the page."""
    if previous is None or previous.text.endswith(HYPHEN):
        return previous is not None
    size, drop = max(previous.size, line.size), previous.y - line.y
    if drop < -size:  # A new column.
        return _runs_over_page(previous, line)
    indented = line.x - previous.x > size / 2 and drop > size / 2 and _SENTENCE_END.search(previous.text[-2:])
    return drop <= PARAGRAPH_GAP * leading * size and not indented


def _runs_over_page(previous: Line | None, line: Line) -> bool:
    if previous is None or not line.text[0].islower() or _SENTENCE_END.search(previous.text[-2:]):
        return False
    return previous.text.endswith(("-", HYPHEN)) or len(previous.text) >= FULL_LINE_CHARACTERS


def _letters(text: str) -> str:
    return re.sub(r"[\W\d_]+", "", text).casefold()


def _shows(line: Line, bookmark: Bookmark) -> bool:
    """Whether a line is a bookmark's heading, perhaps after a number or a word such as "Appendix"."""
    title, shown = _letters(bookmark.title), _letters(line.text)
    return bool(title) and shown.endswith(title) and len(shown) - len(title) <= len("AppendixA")


def _place(bookmarks: list[Bookmark], sheets: list[Sheet]) -> dict[tuple[int, int], list[Bookmark]]:
    """The bookmarks by page and line: at their heading, or else at the first line below the place they open."""
    placed: defaultdict[tuple[int, int], list[Bookmark]] = defaultdict(list)
    for bookmark in bookmarks:
        for sheet in sheets[bookmark.page - 1 : bookmark.page + 1]:
            top = bookmark.y if bookmark.y is not None and sheet.number == bookmark.page else sheet.top
            below = [position for position, line in enumerate(sheet.lines) if line.y <= top + line.size]
            if below:
                shown = (position for position in below if _shows(sheet.lines[position], bookmark))
                nearest = min(below, key=lambda position: abs(top - sheet.lines[position].y))
                position = next(shown, nearest)
                placed[sheet.number, position].append(bookmark)
                break
    return placed


class _Writer:
    """Joins lines. A word broken at a line's end loses its hyphen, unless the file more often spells it with one."""

    def __init__(self, sheets: list[Sheet]) -> None:
        lines = (line.text.casefold() for sheet in sheets for line in sheet.lines)
        self._spellings = Counter(word for line in lines for word in re.findall(r"\w+(?:-\w+)?", line))
        self._parts: list[str] = []
        self._length = 0

    def write(self, line: str, *, runs_on: bool) -> int:
        """Add a line, and return where it starts."""
        if self._parts:
            last = self._parts.pop()
            joined = self._joined(last, line) if runs_on else last.replace(HYPHEN, "-") + "\n\n"
            self._parts.append(joined)
            self._length += len(joined)
        self._parts.append(line)
        return self._length

    def text(self) -> str:
        return "".join(self._parts).replace(HYPHEN, "-")

    def _joined(self, last: str, line: str) -> str:
        if not (last.endswith((HYPHEN, "-")) and last[-2:-1].isalpha() and line[0].isalnum()):
            return last + "\n"
        head, tail = re.split(r"\W", last[:-1])[-1], re.split(r"\W", line)[0]
        hyphenated, solid = (self._spellings[f"{head}{joint}{tail}".casefold()] for joint in ("-", ""))
        compound = hyphenated > solid or (not solid and not tail[0].islower() and not head.isupper())
        return last[:-1] + ("-" if compound else "")
