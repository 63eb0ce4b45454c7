"""OpenDocument text and slides, as LibreOffice saves them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.office.numbering import Level, ListCounter, Number
from whyrank.sources.formats.outline import Composer, table_text
from whyrank.sources.kinds import PICTURES
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.packages import Element, Package, attribute, opened, resolve, tag
from whyrank.sources.readers import Inner
from whyrank.sources.superscripts import marked

_UNSEEN = frozenset(
    [
        "tracked-changes",
        "table-of-content",
        "alphabetical-index",
        "ruby-text",
        "title",
        "desc",
        "forms",
        "number",
        "page-number",
        "sequence-decls",
        "creator",
        "date",
        "creator-initials",
        "binary-data",
        "hidden-text",
    ]
)
_SIGNS = {"s": " ", "tab": "\t", "line-break": "\n"}


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    inner = Inner(file, options, omit)
    with opened(file.path, "an OpenDocument file") as package:
        content = package.xml("content.xml")
        roots = [*(package.xml(name) for name in ["styles.xml"] if name in package), content]
        slides = content.findall("{*}body/*/{*}page")
        reader = _Reader(package, roots, inner, Composer("slide" if slides else "paragraph"))
        for number, slide in enumerate(slides, 1):
            start = reader.composer.offset
            reader.add_slide(number, slide)
            inner.end_part(f"slide {number}", has_text=reader.composer.offset > start)
        if not slides:
            reader.add(next(content.iter("{*}body")))
            inner.end_part("its body", has_text=reader.composer.offset > 0)
        field = package.xml("meta.xml").findtext(".//{*}title", "") if "meta.xml" in package else ""
        title = reader.title or field or reader.composer.outline.first_heading
        for kind in () if slides else ("header", "footer"):
            margins = (part for page in roots[0].iter("{*}master-page") for part in page if tag(part).startswith(kind))
            reader.composer.add_part(kind.capitalize(), map(reader.text, margins))
    inner.finish()
    yield reader.composer.document(file.name, title, omit)


class _Reader:
    def __init__(self, package: Package, roots: list[Element], inner: Inner, composer: Composer) -> None:
        self.composer, self.title = composer, ""
        self._package, self._inner = package, inner
        self._styles = {attribute(style, "name"): style for root in roots for style in root.iter("{*}style")}
        schemes = [scheme for root in roots for scheme in root.iter("{*}list-style", "{*}outline-style")]
        self._schemes = {"" if tag(s) == "outline-style" else attribute(s, "name"): _levels(s) for s in schemes}
        self._counters: defaultdict[str, ListCounter] = defaultdict(
            ListCounter
        )  # By scheme, and by the id of each list.
        self._numbers: dict[Element, Number] = {}  # Of the paragraphs that open list entries.
        self._asides: list[str] = []
        for outer in roots[-1].iter("{*}list"):
            if tag(outer.getparent()) not in ("list-item", "list-header"):  # type: ignore[arg-type]
                self._number_outer_list(outer)

    def add_slide(self, number: int, slide: Element) -> None:
        title = next((shape for shape in slide if attribute(shape, "class") == "title"), None)
        self.composer.start_slide(number, "" if title is None else self.text(title))
        for shape in slide:
            if shape is not title and (text := self._spell(shape).strip()):
                text = re.sub(r"\s*\n\s*", "\n", f"Notes: {text}" if tag(shape) == "notes" else text)
                self.composer.add(text, block=shape.find("{*}table") is not None)
            self._add_asides()

    def add(self, parent: Element) -> None:
        for element in parent:
            name = tag(element)
            if name == "table":
                self.composer.add(self._table(element), block=True)
            elif name in ("p", "h"):
                self._add_paragraph(element)
            elif name not in _UNSEEN:
                self.add(element)
            self._add_asides()

    def text(self, parent: Element) -> str:
        parts = [_spaced(parent.text)]
        for child in parent:
            parts += [self._spell(child), _spaced(child.tail)]
        return "".join(parts)

    def _add_asides(self) -> None:
        for aside in self._asides:
            self.composer.add(aside.strip())
        self._asides.clear()

    def _add_paragraph(self, paragraph: Element) -> None:
        level = int(attribute(paragraph, "outline-level", "1")) if tag(paragraph) == "h" else None
        number = self._numbers.get(paragraph, Number())
        if level and paragraph not in self._numbers and attribute(paragraph, "is-list-header") != "true":
            unlisted = any(attribute(style, "list-style-name", "Outline") == "" for style in self._chain(paragraph))
            number = Number() if unlisted else self._counters[""].count(self._schemes.get("", {}), min(level, 10) - 1)
        if not (text := self.text(paragraph).strip()):
            return
        text = f"{number.shown} {text}".lstrip()
        styles = " ".join(attribute(style, "name") for style in self._chain(paragraph))
        if named := re.search(r"\bTitle\b|\bHeading_20_(\d+)\b", styles):
            level, self.title = level or int(named[1] or 0), self.title or ("" if named[1] else text)
        if level is None:
            self.composer.add(text, number=number.cited)
        else:
            self.composer.add_heading(text, level)

    def _spell(self, element: Element) -> str:
        name = tag(element)
        if name in _SIGNS or name in _UNSEEN:
            return _SIGNS.get(name, "") * (min(int(attribute(element, "c", "1")), 80) if name == "s" else 1)
        if name == "note":
            mark = element.findtext("{*}note-citation", "")
            self._asides += [f"{mark} {self.text(body).strip()}" for body in element.iterfind("{*}note-body")]
            return marked(mark)
        if name == "annotation":
            self._asides.append(f"Comment: {self.text(element).strip()}")
            return ""
        if name in ("object", "object-ole", "image") and (target := attribute(element, "href")):
            self._asides.append(self._embedded(resolve("", target), name))
        if name == "table":
            return f"\n{self._table(element)}\n"
        text = self.text(element)
        if name in ("p", "h"):
            return f"\n{self._numbers.get(element, Number()).shown} {text}".replace("\n ", "\n") + "\n"
        positions = (attribute(style.find("{*}text-properties"), "text-position") for style in self._chain(element))
        return marked(text) if name == "span" and re.match("super|[1-9]", next(filter(None, positions), "")) else text

    def _embedded(self, part: str, kind: str) -> str:
        if (content := f"{part}/content.xml") in self._package:  # A chart, a sheet or a formula.
            labels = self._package.xml(content).iter("{*}p", "{*}annotation")
            return "\n".join(dict.fromkeys("".join(label.itertext()) for label in labels))
        if part not in self._package or (kind == "image" and not part.lower().endswith(PICTURES)):
            return ""
        return self._inner.text(self._package.content(part), posixpath.basename(part))

    def _table(self, table: Element) -> str:
        rows = (row for row in table.iter("{*}table-row") if next(row.iterancestors("{*}table")) is table)
        return table_text([[self.text(cell) for cell in row.iterfind("{*}table-cell")] for row in rows])

    def _chain(self, element: Element) -> Iterator[Element]:
        """The element's style, and the styles on which that is based."""
        name, seen = attribute(element, "style-name"), set()
        while name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = attribute(self._styles[name], "parent-style-name")

    def _number_outer_list(self, outer: Element) -> None:
        scheme = attribute(outer, "style-name", "none")
        earlier = attribute(outer, "continue-list") or (attribute(outer, "continue-numbering") == "true" and scheme)
        counter = self._counters[scheme] = self._counters[earlier] if earlier else ListCounter()
        self._counters[attribute(outer, "id", scheme)] = counter
        self._number_list(outer, counter, self._schemes.get(scheme, {}), 0)

    def _number_list(self, entries: Element, counter: ListCounter, levels: dict[int, Level], depth: int) -> None:
        for entry in entries:
            if start := attribute(entry, "start-value"):
                counter.restart(depth, int(start))
            for place, child in enumerate(child for child in entry if tag(child) in ("p", "h", "list")):
                if tag(child) == "list":
                    self._number_list(child, counter, levels, depth + 1)
                else:
                    counts = place == 0 and tag(entry) == "list-item"
                    self._numbers[child] = counter.count(levels, depth) if counts else Number()


def _levels(scheme: Element) -> dict[int, Level]:
    levels: dict[int, Level] = {}
    for rule in scheme:
        if style := attribute(rule, "num-format"):
            level = min(int(attribute(rule, "level", "1")), 9)
            first = max(level - int(attribute(rule, "display-levels", "1")), 0) + 1
            places = ".".join(f"%{place}" for place in range(first, level + 1))
            template = attribute(rule, "num-prefix") + places + attribute(rule, "num-suffix")
            levels.setdefault(level - 1, Level(template, style[0], int(attribute(rule, "start-value", "1"))))
    return levels


def _spaced(text: str | None) -> str:
    return re.sub(r"[ \t\r\n]+", " ", text or "")
