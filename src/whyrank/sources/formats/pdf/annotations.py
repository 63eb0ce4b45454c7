"""Text that lies over a page: the values of filled fields, typed notes, and comments."""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pypdfium2.raw as raw

from whyrank.sources.formats.pdf.glyphs import upright_box
from whyrank.sources.formats.pdf.lines import Line

_SIZE = 10.0  # Points. A field seldom says what size its text has.
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_PASSWORD = 1 << 13  # A field's flag.
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_FILLED = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)


def add_annotations(page: Any, angle: int, pieces: list[Line]) -> list[Line]:
    """Add what is filled in to the page's pieces, each beside its label, and return the comments."""
    comments: list[Line] = []
    labels = pieces.copy()
    for annotation in _annotations(page):
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) or raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
            continue
        text = _value(page.formenv, annotation) if kind == raw.FPDF_ANNOT_WIDGET else _entry(annotation, b"Contents")
        if text := " ".join(text.split()):
            raw.FPDFAnnot_GetRect(annotation, rectangle := raw.FS_RECTF())
            box = upright_box((rectangle.left, rectangle.bottom, rectangle.right, rectangle.top), angle)
            line = _beside_label(text, box, labels)
            (pieces if kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT) else comments).append(line)
    return comments


def _annotations(page: Any) -> Iterator[Any]:
    for position in range(raw.FPDFPage_GetAnnotCount(page)):
        if annotation := raw.FPDFPage_GetAnnot(page, position):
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
