import math

import pytest

from tests.search.stages.test_fusion import word_sums
from whyrank import Index
from whyrank.search.stages import fusion

SHOP = [
    {"id": "birch-price", "text": "birch wheel price 400", "open": True},
    {"id": "birch-size", "text": "birch wheel size small", "open": True},
    {"id": "cedar-price", "text": "cedar kiln price 900", "open": True},
    {"id": "cedar-size", "text": "cedar kiln size large", "open": True},
    {"id": "glaze", "text": "glaze needs much stirring", "open": True},
    {"id": "staff", "text": "cedar kiln margin secret", "open": False},
]
CEDAR = [{"role": "user", "content": "Do you sell the cedar kiln?"}]
METHODS = ["auto", "bm25", "rm3", "tfidf", "dense", "hybrid", "hybrid(fusion=zscore)", "mine", "bm25 | mine_again"]


def shared_words(query, text):
    return len({*query.lower().replace("?", "").split()} & {*text.split()})


def shop(notes=SHOP):
    def mine(query):
        found = [(note["id"], shared_words(query, note["text"])) for note in notes]
        return sorted((hit for hit in found if hit[1]), key=lambda hit: -hit[1])

    def again(query, texts):
        return [shared_words(query, text) for text in texts]

    def encoder(texts):
        known = {word for note in SHOP for word in note["text"].split()}
        return word_sums([" ".join(known & {*text.lower().replace("?", "").split()}) or "none" for text in texts])

    return Index.build(notes, encoder=encoder, methods={"mine": mine}, rerankers={"mine_again": again})


@pytest.mark.parametrize("method", METHODS)
def test_a_follow_up_finds_its_subject_and_a_new_subject_is_found_too(method):
    index = shop()
    assert index.search("what is its price?", 1, method=method, history=CEDAR).doc_ids == ["cedar-price"]
    assert index.search("birch wheel size", 1, method=method, history=CEDAR).doc_ids == ["birch-size"]


def test_a_question_with_no_subject_of_its_own_follows_the_conversation():
    assert shop().search("and how much is that?", 1).doc_ids == ["glaze"]
    assert shop().search("and how much is that?", 1, history=CEDAR).doc_ids == ["cedar-price"]


def test_scores_as_by_hand():
    # All chunks are as long, so each ranking's hits tie at 1. The older exchange counts 0.6, and the hits agree fully.
    history = [("user", "birch"), ("assistant", "Yes."), ("user", "cedar"), ("assistant", "Yes.")]
    hits = shop(SHOP[:5]).search("price", method="bm25", history=history)
    expected = {"cedar-price": 1 + 0.8, "birch-price": 1 + 0.8 * 0.6, "cedar-size": 0.8, "birch-size": 0.8 * 0.6}
    assert dict(zip(hits.doc_ids, hits.scores, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS[:-1])
def test_explain_shows_what_each_turn_gave(method):
    index, history = shop(), [*CEDAR, {"role": "assistant", "content": "The cedar is large"}]
    for hit in index.search("what is its price?", method=method, history=history):
        explained = index.explain("what is its price?", hit.doc_id, method=method, history=history)
        assert (explained.score, explained.rank) == (hit.score, hit.rank)
        assert math.fsum(term.score for term in explained.terms) == pytest.approx(hit.score)
        assert {"[turn 1]", "[turn 2]"} <= {term.term for term in explained.terms}


def test_a_turn_obeys_the_policy_and_the_questions_conditions():
    found = shop().search("its price", method="hybrid", history=CEDAR, where={"open": True})
    assert found == shop(SHOP[:5]).search("its price", method="hybrid", history=CEDAR)
    assert shop().search("price -kiln", method="syntax | bm25", history=CEDAR).doc_ids == ["birch-price"]


def test_only_the_last_turns_count():
    index, filler = shop(), [("user", "Hello there")] * 6
    assert index.search("price", method="bm25", history=CEDAR + filler).doc_ids == ["birch-price", "cedar-price"]


def test_a_greater_k_and_the_way_of_fusing_change_no_hit(monkeypatch):
    notes = [{"id": f"{n}", "text": f"price {'kiln ' * (n % 7)} w{n % 11} {'cedar' * (n % 3)}"} for n in range(300)]

    def found(k):
        return Index.build(notes, encoder=word_sums).search("its price", k, method="hybrid", history=CEDAR)

    exhaustive = found(250)
    monkeypatch.setattr(fusion, "TOP_K_FROM", 0)
    assert (found(250), found(5)) == (exhaustive, exhaustive[:5])
