"""PDF: text in reading order, with pages, and with bookmarks as sections."""

import re
from collections.abc import Iterator
from itertools import takewhile
from statistics import median

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.pdf.columns import reading_order
from whyrank.sources.formats.pdf.contents import entry_words, find_entries, without_leaders, words_of
from whyrank.sources.formats.pdf.headings import find_headings
from whyrank.sources.formats.pdf.lines import HYPHEN, Line, Sheet
from whyrank.sources.formats.pdf.margins import edge_lines, find_margins
from whyrank.sources.formats.pdf.pages import read_pages
from whyrank.sources.formats.pdf.paragraphs import compose
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.pictures.ocr import Recogniser

TITLE_SIZE = 1.25  # Times the usual font size.
MARGIN_WORDS = 6

_NO_TITLE = re.compile(r"untitled|\(anonymous\)|unspecified|.*\.(?:pdf|docx?|odt|rtf|dvi|tex|ps|indd|pptx?|xlsx?|txt)")


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    sheets, bookmarks, title = read_pages(file.path, Recogniser(file, options) if options.ocr else None, omit)
    advice = "OCR found none." if options.ocr else "To read them, add --ocr."
    if not any(sheet.lines or sheet.askew for sheet in sheets):
        raise InputError(f"has no text: its pages are probably scanned. {advice}", file=file.path)
    for numbers, reason in (
        ([sheet.number for sheet in sheets if sheet.scanned], "with pictures and no text, as scans are"),
        ([sheet.number for sheet in sheets if sheet.garbled], "whose fonts do not say which letters they draw"),
    ):
        if numbers:
            some = ", ".join(map(str, numbers[:5])) + (", …" if numbers[5:] else "")
            omit(f"{len(numbers):,} of {len(sheets):,} pages ({some}), {reason}. {advice}")
    title = " ".join(title.split())
    if not title or _NO_TITLE.fullmatch(title.lower()):
        title = _largest_type(sheets) or "".join(bookmark.title for bookmark in bookmarks[:1] if bookmark.page == 1)
    _arrange(sheets)
    text, layout = compose(sheets, bookmarks or find_headings(sheets))
    yield Document(file.name, text, title, origin=Origin(file.name, layout=layout))


def _arrange(sheets: list[Sheet]) -> None:
    """Put the lines in reading order. A header, footer or entry stays only if it has a word that would be lost."""
    margins, lag = find_margins(sheets)
    for sheet in sheets:
        body = [line for line in sheet.lines if line not in margins]
        edges = [line for line in sheet.lines if line in margins]
        if all(line.pieces for line in body):
            body = reading_order([piece for line in body for piece in line.pieces])
        else:  # Lines from OCR are in order already, but a scan's margins never recur at quite the same height.
            for line in edge_lines(sheet):
                line.is_aside = bool(line.opens_paragraph) and len(line.text.split()) < MARGIN_WORDS
        for line in (*edges, *sheet.askew):
            line.is_aside = True
        above = [line for line in edges if line.y > (sheet.top + sheet.bottom) / 2]
        sheet.lines = [*above, *body, *sheet.askew, *(line for line in edges if line not in above)]
    entries = find_entries(sheets, lag)
    repeated = margins | entries
    known = words_of(" ".join(line.text for sheet in sheets for line in sheet.lines if line not in repeated))

    def stays(line: Line, sheet: Sheet) -> bool:
        if line not in repeated:
            return True
        words = entry_words(line) if line in entries else words_of(line.text)
        new = words - known - {"page", "of", sheet.label, str(sheet.number - lag)}
        known.update(new)
        line.text = without_leaders(line.text)
        return any(not re.fullmatch("[ivx]+", word) for word in new)

    for sheet in sheets:
        sheet.lines = [line for line in sheet.lines if stays(line, sheet)]


def _largest_type(sheets: list[Sheet]) -> str:
    """The first heading: the first run of the largest lines on the first page, if they stand out."""
    lines = next((sheet.lines for sheet in sheets if sheet.lines), [])
    first = max(range(len(lines)), key=lambda position: lines[position].size, default=None)
    if first is None or lines[first].size < TITLE_SIZE * median(line.size for sheet in sheets for line in sheet.lines):
        return ""
    run = takewhile(lambda line: line.size == lines[first].size, lines[first : first + 3])
    return " ".join(line.text for line in run).replace(f"{HYPHEN} ", "").replace(HYPHEN, "")
