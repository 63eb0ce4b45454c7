"""What a Word paragraph or run has by itself or through its styles: an outline level, a number, raised type."""

import re
from collections import defaultdict
from collections.abc import Iterator

from whyrank.sources.formats.office.numbering import Counter, Level, Number
from whyrank.sources.packages import Element, Package, attribute
from whyrank.sources.superscripts import LEAST_RISE

TITLE_LEVEL = 0
BODY_LEVEL = 10  # Word's outline level for text that is no heading.

_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I", "decimalZero": "01"}


def value(element: Element, path: str, default: str = "") -> str:
    """The value of a descendant, such as "pPr/pStyle"."""
    return attribute(element.find("{*}" + path.replace("/", "/{*}")), "val", default)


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
        self._counters: defaultdict[str, Counter] = defaultdict(Counter)
        self._levels: dict[str, dict[int, Level]] = {}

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
            *(self._schemes[name].iter("{*}lvl") if name in self._schemes else ()),
            *self._lists[key].iter("{*}lvl"),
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

    def _chain(self, element: Element, style: str) -> Iterator[Element]:
        """The element, its style, and the styles on which that is based."""
        yield element
        name, seen = value(element, style), set()
        while name in self._styles and name not in seen:
            seen.add(name)
            yield self._styles[name]
            name = value(self._styles[name], "basedOn")


def _level(rule: Element) -> Level:
    style, template = value(rule, "numFmt"), value(rule, "lvlText")
    template = "" if style == "bullet" else re.sub(r"%\d", "", template) if style == "none" else template
    return Level(template, _STYLES.get(style, "1"), int(value(rule, "start", "0" if style else "1")))
