"""What docs/integrations.md says of rank_bm25 and bm25s."""

import math

import pytest

import whyrank

TEXTS = ["kiln hot kiln", "clay wet", "kiln cold glaze now", "glaze blue"]


def test_bm25s_scores_are_ours_over_k1_plus_one_and_are_padded_with_zeros():
    bm25s = pytest.importorskip("bm25s")
    peer = bm25s.BM25()
    peer.index([text.split() for text in TEXTS], show_progress=False)
    (scores,) = peer.retrieve([["kiln"]], k=3, show_progress=False).scores
    ours = whyrank.Index.build(TEXTS, analyzer="plain").search("kiln", 3, method="bm25(k1=1.5)").scores
    assert (scores.dtype, list(scores * 2.5)) == ("float32", pytest.approx([*ours, 0], rel=1e-6))
    assert bm25s.tokenize("The vitamins K", return_ids=False, show_progress=False) == [["vitamins"]]


@pytest.mark.integration
def test_rank_bm25_differs_by_its_idf_and_k1_alone():
    peer = pytest.importorskip("rank_bm25").BM25Okapi([text.split() for text in TEXTS])
    index = whyrank.Index.build(TEXTS, analyzer="plain")
    ours = index.search("clay", method="bm25(k1=1.5)")[0].score
    assert peer.get_scores(["clay"])[1] == pytest.approx(ours * math.log(3.5 / 1.5) / math.log(1 + 3.5 / 1.5))
    assert not peer.get_scores(["kiln"]).any()
    assert index.search("kiln").doc_ids == ["0", "2"]
    assert len(peer.get_top_n(["zebra"], TEXTS, n=2)) == 2
