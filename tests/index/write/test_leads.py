"""A chunk's lead is counted in the postings, and can be told from its text."""

import math

import pytest

from whyrank import Index
from whyrank.index.format.postings import term_hash

GUIDE = "# Kiln\n\nIt is hot.\n\n## Glaze\n\n### Drying\n\nWait a day.\n"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "pottery.md").write_text(GUIDE)
    return tmp_path


def counts(postings, chunk):
    found = {term: postings.count(term, term_hash(term), chunk) for term in postings.terms.all()}
    return {term: count for term, count in found.items() if count}


@pytest.mark.parametrize("kernels", ["never", "always"])
@pytest.mark.parametrize("weight", [0, 1, 3])
def test_the_title_counts_by_its_weight_and_the_rest_of_the_lead_once(monkeypatch, folder, kernels, weight):
    monkeypatch.setenv("WHYRANK_KERNELS", kernels)
    (part,) = Index.build(folder, title_weight=weight, analyzer="plain", chunk="auto:8")._store.snapshot.parts
    last = part.segment.chunks - 1
    context = {"pottery": 1, "glaze": 1, "drying": 1}
    text = {"glaze": 2, "drying": 2, "wait": 1, "a": 1, "day": 1}
    assert counts(part.segment, last) == context | text | ({"kiln": weight} if weight else {})
    assert {name: counts(field, last) for name, field in part.segment.fields.items()} == {
        "title": {"kiln": 1} if weight else {},
        "context": context,
        "term": {},
    }
    assert part.segment.lengths[last] == weight + 3 + 5


def test_a_phrase_is_found_in_a_line_of_the_lead_and_never_across_two(tmp_path):
    (tmp_path / "gas kiln.md").write_text("# Firing\n\nSlowly.\n")
    index = Index.build(tmp_path)
    found = [len(index.search(f'+"{phrase}"', method="syntax | bm25")) for phrase in ("gas kiln", "firing gas")]
    assert found == [1, 0]


def test_the_classic_chunker_has_no_leads(folder):
    index = Index.build(folder, analyzer="english", chunk="classic:1000")
    assert index._store.snapshot.parts[0].segment.fields == {}
    assert not index.search("pottery", method="bm25")
    # One chunk in two holds it once, among 3 terms of an average of 4.
    expected = math.log(2) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 3 / 4))
    assert index.search("hot", method="bm25").scores[0] == pytest.approx(expected)
