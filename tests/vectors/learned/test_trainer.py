import math
from itertools import islice

import numpy as np
import pytest

from whyrank import InputError
from whyrank.text.analyzers import Recipe
from whyrank.vectors.learned.bags import texts_of
from whyrank.vectors.learned.trainer import Batch, Trainer, loss_and_gradient, mini_batches, split

DOCUMENTS = [["kiln", "hot", "kiln"], ["clay", "wet"], ["glaze", "blue"]]
PAIRS = [(["oven", "hot"], 0), (["mud"], 1), (["paint"], 2)]


def small(**options):
    return Trainer.from_tokens(DOCUMENTS, PAIRS, recipe=Recipe("plain"), dim=4, **options)


def large(**options):
    random = np.random.default_rng(0)
    documents = [[f"t{place % 30}w{word}" for word in random.integers(0, 12, 20)] for place in range(600)]
    pairs = [([f"alias{place % 30}"], place) for place in range(150)]
    return Trainer.from_tokens(documents, pairs, recipe=Recipe("plain"), dim=16, **options)


def test_the_first_loss_is_that_of_guessing_and_comes_before_any_update():
    trainer = small()
    assert trainer.losses == [pytest.approx(math.log(3), abs=0.02)]
    trainer.step(200)
    assert len(trainer.losses) == 201
    assert trainer.losses == sorted(trainer.losses, reverse=True)
    assert trainer.losses[-1] < 0.05


def test_a_small_problem_takes_one_plain_step_down_the_whole_gradient():
    trainer = small()
    before = trainer.model.table
    bags = texts_of([query for query, _ in PAIRS] + DOCUMENTS)[1].bags
    trainer.step(1, 0.7)
    assert trainer.model.table == pytest.approx(before - 0.7 * loss_and_gradient(before, Batch(bags, np.arange(3)))[1])


@pytest.mark.parametrize("make", [small, large])
def test_training_resumes_resets_and_repeats(make):
    whole, pieces = make(), make()
    initial = pieces.model
    whole.step(5)
    pieces.step(2)
    pieces.step(3)
    assert (pieces.losses, pieces.model.hash) == (whole.losses, whole.model.hash)
    pieces.reset()
    assert (pieces.losses, pieces.model.to_dict()) == (whole.losses[:1], initial.to_dict())
    assert make(seed=1).model.hash != initial.hash


def test_mini_batches_teach_a_word_that_only_queries_have():
    trainer = large()
    trainer.step(40)
    model = trainer.model
    topics = np.array([model.mean({f"t{topic}w{word}": 1 for word in range(12)}) for topic in range(30)])
    assert not trainer.full_batch
    assert [int(np.argmax(topics @ model.vector(f"alias{topic}"))) for topic in range(30)] == list(range(30))


def test_a_drawn_query_is_a_span_of_ten_tokens_that_its_answer_lacks():
    _, texts = texts_of([["skipped"], [f"{place:02}" for place in range(40)]])
    spans, rests = split(texts, np.ones(2000, int), np.random.default_rng(0))
    columns = spans.indices.reshape(2000, 10)
    assert (np.diff(columns) == 1).all() and set(columns[:, 0]) == set(range(31))
    assert np.mean(columns[:, 0] == 0) == pytest.approx(0.3 + 0.7 / 31, abs=0.03)
    assert ((spans + rests).toarray() == [1] * 40 + [0]).all()


def test_short_documents_give_no_empty_query_or_answer():
    _, texts = texts_of([["a"], [], ["b", "b"], ["c", "d", "e"], list("fghijkl")])
    for batch in islice(mini_batches(texts, np.zeros(0, int), np.random.default_rng(0)), 20):
        assert batch.texts.sum(axis=1).tolist() == [1, 1, 1, 2, *[1, 1, 2, 5]]


@pytest.mark.parametrize("make", [small, large])
@pytest.mark.parametrize("rate", [1e4, 1e300])
def test_divergence_suggests_a_lower_rate_and_leaves_finite_vectors(make, rate):
    trainer = make()
    with pytest.raises(InputError, match=r"diverged.*lower rate"):
        trainer.step(50, rate)
    assert np.isfinite(trainer.model.table).all() and np.isfinite(trainer.losses).all()


@pytest.mark.parametrize("rate", [0, -1, math.nan, math.inf, "1"])
def test_a_rate_must_be_positive_and_finite(rate):
    with pytest.raises(InputError, match="rate must be"):
        small().step(1, rate)


def test_a_table_past_the_limit_is_refused_before_it_is_made():
    with pytest.raises(InputError, match="lower dim"):
        Trainer.from_tokens([list(map(str, range(30_000)))], recipe=Recipe("plain"), dim=4096)
