"""Source code in any language. Each top-level definition is a block, to be kept whole where it fits."""

from collections.abc import Iterator
from itertools import pairwise

from whyrank.layout import Layout, Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats.verbatim import Lines, read_source
from whyrank.sources.options import Omit, ReadOptions


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    text = read_source(file.path, options.encoding)
    lines = Lines(text)
    firsts = [number for number, pair in enumerate(pairwise(["", *lines.texts])) if _opens_definition(*pair)]
    blocks = tuple(lines.span(first, stop) for first, stop in pairwise([*firsts, len(lines.texts)]))
    yield Document(file.name, text, origin=Origin(file.name, layout=Layout(blocks=blocks, verbatim=True)))


def _opens_definition(previous: str, line: str) -> bool:
    """An unindented line after a blank one, unless it closes something."""
    return not previous.strip() and bool(line[:1].strip()) and line[0] not in ")]}" and line.strip() != "end"
