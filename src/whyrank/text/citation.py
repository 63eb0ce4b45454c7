"""The place of a chunk, in words that let a person open it."""

from bisect import bisect_right
from functools import lru_cache
from itertools import accumulate

from whyrank.layout import Layout
from whyrank.model import Chunk, Document
from whyrank.text.leads import is_record, place_of

_STRETCH = 1 << 15  # Characters.


def cite(document: Document, start: int, end: int) -> str:
    """The file, then the line, page or row, then the headings above `document.text[start:end]`.

    >>> from whyrank.model import Origin
    >>> cite(Document("7", "Stoneware", origin=Origin("stock.xlsx", sheet="Clay", row=7)), 0, 9)
    'stock.xlsx, sheet Clay, row 7'
    """
    origin = document.origin
    if origin is None or not (origin.file or (origin.layout and is_record(document))):
        return document.id
    layout = origin.layout or Layout()
    headings, anchor, _ = place_of(document.text, layout, start, end)
    line = _line(document.text, start) if layout.verbatim else origin.line
    last = _line(document.text, max(start, end - 1)) if layout.verbatim and layout.kind == "code" else line
    parts = [
        f"{origin.file}#{anchor}" if anchor else origin.file,
        origin.sheet and f"sheet {origin.sheet}",
        origin.row and f"row {origin.row}",
        line and (f"line {line}" if last == line else f"lines {line}–{last}"),
        _pages(layout, start, end),
        " > ".join(headings),
    ]
    place = [part for part in parts if part]
    if is_record(document) and not (origin.sheet or origin.row or line) and document.id != origin.file:
        place.insert(bool(origin.file), document.id)  # A record with no line or row is found by its id.
    return ", ".join(place)


def is_named(chunk: Chunk, written: str) -> bool:
    """By its id, or by the file and anchor that its citation starts with."""
    return chunk.id == written or f"{cite(chunk.document, chunk.start, chunk.end)}, ".startswith(f"{written}, ")


def _line(text: str, offset: int) -> int:
    stretch = offset // _STRETCH
    before = _lines_before_stretches(text)[stretch] if stretch else 0
    return 1 + before + _line_ends(text, stretch * _STRETCH, offset)


@lru_cache(maxsize=16)
def _lines_before_stretches(text: str) -> list[int]:
    """Counted once, so that each further hit in a long file costs no more than one in a short file."""
    return [0, *accumulate(_line_ends(text, start, start + _STRETCH) for start in range(0, len(text), _STRETCH))]


def _line_ends(text: str, start: int, end: int) -> int:
    """Lines end in LF, CRLF or a lone CR."""
    return text.count("\n", start, end) + text.count("\r", start, end) - text.count("\r\n", start, end + 1)


def _pages(layout: Layout, start: int, end: int) -> str:
    """
    >>> from whyrank.layout import Page
    >>> _pages(Layout(pages=(Page(0, 12, "6"), Page(50, 13, "7"))), 40, 60)
    'pages 12–13 (printed 6–7)'
    """
    first, last = (bisect_right(layout.pages, at, key=lambda page: page.start) for at in (start, max(start, end - 1)))
    pages = layout.pages[max(first - 1, 0) : last]
    if layout.unit == "paragraph":  # Only some are numbered.
        pages = tuple(page for page in pages if page.label)
    if not pages:
        return ""
    if layout.unit == "time":
        return f"at {pages[0].label}"
    ordered = sorted(pages, key=lambda page: page.number)  # A footnote may follow the start of the next page.
    ends = {(page.number, page.label): page for page in (ordered[0], ordered[-1])}.values()
    unit = layout.unit + "s" * (len(ends) > 1)
    numbers, labels = "–".join(str(page.number) for page in ends), "–".join(p.label or str(p.number) for p in ends)
    if layout.unit == "paragraph":
        return f"{unit} {labels}"
    return f"{unit} {numbers}" if labels == numbers else f"{unit} {numbers} (printed {labels})"
