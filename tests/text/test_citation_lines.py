import random
import re

from whyrank.layout import Layout, Origin
from whyrank.model import Document
from whyrank.text import citation


def test_counting_by_stretches_gives_the_same_lines_as_counting_from_the_start(monkeypatch):
    monkeypatch.setattr(citation, "_STRETCH", 7)
    text = "".join(random.Random(0).choices(["a", "\n", "\r\n", "\r"], k=300))
    document = Document("a", text, origin=Origin("a", layout=Layout(verbatim=True)))
    for letter in re.finditer("a", text):
        assert citation.cite(document, *letter.span()) == f"a, line {len(text[: letter.end()].splitlines())}"
