"""HTML: the text a reader sees, without scripts, styles, navigation and permalinks."""

import re
from collections.abc import Iterator
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser, LexborNode

from whyrank import limits
from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.formats.outline import Composer, table_text
from whyrank.sources.formats.verbatim import read_source
from whyrank.sources.listing import SourceFile
from whyrank.sources.options import Omit, ReadOptions

_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_TERM_LEVEL = 7  # Definition terms lie below every heading.
_BLOCK_TAGS = (
    "address article aside blockquote body caption center dd details div dl dt fieldset figcaption figure footer form "
    "h1 h2 h3 h4 h5 h6 header hr legend li main ol p pre section summary table td th tr ul"
)
_BLOCKS = frozenset(_BLOCK_TAGS.split())
_UNSEEN = frozenset(("script", "style", "template", "noscript", "nav", "svg", "iframe", "select", "rt", "rp"))
_UNSEEN_ROLES = frozenset(("navigation", "search", "banner", "contentinfo"))
_PERMALINK_SIGNS = frozenset(("¶", "#", "§", "🔗", "\uf0c1", "\u200b"))
_NESTING_TAG = re.compile(r"<(/?)(?:div|span|section|article|blockquote|ul|ol|dl|table|pre)[\s>]", re.IGNORECASE)


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    source = read_source(file.path, options.encoding)
    _check_nesting(source, file.path)
    tree = LexborHTMLParser(source)
    page = _Page()
    for root in _content(tree):
        page.read(root)
    text, layout = page.composer.finish()
    if not text.strip():
        omit("any pictures and scripts, and it has no text besides.")
    yield Document(
        file.name, text, _title(tree, page.composer.outline.first_heading), origin=Origin(file.name, layout=layout)
    )


def _check_nesting(source: str, path: Path) -> None:
    """The parser's time grows with the square of the depth, so that is estimated before it runs."""
    depth = 0
    for tag in _NESTING_TAG.finditer(source):
        depth = max(depth - 1, 0) if tag[1] else depth + 1
        if depth > limits.HTML_NESTING:
            line = source.count("\n", 0, tag.start()) + 1
            raise InputError(
                f"nests more than {limits.HTML_NESTING:,} elements deep. Close them.", file=path, line=line
            )


def _content(tree: LexborHTMLParser) -> list[LexborNode]:
    """The main content where the page marks just one, and otherwise the body."""
    mains = {node.mem_id: node for node in tree.css("main, [role=main]") if node.text(strip=True)}
    return list(mains.values()) if len(mains) == 1 else [tree.body] if tree.body else []


def _title(tree: LexborHTMLParser, heading: str) -> str:
    """The title element, unless that only adds the site's name to the first heading."""
    element = tree.css_first("head > title")
    title = " ".join(element.text().split()) if element else ""
    return heading if not title or (heading and title.startswith(heading)) else title


def _is_unseen(node: LexborNode) -> bool:
    attributes = node.attributes
    if node.tag in _UNSEEN or "hidden" in attributes or attributes.get("role") in _UNSEEN_ROLES:
        return True
    return node.tag == "a" and "#" in (attributes.get("href") or "") and node.text(strip=True) in _PERMALINK_SIGNS


class _Walk:
    """The visible nodes under a root, each on entering and on leaving. No recursion, so any depth will do."""

    def __init__(self, root: LexborNode) -> None:
        self._stack = [(root, True)]
        self._entered = 0

    def __iter__(self) -> Iterator[tuple[LexborNode, bool]]:
        while self._stack:
            node, entering = self._stack.pop()
            if entering and node.is_element_node:
                if _is_unseen(node):
                    continue
                self._entered = len(self._stack)
                self._stack.append((node, False))
                self._stack += [(child, True) for child in node.iter(include_text=True)][::-1]
            if node.is_element_node or node.is_text_node:
                yield node, entering

    def skip(self) -> None:
        """Leave out the rest of the element that was just entered."""
        del self._stack[self._entered :]


def _text(root: LexborNode) -> str:
    parts = []
    for node, entering in _Walk(root):
        if node.is_text_node:
            parts.append(node.text_content or "")
        elif entering if node.tag == "br" else node.tag in _BLOCKS:
            parts.append("\n")
    return "".join(parts)


def _table(root: LexborNode) -> str:
    rows: list[list[str]] = []
    walk = _Walk(root)
    for node, entering in walk:
        if entering and node.tag in ("tr", "caption"):
            rows.append([])
        if entering and rows and node.tag in ("td", "th", "caption"):
            rows[-1].append(_text(node))
            walk.skip()
    return table_text(rows)


def _anchor(heading: LexborNode) -> str:
    """The heading's own id, or that of a link in it, of the section it opens, or of an empty link before it."""
    nearby = [heading, heading.css_first("a[id], a[name], span[id]")]
    before = heading.prev
    while before is not None and not before.text(strip=True) and before.tag not in _BLOCKS:
        nearby += [before] if before.tag in ("a", "span") else []
        before = before.prev
    if before is None:
        nearby.insert(2, heading.parent)
    names = (node.attributes.get("id") or node.attributes.get("name") for node in nearby if node is not None)
    return next(filter(None, names), "")


class _Page:
    def __init__(self) -> None:
        self.composer = Composer()
        self._pending: list[str] = []
        self._lists = 0  # How many definition lists are open.
        self._termed: set[int] = set()  # The depths of those in which a term has opened a section.

    def read(self, root: LexborNode) -> None:
        walk = _Walk(root)
        for node, entering in walk:
            if node.is_text_node:
                self._pending.append((node.text_content or "").replace("\n", " "))
            elif node.tag == "br" and entering:
                self._pending.append("\n")
            elif node.tag in _BLOCKS:
                self._end_paragraph()
                if node.tag == "dl":
                    self._enter_list() if entering else self._leave_list()
                elif entering and self._read_whole(node):
                    walk.skip()
        self._end_paragraph()

    def _read_whole(self, node: LexborNode) -> bool:
        """Add an element that is read in one piece. False for any other."""
        if node.tag in _HEADINGS:
            self.composer.add_heading(_text(node), _HEADINGS[node.tag], _anchor(node))
        elif node.tag == "dt" and node.id:
            term = " ".join(_text(node).split())
            name = term.partition("(")[0] or term  # A signature's parameters would swamp a citation.
            self.composer.outline.open(self.composer.offset, _TERM_LEVEL + self._lists, name, node.id)
            self.composer.add(term)
            self._termed.add(self._lists)
        elif node.tag == "pre":
            self.composer.add(_text(node).strip("\n").rstrip(), block=True)
        elif node.tag == "table" and node.css_first("h1, h2, h3, h4, h5, h6") is None:  # Else it lays out the page.
            self.composer.add(_table(node), block=True)
        else:
            return False
        return True

    def _enter_list(self) -> None:
        self._lists += 1

    def _leave_list(self) -> None:
        if self._lists in self._termed:
            self._termed.remove(self._lists)
            self.composer.outline.close(_TERM_LEVEL + self._lists)
            self.composer.outline.resume(self.composer.offset)
        self._lists -= 1

    def _end_paragraph(self) -> None:
        lines = (" ".join(line.split()) for line in "".join(self._pending).split("\n"))
        self.composer.add("\n".join(lines).strip())
        self._pending.clear()
