"""Expected scores are worked by hand, or come from bm25s and scikit-learn."""

import json
import math
from itertools import pairwise, permutations

import numpy as np
import pytest

from whyrank import Index, InputError

METHODS = ["bm25", "tfidf", "keyword"]


def build(analyzer="english", **texts):
    return Index.build([{"id": doc_id, "text": text} for doc_id, text in texts.items()], analyzer=analyzer)


def scores(index, query, method="bm25", places=6):
    return [(hit.doc_id, round(hit.score, places)) for hit in index.search(query, method=method)]


@pytest.mark.parametrize("text", ["red blue", "red blue red blue"])
def test_tfidf_is_a_cosine_that_doubling_does_not_change(text):
    assert scores(build(a=text, b="red"), "blue", "tfidf") == [("a", 0.814802)]


def test_tfidf_weights_the_query_alike_and_ignores_unknown_terms():
    index = build(a="red blue", b="red")
    assert scores(index, "red blue zebra", "tfidf") == [("a", 1.0), ("b", round(1 / 1.724915, 6))]
    assert [round(term.idf, 6) for term in index.explain("red blue", method="tfidf").terms] == [1.405465, 1]


def test_bm25_counts_repeats_in_the_chunk_and_in_the_query():
    index = build("plain", a="a a", b="b b")
    assert scores(index, "a") == [("a", 0.953077)]
    assert index.search("a a", method="bm25").scores == pytest.approx([2 * 1.375 * math.log(2)])


def test_bm25_divides_by_length_unless_b_is_zero():
    index = build(a="kiln" + " clay" * 9, b="kiln" + " clay" * 19, c="clay " * 5, d="clay " * 5)
    assert index.search("kiln", method="bm25").scores == pytest.approx([math.log(2), math.log(2) * 2.2 / 3.1])
    assert index.search("kiln", method="bm25(b=0)").scores == pytest.approx([math.log(2)] * 2)


def test_each_further_occurrence_adds_less_up_to_k1_plus_one():
    index = Index.build(["kiln " * tf for tf in (1, 2, 3, 4, 70_000)], chunk="document")
    factors = [score / math.log(1 + 0.5 / 5.5) for score in sorted(index.search("kiln", method="bm25(b=0)").scores)]
    gains = np.diff([0, *factors[:4]])
    assert all(first > second > 0 for first, second in pairwise(gains))
    assert factors[-1] == pytest.approx(2.2 * 70_000 / 70_001.2)


def test_doubling_the_corpus_changes_scores_and_the_version():
    once, twice = (
        Index.build(["kiln hot", "clay wet", "clay dry"]),
        Index.build(["kiln hot", "clay wet", "clay dry"] * 2),
    )
    assert once.search("kiln", method="bm25")[0].score == pytest.approx(math.log(1 + 2.5 / 1.5))
    assert twice.search("kiln", method="bm25")[0].score == pytest.approx(math.log(1 + 4.5 / 2.5))
    assert once.info()["index_version"] != twice.info()["index_version"]


@pytest.mark.parametrize("query", ["weekly menu", "weekly menu menu"])
def test_keyword_counts_distinct_terms(query):
    assert scores(build(a="A menu, a menu.", b="The weekly menu."), query, "keyword") == [("b", 2), ("a", 1)]


def test_a_term_in_half_the_corpus_still_scores():
    assert scores(build(a="kiln hot", b="clay wet"), "kiln") == [("a", 0.693147)]


def test_a_term_in_every_document_keeps_the_order():
    assert scores(build(a="kiln kiln kiln", b="kiln clay clay"), "kiln", places=4) == [("a", 0.2865), ("b", 0.1823)]


@pytest.mark.parametrize("method", METHODS)
def test_ties_go_to_the_lowest_id_by_code_point_in_any_load_order(method):
    for order in permutations(["Z", "\uff41", "\U00010000"]):
        index = build(**dict.fromkeys(order, "kiln hot"))
        assert index.search("kiln", k=1, method=method).doc_ids == ["Z"]
        assert index.search("kiln", method=method).doc_ids == ["Z", "\uff41", "\U00010000"]


def test_ties_within_a_document_go_to_the_earlier_chunk():
    assert [hit.start for hit in Index.build(["Fire it. Fire it."], chunk="sentence").search("fire")] == [0, 9]


def test_a_title_counts_as_often_as_its_weight():
    documents = [{"id": "a", "title": "kiln", "text": "hot"}, {"id": "b", "text": "clay wet dry"}]
    assert Index.build(documents, title_weight=2).search("kiln", method="bm25").scores == pytest.approx(
        [1.375 * math.log(2)]
    )
    unscored = Index.build(documents, title_weight=0)
    assert (len(unscored.search("kiln")), unscored.search("hot")[0].title) == (0, "kiln")


@pytest.mark.parametrize("method", METHODS)
def test_an_explanation_adds_up_to_the_very_score(method):
    index = build(a="kiln hot hot", b="kiln clay", c="hot wet glaze glaze")
    hits = index.search("kiln kiln hot", method=method)
    assert len(hits) == 3
    for hit in hits:
        explanation = index.explain("kiln kiln hot", hit.doc_id, method=method)
        assert (explanation.rank, explanation.score) == (hit.rank, hit.score)
        assert sum(term.score for term in explanation.terms) == pytest.approx(hit.score, abs=1e-15)


@pytest.mark.parametrize("arguments", ["k1=-1", "b=1.5", "b=-0.1", "k1=nan", "k1=inf"])
def test_parameters_out_of_range_are_refused(arguments):
    with pytest.raises(InputError, match=arguments.partition("=")[0]):
        build(a="kiln").search("kiln", method=f"bm25({arguments})")


@pytest.fixture(scope="module")
def scifact(public_data):
    """The index, each document's place, its terms, and a sample of queries."""
    index = Index.build(public_data / "scifact", analyzer="english", chunk="document")
    corpus, queries = (
        [json.loads(line) for line in (public_data / "scifact" / name).read_bytes().splitlines()]
        for name in ("corpus.jsonl", "queries.jsonl")
    )
    terms = [index.analyze(record["title"]) + index.analyze(record["text"]) for record in corpus]
    return index, {r["_id"]: place for place, r in enumerate(corpus)}, terms, [query["text"] for query in queries[::8]]


def all_scores(index, places, query, method):
    hits, dense = index.search(query, k=len(places), method=method), np.zeros(len(places))
    dense[[places[doc_id] for doc_id in hits.doc_ids]] = hits.scores
    return dense


def test_bm25_agrees_with_bm25s_on_scifact(scifact):
    import bm25s

    index, places, terms, queries = scifact
    oracle = bm25s.BM25(method="atire", idf_method="lucene", k1=1.2, b=0.75, dtype="float64")
    oracle.index(terms, show_progress=False)
    for query in queries:
        assert np.abs(all_scores(index, places, query, "bm25") - oracle.get_scores(index.analyze(query))).max() < 1e-9


def test_tfidf_agrees_with_scikit_learn_on_scifact(scifact):
    from sklearn.feature_extraction.text import TfidfVectorizer

    index, places, terms, queries = scifact
    oracle = TfidfVectorizer(analyzer=list)
    matrix = oracle.fit_transform(terms)
    cosines = (oracle.transform(map(index.analyze, queries)) @ matrix.T).toarray()
    for query, expected in zip(queries, cosines, strict=True):
        assert np.abs(all_scores(index, places, query, "tfidf") - expected).max() < 1e-9
