"""HTML: the text that a reader sees, without scripts, styles, navigation and permalinks."""

import re
from collections.abc import Iterator
from pathlib import Path

from selectolax.lexbor import LexborHTMLParser, LexborNode

from whyrank import limits
from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources.files import SourceFile, read_bytes, suffix
from whyrank.sources.formats.html.structure import HEADINGS, POINTER_CHARACTERS, Page
from whyrank.sources.formats.html.visible import BLOCKS, Renderer
from whyrank.sources.formats.outline import Composer
from whyrank.sources.formats.verbatim import read_source
from whyrank.sources.options import Omit, ReadOptions

_NESTING_TAG = re.compile(r"<(/?)(?:div|span|section|article|blockquote|ul|ol|dl|table|pre)[\s>]", re.IGNORECASE)
_BANNER_LINKS = 0.8  # Of its letters. A notice with a link in it has fewer.
_DECLARATION = 'meta[charset], meta[content*="charset" i]'


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    tree, composer = _parse(file.path, options.encoding), Composer()
    own = ("#", f"{file.name.rpartition('/')[2]}#")
    renderer, content = Renderer(tree, lambda link: link.startswith(own)), _content(tree)
    for banner in _banners(content):
        renderer.hide(banner)
    Page(composer, renderer).read(content)
    title = _title(tree, composer.outline.first_heading)
    lines = "\n".join(_beside(content, renderer)).splitlines()
    composer.add_part("Beside the main text", (" ".join(line.split()) for line in lines))
    yield composer.document(file.name, title, omit)


def add_html(composer: Composer, source: str, path: Path, *, heading: str = "", book_styles: str | None = None) -> None:
    """Add a page that is part of a book or a message. `heading` serves if it has none of its own."""
    _check_size(source, path)
    tree = LexborHTMLParser(source)
    if heading and tree.css_first(HEADINGS) is None:
        composer.outline.open(composer.offset, 1, heading)
    renderer = Renderer(tree, re.compile("#" if book_styles is None else r"(?!\w+:)").match, book_styles or "")
    Page(composer, renderer, anchors=False).read(tree.body)


def from_xhtml(content: bytes) -> str | None:
    """Well-formed XHTML as HTML, in which <title/> would swallow the page. None if it is not well formed."""
    from lxml import etree

    from whyrank.sources.packages import parse_xml

    try:
        return etree.tostring(parse_xml(content), method="html", encoding="unicode").replace("</br>", "")
    except (etree.LxmlError, ValueError):
        return None


def _parse(path: Path, encoding: str) -> LexborHTMLParser:
    """The parser heeds a character set that the page declares. For any other page, --encoding holds."""
    content = read_bytes(path)
    if content.count(b"<") > limits.HTML_NESTING:
        _check_size(content.replace(b"\0", b"").decode("latin-1"), path)
    if suffix(path) == ".xhtml" and (converted := from_xhtml(content)):
        return LexborHTMLParser(converted)
    tree = LexborHTMLParser(content, encoding=True)
    declares = content.startswith((b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff")) or tree.css_first(_DECLARATION)
    if declares and "\ufffd" not in tree.raw_html.decode(errors="replace"):
        return tree
    return LexborHTMLParser(read_source(path, encoding))


def _check_size(source: str, path: Path) -> None:
    """The parser's time grows with the square of the depth, so that is estimated before it runs."""
    if source.count("<") - source.count("</") > limits.XML_NODES // 2:  # Each holds a text too.
        raise InputError(f"has more than the limit of {limits.XML_NODES // 2:,} elements. Split it.", file=path)
    depth = 0
    for tag in _NESTING_TAG.finditer(source):
        depth = max(depth - 1, 0) if tag[1] else depth + 1
        if depth > limits.HTML_NESTING:
            line = source.count("\n", 0, tag.start()) + 1
            raise InputError(
                f"nests more than {limits.HTML_NESTING:,} elements deep. Close them.", file=path, line=line
            )


def _content(tree: LexborHTMLParser) -> LexborNode | None:
    """The main content where the page marks just one, and otherwise the body."""
    mains = {node.mem_id: node for node in tree.css("main, [role=main]") if node.text(strip=True)}
    return next(iter(mains.values())) if len(mains) == 1 else tree.body


def _banners(content: LexborNode | None) -> Iterator[LexborNode]:
    """Short blocks of links above the first heading. Under the page's title, they would rank with its text."""
    node = content.css_first(HEADINGS) if content else None
    while node is not None and content is not None and node.mem_id != content.mem_id:
        before = node.prev
        while before is not None:
            if before.tag in BLOCKS and len(text := "".join(before.text().split())) <= POINTER_CHARACTERS:
                linked = "".join(link.text() for link in before.css("a[href]"))
                if len("".join(linked.split())) > _BANNER_LINKS * len(text):
                    yield before
            before = before.prev
        node = node.parent


def _beside(content: LexborNode | None, renderer: Renderer) -> Iterator[str]:
    """The text around the main content, such as a notice or a side bar, less the site's frame and lists of links."""
    while content is not None and content.tag not in ("body", "html") and (parent := content.parent) is not None:
        for node in parent.iter(include_text=True):
            if node.is_text_node:
                yield (node.text_content or "").replace("\n", " ")
            elif node.is_element_node and node.mem_id != content.mem_id and not _frames(node, renderer):
                yield renderer.text(node)
        content = parent


def _frames(node: LexborNode, renderer: Renderer) -> bool:
    if not {"header", "footer"}.isdisjoint([node.tag, node.id, *(node.attributes.get("class") or "").split()]):
        return True
    linked = sum(len(link.text(strip=True)) for link in node.css("a[href]"))
    return 2 * linked > len(" ".join(renderer.text(node).split()))


def _title(tree: LexborHTMLParser, heading: str) -> str:
    """The title element, unless that only adds the site's name to the first heading."""
    element = tree.css_first("head > title")
    title = " ".join(element.text().split()) if element else ""
    return heading if not title or (heading and title.startswith(heading)) else title
