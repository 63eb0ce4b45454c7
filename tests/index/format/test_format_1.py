"""An index of format 1 must open for ever. Never make this fixture again: add one for each new format.

It holds kiln.md, eight rows of stock.csv, a ninth row that was removed, and one document that was added directly.
"""

import math
import shutil
from pathlib import Path

import pytest

from whyrank import Index
from whyrank.index.store import LocalStore

FIXTURE = Path(__file__).parents[2] / "fixtures" / "index-1"


def test_it_ranks_cites_and_filters():
    index = Index(LocalStore.open(FIXTURE, thorough=True))
    (hit,) = index.search("kilns secret")
    # Of 10 chunks and 22 terms, this one has 4: kiln in the title, the heading and the sentence, and hot.
    assert hit.score == pytest.approx(math.log(1 + 9.5 / 1.5) * 3 * 2.2 / (3 + 1.2 * (0.25 + 0.75 * 4 / 2.2)))
    assert (hit.title, hit.citation) == ("Kiln", "kiln.md, line 1, Kiln")
    (row,) = index.search("clay", where="year>2022")
    assert (row.id, row.text, row.metadata, row.citation) == ("s7", "wet clay", {"year": 2023}, "stock.csv, line 9")


def test_it_can_be_brought_up_to_date(tmp_path):
    saved = shutil.copytree(FIXTURE, tmp_path / "index")
    (tmp_path / "kiln.md").write_bytes(b"# Kiln\n\nThe kiln is hot.\n")
    _, changes = LocalStore.synchronised([tmp_path], saved, settings={}, reading={})
    assert (changes.added, changes.replaced, changes.removed, changes.kept_without_source) == (0, 0, 8, 1)
    assert Index.open(saved).search("kiln clay glaze", method="keyword").doc_ids == ["extra", "kiln.md"]
