"""An index of format 3 must open for ever. Never make this fixture again.

It holds manual.html, titled Kiln, which defines --dry-run as "Stay cold." under the heading Options; and two records,
"Holds 750ml" with the title Jug, and "wet clay". It carries the method bm25, and a policy that hides the last.
"""

import math
from pathlib import Path

import pytest

from whyrank import Index
from whyrank.index.store import LocalStore

FIXTURE = Path(__file__).parents[2] / "fixtures" / "index-3"


def test_it_ranks_by_its_leads_its_analyzer_and_its_setup():
    index = Index.open(FIXTURE)
    (hit,) = index.search("manual")
    # --dry-run gives 5 terms, in the lead and in the text, and 6 more make 16. The jug has 5.
    assert hit.score == pytest.approx(math.log(2) * 2.2 / (1 + 1.2 * (0.25 + 0.75 * 16 / 10.5)))
    assert hit.citation == "manual.html, Options > --dry-run"
    assert index.search("750 ml clay").doc_ids == ["jug"]


def test_the_parts_of_its_leads_are_whole():
    (part,) = LocalStore.open(FIXTURE, thorough=True).snapshot.parts
    assert {name: sorted(field.terms.all()) for name, field in part.segment.fields.items()} == {
        "title": ["jug", "kiln"],
        "context": ["manual", "option"],
        "term": ["--dry-run", "dri", "dry-run", "dryrun", "run"],
    }
