"""What PDFium sees in a file: the lines of each page with their places, and the bookmarks."""

import ctypes
import re
import threading
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from whyrank import limits, progress
from whyrank.errors import InputError
from whyrank.sources.files import read_bytes

HYPHEN = "\ufffe"  # PDFium's sign for a hyphen at the end of a line. No line break follows it.

_LINE = re.compile(rf"[^\s{HYPHEN}][^\r\n{HYPHEN}]*{HYPHEN}?")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f]")
_PDFIUM = threading.Lock()  # PDFium is not thread-safe.


@dataclass(frozen=True, slots=True)
class Line:
    text: str
    x: float
    y: float  # Of the baseline, in points above the foot of the page.
    size: float


@dataclass(frozen=True)
class Sheet:
    """One page."""

    number: int
    label: str
    bottom: float
    top: float
    lines: list[Line]
    scanned: bool = False  # It has a picture and no text.


@dataclass(frozen=True)
class Bookmark:
    title: str
    level: int
    page: int  # From 1.
    y: float | None


def read_pages(path: Path) -> tuple[list[Sheet], list[Bookmark], str]:
    """The pages, the bookmarks and the title field."""
    content = read_bytes(path)
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(content)) as file:
            sheets = []
            with progress.task("Reading pages", len(file)) as advance:
                for position in range(len(file)):
                    sheets.append(_sheet(file, position))
                    advance(1)
            return sheets, _bookmarks(file), file.get_metadata_value("Title")
    except (pdfium.PdfiumError, UnicodeError) as error:
        if getattr(error, "err_code", None) in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("is encrypted. Save a copy without its password.", file=path) from error
        raise InputError("is damaged, or not a PDF file. Fetch or export it again.", file=path) from error


def _sheet(file: Any, position: int) -> Sheet:
    with closing(file[position]) as page, closing(page.get_textpage()) as characters:
        text = characters.get_text_range(errors="replace")
        lines, units, previous = [], 0, 0
        for found in _LINE.finditer(text):
            units += len(text[previous : found.start()].encode("utf-16-le")) // 2  # PDFium counts UTF-16 units.
            previous = found.start()
            if shown := _CONTROL.sub("", found[0]).strip():
                lines.append(_line(shown, characters, raw.FPDFText_GetCharIndexFromTextIndex(characters, units)))
        _, bottom, _, top = page.get_bbox()
        scanned = not lines and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
        return Sheet(position + 1, file.get_page_label(position), bottom, top, lines, scanned)


def _line(text: str, characters: Any, first: int) -> Line:
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    raw.FPDFText_GetCharOrigin(characters, first, x, y)
    raw.FPDFText_GetMatrix(characters, first, matrix)
    return Line(text, x.value, y.value, raw.FPDFText_GetFontSize(characters, first) * (abs(matrix.d) or 1))


def _bookmarks(file: Any) -> list[Bookmark]:
    bookmarks = []
    for entry in file.get_toc(max_depth=limits.NESTING):
        target = entry.get_dest()
        if target is not None and (position := target.get_index()) is not None:
            mode, view = target.get_view()
            place = {raw.PDFDEST_VIEW_XYZ: 1, raw.PDFDEST_VIEW_FITH: 0}.get(mode, len(view))
            y = view[place] if place < len(view) else None
            bookmarks.append(Bookmark(entry.get_title(), entry.level, position + 1, y or None))
    return bookmarks
