"""What PDFium sees in a file: the text of each page with its places, and the bookmarks."""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from whyrank import limits, progress
from whyrank.errors import InputError
from whyrank.sources.files import read_bytes
from whyrank.sources.formats.pdf.glyphs import Glyphs, upright_box
from whyrank.sources.formats.pdf.lines import Line, PdfPage, joined, rows_of
from whyrank.sources.formats.pdf.tables import Rule, note_walls, with_merged_cells
from whyrank.sources.options import Nest, Omit
from whyrank.sources.pictures.ocr import Recogniser

# Text that lies over a page: the values of filled fields, typed notes, and comments.

_SIZE = 10.0  # Points. A field seldom says what size its text has.
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PASSWORD = 1 << 13  # A field's flag.
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_FILLED = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


def add_annotations(handle: Any, angle: int, pieces: list[Line]) -> list[Line]:
    """Add what is filled in to the page's pieces, each beside its label, and return the comments."""
    comments: list[Line] = []
    labels = pieces.copy()
    for annotation in _annotations(handle):
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) or raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            continue
        text = _value(handle.formenv, annotation) if kind == raw.FPDF_ANNOT_WIDGET else _entry(annotation, b"Contents")
        if text := " ".join(text.split()):
            raw.FPDFAnnot_GetRect(annotation, rectangle := raw.FS_RECTF())
            box = upright_box((rectangle.left, rectangle.bottom, rectangle.right, rectangle.top), angle)
            line = _beside_label(text, box, labels)
            (pieces if kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT) else comments).append(line)
    return comments


def _annotations(handle: Any) -> Iterator[Any]:
    for position in range(raw.FPDFPage_GetAnnotCount(handle)):
        if annotation := raw.FPDFPage_GetAnnot(handle, position):
            try:
                yield annotation
            finally:
                raw.FPDFPage_CloseAnnot(annotation)


def _value(form: Any, widget: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, widget) if form else -1
    if kind in _BOXES:
        return "☒" if raw.FPDFAnnot_IsChecked(form, widget) else "☐"
    if kind < 0:  # The file lists no form, or not this field.
        return _entry(widget, b"V") if _entry(widget, b"FT") in ("Tx", "Ch") else ""
    if kind not in _FILLED or raw.FPDFAnnot_GetFormFieldFlags(form, widget) & _PASSWORD:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
    chosen = [option for option in options if raw.FPDFAnnot_IsOptionSelected(form, widget, option)]
    labels = ", ".join(_string(partial(raw.FPDFAnnot_GetOptionLabel, form, widget, option)) for option in chosen)
    return labels or _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, widget))


def _entry(annotation: Any, key: bytes) -> str:
    return _string(partial(raw.FPDFAnnot_GetStringValue, annotation, key))


def _string(fetch: Callable[[Any, int], int]) -> str:
    buffer = ctypes.create_string_buffer(size := fetch(None, 0))
    fetch(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")


def _beside_label(text: str, box: tuple[float, float, float, float], labels: list[Line]) -> Line:
    """On the baseline of the nearest text at its height, and drawn next to that."""
    left, bottom, right, top = box

    def distance(label: Line) -> tuple[bool, float]:
        across = max(left - label.right, 2 * (label.x - right), 0)
        return not bottom - 2 <= label.y < top, across + abs(top - label.y)

    label = min(labels, key=distance, default=None)
    if label is None:
        return Line(text, left, right, top - _SIZE, _SIZE)
    y = top - label.size if distance(label)[0] else label.y
    return Line(text, left, right, y, label.size, label.drawn + (-0.5 if right <= label.x else 0.5))


SCAN_DPI = 300
SCAN_PIXELS = 36_000_000  # A larger page is drawn less finely.
STAMP_CHARACTERS = 200  # A page that pictures cover, with less text than this, is a scan with a stamp or a header.
DRAWING_OBJECTS = 3_000
CHARACTER_BYTES = 16  # What a character counts for against the limit on unpacking. Pages may share their content.

_PDFIUM = threading.Lock()  # PDFium is not thread-safe.


@dataclass(frozen=True)
class Bookmark:
    title: str
    level: int
    page: int  # From 1.
    x: float | None
    y: float | None


def read_pages(
    path: Path, nest: Nest, recogniser: Recogniser | None, omit: Omit
) -> tuple[list[PdfPage], list[Bookmark], str]:
    """The pages, the bookmarks and the title field."""
    content = read_bytes(path)
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(content)) as file:
            if file.get_formtype() == raw.FORMTYPE_ACRO_FORM:
                file.init_forms()
            elif file.get_formtype() != raw.FORMTYPE_NONE:
                omit("any fields that only its XFA form holds. To read them, print it to a new PDF file.")
            if attached := file.count_attachments():
                omit(f"files that are attached to it: {attached:,}. To read them, save them beside it.")
            pages, solid = [], set[tuple[str, int]]()
            with progress.task("Reading pages", len(file)) as advance:
                for position in range(len(file)):
                    with closing(file[position]) as handle:
                        pages.append(page := _page(handle, position + 1, file.get_page_label(position), solid))
                        nest.reserve(CHARACTER_BYTES * sum(len(line.text) + 1 for line in (*page.lines, *page.askew)))
                        if recogniser and (page.scanned or page.garbled or _has_picture(handle, 0.1)):
                            _recognise(handle, page, recogniser)
                    advance(1)
            return pages, _bookmarks(file), file.get_metadata_value("Title")
    except (pdfium.PdfiumError, UnicodeError) as error:
        if getattr(error, "err_code", None) in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("is encrypted. Save a copy without its password.", file=path) from error
        raise InputError("is damaged, or not a PDF file. Fetch or export it again.", file=path) from error


def _page(handle: Any, number: int, label: str, solid: set[tuple[str, int]]) -> PdfPage:
    """Its lines are whole rows of the page, from the top down."""
    with closing(handle.get_textpage()) as characters:
        glyphs = Glyphs(characters, solid)
        angle = glyphs.direction() if glyphs.text.strip() else handle.get_rotation()
        if angle != handle.get_rotation():  # PDFium orders text as it is displayed, so the text must be upright.
            handle.set_rotation(angle)
            is_upright = handle.get_rotation() == angle
            return _page(handle, number, label, solid) if is_upright else PdfPage(number, label, 0, 0, [])
        rules, walls = _rules(handle)
        short = [complex((left + right) / 2, y) for y, left, right in rules if right - left < 9]
        by_angle = {} if (garbled := glyphs.is_garbled()) else glyphs.pieces(short)
    pieces = with_merged_cells(by_angle.pop(angle, []), [] if angle else rules)
    note_walls(pieces, [] if angle else walls)
    askew = [joined(row) for group in by_angle.values() for row in rows_of(group)]
    askew += add_annotations(handle, angle, pieces)
    _, bottom, _, top = upright_box(handle.get_bbox(), angle)
    page = PdfPage(number, label, bottom, top, [joined(row) for row in rows_of(pieces)], bool(angle), askew)
    if (length := sum(len(piece.text) for piece in pieces)) < STAMP_CHARACTERS and not garbled:
        page.scanned = _has_picture(handle, 0.5) if length else _has_picture(handle, 0) or _has_outlines(handle)
    page.garbled = garbled
    return page


def _rules(handle: Any) -> tuple[list[Rule], list[Rule]]:
    """Level strokes, and upright ones. A page of drawings is not searched."""
    if raw.FPDFPage_CountObjects(handle) > DRAWING_OBJECTS:
        return [], []
    shapes = (raw.FPDFPage_GetObject(handle, place) for place in range(raw.FPDFPage_CountObjects(handle)))
    rules, walls, edges = [], [], [ctypes.c_float() for _ in range(4)]
    for shape in shapes:
        if raw.FPDFPageObj_GetType(shape) == raw.FPDF_PAGEOBJ_PATH and raw.FPDFPageObj_GetBounds(shape, *edges):
            left, bottom, right, top = (edge.value for edge in edges)
            if right - left > 2 and top - bottom < (1.5 if right - left < 9 else 3):
                rules.append(((bottom + top) / 2, left, right))
            elif right - left < 3 < top - bottom:
                walls.append(((left + right) / 2, bottom, top))
    return rules, walls


def _has_picture(handle: Any, share: float) -> bool:
    """Whether pictures cover that share of the page."""
    boxes = [picture.get_bounds() for picture in handle.get_objects([raw.FPDF_PAGEOBJ_IMAGE])]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(boxes and area >= share * handle.get_width() * handle.get_height())


def _has_outlines(handle: Any) -> bool:
    """Letters may be drawn as curves."""
    return sum(raw.FPDFPath_CountSegments(path) for path in handle.get_objects([raw.FPDF_PAGEOBJ_PATH])) > 200


def _recognise(handle: Any, page: PdfPage, recogniser: Recogniser) -> None:
    """A scan's text is all from OCR. Another page gains the lines that lie where it has no text of its own."""
    scale = min(SCAN_DPI / 72, (SCAN_PIXELS / max(handle.get_width() * handle.get_height(), 1)) ** 0.5)

    def draw() -> tuple[int, int, bytes]:
        with closing(handle.render(scale, grayscale=True)) as bitmap:
            return bitmap.width, bitmap.height, bitmap.to_numpy().tobytes()

    left = upright_box(handle.get_bbox(), handle.get_rotation())[0]
    lines = []
    for seen in recogniser.lines(f"page{page.number}", draw, dpi=round(72 * scale)):
        x, right, y = left + seen.left / scale, left + seen.right / scale, page.top - seen.bottom / scale
        lines.append(Line(seen.text, x, right, y, seen.height / scale, opens_paragraph=seen.opens_paragraph))
    own = [piece for line in page.lines for piece in line.pieces]
    new = [
        line
        for line in lines
        if not any(
            abs(line.y - piece.y) < piece.size and piece.x < line.right and line.x < piece.right for piece in own
        )
    ]
    if page.scanned or page.garbled:
        page.lines, page.askew = new, page.lines + page.askew
        page.scanned, page.garbled = page.scanned and not lines, page.garbled and not lines
    else:
        page.askew += new


def _bookmarks(file: Any) -> list[Bookmark]:
    bookmarks = []
    for entry in file.get_toc(max_depth=limits.NESTING):
        target = entry.get_dest()
        if target is not None and (position := target.get_index()) is not None:
            mode, view = target.get_view()
            across, down = {raw.PDFDEST_VIEW_XYZ: (0, 1), raw.PDFDEST_VIEW_FITH: (9, 0)}.get(mode, (9, 9))
            x, y = (view[place] or None if place < len(view) else None for place in (across, down))
            bookmarks.append(Bookmark(entry.get_title(), entry.level, position + 1, x, y))
    return bookmarks
