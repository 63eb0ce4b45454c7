from unicodedata import normalize

import pytest

from whyrank.evaluation.spans import Coverage, Requirement, SpanLabel, coverage, locate
from whyrank.search.passages import Passage

TEXT = "Fire it. Fire it.\r\nLet it  cool. 周末\n开放"


@pytest.mark.parametrize(
    ("label", "status", "places"),
    [
        (SpanLabel("a", "it. Let it cool"), "found", ((14, 31),)),
        (SpanLabel("a", "周末开放"), "found", ((33, 38),)),
        (SpanLabel("a", "Fire it."), "ambiguous", ((0, 8), (9, 17))),
        (SpanLabel("a", "Fire it.", 9, 17), "found", ((9, 17),)),
        (SpanLabel("a", "Fire it.", 11, 19), "found", ((9, 17),)),
        (SpanLabel("a", "cool", 0, 4), "found", ((27, 31),)),
        (SpanLabel("a", "Glaze it."), "stale", ()),
        (SpanLabel("a", None, 30, 39), "stale", ()),
    ],
)
def test_a_label_is_located_in_the_current_text(label, status, places):
    location = locate(label, TEXT)
    assert (location.status, location.places) == (status, places)
    assert locate(label, None).status == "missing"


@pytest.mark.parametrize(
    ("returned", "expected"),
    [
        ([("a", 19, 32), ("a", 9, 17)], Coverage.FULL),
        ([("a", 9, 16), ("a", 19, 32)], Coverage.PARTIAL),
        ([("a", 17, 19), ("c", 0, 38)], Coverage.NONE),
        ([("b", 0, 4)], Coverage.PARTIAL),
        ([("b", 0, 4), ("b", 25, 38)], Coverage.FULL),
    ],
)
def test_the_union_of_chunks_must_cover_one_whole_alternative(returned, expected):
    either = Requirement(((SpanLabel("a", "it. Let"),), (SpanLabel("b", None, 0, 4), SpanLabel("b", "cool"))))
    assert coverage(either, [Passage("", *hit) for hit in returned], lambda doc_id: TEXT) is expected


@pytest.mark.parametrize("quoted", ["NFC", "NFD", "NFKC"])
@pytest.mark.parametrize("stored", ["NFC", "NFD", "NFKC"])
def test_a_quote_is_found_in_any_normal_form(quoted, stored):
    before, passage = normalize(stored, "Déjà 한글. "), normalize(stored, "ﬁne  crème 가마")
    location = locate(SpanLabel("a", normalize(quoted, "ﬁne crème 가마")), before + passage + " après")
    assert (location.status, location.places) == ("found", ((len(before), len(before + passage)),))
    assert locate(SpanLabel("a", "fine creme"), before + passage).status == "stale"
