"""PDF: text in reading order, with pages, and with bookmarks as sections."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile
from statistics import median

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.layout import Origin, Page
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.pdf.columns import reading_order
from whyrank.sources.formats.pdf.headings import find_headings
from whyrank.sources.formats.pdf.lines import HYPHEN, Line, PdfPage
from whyrank.sources.formats.pdf.pages import read_pages
from whyrank.sources.formats.pdf.paragraphs import compose
from whyrank.sources.formats.pdf.repeats import (
    edge_lines,
    entry_words,
    find_entries,
    find_margins,
    without_leaders,
    words_of,
)
from whyrank.sources.options import Nest, Omit, ReaderOptions
from whyrank.sources.pictures.ocr import Recogniser

TITLE_SIZE = 1.25  # Times the usual font size.
MARGIN_WORDS = 6

_NO_TITLE = re.compile(r"untitled|\(anonymous\)|unspecified|.*\.(?:pdf|docx?|odt|rtf|dvi|tex|ps|indd|pptx?|xlsx?|txt)")


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    recogniser = Recogniser(file, options) if options.ocr else None
    pages, bookmarks, title = read_pages(file.path, options.nest or Nest(file.path), recogniser, omit)
    advice = "OCR found none." if options.ocr else "To read them, add --ocr."
    if not any(page.lines or page.askew for page in pages):
        raise InputError(f"has no text: its pages are probably scanned. {advice}", file=file.path)
    for numbers, reason in (
        ([page.number for page in pages if page.scanned], "with pictures and no text, as scans are"),
        ([page.number for page in pages if page.garbled], "whose fonts do not say which letters they draw"),
    ):
        if numbers:
            some = ", ".join(map(str, numbers[:5])) + (", …" if numbers[5:] else "")
            omit(f"{len(numbers):,} of {len(pages):,} pages ({some}), {reason}. {advice}")
    title = " ".join(title.split())
    if not title or _NO_TITLE.fullmatch(title.lower()):
        title = _largest_type(pages) or "".join(bookmark.title for bookmark in bookmarks[:1] if bookmark.page == 1)
    written = {page.number for page in pages if page.lines}
    _arrange(pages)
    text, layout = compose(pages, bookmarks or find_headings(pages))
    turns = list[Page]()  # A page of contents stays as an empty one, which tells it from a scan.
    for before, turn in pairwise([Page(0, 0), *layout.pages]):
        turns += [*(Page(turn.start, n) for n in range(before.number + 1, turn.number) if n in written), turn]
    layout = replace(layout, pages=tuple(turns))
    yield Document(file.name, text, title, origin=Origin(file.name, layout=layout))


def _arrange(pages: list[PdfPage]) -> None:
    """Put the lines in reading order. A header, footer or entry stays only if it has a word that would be lost."""
    margins, lag = find_margins(pages)
    for page in pages:
        body = [line for line in page.lines if line not in margins]
        edges = [line for line in page.lines if line in margins]
        if all(line.pieces for line in body):
            body = reading_order([piece for line in body for piece in line.pieces])
        else:  # Lines from OCR are in order already, but a scan's margins never recur at quite the same height.
            for line in edge_lines(page):
                line.is_aside = bool(line.opens_paragraph) and len(line.text.split()) < MARGIN_WORDS
        for line in (*edges, *page.askew):
            line.is_aside = True
        above = [line for line in edges if line.y > (page.top + page.bottom) / 2]
        page.lines = [*above, *body, *page.askew, *(line for line in edges if line not in above)]
    entries = find_entries(pages, lag)
    repeated = margins | entries
    known = words_of(" ".join(line.text for page in pages for line in page.lines if line not in repeated))

    def stays(line: Line, page: PdfPage) -> bool:
        if line not in repeated:
            return True
        words = entry_words(line) if line in entries else words_of(line.text)
        new = words - known - {"page", "of", page.label, str(page.number - lag)}
        known.update(new)
        for part in (line, *line.cells):
            part.text = without_leaders(part.text)
        return any(not re.fullmatch("[ivx]+", word) for word in new)

    for page in pages:
        page.lines = [line for line in page.lines if stays(line, page)]


def _largest_type(pages: list[PdfPage]) -> str:
    """The first heading: the first run of the largest lines on the first page, if they stand out."""
    lines = next((page.lines for page in pages if page.lines), [])
    first = max(range(len(lines)), key=lambda position: lines[position].size, default=None)
    if first is None or lines[first].size < TITLE_SIZE * median(line.size for page in pages for line in page.lines):
        return ""
    run = takewhile(lambda line: line.size == lines[first].size, lines[first : first + 3])
    return " ".join(line.text for line in run).replace(f"{HYPHEN} ", "").replace(HYPHEN, "")
