import importlib
from pathlib import Path

import pytest

from whyrank.sources.formats.suffixes import FORMATS
from whyrank.text.citation import cite


@pytest.fixture
def read(tmp_path):
    """Save a file and read it as its suffix says."""

    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        reader = importlib.import_module(f"whyrank.sources.formats.{FORMATS[Path(name).suffix]}")
        return reader.read(tmp_path / name, name, "utf-8")

    return read


@pytest.fixture
def place():
    """The citation of a quote."""
    return lambda document, quote: cite(document, start := document.text.index(quote), start + len(quote))
