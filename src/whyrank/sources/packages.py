"""Zip files of XML parts, as Word, PowerPoint, Excel, OpenDocument and EPUB files are.

Names are matched without their namespaces, so Strict Open XML reads like the usual kind. A part is opened only when
it is asked for, so a broken link to a picture costs nothing.
"""

import io
import lzma
import posixpath
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote

from lxml import etree

from whyrank.errors import InputError
from whyrank.sources.files import check_unpacked_size, read_bytes

Element = etree._Element  # lxml's only name for it.

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, RuntimeError)


class Link(NamedTuple):
    kind: str  # The last word of its type, such as "header".
    part: str


class Package:
    def __init__(self, content: bytes) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content))
        self._names = {_key(name): name for name in self._zip.namelist()}

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._names

    def stream(self, part: str) -> IO[bytes]:
        return self._zip.open(self._names[_key(part)])

    def content(self, part: str) -> bytes:
        with self.stream(part) as stream:
            return stream.read(self._zip.getinfo(self._names[_key(part)]).file_size)

    def xml(self, part: str, *, lenient: bool = False) -> Element:
        return parse_xml(self.content(part), lenient=lenient)

    def links(self, part: str = "") -> dict[str, Link]:
        """A part's links to other parts that exist, by their ids."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {
            entry.get("Id", ""): Link(entry.get("Type", "").rpartition("/")[2], resolve(part, entry.get("Target", "")))
            for entry in (self.xml(listing, lenient=True) if listing in self else ())
            if entry.get("TargetMode") != "External"
        }
        return {key: link for key, link in links.items() if link.part in self}

    def linked(self, part: str, *kinds: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind in kinds]

    def title(self) -> str:
        """The title field of an Open XML file."""
        return "".join(self.xml(part).findtext("{*}title", "") for part in self.linked("", "core-properties")).strip()


@contextmanager
def opened(path: Path, kind: str) -> Iterator[Package]:
    """Whatever is missing or malformed, here or within the block, is reported as damage."""
    content = read_bytes(path)
    if content.startswith(b"\xd0\xcf\x11\xe0") and "EncryptedPackage".encode("utf-16-le") in content:
        raise InputError("is encrypted. Save a copy without its password.", file=path)
    check_unpacked_size(content, path)
    try:
        package = Package(content)
        if "META-INF/manifest.xml" in package and b"encryption-data" in package.content("META-INF/manifest.xml"):
            raise InputError("is encrypted. Save a copy without its password.", file=path)
        yield package
    except InputError:
        raise
    except (*ZIP_ERRORS, etree.LxmlError, LookupError, StopIteration) as error:
        raise InputError(f"is damaged, or not {kind}. Open it and save it again.", file=path) from error


def parse_xml(content: bytes, *, lenient: bool = False) -> Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, recover=lenient)
    root: Element | None = etree.fromstring(content, parser)
    if root is None:
        raise ValueError("there is no XML")
    return root


def resolve(part: str, target: str) -> str:
    """
    >>> resolve("ppt/slides/slide1.xml", "../notes/a%20b.xml#top")
    'ppt/notes/a b.xml'
    """
    path = posixpath.join(posixpath.dirname(part), unquote(target.partition("#")[0]).replace("\\", "/"))
    return posixpath.normpath(path).lstrip("/")


def tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def attribute(element: Element | None, name: str, default: str = "") -> str:
    """One that has a namespace is preferred, as r:id is to id."""
    if element is None:
        return default
    ending = "}" + name
    return next((value for key, value in element.items() if key.endswith(ending)), element.get(name, default))


def _key(name: str) -> str:
    return unquote(name).replace("\\", "/").lstrip("/").lower()
