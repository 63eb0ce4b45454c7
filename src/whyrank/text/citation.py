"""The place of a chunk, in words that let a person open it."""

from bisect import bisect_right

from whyrank.layout import Layout, Page, Section
from whyrank.model import Document
from whyrank.text.chunkers.structure import heading_end


def cite(document: Document, start: int, end: int) -> str:
    """The file, then the line, page or row, then the headings above `document.text[start:end]`.

    >>> from whyrank.model import Origin
    >>> cite(Document("7", "Stoneware", origin=Origin("stock.xlsx", sheet="Clay", row=7)), 0, 9)
    'stock.xlsx, sheet Clay, row 7'
    """
    origin = document.origin
    if origin is None:
        return document.id
    layout = origin.layout or Layout()
    section = _section(document.text, layout, start, end)
    line = _line(document.text, start) if layout.verbatim else origin.line
    parts = [
        f"{origin.file}#{section.anchor}" if section.anchor else origin.file,
        origin.sheet and f"sheet {origin.sheet}",
        origin.row and f"row {origin.row}",
        line and f"line {line}",
        _page(layout.pages, start),
        " > ".join(section.headings),
    ]
    place = [part for part in parts if part]
    if origin.layout is None and len(place) == 1 and document.id != origin.file:
        place.append(document.id)  # A record with no line or row is found by its id.
    return ", ".join(place)


def _line(text: str, offset: int) -> int:
    """Lines end in LF, CRLF or a lone CR."""
    return 1 + text.count("\n", 0, offset) + text.count("\r", 0, offset) - text.count("\r\n", 0, offset + 1)


def _page(pages: tuple[Page, ...], offset: int) -> str:
    position = bisect_right(pages, offset, key=lambda page: page.start)
    if not position:
        return ""
    page = pages[position - 1]
    return f"page {page.number} (printed {page.label})" if page.label else f"page {page.number}"


def _section(text: str, layout: Layout, start: int, end: int) -> Section:
    """The section of the chunk's first text: a chunk that opens with several headings belongs to the last."""
    sections = layout.sections
    position = bisect_right(sections, start, key=lambda section: section.start) - 1
    if position < 0:
        return Section(0, ())
    while position + 1 < len(sections) and (following := sections[position + 1].start) < end:
        if text[heading_end(text, sections[position], following) : following].strip():
            break
        position += 1
    return sections[position]
