"""OpenDocument text and slides, as LibreOffice saves them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.office.numbering import Level, ListCounter, Number
from whyrank.sources.formats.office.open_xml import inline_table
from whyrank.sources.formats.outline import Composer
from whyrank.sources.kinds import PICTURES
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.packages import Element, Package, attribute, opened, resolve, tag
from whyrank.sources.readers import Inner
from whyrank.sources.superscripts import marked
from whyrank.sources.tables.grid import Cell, check_cells
from whyrank.sources.tables.ods import object_labels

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
        "hidden-paragraph",
    ]
)
_COUNTS = ("rows-spanned", "columns-spanned", "columns-repeated")
_SIGNS = {"s": " ", "tab": "\t", "line-break": "\n"}


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    inner = Inner(file, options, omit)
    with opened(file.path, "an OpenDocument file", inner.nest) as package:
        content = package.xml("content.xml")
        roots = [*(package.xml(name) for name in ["styles.xml"] if name in package), content]
        slides = content.findall("{*}body/*/{*}page")
        reader = _Reader(package, roots, inner, Composer("slide" if slides else "paragraph"))
        for number, slide in enumerate(slides, 1):
            if reader.is_hidden(slide):
                continue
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
        margins = roots[-1].iter("{*}header-decl", "{*}footer-decl")
        self._margins = {attribute(each, "name"): each.text or "" for each in margins}
        self._known: dict[tuple[str, str, str], str] = {}
        self._designs = {attribute(each, "name"): each for root in roots for each in root.iter("{*}master-page")}
        for outer in roots[-1].iter("{*}list"):
            if tag(outer.getparent()) not in ("list-item", "list-header"):  # type: ignore[arg-type]
                self._number_outer_list(outer)

    def is_hidden(self, element: Element) -> bool:
        """Counts it, if it is."""
        name = tag(element)
        if name == "page":
            kind, settings = "slides", self._settings(element, "drawing-page-properties", "visibility")
        elif name in ("p", "h", "span"):
            kind, settings = "runs of text", self._settings(element, "text-properties", "display")
        else:
            kind, settings = "sections" if name == "section" else "shapes", attribute(element, "display")
        if is_hidden := settings in ("hidden", "none"):
            self._inner.hidden[kind] += 1
        return is_hidden

    def add_slide(self, number: int, slide: Element) -> None:
        """The fixed text of a design is added to the first slide that shows it."""
        title = next((shape for shape in slide if attribute(shape, "class") == "title"), None)
        self.composer.start_slide(number, "" if title is None else self._spell(title))
        design = self._designs.pop(attribute(slide, "master-page-name"), ())
        fixed = [shape for shape in design if not attribute(shape, "class") and tag(shape) != "notes"]
        for shape in (*slide, *fixed):
            if (table := shape.find("{*}table")) is not None and not self.is_hidden(shape):
                self.composer.add_table(self._rows(table))
            elif table is None and shape is not title and (text := self._spell(shape).strip()):
                self.composer.add(re.sub(r"\s*\n\s*", "\n", f"Notes: {text}" if tag(shape) == "notes" else text))
            self._add_asides()
        for part in ("header", "footer"):
            self.composer.add(self._margins.pop(attribute(slide, f"use-{part}-name"), ""))

    def add(self, parent: Element) -> None:
        for element in parent:
            name = tag(element)
            if (name == "p" and not (len(element) or element.text)) or name in _UNSEEN or self.is_hidden(element):
                continue
            if name == "table":
                self.composer.add_table(self._rows(element))
            elif name in ("p", "h"):
                self._add_paragraph(element)
            else:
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
            self.composer.add(text, number=number.cited, item=paragraph in self._numbers)
        else:
            self.composer.add_heading(text, level)

    def _spell(self, element: Element) -> str:
        name = tag(element)
        if name in _SIGNS or name in _UNSEEN:
            return _SIGNS.get(name, "") * (min(int(attribute(element, "c", "1")), 80) if name == "s" else 1)
        if self.is_hidden(element):
            return " "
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
            return f"\n{inline_table(self._rows(element))}\n"
        text = self.text(element)
        if name in ("p", "h"):
            return f"\n{self._numbers.get(element, Number()).shown} {text}".replace("\n ", "\n") + "\n"
        is_raised = name == "span" and re.match(
            "super|[1-9]", self._settings(element, "text-properties", "text-position")
        )
        return marked(text) if is_raised else text

    def _settings(self, element: Element, group: str, name: str) -> str:
        if (key := (attribute(element, "style-name"), group, name)) not in self._known:
            settings = (attribute(style.find("{*}" + group), name) for style in self._chain(element))
            self._known[key] = next(filter(None, settings), "")
        return self._known[key]

    def _embedded(self, part: str, kind: str) -> str:
        if labels := object_labels(self._package, part, data=True):
            return "\n".join(labels)
        if part not in self._package or (kind == "image" and not part.lower().endswith(PICTURES)):
            return ""
        return self._inner.text(self._package.content(part), posixpath.basename(part))

    def _rows(self, table: Element) -> Iterator[list[Cell]]:
        count = 0
        for row in table.iter("{*}table-row"):
            if next(row.iterancestors("{*}table")) is not table:
                continue
            if attribute(row, "visibility", "visible") != "visible":
                self._inner.hidden["rows"] += 1
                yield []
                continue
            is_header, cells = next(row.iterancestors("{*}table-header-rows"), None) is not None, []
            for cell in row.iterchildren("{*}table-cell"):
                down, across, times = (int(attribute(cell, f"number-{name}", "1")) for name in _COUNTS)
                text = self.text(cell)
                if times > 1 and not text.strip():
                    across, times = across * times, 1
                check_cells(count := count + times * (1 + len(text) // 10))
                cells += [Cell(text, down=down, across=across, is_header=is_header)] * times
            yield cells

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
