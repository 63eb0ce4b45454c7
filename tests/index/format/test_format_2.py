"""An index of format 2 must open for ever. Never make this fixture again.

It holds 2,000 records "wet clay", of which every hundredth, from 0, has the title "Kiln" and goes on "in the kiln".
The last, 1999, is "wet ash". Record 100 was removed. So it has long and short lists, and a deletion.
"""

import math
from pathlib import Path

import numpy as np
import pytest

from whyrank import Index
from whyrank.index.format import postings
from whyrank.index.format.postings import PackedLists, pack_postings
from whyrank.index.store import LocalStore

FIXTURE = Path(__file__).parents[2] / "fixtures" / "index-2"


def test_it_ranks_and_finds_phrases():
    index = Index(LocalStore.open(FIXTURE, thorough=True))
    hits = index.search('"clay in the kiln"', 100, method="syntax | bm25")
    assert hits.doc_ids == sorted(str(number) for number in range(0, 2000, 100) if number != 100)
    average = (1999 * 2 + 19 * 2) / 1999
    kiln = math.log(1 + 1980.5 / 19.5) * 2 * 2.2 / (2 + 1.2 * (0.25 + 0.75 * 4 / average))
    assert index.search("kilns").scores[0] == pytest.approx(kiln)
    assert index.search("ash").doc_ids == ["1999"]


@pytest.mark.parametrize("chunks", [1, 256, 257, 5000, 65_536, 70_000])
def test_packed_postings_come_back_as_they_were(monkeypatch, chunks):
    monkeypatch.setattr(postings, "_KEPT_POSTINGS", 0)
    rng = np.random.default_rng(chunks)
    lists = [np.sort(rng.choice(chunks, min(df, chunks), replace=False)) for df in (1, 2, 36, 37, 1, 39, 40, 900)]
    numbers, bounds = np.concatenate(lists), np.cumsum([0, *map(len, lists)])
    counts = rng.choice([1, 1, 2, 9, 700], len(numbers))
    packed = PackedLists(pack_postings(bounds, numbers, counts, chunks), chunks)
    assert [part.tolist() for part in packed.all()] == [numbers.tolist(), counts.tolist()]
    for term, own in enumerate(lists):
        assert [part.tolist() for part in packed.of(term)] == [
            own.tolist(),
            counts[bounds[term] : bounds[term + 1]].tolist(),
        ]
