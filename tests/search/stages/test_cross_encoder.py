import numpy as np
import pytest

from tests.vectors.encoders import tiny
from tests.vectors.encoders.tiny import pair_score
from whyrank import Document, Index, InputError
from whyrank.vectors.encoders import cross_encoder

pytestmark = pytest.mark.model
TEXTS = ["the kiln is hot .", "kiln kiln", "a dog barks . the glaze runs . fire the kiln .", "wet clay"]


@pytest.fixture
def rerank(tmp_path):
    model = tiny.save(tmp_path, labels=1)
    return lambda arguments="weight=1": f"bm25 | rerank({model},bits=32,{arguments})"


def by_id(hits):
    return {int(hit.doc_id): hit.score for hit in hits}


def test_at_weight_1_the_models_score_ranks(rerank):
    hits = Index.build(TEXTS).search("hot kiln", method=rerank())
    assert by_id(hits) == pytest.approx({n: pair_score("hot kiln", TEXTS[n]) for n in range(3)}, abs=1e-5)
    assert list(hits.scores) == sorted(hits.scores, reverse=True)


def test_weight_blends_the_two_scores_and_explain_gives_both(rerank):
    index = Index.build(TEXTS)
    first = np.array([by_id(index.search("hot kiln", method="bm25"))[n] for n in range(3)])
    own = np.array([pair_score("hot kiln", text) for text in TEXTS[:3]])
    parts = [weight * (scores - scores.min()) / np.ptp(scores) for weight, scores in ((0.75, first), (0.25, own))]
    blended = by_id(index.search("hot kiln", method=rerank("weight=0.25")))
    assert blended == pytest.approx(dict(enumerate(sum(parts))), abs=1e-5)
    explained = index.explain("hot kiln", "1", method=rerank("weight=0.25"))
    assert explained.score == blended[1] == pytest.approx(sum(term.score for term in explained.terms))
    assert explained.statistics["rerank"] == pytest.approx(
        {"first_stage": first[1], "score": own[1], "weight": 0.25}, abs=1e-5
    )


def test_the_title_is_read_and_a_policy_holds(rerank):
    documents = [Document("a", "kiln", "wet clay", {"open": True}), Document("b", "kiln", metadata={"open": False})]
    hits = Index.build(documents).search("kiln", method=rerank(), where="open=true")
    assert (hits.doc_ids, hits.scores) == (["a"], pytest.approx([pair_score("kiln", "wet clay kiln")], abs=1e-5))


def test_a_long_passage_has_the_score_of_its_best_window(rerank):
    # 16 tokens less three marks and the query leave 12: one of these paragraphs, but not two.
    paragraphs = ["the dog barks a dog barks .", "wet clay the glaze runs runs .", "fire the kiln is hot hot ."]
    index, method = Index.build(["\n\n".join(paragraphs)]), rerank("weight=1,max_tokens=16")
    expected = max(pair_score("kiln", paragraph) for paragraph in paragraphs)
    assert index.search("kiln", method=method).scores == pytest.approx([expected], abs=1e-5)
    assert any("read in 3 windows" in step for step in index.explain("kiln", "0", method=method).steps)


def test_a_query_that_is_too_long_is_cut_with_a_warning(rerank):
    with pytest.warns(UserWarning, match="first 6 tokens of a query"):
        hits = Index.build(["kiln"]).search("a kiln " * 50, method=rerank("weight=1,max_tokens=16"))
    assert hits.scores == pytest.approx([pair_score("a kiln " * 3, "kiln")], abs=1e-5)


def test_only_explain_leaves_parts_out(rerank, monkeypatch):
    read, outputs = [], cross_encoder.OnnxCrossEncoder.outputs
    monkeypatch.setattr(cross_encoder.OnnxCrossEncoder, "outputs", lambda *pair: read.append(pair) or outputs(*pair))
    index = Index.build(["fire the kiln .\n\nwet clay ."])
    index.search("hot kiln ?", method=rerank()).to_dict()
    assert len(read) == 1
    found = index.explain("hot kiln ?", "0", method=rerank()).statistics["rerank left out"]
    whole = pair_score("hot kiln ?", "fire the kiln . wet clay .")
    expected = {
        "fire the kiln .": whole - pair_score("hot kiln ?", "wet clay ."),
        "wet clay .": whole - pair_score("hot kiln ?", "fire the kiln ."),
        "hot": whole - pair_score("kiln ?", "fire the kiln . wet clay ."),
        "kiln": whole - pair_score("hot ?", "fire the kiln . wet clay ."),
    }
    losses = {part["text"]: part["loss"] for part in found["sentences"] + found["query_words"]}
    assert losses == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("labels", "cause"), [(0, r"no cross-encoder.*dense\(model="), (3, "gives 3 numbers")])
def test_a_model_that_is_no_reranker_is_refused(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        Index.build(TEXTS).search("kiln", method=f"bm25 | rerank({tiny.save(tmp_path, labels)})")


def test_an_encoders_export_is_refused():
    with pytest.raises(InputError, match="no cross-encoder"):
        Index.build(TEXTS).search("kiln", method="bm25 | rerank(model=Xenova/all-MiniLM-L6-v2)")


def test_a_passage_past_the_limit_is_refused(rerank, monkeypatch):
    monkeypatch.setattr(cross_encoder, "MOST_CHARACTERS", 20)
    with pytest.raises(InputError, match=r"has 46 characters.*--chunk"):
        Index.build(TEXTS).search("kiln", method=rerank())


def test_the_default_model_gives_the_scores_on_its_card():
    texts = [
        "Berlin had a population of 3,520,031 registered inhabitants in an area of 891.82 square kilometers.",
        "Berlin is well known for its museums.",
    ]
    hits = Index.build(texts).search("How many people live in Berlin?", method="bm25 | rerank(weight=1)")
    assert hits.scores == pytest.approx([8.607138, -4.320078], abs=0.3)


def test_the_default_model_finds_an_answer_past_its_512_tokens():
    filler = "The museum shop sells postcards, and the kiln room has a green door. " * 60
    index = Index.build([filler, filler + "The kiln is fired to 1,240 degrees on Fridays."], chunk="document")
    question = "How hot is the kiln fired?"
    hits = index.search(question, method="bm25 | rerank(weight=1)")
    assert hits.doc_ids == ["1", "0"] and hits.scores[0] > hits.scores[1] + 3
