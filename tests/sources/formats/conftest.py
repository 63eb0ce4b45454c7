import pytest

from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_content
from whyrank.text.citation import cite


@pytest.fixture
def read_all():
    """The documents of a file with that name and content, and what was left out."""

    def read_all(name, content, **options):
        omitted, content = [], content.encode() if isinstance(content, str) else content
        return list(read_content(content, name, ReadOptions(**options), omitted.append)), omitted

    return read_all


@pytest.fixture
def read(read_all):
    def read(name, content, **options):
        (document,), _ = read_all(name, content, **options)
        return document

    return read


@pytest.fixture
def place():
    """The citation of a quote."""
    return lambda document, quote: cite(document, start := document.text.index(quote), start + len(quote))
