"""Word: paragraphs with their numbers, tables, and each note after its paragraph. Tracked changes read as accepted."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice

from whyrank import limits
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.office.numbering import Level, ListCounter, Number
from whyrank.sources.formats.office.open_xml import Part, is_on, outermost
from whyrank.sources.formats.outline import Composer
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.packages import Element, Package, attribute, opened, tag
from whyrank.sources.readers import Inner
from whyrank.sources.superscripts import LEAST_RISE, marked

TITLE_LEVEL = 0
BODY_LEVEL = 10  # Word's outline level for text that is no heading.

_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}


def value(element: Element, path: str, default: str = "") -> str:
    """The value of a descendant, such as "pPr/pStyle"."""
    for name in _steps(path):
        if (child := next(element.iterchildren(name), None)) is None:
            return default
        element = child
    return attribute(element, "val", default)


@cache
def _steps(path: str) -> list[str]:
    return ["{*}" + name for name in path.split("/")]


class Styles:
    def __init__(self, package: Package, main: str) -> None:
        def listed(kind: str, name: str, key: str) -> dict[str, Element]:
            parts = package.linked(main, kind)
            return {attribute(entry, key): entry for part in parts for entry in package.xml(part).iter("{*}" + name)}

        self._styles = listed("styles", "style", "styleId")
        self._schemes, self._lists = (
            listed("numbering", "abstractNum", "abstractNumId"),
            listed("numbering", "num", "numId"),
        )
        self._counters: defaultdict[str, ListCounter] = defaultdict(ListCounter)
        self._levels: dict[str, dict[int, Level]] = {}
        self._chains: dict[str, list[Element]] = {}
        self._hides = any(style.find("{*}rPr/{*}vanish") is not None for style in self._styles.values())

    def level(self, paragraph: Element) -> int:
        """Built-in styles have English names in every language."""
        for holder in self._chain(paragraph, "pPr/pStyle"):
            if named := re.fullmatch(r"title|heading ([1-9])", value(holder, "name").lower()):
                return int(named[1] or TITLE_LEVEL)
            if level := value(holder, "pPr/outlineLvl"):
                return int(level) + 1
        return BODY_LEVEL

    def is_contents(self, paragraph: Element) -> bool:
        names = (value(holder, "name").lower() for holder in self._chain(paragraph, "pPr/pStyle"))
        return any(re.fullmatch(r"(?:toc|contents) \d", name) for name in names)

    def is_raised(self, run: Element) -> bool:
        rise = self._setting(run, "rPr/rStyle", "rPr/position")
        amount = re.fullmatch(r"(\d+(?:\.\d+)?)(pt)?", rise)  # Strict Open XML gives a unit.
        if amount and float(amount[1]) * (2 if amount[2] else 1) >= LEAST_RISE:
            return True
        return self._setting(run, "rPr/rStyle", "rPr/vertAlign") == "superscript"

    def is_hidden(self, run: Element) -> bool:
        holders: Iterable[Element] = [run]
        if self._hides:
            styles = (self._chain(paragraph, "pPr/pStyle") for paragraph in islice(run.iterancestors("{*}p"), 1))
            holders = chain(self._chain(run, "rPr/rStyle"), *styles)
        return is_on(next((mark for holder in holders for mark in holder.iterfind("{*}rPr/{*}vanish")), None))

    def is_item(self, paragraph: Element) -> bool:
        return self._setting(paragraph, "pPr/pStyle", "pPr/numPr/numId") in self._lists

    def number(self, paragraph: Element) -> Number:
        """Count the paragraph, if it is in a list. Lists of one scheme go on from each other unless they restart."""
        key = self._setting(paragraph, "pPr/pStyle", "pPr/numPr/numId")
        if key not in self._lists:
            return Number()
        name = value(self._lists[key], "abstractNumId")
        if (
            name in self._schemes
            and (style := self._styles.get(value(self._schemes[name], "numStyleLink"))) is not None
        ):
            name = value(self._lists.get(value(style, "pPr/numPr/numId"), self._lists[key]), "abstractNumId")
        rules = [
            *(islice(self._schemes[name].iter("{*}lvl"), BODY_LEVEL) if name in self._schemes else ()),
            *islice(self._lists[key].iter("{*}lvl"), BODY_LEVEL),
        ]
        if key not in self._levels:
            self._levels[key] = {int(attribute(rule, "ilvl", "0")): _level(rule) for rule in rules}
            for override in self._lists[key].iter("{*}lvlOverride"):
                if start := value(override, "startOverride"):
                    self._counters[name].restart(int(attribute(override, "ilvl", "0")), int(start))
        own = value(paragraph, "pPr/pStyle", "none")
        by_style = (attribute(rule, "ilvl") for rule in rules if value(rule, "pStyle") == own)
        depth = min(int(self._setting(paragraph, "pPr/pStyle", "pPr/numPr/ilvl") or next(by_style, "0")), 8)
        levels = self._levels[key]
        if any(attribute(rule, "ilvl") == str(depth) and rule.find("{*}isLgl") is not None for rule in rules):
            levels = {at: level._replace(style="1") for at, level in levels.items()}  # Legal style: all in digits.
        return self._counters[name].count(levels, depth)

    def _setting(self, element: Element, style: str, path: str) -> str:
        return next(filter(None, (value(holder, path) for holder in self._chain(element, style))), "")

    def _chain(self, element: Element, style: str) -> list[Element]:
        """The element, its style, and the styles on which that is based."""
        if (own := value(element, style)) not in self._chains:
            name, styles = own, dict[str, Element]()
            while name in self._styles and name not in styles and len(styles) < limits.NESTING:
                styles[name] = self._styles[name]
                name = value(styles[name], "basedOn")
            self._chains[own] = list(styles.values())
        return [element, *self._chains[own]]


def _level(rule: Element) -> Level:
    style, template = value(rule, "numFmt"), value(rule, "lvlText")
    template = "" if style == "bullet" else re.sub(r"%\d", "", template) if style == "none" else template
    return Level(template, _STYLES.get(style, "1"), int(value(rule, "start", "0" if style else "1")))


# Word: paragraphs with their numbers, tables, and each note after its paragraph. Tracked changes read as accepted.


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    composer, inner = Composer(), Inner(file, options, omit)
    with opened(file.path, "a Word file", inner.nest) as package:
        main = package.linked("", "officeDocument")[0]
        styles = Styles(package, main)
        body = _Story(package, main, inner, styles)
        for name in package.linked(main, "footnotes", "endnotes", "comments"):
            story = _Story(package, name, inner, styles)
            body.notes |= {(tag(note), attribute(note, "id")): story.whole_text(note) for note in story.root}
        title = _compose(body, composer) or package.title() or composer.outline.first_heading
        inner.end_part("its body", has_text=composer.offset > 0)
        composer.add_part("Notes", body.notes.values())
        for kind in ("header", "footer"):
            stories = [_Story(package, name, inner, styles) for name in package.linked(main, kind)]
            composer.add_part(kind.capitalize(), [story.whole_text(story.root) for story in stories])
    inner.finish()
    yield composer.document(file.name, title, omit)


class _Story(Part):
    """A part that holds paragraphs: the body, a header, or the notes."""

    def __init__(self, package: Package, name: str, inner: Inner, styles: Styles) -> None:
        super().__init__(package, name, inner)
        self.styles = styles
        self.notes: dict[tuple[str, str], str] = {}  # Those not yet referred to, by kind and id.
        self._marks: Counter[str] = Counter()

    def whole_text(self, element: Element) -> str:
        return "\n".join([self.text(element).strip(), *self.take_asides()]).strip()

    def paragraph(self, paragraph: Element) -> tuple[Number, str]:
        deleted = paragraph.find("{*}pPr/{*}rPr/{*}del") is not None
        number = Number() if deleted else self.styles.number(paragraph)
        text = self.text(paragraph).strip()
        return number, f"{number.shown} {text}".strip() if text else ""

    def is_raised(self, run: Element) -> bool:
        return run.find("{*}rPr") is not None and self.styles.is_raised(run)

    def spell(self, element: Element, name: str) -> str:
        if name == "p":
            return f"\n{self.paragraph(element)[1]}\n"
        if name == "r" and self.styles.is_hidden(element):
            self.inner.hidden["runs of text"] += element.find("{*}t") is not None
            return " "
        if name == "ddList":  # A field of an older form, which stores the place of its choice.
            choices = [attribute(entry, "val") for entry in element.iter("{*}listEntry")]
            return "".join(choices[int(value(element, "result", "0")) :][:1])
        if name in ("footnoteReference", "endnoteReference", "commentReference"):
            kind = name.removesuffix("Reference")
            self._marks[kind] += 1
            mark = "" if kind == "comment" else str(self._marks[kind])
            if note := self.notes.pop((kind, attribute(element, "id")), ""):
                self.set_aside(f"{mark or 'Comment:'} {note}")
            return marked(mark)
        return super().spell(element, name)


def _is_blank(paragraph: Element) -> bool:
    """Whether it has nothing to read or to count."""
    return all(tag(each) in ("pPr", "r", "rPr") for each in paragraph.iterdescendants())


def _compose(body: _Story, composer: Composer) -> str:
    """Returns the text of the first paragraph in the Title style."""
    title = ""
    for element in outermost(body.root, ("p", "tbl", "altChunk")):
        if tag(element) == "p" and _is_blank(element):
            continue
        if tag(element) == "tbl":
            composer.add_table(body.rows(element))
        elif tag(element) == "altChunk":
            body.spell(element, "altChunk")
        elif not body.styles.is_contents(element):
            number, text = body.paragraph(element)
            if (level := body.styles.level(element)) < BODY_LEVEL:
                composer.add_heading(text, level)
                title = title or (text if level == TITLE_LEVEL else "")
            else:
                composer.add(text, number=number.cited, item=body.styles.is_item(element))
        for aside in body.take_asides():
            composer.add(aside)
    return title
