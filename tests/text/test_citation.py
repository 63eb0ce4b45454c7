import random
import re

import pytest

from whyrank.layout import Layout, Origin, Page, Section
from whyrank.model import Document
from whyrank.text import citation
from whyrank.text.citation import cite


@pytest.mark.parametrize(
    ("origin", "expected"),
    [
        (None, "d7"),
        (Origin("corpus.jsonl", line=31), "corpus.jsonl, line 31"),
        (Origin("stock.csv", row=7), "stock.csv, row 7"),
        (Origin("squad.json"), "squad.json, d7"),
        (Origin("a.pdf", layout=Layout(pages=(Page(0, 11), Page(2, 12, "6")))), "a.pdf, page 12 (printed 6)"),
        (Origin("a.html", layout=Layout(sections=(Section(0, ("A", "B"), "b"),))), "a.html#b, A > B"),
    ],
)
def test_each_kind_of_origin_is_cited(origin, expected):
    assert cite(Document("d7", "a kiln", origin=origin), 2, 6) == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_chunk_that_opens_with_two_headings_is_cited_under_both(newline):
    text = newline.join(["Intro", "# Firing", "## Cooling", "Wait."])
    sections = (Section(text.index("# F"), ("Firing",)), Section(text.index("## C"), ("Firing", "Cooling")))
    document = Document("k.md", text, origin=Origin("k.md", layout=Layout(sections=sections, verbatim=True)))
    assert cite(document, sections[0].start, len(text)) == "k.md, line 2, Firing > Cooling"
    assert cite(document, 0, len(text)) == "k.md, line 1"


def test_counting_by_stretches_gives_the_same_lines_as_counting_from_the_start(monkeypatch):
    monkeypatch.setattr(citation, "_STRETCH", 7)
    text = "".join(random.Random(0).choices(["a", "\n", "\r\n", "\r"], k=300))
    document = Document("a", text, origin=Origin("a", layout=Layout(verbatim=True)))
    for letter in re.finditer("a", text):
        assert citation.cite(document, *letter.span()) == f"a, line {len(text[: letter.end()].splitlines())}"
