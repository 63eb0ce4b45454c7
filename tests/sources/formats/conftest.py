import pytest

from whyrank.sources.listing import SourceFile
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_file
from whyrank.text.citation import cite


@pytest.fixture
def read(tmp_path):
    """Save a file and read it as its suffix says."""

    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (document,) = read_file(SourceFile(tmp_path / name, name, True), ReadOptions())
        return document

    return read


@pytest.fixture
def place():
    """The citation of a quote."""
    return lambda document, quote: cite(document, start := document.text.index(quote), start + len(quote))
