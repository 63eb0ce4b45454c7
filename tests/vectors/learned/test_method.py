import math
from itertools import permutations

import numpy as np
import pytest

from whyrank import Index, InputError
from whyrank.search.index import bind
from whyrank.text.analyzers import recipe_for
from whyrank.vectors.learned.model import TokenMeans, model_bytes

VECTORS = {"red": (1, 0, 2, 0), "ball": (0, 2, 0, 0), "x": (2, 1, 0, 0), "y": (0, 1, 2, 0), "z": (-1, 0, 0, 0)}


def saved(path, vectors=VECTORS, analyzer="plain"):
    model = TokenMeans(tuple(vectors), np.array(list(vectors.values()), float), recipe_for(analyzer))
    path.write_bytes(model_bytes(model))
    return f"learned(model={path})"


def built(**texts):
    return Index.build([{"id": doc_id, "text": text} for doc_id, text in texts.items()], analyzer="plain")


def scores(ranking):
    return [(hit.doc_id, hit.score) for hit in ranking]


@pytest.fixture
def method(tmp_path):
    return saved(tmp_path / "m")


@pytest.mark.parametrize("query", ["red ball", "ball red", "ball zebra red"])
def test_the_score_is_the_dot_product_of_the_means_and_may_be_negative(method, query):
    index = built(a="x", b="y unknown", c="z")
    assert scores(index.search(query, method=method)) == [("b", 3), ("a", 2), ("c", -0.5)]


def test_repeats_count_on_both_sides(method):
    # (0.25, 1.5, 0.5, 0) · (1.5, 1, 0.5, 0)
    assert built(a="x x x y").search("red ball ball ball", method=method)[0].score == 2.125


def test_an_explanation_shows_vectors_means_products_and_each_query_token(method):
    explanation = built(a="x", b="y").explain("red ball zebra", "b", method=method)
    shown = explanation.statistics
    assert (shown["query_mean"], shown["chunk_mean"]) == ([0.5, 1, 1, 0], [0, 1, 2, 0])
    assert shown["products"] == [0, 1, 2, 0]
    assert shown["chunk_tokens"] == [{"token": "y", "count": 1, "vector": [0, 1, 2, 0]}]
    assert {term.term: term.score for term in explanation.terms} == {"red": 2, "ball": 1}
    assert "  left out, as unknown to the model: zebra" in explanation.steps
    assert "query mean = ( 0.5000,  1.0000,  1.0000,  0.0000)" in explanation.steps


@pytest.mark.parametrize(
    ("similarity", "line"),
    [
        ("cosine", "length of the query mean ( 0.5000,  1.0000,  1.0000,  0.0000) = 1.500000"),
        ("cosine", "length of the chunk mean ( 0.0000,  1.0000,  2.0000,  0.0000) = 2.236068"),
        ("distance", "length of the difference ( 0.5000,  0.0000, -1.0000,  0.0000) = 1.118034"),
    ],
)
def test_an_explanation_shows_the_lengths_that_its_similarity_uses(method, similarity, line):
    method = f"{method[:-1]},similarity={similarity})"
    assert line in built(a="x", b="y").explain("red ball", "b", method=method).steps


@pytest.mark.parametrize(
    ("similarity", "score"), [("dot", 3), ("cosine", 2 / math.sqrt(5)), ("distance", -(1.25**0.5))]
)
def test_each_similarity_splits_by_query_token_and_ties_without_evidence(method, similarity, score):
    index, method = built(c="unknown", b="y", a="z"), f"{method[:-1]},similarity={similarity})"
    assert scores(index.search("red ball", 1, method=method)) == [("b", pytest.approx(score))]
    for hit in index.search("red ball", method=method):
        explanation = index.explain("red ball", hit.doc_id, method=method)
        assert explanation.score == hit.score == pytest.approx(sum(term.score for term in explanation.terms))
    blind = index.search("zebra", method=method)
    assert (scores(blind), blind.reason) == ([("a", 0), ("b", 0), ("c", 0)], "no_evidence")
    unreturned = index.explain("zebra", "b", k=1, method=method)
    assert unreturned.score == 0 and "knows no word of the query" in unreturned.steps[-1]


def test_an_empty_query_or_index_gives_no_hits_and_the_reason(method):
    rankings = [built(a="x").search("?", method=method), built().search("red", method=method)]
    assert [(len(ranking), ranking.reason) for ranking in rankings] == [(0, "empty_query"), (0, "empty_index")]


def test_ties_go_to_the_lower_id_in_any_load_order(method):
    for order in permutations("abc"):
        assert built(**dict.fromkeys(order, "x y")).search("red", 2, method=method).doc_ids == ["a", "b"]


def test_history_and_policy_equal_a_fresh_index_bit_for_bit(tmp_path):
    random = np.random.default_rng(0)
    method = saved(tmp_path / "m", {f"w{word}": random.normal(size=9) for word in range(40)})
    texts = [" ".join(f"w{word}" for word in random.integers(0, 45, 15)) for _ in range(30)]
    documents = [{"id": f"d{place}", "text": text, "open": place % 3 > 0} for place, text in enumerate(texts)]
    index = Index.build([{"id": "gone", "text": "w1"}, {"id": "d4", "text": "w2"}], analyzer="plain")
    index.update(add=documents[15:], remove=["gone"])
    index.update(add=documents[14::-1])
    fresh = Index.build([document for document in documents if document["open"]], analyzer="plain")
    filtered = index.search("w1 w7 w9", 30, method=method, where={"open": True})
    assert len(filtered) == 20
    assert scores(filtered) == scores(fresh.search("w1 w7 w9", 30, method=method))


def test_a_model_that_is_trained_anew_is_read_anew(tmp_path, method):
    index = built(a="x")
    assert index.search("x", method=method)[0].score == 5
    saved(tmp_path / "m", {"x": (3,)})
    assert index.search("x", method=method)[0].score == 9


def test_terms_that_came_after_training_give_a_warning(method):
    assert bind(built(a="x y"), method).warnings() == []
    assert "1 of the index's 2 terms (new)" in bind(built(a="x new"), method).warnings()[0]


def test_unknown_terms_are_those_that_the_eligible_documents_lack_whatever_the_model_knows(method):
    documents = [{"id": "a", "text": "x new", "open": True}, {"id": "b", "text": "y", "open": False}]
    ranking = Index.build(documents, analyzer="plain").search("x new y zebra", method=method, where={"open": True})
    assert ranking.unknown_terms == ["y", "zebra"]


def test_a_model_of_another_analyzer_or_none_is_refused(tmp_path):
    with pytest.raises(InputError, match=r'analyzer "english".*uses "plain"'):
        built(a="x").search("x", method=saved(tmp_path / "m", analyzer="english"))
    with pytest.raises(InputError, match="needs a model"):
        built(a="x").search("x", method="learned")
