import math

import numpy as np
import pytest

from whyrank import InputError
from whyrank.retrieval.learned.bags import bags_of
from whyrank.retrieval.learned.batches import split
from whyrank.retrieval.learned.objective import Batch, loss_and_gradient
from whyrank.retrieval.learned.trainer import Trainer
from whyrank.text.analyzers import Recipe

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
    _, bags = bags_of([query for query, _ in PAIRS] + DOCUMENTS)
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


def test_a_drawn_query_and_its_answer_together_are_the_document():
    _, bags = bags_of([["a"] * 30 + list("bcdefghij"), ["k"], []])
    drawn, rests = split(bags, np.random.default_rng(0))
    assert drawn.nnz and rests.min() == 0
    assert np.array_equal((drawn + rests).toarray(), bags.toarray())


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
