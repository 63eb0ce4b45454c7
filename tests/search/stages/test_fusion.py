import math
import random
import zlib

import numpy as np
import pytest

from whyrank import Index
from whyrank.errors import InputError
from whyrank.search.stages import fusion

# For the query "kiln", BM25 finds a alone, and the cosines are 0.6, 1 and 0.
VECTORS = {"kiln": [1, 0], "kiln hot": [0.6, 0.8], "oven warm": [1, 0], "clay wet": [0, 1]}
NOTES = [{"id": "a", "text": "kiln hot"}, {"id": "b", "text": "oven warm"}, {"id": "c", "text": "clay wet"}]
METHODS = ["dense", "hybrid", "hybrid(fusion=zscore)", "hybrid(fusion=rrf)", "hybrid(fusion=strength)"]
WORDS = ["kiln", "clay", "glaze", "wheel", "oven", "hot", "wet", "brush"]


def scores(method):
    hits = Index.build(NOTES, encoder=lambda texts: [VECTORS[text] for text in texts]).search("kiln", method=method)
    return dict(zip(hits.doc_ids, hits.scores, strict=True))


def word_vector(word):
    return np.random.default_rng(zlib.crc32(word.encode())).normal(size=48)


def word_sums(texts):
    return [sum(map(word_vector, text.split())) for text in texts]


def random_notes(seed):
    chosen = random.Random(seed)
    texts = [" ".join(chosen.choices(WORDS, k=chosen.randint(1, 3))) for _ in range(40)]
    return [{"id": f"n{number}", "text": text, "open": number % 3} for number, text in enumerate(texts)]


def test_min_max_fusion_as_by_hand():
    assert scores("hybrid(feedback=0)") == pytest.approx({"a": 0.4 + 0.6 * 0.6, "b": 0.6, "c": 0})


def test_weights_by_strength_as_by_hand():
    # BM25 gives a the idf of kiln, since all chunks are as long. The best cosine is 1.
    lexical = 2 * math.sqrt(math.log(1 + 2.5 / 1.5) / math.log(4)) / 3
    dense = 5 / (lexical + 5)
    expected = {"a": 1 - dense + 0.6 * dense, "b": dense, "c": 0}
    assert scores("fuse(bm25, dense, weights=2:5, fusion=strength)") == pytest.approx(expected)


@pytest.mark.parametrize("top_k_from", [0, 100])
@pytest.mark.parametrize("floor", [0, 0.3, 0.8])
def test_by_strength_a_model_whose_cosines_are_all_high_counts_as_much(floor, top_k_from, monkeypatch):
    # A coordinate that all texts share makes a cosine floor + (1 − floor) × what it was. Unrelated texts had 0.
    monkeypatch.setattr(fusion, "TOP_K_FROM", top_k_from)
    plain = {"kiln": [1, 0], "kiln hot": [0.28, 0.96], "oven warm": [0.8, 0.6], "clay wet": [0.6, 0.8]}

    def encoder(other):
        return lambda texts: [[*np.multiply(plain.get(text, other), (1 - floor) ** 0.5), floor**0.5] for text in texts]

    index = Index.build([*NOTES, {"id": "d", "text": ""}], encoder=(encoder([1, 0]), encoder([0, 1])))
    hits = index.search("kiln", method="fuse(bm25(b=0), dense, weights=2:5, fusion=strength)")
    lexical = 2 * math.sqrt(math.log(1 + 3.5 / 1.5) / math.log(5)) / 3
    dense = 5 * 0.8 / (lexical + 5 * 0.8)
    expected = {"a": 1 - dense + dense * 0.28 / 0.8, "b": dense, "c": dense * 0.6 / 0.8}
    assert dict(zip(hits.doc_ids, hits.scores, strict=True)) == pytest.approx(expected, abs=1e-4)


def test_by_strength_chunks_below_the_cosine_of_unrelated_texts_keep_their_order():
    vectors = {
        "stove": [1, 0],
        "kiln hot": [0.28, 0.96],
        "oven warm": [0.5, 0.75**0.5],
        "clay wet": [0.39, 0.8479**0.5],
    }
    pair = [lambda texts, other=other: [vectors.get(text, other) for text in texts] for other in ([1, 0], [0.8, 0.6])]
    hits = Index.build(NOTES, encoder=pair).search("stove", method="fuse(bm25, dense, fusion=strength)")
    # Both sides have the least strength, so half the weight. c is halfway from 0.28 to 0.5.
    assert (hits.doc_ids, hits.scores) == (["b", "c", "a"], pytest.approx([0.5, 0.25, 0], abs=1e-4))


def test_reciprocal_rank_fusion_as_by_hand():
    expected = {"a": 0.5 / 61 + 0.5 / 62, "b": 0.5 / 61, "c": 0.5 / 63}
    assert scores("hybrid(fusion=rrf,weight=0.5,feedback=0)") == pytest.approx(expected)


def test_z_score_fusion_as_by_hand():
    dense = (0.6 - 1.6 / 3) / math.sqrt(1.36 / 3 - (1.6 / 3) ** 2)
    assert scores("hybrid(fusion=zscore,weight=0.5,feedback=0)")["a"] == pytest.approx((math.sqrt(2) + dense) / 2)


def test_the_vector_moves_towards_the_best_fused_chunk():
    # Halfway from (1, 0) to a is (0.8, 0.4), whose products with a, b and c are 0.8, 0.8 and 0.4.
    assert scores("hybrid(feedback=1,share=0)") == pytest.approx({"a": 1, "b": 0.6, "c": 0.3}, abs=1e-6)


def test_a_side_without_weight_brings_no_hits():
    assert scores("hybrid(weight=0,feedback=0)") == {"a": 1}


@pytest.mark.parametrize("method", METHODS)
def test_parts_sum_to_the_ranked_score(method):
    index = Index.build(random_notes(1), encoder=word_sums)
    for hit in index.search("kiln hot", 40, method=method)[::4]:
        explanation = index.explain("kiln hot", hit.doc_id, method=method)
        assert (explanation.score, explanation.rank) == (hit.score, hit.rank)
        assert math.fsum(part.score for part in explanation.terms) == pytest.approx(hit.score, abs=1e-12)
        assert explanation.terms[-1].term == "[dense]"


@pytest.mark.parametrize("method", METHODS)
def test_policy_history_order_and_batch_change_no_bit(method):
    notes, queries = random_notes(2), ["kiln", "wet clay laptop", "", "laptop"]
    fresh = Index.build([note for note in notes if note["open"]], encoder=word_sums)
    changed = Index.build([{"id": "gone", "text": "kiln", "open": 1}, *notes[:20:-1]], encoder=word_sums)
    changed.search("kiln", method=method)
    changed.update(add=notes[:25], remove=["gone"])
    expected = [fresh.search(query, 30, method=method) for query in queries]
    assert changed.search_many(queries, 30, method=method, where="open>0") == expected
    assert fresh.search("kiln", 3, method=method) == expected[0][:3]
    assert len(expected[3]) == 26
    assert expected[3].unknown_terms == ["laptop"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("texts", "query", "reason"),
    [(["kiln"], " ? ", "empty_query"), ([], "kiln", "empty_index"), ([""], "kiln", "empty_index")],
)
def test_no_hits_come_with_their_reason(method, texts, query, reason):
    index = Index.build(texts, encoder=word_sums)
    hits = index.search(query, method=method)
    assert (len(hits), hits.reason) == (0, reason)
    assert index.explain(query, "0", method=method).rank is None


@pytest.mark.parametrize("argument", ["weight=1.5", "fusion=sum", "vector_share=1", "pooling=cls"])
def test_bad_arguments_are_refused(argument):
    with pytest.raises(InputError, match=argument.partition("=")[0]):
        scores(f"hybrid({argument})")
