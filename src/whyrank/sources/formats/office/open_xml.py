"""The text of paragraphs, tables, diagrams, charts and embedded files, which Word and PowerPoint write alike."""

import posixpath
from collections.abc import Collection, Iterable, Iterator

from whyrank.sources.kinds import PICTURES
from whyrank.sources.packages import Element, Package, attribute, tag
from whyrank.sources.readers import Inner
from whyrank.sources.superscripts import marked
from whyrank.sources.tables import drawings
from whyrank.sources.tables.grid import Cell, merged_down, table_texts

# Properties, tracked deletions, the second copy of a text box, and the reading that stands above Japanese.
_UNSEEN = frozenset(("pPr", "rPr", "tcPr", "trPr", "tblPr", "tblGrid", "sectPr", "del", "moveFrom", "Fallback", "rt"))
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_LINKS = {"relIds": "dm", "chart": "id", "altChunk": "id", "OLEObject": "id", "oleObj": "id", "blip": "embed"}
_TRUE = ("1", "true", "on")
_GREEK = dict(zip("abcdefghiklmnopqrstuwxyzDFGLPQSWXY£³±´¸°", "αβχδεφγηικλμνοπθρστυωξψζΔΦΓΛΠΘΣΩΞΨ≤≥±×÷°", strict=True))


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch, "val", "1") in _TRUE


def inline_table(rows: Iterable[Iterable[str]]) -> str:
    """A table within a cell, a note or a text box."""
    return "\n".join(table.text for table in table_texts(rows))


def outermost(parent: Element, names: Collection[str]) -> Iterator[Element]:
    """Also those within content controls, groups and tracked insertions."""
    for child in parent:
        if tag(child) in names:
            yield child
        elif tag(child) not in _UNSEEN:
            yield from outermost(child, names)


class Part:
    """One XML part. Text that does not stand in the line, such as a diagram's, gathers in `asides`."""

    def __init__(self, package: Package, name: str, inner: Inner, *, kept: bool = True) -> None:
        self.package, self.name, self.inner = package, name, inner
        self.root, self.links = package.xml(name, kept=kept), package.links(name)
        self._asides: list[str] = []

    def text(self, parent: Element) -> str:
        return "".join([self.spell(child, name) for child in parent if (name := tag(child)) not in _UNSEEN])

    def rows(self, table: Element) -> Iterable[list[Cell]]:
        """Word marks each place that a cell goes on in. PowerPoint counts them, and keeps the cells that it covers."""
        rows: list[list[Cell]] = []
        for row in outermost(table, ("tr",)):
            if row.find("{*}trPr/{*}del") is not None:
                continue
            is_header = is_on(row.find("{*}trPr/{*}tblHeader")) or (
                not rows and attribute(table.find("{*}tblPr"), "firstRow") in _TRUE
            )
            before = int(attribute(row.find("{*}trPr/{*}gridBefore"), "val", "0"))
            rows.append(cells := [Cell("", across=before)] if before else [])
            for cell in outermost(row, ("tc",)):
                settings = {tag(each): attribute(each, "val", "continue") for each in cell.iterfind("{*}tcPr/*")}
                if settings.get("hMerge") == "continue" and cells:
                    cells[-1].across += 1
                elif cell.get("hMerge") not in _TRUE and cell.get("vMerge") not in _TRUE:
                    down, across = (
                        int(cell.get("rowSpan", "1")),
                        int(settings.get("gridSpan") or cell.get("gridSpan", "1")),
                    )
                    text = self.text(cell)
                    cells.append(Cell(text, down=down, across=across, is_header=is_header))
                    cells[-1].from_above = settings.get("vMerge") == "continue" and not text.strip()
        return merged_down(rows)

    def set_aside(self, text: str) -> None:
        self._asides.append(text.strip())

    def take_asides(self) -> list[str]:
        asides, self._asides = self._asides, []
        return asides

    def spell(self, element: Element, name: str) -> str:
        """The text of one element."""
        if name == "t":
            return element.text or ""
        if name in _SIGNS:
            return _SIGNS[name]
        if name in ("anchor", "inline") and attribute(element.find("{*}docPr"), "hidden") in _TRUE:
            self.inner.hidden["shapes"] += 1
            return ""
        if name == "sym" and attribute(element, "char"):
            sign = chr(int(attribute(element, "char"), 16) & 0xFF)
            return _GREEK.get(sign, " ") if attribute(element, "font") == "Symbol" else " "
        if name in _LINKS and (link := self.links.pop(attribute(element, _LINKS[name]), None)):
            self.set_aside(self._linked(link.part, name))
        elif name == "textpath":  # A watermark.
            self.set_aside(element.get("string", ""))
        text = inline_table(self.rows(element)) if name == "tbl" else self.text(element)
        if name == "sup" or (name == "r" and self.is_raised(element)):
            return marked(text)
        if name in ("p", "tbl"):
            return f"\n{text}\n"
        return f"{text}/" if name == "num" else f" {text} " if name in ("oMath", "mr") else text

    def is_raised(self, run: Element) -> bool:
        return attribute(run.find("{*}rPr"), "baseline", "0")[0] not in "0-"

    def _linked(self, part: str, kind: str) -> str:
        if kind not in ("relIds", "chart"):
            unread = kind == "blip" and not part.lower().endswith(PICTURES)
            return "" if unread else self.inner.text(self.package.content(part), posixpath.basename(part))
        drawing = self.package.xml(part, kept=False)
        if kind == "chart":
            return drawings.chart_text(self.package, part, drawing)
        return "\n".join(dict.fromkeys(drawings.paragraphs(drawing)))
