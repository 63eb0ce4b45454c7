"""The structure of a page: its sections, definitions, lists, tables and runs of links."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from whyrank.layout import Entry
from whyrank.sources.formats.html.visible import BLOCKS, Renderer
from whyrank.sources.formats.outline import LEAST_LINKS, Composer
from whyrank.sources.superscripts import spelt

HEADINGS = "h1, h2, h3, h4, h5, h6"
POINTER_CHARACTERS = 200  # A longer paragraph says something itself, whatever it links to.
ASIDE_CHARACTERS, ASIDES = 80, 4  # So many short lines in a row, such as an index's letters, end no run of links.

_LEVELS = {f"h{level}": level for level in range(1, 7)}
_TERM_LEVEL = 1000  # Definition terms lie below every heading.
_NOTE_LABEL = re.compile(r"\[?[\d*†‡]+\]?(?: ?\([\d, ]+\))?")
_ELSEWHERE = re.compile(r"\w+:|//")
_EXPLAINS = re.compile(r"(?: ?\([^()]*\))?(?: ?[:：]| [-–—]+ )")
_AFTER_TYPE = re.compile(r" [*&]*[^\W\d][\w.:]*(?:\(|$)")  # The name that a signature declares.
_MARKED = frozenset(("dl", "dt", "dd", "ul", "ol", "li", "details", "summary"))
_REACH = 6  # How many wrappers may lie around a heading.

_BOX_WORDS = "note|notes?box|tip|hint|caution|warning|important|danger|attention"
_BOX = re.compile(rf"(?:^|[\s_-])(?:{_BOX_WORDS}|admonition|callout|alert|infobox|sidebar)(?:$|\s)", re.IGNORECASE)
_BOX_TITLE = re.compile(rf"(?:{_BOX_WORDS})\W?", re.IGNORECASE)
_SECTION = re.compile(
    r"\b(?:(?:ref|simple|sub)*sect(?:ion|\d)?|chapter|appendix|refentry|refsynopsisdiv|preface|part)(?:$|\s)"
)
_TITLE_WRAPPER = re.compile(r"head(?:er|ing)|title|hero|refnamediv")


@dataclass
class _Term:
    start: int
    anchor: str = ""
    names: list[str] = field(default_factory=list)
    body: int = 0  # Once its definition has started.
    folds: bool = False  # It is the summary of a `details` element.


class Page:
    def __init__(self, composer: Composer, renderer: Renderer, *, anchors: bool = True) -> None:
        self._composer, self._outline, self._renderer, self._anchors = composer, composer.outline, renderer, anchors
        self._pending: list[str] = []
        self._links: list[
            tuple[str, bool]
        ] = []  # In the pending text: each one's own, and whether it stays on the page.
        self._ends: dict[int, int] = {}  # The level that closes at the end of each element that a heading opened.
        self._sections: dict[int, int] = {}  # The levels of the open elements that are marked as sections.
        self._open: list[tuple[str, int]] = []  # The marked elements, and where each starts.
        self._terms: list[_Term | None] = []  # For each open element that may have one.
        self._naming: _Term | None = None  # While its name is being read.
        self._definition_lists = self._lists = 0  # How many are open.
        self._runs = _LinkRuns(composer)

    def read(self, root: LexborNode | None) -> None:
        if root is None:
            return
        pending, inline = self._pending, self._renderer.inline
        for node, text_or_tag, entering in self._renderer.walk(root, self._read_whole):
            if node is None:
                if pending or not text_or_tag.isspace():
                    pending.append(text_or_tag.replace("\n", " "))
            elif text_or_tag not in BLOCKS:
                pending.append(inline(node, bool(entering)))
                if entering and text_or_tag == "a":
                    self._note_link(node)
            elif not entering:
                self._leave(node, text_or_tag)
            elif text_or_tag in _MARKED:
                self._enter(node, text_or_tag)
        self._end_paragraph()
        self._runs.end()

    def _read_whole(self, node: LexborNode, tag: str) -> bool:
        """Add a block that is read in one piece. False for any other."""
        if self._pending:
            self._end_paragraph()
        if tag == "p" and (text := self._renderer.plain_text(node)) is not None:
            self._add(" ".join(text.split()))
        elif tag in _LEVELS:
            # Texinfo gives its two lowest levels one tag.
            self._add_heading(node, _LEVELS[tag] + (node.attributes.get("class") == "subsubsection"))
        elif tag == "dt":
            return self._add_anchored_term(node)
        elif tag == "pre":
            self._runs.end()
            self._composer.add(self._renderer.text(node).strip("\n").rstrip(), block=True)
        elif tag == "table" and all(examine(heading).is_box for heading in node.css(HEADINGS)):
            self._add_table(node)  # A table with headings lays out the page.
        else:
            return False
        return True

    def _enter(self, node: LexborNode, tag: str) -> None:
        offset = self._composer.offset
        self._open.append((tag, offset))
        if tag == "dl":
            self._definition_lists += 1
            self._close(_TERM_LEVEL + self._definition_lists)
        self._lists += tag in ("ul", "ol")
        if tag in ("dl", "details", "li"):
            self._terms.append(_named_item(node, offset) if tag == "li" else None)
        elif tag in ("dt", "summary"):
            self._naming = term = self._start_term()
            term.folds = tag == "summary"
            marked = node if node.id else node.css_first("[id], a[name]")
            term.anchor = term.anchor or (marked and (marked.id or marked.attributes.get("name"))) or ""
        elif tag == "dd" and self._terms and (defined := self._terms[-1]):
            defined.body = defined.body or offset

    def _leave(self, node: LexborNode, tag: str) -> None:
        if self._pending:
            self._end_paragraph()
        if tag in _MARKED:
            start, end = self._open.pop()[1], self._composer.offset - 2
            self._lists -= tag in ("ul", "ol")
            if tag in ("ul", "ol") and not self._lists and start < end:
                self._outline.lists.append((start, end))
            elif tag in ("dl", "details", "li"):
                self._end_term(self._terms.pop())
            elif self._naming and tag in ("dt", "summary"):
                self._naming.body, self._naming = (end + 2) * (tag == "summary"), None
            if tag == "dl":
                self._close(_TERM_LEVEL + self._definition_lists)
                self._definition_lists -= 1
        if self._ends or self._sections:
            self._sections.pop(node.mem_id, None)
            if node.mem_id in self._ends:
                self._close(self._ends.pop(node.mem_id))

    def _add_heading(self, node: LexborNode, level: int) -> None:
        text, heading = " ".join(self._renderer.text(node).split()), examine(node)
        if not text or (heading.is_box and self._outline.level):
            self._composer.add(text)
            return
        for place, term in enumerate(self._terms):
            if term and term.folds:  # What can be folded away is no definition if it has sections of its own.
                self._terms[place], self._naming = None, None if self._naming is term else self._naming
        if heading.holder is not None:
            if heading.is_section:  # A section within a section lies below it, whatever their headings' levels.
                level = max(level, *(outer + 1 for outer in self._sections.values()), 1)
                self._sections[heading.holder.mem_id] = level
            if level > 1 and (heading.is_section or 0 < self._outline.level < level):
                self._ends[heading.holder.mem_id] = level
        self._composer.add_heading(text, level, heading.anchor * self._anchors)

    def _add_table(self, node: LexborNode) -> None:
        self._runs.end()
        start = self._composer.offset
        self._composer.add_table(*self._renderer.table(node))
        for link in node.css("a[href]"):
            self._note_link(link)
        end = self._composer.offset - 2
        if len(self._links) >= LEAST_LINKS and start < end and _is_mostly_links(end - start, self._links):
            self._outline.links.append((start, end))
        self._links.clear()

    def _add_anchored_term(self, node: LexborNode) -> bool:
        """A term with an id opens a section, unless it is the number of a footnote."""
        text = " ".join(self._renderer.text(node).split()) if node.id else ""
        level = _TERM_LEVEL + self._definition_lists
        if not node.id or _NOTE_LABEL.fullmatch(text):
            before = node.prev
            while before is not None and not before.is_element_node:
                before = before.prev
            if before is None or before.tag != "dt":
                self._close(level)
            return False
        name = spelt(text.partition("(")[0] or text)  # A signature's parameters would swamp a citation.
        term = self._start_term()
        term.anchor = term.anchor or node.id
        term.names.append(name.strip())
        self._outline.open(self._composer.offset, level, name, node.id * self._anchors)
        for link in node.css("a[href]") if self._renderer.plain_text(node) is None else ():
            self._note_link(link)
        self._add(text, is_term=True)
        return True

    def _start_term(self) -> _Term:
        """Terms in a row share one definition."""
        term = self._terms[-1] if self._terms else None
        if term is None or term.body:
            self._end_term(term)
            term = _Term(self._composer.offset)
            self._terms[-1:] = [term] if self._terms else []
        return term

    def _end_term(self, term: _Term | None) -> None:
        end = self._composer.offset - 2
        if term and 0 < term.body < end and (name := ", ".join(term.names)) and not _NOTE_LABEL.fullmatch(name):
            self._outline.entries.append(Entry(term.start, term.body, end, name, -1, term.anchor * self._anchors, True))

    def _close(self, level: int) -> None:
        if self._outline.level >= level:
            self._outline.close(level)
            self._outline.resume(self._composer.offset)

    def _note_link(self, node: LexborNode) -> None:
        target = node.attributes.get("href")
        if target and not _ELSEWHERE.match(target) and (text := " ".join(node.text().split())):
            self._links.append((text, target[0] == "#"))

    def _end_paragraph(self) -> None:
        lines = [" ".join(line.split()) for line in "".join(self._pending).split("\n")]
        self._pending.clear()
        self._add("\n".join(lines).strip(), is_term=self._naming is not None)

    def _add(self, text: str, *, is_term: bool = False) -> None:
        if text:
            start, within = self._composer.offset, "dt" if is_term else self._open[-1][0] if self._open else ""
            self._composer.add(text)
            if self._naming:
                self._naming.names += (spelt(line).rstrip(",") for line in text.split("\n") if line)
            if self._links or self._runs.count:
                self._runs.note(start, text, self._links, within)
        self._links.clear()


def _named_item(item: LexborNode, start: int) -> _Term | None:
    """A list's item that opens with a name in code or bold type, and goes on to explain it."""
    node = item.first_child
    while node is not None and (node.tag == "p" or (node.is_text_node and not (node.text_content or "").strip())):
        node = node.first_child if node.tag == "p" else node.next
    if node is None or node.tag not in ("code", "tt", "kbd", "strong", "b", "dfn"):
        return None
    name, after = " ".join(node.text().split()), node.next
    rest = re.sub(r"\s+", " ", (after.text_content or "")[:POINTER_CHARACTERS]) if after is not None else ""
    if 0 < len(name) <= ASIDE_CHARACTERS and (name.endswith(":") or _EXPLAINS.match(rest)):
        return _Term(start, item.id or "", [name.rstrip(":")], start + len(name))
    return None


class _LinkRuns:
    """Finds contents and indexes: runs of short lines that point to other pages."""

    def __init__(self, composer: Composer) -> None:
        self._composer = composer
        self.count = self._start = self._end = self._asides = 0

    def note(self, start: int, text: str, links: list[tuple[str, bool]], within: str) -> None:
        if links and _points(text, links, within):
            self._start = self._start if self.count else start
            self.count, self._end, self._asides = self.count + 1, self._composer.offset - 2, 0
        elif within == "dd" and start == self._end + 2 and len(text) <= POINTER_CHARACTERS:  # Says what the page is.
            self._end = self._composer.offset - 2
        elif len(text) <= ASIDE_CHARACTERS and self._asides < ASIDES:
            self._asides += 1
        else:
            self.end()

    def end(self) -> None:
        if self.count >= LEAST_LINKS:
            self._composer.outline.links.append((self._start, self._end))
        self.count = 0


def _is_mostly_links(characters: int, links: list[tuple[str, bool]]) -> bool:
    return 3 * sum(len(own) for own, _ in links) > 2 * characters


def _points(text: str, links: list[tuple[str, bool]], within: str) -> bool:
    """A term may link to itself, and a signature to its types. Neither points elsewhere."""
    if within == "dt" and all(stays for _, stays in links):
        return False
    if within != "dt" and _is_mostly_links(len(text), links):
        return True
    is_listed = within in ("dt", "li") and len(text) <= POINTER_CHARACTERS and text.startswith(links[0][0])
    if is_listed and within == "dt" and _AFTER_TYPE.match(text, len(links[0][0])):
        return False
    return is_listed or (within in ("dt", "li") and text.endswith(f", {links[-1][0]}"))


# What a heading heads: the element at whose end its section ends, and the anchor that opens the page there.


class Heading(NamedTuple):
    anchor: str
    holder: LexborNode | None  # The element that it opens, if any.
    is_section: bool  # The markup says that the holder is a section.
    is_box: bool  # It only labels a note or a warning within the section around it.


def examine(heading: LexborNode) -> Heading:
    nearby = [heading, heading.css_first("a[id], a[name], span[id]")]
    marks: list[LexborNode] = []  # Empty links just before it.
    holder, node = None, heading
    for parent in islice(_ancestors(heading), _REACH):
        before = node.prev
        while before is not None and not before.text(strip=True):
            marks += [before] if before.tag in ("a", "span") else []
            before = before.prev
        if parent.tag in ("body", "html"):
            break
        first = parent.css_first(HEADINGS) if before is None or _is_section(parent) else None
        if first is None or first.mem_id != heading.mem_id:
            break
        nearby.append(parent)
        in_summary = parent.parent is not None and parent.parent.tag == "summary"
        if not in_summary and (_is_section(parent) or not _only_wraps(parent, node)):
            holder = parent
            break
        node = parent
    is_section = holder is not None and _is_section(holder)
    # A wrapper around the whole page is further off than a link that was put there for this heading.
    nearby = [*nearby, *marks] if is_section else [*nearby[:2], *marks, *nearby[2:]]
    names = (node.attributes.get("id") or node.attributes.get("name") for node in nearby if node is not None)
    return Heading(next(filter(None, names), ""), holder, is_section, _is_box(heading, holder))


def _ancestors(node: LexborNode) -> Iterator[LexborNode]:
    while (parent := node.parent) is not None:
        yield (node := parent)


def _is_section(node: LexborNode) -> bool:
    return node.tag in ("section", "article") or bool(_SECTION.search(node.attributes.get("class") or ""))


def _only_wraps(parent: LexborNode, child: LexborNode) -> bool:
    if parent.tag in ("header", "hgroup", "summary") or _TITLE_WRAPPER.search(parent.attributes.get("class") or ""):
        return True
    after = child.next
    while after is not None:
        if (text := after.text(strip=True)) and (after.tag in BLOCKS or len(text) > 20):
            return False
        after = after.next
    return True


def _is_box(heading: LexborNode, holder: LexborNode | None) -> bool:
    if holder is None or heading.tag == "h1":
        return False
    if holder.tag == "aside" or holder.attributes.get("role") in ("note", "alert"):
        return True
    titled = not _is_section(holder) and _BOX_TITLE.fullmatch(heading.text(strip=True))
    return bool(titled or _BOX.search(holder.attributes.get("class") or "")) and len(holder.css(HEADINGS)) == 1
