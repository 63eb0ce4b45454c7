"""Plain text. It has no headings, so its title can only come from front matter."""

from collections.abc import Iterator

from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats import rst
from whyrank.sources.formats.verbatim import read_marked_up
from whyrank.sources.options import Omit, ReadOptions


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    if file.path.name.lower().removesuffix(".gz").endswith(".rst.txt"):  # How Sphinx publishes its sources.
        yield from rst.read(file, options, omit)
    else:
        yield read_marked_up(file.path, file.name, options.encoding)
