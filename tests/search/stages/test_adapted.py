import gc

import numpy as np
import pytest

from whyrank import Index, InputError
from whyrank.search.index import bind
from whyrank.vectors.learned import corpus_model
from whyrank.vectors.learned.trainer import Trainer


def topical_documents():
    """Six topics, each with eight words of its own, of which a document draws eight times."""
    random = np.random.default_rng(0)
    texts = [" ".join(f"t{topic}w{word}" for word in random.choice([*"bcdfghjk"], 8)) for topic in "abcdef" * 10]
    return [{"id": f"{place % 6}-{place}", "text": text, "shelf": place % 5} for place, text in enumerate(texts)]


DOCUMENTS = topical_documents()


@pytest.fixture(autouse=True)
def trainings(monkeypatch):
    """Shortens training, and lists the number of chunks in each."""
    sizes, step = [], Trainer.step
    monkeypatch.setattr(Trainer, "step", lambda self, _, rate: sizes.append(self.documents) or step(self, 30, rate))
    return sizes


@pytest.fixture
def folder(tmp_path):
    Index.build(DOCUMENTS).save(tmp_path / "index")
    return tmp_path / "index"


def found(index, method="adapted", **options):
    return [(hit.doc_id, hit.score) for hit in index.search("tcwc", 60, method=method, **options)]


def test_it_finds_documents_that_share_no_word_with_the_query():
    index = Index.build(DOCUMENTS)
    assert len(index.search("tcwc", method="bm25")) < 10
    assert [doc_id[0] for doc_id, _ in found(index, "adapted(feedback=0)")[:10]] == ["2"] * 10


def test_with_no_weight_and_no_feedback_it_ranks_as_bm25():
    index = Index.build(DOCUMENTS)
    assert [doc_id for doc_id, _ in found(index, "adapted(weight=0,feedback=0)")] == index.search(
        "tcwc", method="bm25"
    ).doc_ids


def test_the_parts_of_an_explanation_sum_to_the_score():
    index = Index.build(DOCUMENTS)
    for doc_id, score in found(index)[::20]:
        explanation = index.explain("tcwc", doc_id, method="adapted")
        assert explanation.score == score == pytest.approx(sum(term.score for term in explanation.terms))


@pytest.mark.parametrize("most", [25, 1000])
def test_history_and_policy_equal_a_fresh_index_sampled_or_not(monkeypatch, trainings, most):
    monkeypatch.setattr(corpus_model, "_MOST_CHUNKS", most)
    monkeypatch.setattr(corpus_model, "_MOST_TOKENS", most + 15)
    index = Index.build([{"id": "gone", "text": "tcwc zebra"}, *DOCUMENTS[30:]])
    index.update(add=DOCUMENTS[35::-1], remove=["gone"])
    fresh = Index.build([document for document in DOCUMENTS if document["shelf"]])
    assert found(index, where=["shelf>0"]) == found(fresh) != []
    assert bind(index, "adapted", ["shelf>0"]).provenance() == bind(fresh, "adapted").provenance()
    assert trainings == [min(most, 48)] * 2


@pytest.mark.parametrize(
    ("texts", "query", "best", "reason"),
    [
        ([], "kiln", [], "empty_index"),
        (["the of"], "kiln", [], "empty_index"),
        (["kiln"], "kiln", ["kiln"], None),
        (["clay", "kiln", "the"], "kiln", ["kiln"], None),
        (["kiln hot", "clay wet"], "zebra", [], "no_known_terms"),
        (["kiln hot", "clay wet"], "", [], "empty_query"),
    ],
)
def test_tiny_and_empty_corpora(texts, query, best, reason):
    ranking = Index.build(texts).search(query, 1, method="adapted")
    assert ([hit.text for hit in ranking], ranking.reason) == (best, reason)


def test_a_saved_index_trains_once_for_each_version_and_policy(folder, trainings):
    assert found(Index.open(folder)) == found(Index.open(folder))
    found(Index.open(folder), where=["shelf>0"])
    Index.open(folder).update(remove=["0-0"])
    found(Index.open(folder))
    assert trainings == [60, 48, 59]


def test_specs_of_one_seed_share_a_model_in_memory_until_an_update(trainings):
    index = Index.build(DOCUMENTS)
    for arguments in ("weight=0.2", "seed=1", "k1=2", "seed=1,feedback=0"):
        found(index, f"adapted({arguments})")
    index.update(remove=["0-0"])
    found(index)
    assert trainings == [60, 60, 59]


def test_a_chunks_cosine_is_discounted_by_its_length():
    index = Index.build(["kiln " * 5, "kiln " * 20, "clay wet"])
    sides = [index.explain("kiln", doc_id, method="adapted(feedback=0)").statistics["sides"] for doc_id in "01"]
    assert [side["token means"]["score"] for side in sides] == pytest.approx([(5 / 25) ** 0.5, (20 / 40) ** 0.5])


def test_the_cache_is_bounded(folder):
    for shelf in range(5):
        found(Index.open(folder), where={"shelf": shelf})
    assert len(list((folder / "cache" / "adapted").iterdir())) == 4


def test_a_damaged_or_unwritable_cache_changes_no_result(folder, trainings):
    expected = found(Index.open(folder))
    (file,) = (folder / "cache" / "adapted").iterdir()
    file.write_bytes(file.read_bytes()[:-99])
    assert found(Index.open(folder)) == found(Index.open(folder)) == expected
    file.unlink()
    file.parent.rmdir()
    file.parent.write_text("A file where the folder should be stops even a superuser.")
    assert found(Index.open(folder)) == expected
    assert len(trainings) == 3


@pytest.mark.parametrize("argument", ["weight=2", "seed=-1", "feedback=-1"])
def test_a_wrong_argument_is_refused_before_training(argument, trainings):
    with pytest.raises(InputError, match=argument.partition("=")[0]):
        found(Index.build(DOCUMENTS), f"adapted({argument})")
    assert not trainings


def test_no_search_by_an_indexs_own_method_waits_for_training_after_an_update_or_under_a_policy(folder, trainings):
    (folder / "whyrank.toml").write_text('method = "adapted"')
    index = Index.open(folder)
    index.update(add=[{"id": "new", "text": "tcwc", "shelf": 1}])
    assert trainings == [61]
    assert found(index, None) == found(Index.open(folder), None) != found(index, "rm3")
    assert found(index, None, where="shelf>0") == found(index, "rm3", where="shelf>0")
    assert trainings == [61]


def test_many_policies_keep_few_models_in_memory():
    index = Index.build([document | {"place": place} for place, document in enumerate(DOCUMENTS)])
    for place in range(20):
        found(index, where=f"place>{place}")
    gc.collect()
    assert sum(view.snapshot is bind(index).view.snapshot for view, _ in corpus_model._HELD) <= 16
