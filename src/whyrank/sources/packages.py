"""Zip files of XML parts, as Word, PowerPoint, Excel, OpenDocument and EPUB files are.

Names are matched without their namespaces, so Strict Open XML reads like the usual kind. A part is opened only when
it is asked for, so a broken link to a picture costs nothing.
"""

import io
import lzma
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote

from lxml import etree

from whyrank import limits
from whyrank.errors import InputError
from whyrank.sources.files import read_bytes
from whyrank.sources.options import Nest

Element = etree._Element  # lxml's only name for it.

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, RuntimeError)
_BLOCK_BYTES = 1 << 16


class Link(NamedTuple):
    kind: str  # The last word of its type, such as "header".
    part: str


class Package:
    """Each reading of a part counts against the limits, since a file may link to one part any number of times."""

    def __init__(self, content: bytes, nest: Nest) -> None:
        self._zip, self._nest = zipfile.ZipFile(io.BytesIO(content)), nest
        self._members = {_key(member.filename): member for member in self._zip.infolist()}
        self._nodes = 0
        if (declared := sum(member.file_size for member in self._zip.infolist())) > limits.UNPACKED_BYTES:
            nest.reserve(declared)

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._members

    def content(self, part: str) -> bytes:
        with self._stream(part) as stream:
            return stream.read(self._members[_key(part)].file_size)

    def xml(self, part: str, *, lenient: bool = False, kept: bool = True) -> Element:
        """A tree that is not `kept` counts alone against the limit on nodes."""
        if self._members[_key(part)].file_size > limits.XML_BYTES:
            raise InputError(
                f"has a part that unpacks to more than the limit of {limits.XML_BYTES >> 20} MB. Split it."
            )
        content = self.content(part)
        _check_nodes(nodes := self._nodes + _count_nodes(content))
        self._nodes = nodes if kept else self._nodes
        return parse_xml(content, lenient=lenient)

    def elements(self, part: str, *names: str) -> Iterator[Element]:
        """Each as it ends, in a part of any length. It is forgotten once it has been given, with all before it."""
        tags = ["{*}" + name for name in names]
        parser = etree.XMLPullParser(tag=tags, resolve_entities=False, remove_comments=True, remove_pis=True)
        nodes = size = 0
        with self._stream(part) as stream:
            while block := stream.read(_BLOCK_BYTES):
                nodes, size = nodes + _count_nodes(block), size + len(block)
                _check_nodes(max(self._nodes + nodes, size // 40))
                parser.feed(block)
                for _, element in parser.read_events():
                    yield element
                    element.clear()
                    while element.getprevious() is not None:
                        del element.getparent()[0]  # type: ignore[union-attr]
                    nodes = size = 0
        parser.close()

    def _stream(self, part: str) -> IO[bytes]:
        self._nest.reserve(self._members[_key(part)].file_size)
        return self._zip.open(self._members[_key(part)])

    def links(self, part: str = "") -> dict[str, Link]:
        """A part's links to other parts that exist, by their ids."""
        folder, name = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{name}.rels")
        links = {
            entry.get("Id", ""): Link(entry.get("Type", "").rpartition("/")[2], resolve(part, entry.get("Target", "")))
            for entry in (self.xml(listing, lenient=True, kept=False) if listing in self else ())
            if entry.get("TargetMode") != "External"
        }
        return {key: link for key, link in links.items() if link.part in self}

    def linked(self, part: str, *kinds: str) -> list[str]:
        return [link.part for link in self.links(part).values() if link.kind in kinds]

    def title(self) -> str:
        """The title field of an Open XML file."""
        return "".join(self.xml(part).findtext("{*}title", "") for part in self.linked("", "core-properties")).strip()


def _count_nodes(content: bytes) -> int:
    return content.count(b"<") - content.count(b"</") + content.count(b"=")


def _check_nodes(nodes: int) -> None:
    if nodes > limits.XML_NODES:
        raise InputError(f"has more than the limit of {limits.XML_NODES:,} elements and attributes. Split it.")


@contextmanager
def opened(path: Path, kind: str, nest: Nest | None = None) -> Iterator[Package]:
    """Whatever is missing or malformed, here or within the block, is reported as damage."""
    content = read_bytes(path)
    if content.startswith(b"\xd0\xcf\x11\xe0") and "EncryptedPackage".encode("utf-16-le") in content:
        raise InputError("is encrypted. Save a copy without its password.", file=path)
    try:
        package = Package(content, nest or Nest(path))
        if "META-INF/manifest.xml" in package and b"encryption-data" in package.content("META-INF/manifest.xml"):
            raise InputError("is encrypted. Save a copy without its password.")
        yield package
    except InputError as error:
        raise type(error)(error.problem, file=path, line=error.line) from error
    except (*ZIP_ERRORS, etree.LxmlError, LookupError, StopIteration) as error:
        check_memory(error)
        if re.search("(?i)limit exceeded|excessive depth|huge|recursion", str(error)):
            raise InputError(
                "is nested too deeply, or has a run of text of over 10 MB. Split it.", file=path
            ) from error
        raise InputError(f"is damaged, or not {kind}. Open it and save it again.", file=path) from error


def check_memory(error: Exception) -> None:
    """libxml2 and zlib report a lack of memory as they report damage."""
    is_xml = isinstance(error, etree.XMLSyntaxError) and error.code == etree.ErrorTypes.ERR_NO_MEMORY
    if is_xml or (isinstance(error, zlib.error) and str(error).startswith("Error -4")):
        raise MemoryError from error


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
    for key, value in element.items():
        if key.endswith(ending):
            return value
    return element.get(name, default)


def _key(name: str) -> str:
    return unquote(name).replace("\\", "/").lstrip("/").lower()
