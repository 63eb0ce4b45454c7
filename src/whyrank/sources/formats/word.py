"""Word (.docx): paragraphs, headings and tables in order, then the notes. Tracked changes read as accepted."""

import io
import re
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.files import check_unpacked_size, read_bytes
from whyrank.sources.formats.outline import Composer, table_text
from whyrank.sources.listing import SourceFile
from whyrank.sources.options import Omit, ReadOptions

_PARAGRAPH, _TABLE = qn("w:p"), qn("w:tbl")
_TEXTS = {qn("w:t"), qn("m:t")}  # The second is within an equation.
_SIGNS = {qn("w:tab"): "\t", qn("w:ptab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_UNSEEN = {
    qn("w:pPr"),
    qn("w:del"),
    qn("w:moveFrom"),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",  # A second copy of a text box.
}
_TITLE_LEVEL = 0
_BODY_LEVEL = 10  # Word's outline level for text that is no heading.


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    content = read_bytes(file.path)
    check_unpacked_size(content, file.path)
    try:
        composer, title = _compose(docx.Document(io.BytesIO(content)))
    except Exception as error:  # python-docx has no error family: damage surfaces from zipfile, zlib, lxml or a dict.
        raise InputError(
            "is damaged, or not a Word file. Open it and save it again as .docx.", file=file.path
        ) from error
    text, layout = composer.finish()
    if not text.strip():
        omit("any pictures and scripts, and it has no text besides.")
    yield Document(file.name, text, title, origin=Origin(file.name, layout=layout))


def _compose(file: Any) -> tuple[Composer, str]:
    composer, title = Composer(), ""
    styles = {style.styleId: style for style in file.styles.element.style_lst}
    for root in [file.element.body, *_notes(file)]:
        for element in _outermost(root, {_PARAGRAPH, _TABLE}):
            if element.tag == _TABLE:
                composer.add(_table(element), block=True)
            elif (level := _level(element, styles)) < _BODY_LEVEL:
                composer.add_heading(_text(element), level)
                title = title or (" ".join(_text(element).split()) if level == _TITLE_LEVEL else "")
            else:
                composer.add(_text(element).strip())
        composer.outline.close(_TITLE_LEVEL)  # Notes do not belong to the last heading.
        composer.outline.resume(composer.offset)
    return composer, title or _title_field(file) or composer.outline.first_heading


def _parts(owner: Any, *kinds: str) -> list[Any]:
    return [link.target_part for link in owner.rels.values() if link.reltype.endswith(kinds) and not link.is_external]


def _notes(file: Any) -> list[Any]:
    return [parse_xml(part.blob) for part in _parts(file.part, "/footnotes", "/endnotes")]


def _title_field(file: Any) -> str:
    """Asked for properties that a file lacks, python-docx makes up the title "Word Document"."""
    return str(file.core_properties.title).strip() if _parts(file.part.package, "/core-properties") else ""


def _outermost(parent: Any, tags: set[str]) -> Iterator[Any]:
    """python-docx's own iterators pass over content controls and tracked insertions, and would lose their text."""
    for child in parent:
        if child.tag in tags:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _outermost(child, tags)


def _text(parent: Any) -> str:
    parts = []
    for element in _outermost(parent, {_PARAGRAPH, *_TEXTS, *_SIGNS}):
        if element.tag == _PARAGRAPH:
            parts.append(f"\n{_text(element)}\n")
        else:
            parts.append(_SIGNS.get(element.tag) or element.text or "")
    return "".join(parts)


def _table(table: Any) -> str:
    rows = _outermost(table, {qn("w:tr")})
    return table_text([[_text(cell) for cell in _outermost(row, {qn("w:tc")})] for row in rows])


def _level(paragraph: Any, styles: dict[str, Any]) -> int:
    """The outline level of the paragraph or of the styles behind it. Built-in names are English in every language."""
    holder, style, seen = paragraph, paragraph.style, set()
    while True:
        if (level := holder.find(f"{qn('w:pPr')}/{qn('w:outlineLvl')}")) is not None:
            return int(level.get(qn("w:val"))) + 1
        if style not in styles or style in seen:
            return _BODY_LEVEL
        seen.add(style)
        holder = styles[style]
        if named := re.fullmatch(r"title|heading ([1-9])", (holder.name_val or "").lower()):
            return int(named[1] or _TITLE_LEVEL)
        style = holder.basedOn_val
