"""EPUB: a book's chapters in reading order, each read as HTML."""

from collections.abc import Iterator

from whyrank.errors import InputError
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.html import add_html, from_xhtml
from whyrank.sources.formats.outline import Composer
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.packages import Element, Package, opened, resolve


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    with opened(file.path, "an EPUB book", options.nest) as book:
        index = next(book.xml("META-INF/container.xml").iter("{*}rootfile")).attrib["full-path"]
        root = book.xml(index)
        items = {item.get("id"): item for item in root.iter("{*}item")}
        chapters = [resolve(index, items[entry.get("idref")].attrib["href"]) for entry in root.iter("{*}itemref")]
        if "META-INF/encryption.xml" in book:  # Fonts alone may be listed there.
            locked = book.xml("META-INF/encryption.xml").iter("{*}CipherReference")
            if any(resolve("", entry.get("URI", "")) in chapters for entry in locked):
                raise InputError("is encrypted. Get a copy without its protection.", file=file.path)
        composer, titles = Composer(), _chapter_titles(book, index, list(items.values()))
        sheets = (
            resolve(index, item.get("href", "")) for item in items.values() if item.get("media-type") == "text/css"
        )
        styles = " ".join(book.content(sheet).decode("latin-1") for sheet in sheets if sheet in book)
        for chapter in chapters:
            if chapter not in book:
                omit(f"the chapter {chapter}, which is missing from the file.")
                continue
            page = from_xhtml(book.content(chapter)) or book.content(chapter).decode(errors="replace")
            add_html(composer, page, file.path, heading=titles.get(chapter, ""), book_styles=styles)
    title = root.findtext(".//{*}title", "").removeprefix("Unknown Title")  # LibreOffice's word for none.
    yield composer.document(file.name, title or composer.outline.first_heading, omit)


def _chapter_titles(book: Package, index: str, items: list[Element]) -> dict[str, str]:
    """From the table of contents, for chapters whose titles are not marked as headings."""
    titles: dict[str, str] = {}
    for item in items:
        is_contents = "nav" in item.get("properties", "").split() or item.get("media-type", "").endswith("ncx+xml")
        if is_contents and (part := resolve(index, item.get("href", ""))) in book:
            for entry in book.xml(part, lenient=True).iter("{*}a", "{*}navPoint"):
                link, label = entry.find("{*}content"), entry.find("{*}navLabel")
                target = entry.get("href", "") if link is None else link.get("src", "")
                titles.setdefault(resolve(part, target), "".join((entry if label is None else label).itertext()))
    return titles
