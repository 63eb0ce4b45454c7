"""The text of HTML elements as a browser shows it: nothing hidden, and nothing joined that stands apart."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from whyrank.sources import superscripts
from whyrank.sources.formats.outline import table_text

_BLOCK_TAGS = (
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu ol p pre section summary table td th tr ul"
)
BLOCKS = frozenset(_BLOCK_TAGS.split())
STYLE_RULES = 200  # Of a page's own style sheets, so many are looked at.

_APART = frozenset(
    [
        "button",
        "label",
        "option",
        "select",
        "textarea",
        "input",
        "img",
        "svg",
        "text",
        "math",
        "mtd",
        "time",
        "output",
        "meter",
    ]
)
_UNSEEN = frozenset(
    ["script", "style", "template", "noscript", "nav", "iframe", "rt", "rp", "title", "desc", "datalist", "annotation"]
)
_UNSEEN_ROLES = frozenset(("navigation", "search", "banner", "contentinfo", "doc-pagebreak"))
_NAVIGATION = frozenset(("navheader", "navfooter", "nav-panel"))  # DocBook's and Texinfo's.
_CONTENTS = frozenset(("toc", "contents", "shortcontents", "toctree-wrapper", "table-of-contents", "index-cp"))
_PERMALINK_SIGNS = frozenset(("¶", "#", "§", "🔗", "\uf0c1", "\u200b"))
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_BOXED = re.compile(
    r"display\s*:\s*(?!inline\s*(?:[;!]|$)|contents)\w|float\s*:\s*[lr]|position\s*:\s*abs", re.IGNORECASE
)
_SPREADS = re.compile(r"display\s*:\s*(?:inline-)?(?:flex|grid)", re.IGNORECASE)
_APART_CLASS = re.compile(r"\b(?:badge|btn|tag|chip|pill|label|sr-only|hidden|block)\b")
_RAISED = re.compile(r"vertical-align\s*:\s*(?:super|[1-9]\d%)|(?<![\w-])top\s*:\s*-0?\.\d+em", re.IGNORECASE)


class Renderer:
    def __init__(self, tree: LexborHTMLParser, is_own_link: re.Pattern[str], styles: str = "") -> None:
        """`is_own_link` matches the links that lead to a place in this same document. `styles` adds a style sheet."""
        self._own_link = is_own_link
        self._apart: set[int] = set()
        self._raised: set[int] = set()
        styles += " ".join(node.text() for node in tree.css("style"))
        sheets = re.sub(r"/\*.*?(?:\*/|\Z)", "", styles, flags=re.DOTALL)
        rules = (rule.split("{")[-2:] for rule in sheets.split("}") if "{" in rule)
        for selector, style in islice((r for r in rules if _BOXED.search(r[1]) or _RAISED.search(r[1])), STYLE_RULES):
            with suppress(SelectolaxError, ValueError):
                for node in tree.css(selector):
                    self._note_style(node, style)
        for node in tree.css("[style]"):
            self._note_style(node, node.attributes.get("style") or "")

    def walk(self, root: LexborNode) -> "Walk":
        return Walk(root, self)

    def text(self, root: LexborNode) -> str:
        parts = []
        for node, entering in self.walk(root):
            parts.append("\n" if node.tag in BLOCKS else self.inline(node, entering))
        return "".join(parts)

    def table(self, root: LexborNode) -> str:
        rows: list[list[str]] = []
        walk = self.walk(root)
        for node, entering in walk:
            if entering and node.tag in ("tr", "caption"):
                rows.append([])
            if entering and rows and node.tag in ("td", "th", "caption"):
                rows[-1].append(self.text(node))
                walk.skip()
        return table_text(rows)

    def inline(self, node: LexborNode, entering: bool) -> str:
        """What a node that is no block adds to the line, on entering it or on leaving it."""
        if node.is_text_node:
            return node.text_content or ""
        name, attributes = node.tag, node.attributes
        if name == "br":
            return "\n" * entering
        if name == "sup" or node.mem_id in self._raised or _is_note_mark(node) or _is_exponent(node):
            return superscripts.START if entering else superscripts.END
        if name == "input" and entering and attributes.get("type") in (None, "text", "submit", "button", "number"):
            return f" {attributes.get('value') or ''}"
        apart = name in _APART or node.mem_id in self._apart or _APART_CLASS.search(attributes.get("class") or "")
        return " " if apart or (entering and _follows_its_like(node)) else ""

    def is_unseen(self, node: LexborNode) -> bool:
        """A closed tab counts as seen: a click shows it."""
        attributes = node.attributes
        role, classes = attributes.get("role"), (attributes.get("class") or "").split()
        if node.tag in _UNSEEN or role in _UNSEEN_ROLES or not _NAVIGATION.isdisjoint(classes):
            return True
        if attributes.get("hidden", "until-found") != "until-found" or _HIDDEN.search(attributes.get("style") or ""):
            return role != "tabpanel" and not any("tab" in name.split("-") for name in classes)
        if node.tag == "a":
            return "#" in (attributes.get("href") or "") and node.text(strip=True) in _PERMALINK_SIGNS
        if classes == ["header"] and node.css_first("a[accesskey][rel]") and not node.css_first("h1, h2, h3"):
            return True  # An older Texinfo's navigation.
        return (
            role == "doc-toc" or attributes.get("id") == "toc" or not _CONTENTS.isdisjoint(classes)
        ) and self._only_points(node)

    def _only_points(self, node: LexborNode) -> bool:
        """Whether a list is all links to this document's own sections, which it would outrank."""
        links = node.css("a[href]")
        own = all(self._own_link.match(link.attributes.get("href") or "") for link in links)
        return own and sum(len(link.text(strip=True)) for link in links) > 0.7 * len(node.text(strip=True))

    def _note_style(self, node: LexborNode, style: str) -> None:
        if _RAISED.search(style):
            self._raised.add(node.mem_id)
        elif _BOXED.search(style):
            self._apart.add(node.mem_id)
            self._apart.update(child.mem_id for child in node.iter() if _SPREADS.search(style))


class Walk:
    """The visible nodes under a root, each on entering and on leaving. No recursion, so any depth will do."""

    def __init__(self, root: LexborNode, renderer: Renderer) -> None:
        self._stack = [(root, True)]
        self._renderer = renderer
        self._entered = 0

    def __iter__(self) -> Iterator[tuple[LexborNode, bool]]:
        while self._stack:
            node, entering = self._stack.pop()
            if entering and node.is_element_node:
                if self._renderer.is_unseen(node):
                    continue
                self._entered = len(self._stack)
                self._stack.append((node, False))
                self._stack += [(child, True) for child in node.iter(include_text=True)][::-1]
            if node.is_element_node or node.is_text_node:
                yield node, entering

    def skip(self) -> None:
        """Leave out the rest of the element that was just entered."""
        del self._stack[self._entered :]


def _is_note_mark(node: LexborNode) -> bool:
    """Sphinx raises or brackets these by a style sheet."""
    attributes = node.attributes
    return "footnote-reference" in (attributes.get("class") or "") or attributes.get("role") == "doc-noteref"


def _is_exponent(node: LexborNode) -> bool:
    parent = node.parent
    return parent is not None and parent.tag == "msup" and node.mem_id == [*parent.iter()][-1].mem_id


def _follows_its_like(node: LexborNode) -> bool:
    """Links in a row are separate, and so are spans where a new word starts: a style sheet sets them apart."""
    before = node.prev
    if before is None or before.tag != node.tag or node.tag not in ("a", "span"):
        return False
    last, first = before.text()[-1:], node.text()[:1]
    if node.tag == "a":
        return last.isalnum() and first.isalnum() and before.attributes.get("href") != node.attributes.get("href")
    return last.islower() and first.isupper()
