"""The text of HTML elements as a browser shows it: nothing hidden, and nothing joined that stands apart."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice

from selectolax.lexbor import LexborHTMLParser, LexborNode, SelectolaxError

from whyrank.sources import superscripts
from whyrank.sources.tables.grid import Cell

_BLOCK_TAGS = (
    "address article aside blockquote body caption center dd details dialog div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li main menu ol p pre section summary table td th tr ul"
)
BLOCKS = frozenset(_BLOCK_TAGS.split())
MOST_SPAN = 1000  # Of the columns that a cell spans, as in browsers.
STYLE_RULES = 200  # Of a page's own style sheets, so many are looked at.

_APART_TAGS = "button label option select textarea input img svg text math mtd time output meter"
_UNSEEN_TAGS = "script style template noscript nav iframe rt rp title desc datalist annotation"
_APART, _UNSEEN = frozenset(_APART_TAGS.split()), frozenset(_UNSEEN_TAGS.split())
_NOTABLE = BLOCKS | _APART | _UNSEEN | {"br", "sup", "msup"}
_IN_ROWS = ("a", "span")
_HIDING_ATTRIBUTES = frozenset(("role", "hidden", "style"))
_UNSEEN_ROLES = frozenset(("navigation", "search", "banner", "contentinfo", "doc-pagebreak"))
_NAVIGATION = frozenset(("navheader", "navfooter", "docnav", "nav-panel", "navbar", "breadcrumb", "breadcrumbs"))
_CONTENTS = frozenset(("toc", "contents", "shortcontents", "toctree-wrapper", "table-of-contents", "index-cp"))
_PERMALINK_SIGNS = frozenset(("¶", "#", "§", "🔗", "\uf0c1", "\u200b", "[source]"))
_TO_SOURCE = frozenset(("src", "srclink"))  # The classes of rustdoc's link beside each signature.
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_BOXED = re.compile(
    r"display\s*:\s*(?!inline\s*(?:[;!]|$)|contents)\w|float\s*:\s*[lr]|position\s*:\s*abs", re.IGNORECASE
)
_SPREADS = re.compile(r"display\s*:\s*(?:inline-)?(?:flex|grid)", re.IGNORECASE)
_APART_CLASS = re.compile(r"\b(?:badge|btn|tag|chip|pill|label|sr-only|hidden|block)\b")
_RAISED = re.compile(r"vertical-align\s*:\s*(?:super|[1-9]\d%)|(?<![\w-])top\s*:\s*-0?\.\d+em", re.IGNORECASE)


# A piece of text; or an element, on entering it or on leaving it.
Event = tuple[None, str, None] | tuple[LexborNode, str, bool]


class Renderer:
    def __init__(self, tree: LexborHTMLParser, is_own_link: Callable[[str], object], styles: str = "") -> None:
        """`is_own_link` knows the links that lead to a place in this same document. `styles` adds a style sheet."""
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
        self._unseen: set[int] = set()
        self._notable: set[int] = set()  # Elements that do more than hold text.
        self._mixed: set[int] = set()  # Those around them. The text of any other is taken in one call.
        self._survey(tree)

    def _survey(self, tree: LexborHTMLParser) -> None:
        """This sees every element of a page, so it leaves the ordinary ones as early as it can."""
        notable, mixed = self._notable, self._mixed
        styled = bool(self._apart or self._raised)
        for node in tree.root.traverse() if tree.root else ():
            tag, attributes = node.tag, node.attributes
            if tag in _UNSEEN or (attributes and _may_matter(attributes.get("class"), *attributes)):
                if "style" in attributes:
                    self._note_style(node, attributes["style"] or "")
                    styled = bool(self._apart or self._raised)
                self._note_unseen(node)
            elif tag == "a" and "href" in attributes:
                if "#" in (attributes["href"] or ""):
                    self._note_unseen(node)
            elif tag in _NOTABLE:
                if attributes.get("id") == "toc":
                    self._note_unseen(node)
            elif not (styled and self._is_styled(node)) and not (tag in _IN_ROWS and _follows_its_like(node, tag)):
                continue
            notable.add(node.mem_id)
            if tag == "msup":
                mixed.add(node.mem_id)
                notable.update(child.mem_id for child in node.iter())
            parent = node.parent
            while parent is not None and (key := parent.mem_id) not in mixed:
                mixed.add(key)
                parent = parent.parent

    def hide(self, node: LexborNode) -> None:
        """For a block."""
        self._unseen.add(node.mem_id)

    def _note_unseen(self, node: LexborNode) -> None:
        if self._is_unseen(node):
            self._unseen.add(node.mem_id)

    def _is_styled(self, node: LexborNode) -> bool:
        return node.mem_id in self._apart or node.mem_id in self._raised

    def walk(
        self, root: LexborNode, whole: Callable[[LexborNode, str], bool] = lambda node, tag: False
    ) -> Iterator[Event]:
        """What is visible under a root, at any depth. A block for which `whole` is true has been read by that."""
        notable, mixed, unseen = self._notable, self._mixed, self._unseen
        stack: list[tuple[Iterator[LexborNode], LexborNode | None, str]] = [(iter([root]), None, "")]
        while stack:
            for node in stack[-1][0]:
                key = node.mem_id
                if key not in notable and key not in mixed:
                    if text := node.text() if node.is_element_node else node.text_content:
                        yield None, text, None
                elif key not in unseen:
                    tag = node.tag or ""
                    if tag in BLOCKS and whole(node, tag):
                        continue
                    yield node, tag, True
                    if key in mixed:
                        stack.append((node.iter(include_text=True), node, tag))
                        break
                    yield None, node.text(), None
                    yield node, tag, False
            else:
                _, parent, tag = stack.pop()
                if parent is not None:
                    yield parent, tag, False

    def plain_text(self, node: LexborNode) -> str | None:
        """None unless it is all that there is to the element."""
        return None if node.mem_id in self._mixed or node.mem_id in self._unseen else node.text()

    def text(self, root: LexborNode) -> str:
        if root.tag in BLOCKS and (text := self.plain_text(root)) is not None:
            return text
        events = self.walk(root)
        return "".join(
            [
                it if node is None else "\n" if it in BLOCKS else self.inline(node, bool(entering))
                for node, it, entering in events
            ]
        )

    def table(self, root: LexborNode) -> tuple[list[list[str]], str]:
        """Its rows, and its caption."""
        rows: list[list[str]] = []
        captions = []
        for part in root.iter():
            if part.tag == "caption":
                captions.append(self.text(part))
            elif part.mem_id not in self._unseen:
                group = [row for row in part.iter() if row.tag == "tr" and row.mem_id not in self._unseen]
                for number, row in enumerate(group):
                    cells = (
                        cell for cell in row.iter() if cell.tag in ("td", "th") and cell.mem_id not in self._unseen
                    )
                    rows.append([self._cell(cell, len(group) - number, part.tag == "thead") for cell in cells])
        return rows, " ".join(captions)

    def _cell(self, node: LexborNode, rows_left: int, in_head: bool) -> str:
        """A cell spans no row beyond its group, and all of those if its `rowspan` is 0."""
        text, attributes = " ".join(self.text(node).split()), node.attributes
        is_header = in_head or node.tag == "th"
        if not (is_header or "rowspan" in attributes or "colspan" in attributes):
            return text
        down, across = (_whole_number(attributes.get(name)) for name in ("rowspan", "colspan"))
        return Cell(text, down=min(down or rows_left, rows_left), across=min(across, MOST_SPAN), is_header=is_header)

    def inline(self, node: LexborNode, entering: bool) -> str:
        """What an element that is no block adds to the line, on entering it or on leaving it."""
        name, attributes = node.tag, node.attributes
        if name == "br":
            return "\n" * entering
        if name == "sup" or node.mem_id in self._raised or _is_note_mark(node) or _is_exponent(node):
            return superscripts.START if entering else superscripts.END
        if name == "input" and entering and attributes.get("type") in (None, "text", "submit", "button", "number"):
            return f" {attributes.get('value') or ''}"
        apart = name in _APART or node.mem_id in self._apart or _APART_CLASS.search(attributes.get("class") or "")
        return " " if apart or (entering and name in _IN_ROWS and _follows_its_like(node, name)) else ""

    def _is_unseen(self, node: LexborNode) -> bool:
        """A closed tab counts as seen: a click shows it."""
        attributes = node.attributes
        role, classes = attributes.get("role"), (attributes.get("class") or "").split()
        if node.tag in _UNSEEN or role in _UNSEEN_ROLES or not _NAVIGATION.isdisjoint(classes):
            return True
        if attributes.get("hidden", "until-found") != "until-found" or _HIDDEN.search(attributes.get("style") or ""):
            return role != "tabpanel" and not any("tab" in name.split("-") for name in classes)
        if node.tag == "a":
            is_sign = not _TO_SOURCE.isdisjoint(classes) or node.text(strip=True) in _PERMALINK_SIGNS
            return is_sign and "#" in (attributes.get("href") or "")
        if classes == ["header"] and node.css_first("a[accesskey][rel]") and not node.css_first("h1, h2, h3"):
            return True  # An older Texinfo's navigation.
        return (
            role == "doc-toc" or attributes.get("id") == "toc" or not _CONTENTS.isdisjoint(classes)
        ) and self._only_points(node)

    def _only_points(self, node: LexborNode) -> bool:
        """Whether a list is all links to this document's own sections, which it would outrank."""
        links = node.css("a[href]")
        own = all(self._own_link(link.attributes.get("href") or "") for link in links)
        return own and sum(len(link.text(strip=True)) for link in links) > 0.7 * len(node.text(strip=True))

    def _note_style(self, node: LexborNode, style: str) -> None:
        if _RAISED.search(style):
            self._raised.add(node.mem_id)
        elif _BOXED.search(style):
            self._apart.add(node.mem_id)
            self._apart.update(child.mem_id for child in node.iter() if _SPREADS.search(style))


@lru_cache(maxsize=4096)
def _may_matter(classes: str | None, *attributes: str) -> bool:
    """Whether an element's classes, or attributes of these names, may hide it, raise it or set it apart."""
    classes, marks = classes or "", _NAVIGATION | _CONTENTS | {"header"}
    if not (_HIDING_ATTRIBUTES.isdisjoint(attributes) and marks.isdisjoint(classes.split())):
        return True
    return "footnote-reference" in classes or bool(_APART_CLASS.search(classes))


def _whole_number(attribute: str | None) -> int:
    digits = re.match(r"\s*\+?([0-9]{1,9})", attribute or "")
    return int(digits[1]) if digits else 1


def _is_note_mark(node: LexborNode) -> bool:
    """Sphinx raises or brackets these by a style sheet."""
    attributes = node.attributes
    return "footnote-reference" in (attributes.get("class") or "") or attributes.get("role") == "doc-noteref"


def _is_exponent(node: LexborNode) -> bool:
    parent = node.parent
    return parent is not None and parent.tag == "msup" and node.mem_id == [*parent.iter()][-1].mem_id


def _follows_its_like(node: LexborNode, tag: str | None) -> bool:
    """Links in a row are separate, and so are spans where a new word starts: a style sheet sets them apart."""
    before = node.prev
    if before is None or before.tag != tag:
        return False
    last, first = before.text()[-1:], node.text()[:1]
    if tag == "a":
        return last.isalnum() and first.isalnum() and before.attributes.get("href") != node.attributes.get("href")
    return last.islower() and first.isupper()
