"""What a heading heads: the element at whose end its section ends, and the anchor that opens the page there."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from whyrank.sources.formats.html.visible import BLOCKS

HEADINGS = "h1, h2, h3, h4, h5, h6"
_REACH = 6  # How many wrappers may lie around a heading.

_BOX_WORDS = "note|notes?box|tip|hint|caution|warning|important|danger|attention"
_BOX = re.compile(rf"(?:^|[\s_-])(?:{_BOX_WORDS}|admonition|callout|alert|infobox|sidebar)(?:$|\s)", re.IGNORECASE)
_BOX_TITLE = re.compile(rf"(?:{_BOX_WORDS})\W?", re.IGNORECASE)
_SECTION = re.compile(
    r"\b(?:(?:ref|simple|sub)*sect(?:ion|\d)?|chapter|appendix|refentry|refsynopsisdiv|preface|part)(?:$|\s)"
)
_TITLE_WRAPPER = re.compile(r"head(?:er|ing)|title|hero|refnamediv")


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
        if _is_section(parent) or not _only_wraps(parent, node):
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
