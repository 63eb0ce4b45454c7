"""Plain text. It has no headings, so its title can only come from front matter."""

from pathlib import Path

from whyrank.model import Document
from whyrank.sources.formats import rst
from whyrank.sources.formats.verbatim import read_marked_up


def read(path: Path, name: str, encoding: str) -> Document:
    if path.name.lower().removesuffix(".gz").endswith(".rst.txt"):  # How Sphinx publishes its sources.
        return rst.read(path, name, encoding)
    return read_marked_up(path, name, encoding)
