"""The text of paragraphs, tables, diagrams, charts and embedded files, which Word and PowerPoint write alike."""

import posixpath
from collections.abc import Collection, Iterator

from whyrank.sources.formats.outline import table_text
from whyrank.sources.kinds import PICTURES
from whyrank.sources.packages import Element, Package, attribute, tag
from whyrank.sources.readers import Inner
from whyrank.sources.superscripts import marked

# Properties, tracked deletions, the second copy of a text box, and the reading that stands above Japanese.
_UNSEEN = frozenset(("pPr", "rPr", "del", "moveFrom", "Fallback", "rt"))
_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_LINKS = {"relIds": "dm", "chart": "id", "altChunk": "id", "OLEObject": "id", "oleObj": "id", "blip": "embed"}
_GREEK = dict(zip("abcdefghiklmnopqrstuwxyzDFGLPQSWXY£³±´¸°", "αβχδεφγηικλμνοπθρστυωξψζΔΦΓΛΠΘΣΩΞΨ≤≥±×÷°", strict=True))


def outermost(parent: Element, names: Collection[str]) -> Iterator[Element]:
    """Also those within content controls, groups and tracked insertions."""
    for child in parent:
        if tag(child) in names:
            yield child
        elif tag(child) not in _UNSEEN:
            yield from outermost(child, names)


class Part:
    """One XML part. Text that does not stand in the line, such as a diagram's, gathers in `asides`."""

    def __init__(self, package: Package, name: str, inner: Inner) -> None:
        self.package, self.name, self.inner = package, name, inner
        self.root, self.links = package.xml(name), package.links(name)
        self._asides: list[str] = []

    def text(self, parent: Element) -> str:
        return "".join([self.spell(child, name) for child in parent if (name := tag(child)) not in _UNSEEN])

    def table(self, table: Element) -> str:
        return table_text([[self.text(cell) for cell in outermost(row, ("tc",))] for row in outermost(table, ("tr",))])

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
        if name == "sym" and attribute(element, "char"):
            sign = chr(int(attribute(element, "char"), 16) & 0xFF)
            return _GREEK.get(sign, " ") if attribute(element, "font") == "Symbol" else " "
        if name in _LINKS and (link := self.links.pop(attribute(element, _LINKS[name]), None)):
            self.set_aside(self._linked(link.part, name))
        elif name == "textpath":  # A watermark.
            self.set_aside(element.get("string", ""))
        text = self.table(element) if name == "tbl" else self.text(element)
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
        drawing = Part(self.package, part, self.inner)
        labels = [drawing.text(paragraph).strip() for paragraph in drawing.root.iter("{*}p")]
        caches = drawing.root.iter("{*}strCache", "{*}strLit", "{*}multiLvlStrCache")
        labels += [label.text or "" for cache in caches for label in cache.iter("{*}v")]
        return "\n".join(filter(None, dict.fromkeys(labels)))
