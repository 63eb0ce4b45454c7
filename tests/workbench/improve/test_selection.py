import math
import random
import statistics
from functools import cache

import pytest
from scipy import stats
from scipy.integrate import quad

from whyrank import InputError
from whyrank.evaluation.cases import Case
from whyrank.workbench.improve.selection import Offer, Prior, beat_chance, bet, choose, deal_folds

CASES = [Case(str(number), f"question {number}", {"a": 1}) for number in range(40)]


def chosen(options, value, *, prior=Prior(0.1, 0.1), stop=bool):  # noqa: B008
    """A candidate is a number, which starts at 0. Each step may add one of its options."""
    steps = [lambda now, ids, added=added: [Offer("add", now + each, prior) for each in added] for added in options]
    measure = cache(lambda setup: {case.id: value(setup, case.id) for case in CASES})
    return choose(0, steps, deal_folds(CASES), lambda setup, ids: measure(setup), stop)


@pytest.mark.parametrize("prior", [Prior(0.1, 0.1), Prior(-0.08, 0.06)])
def test_a_bet_is_the_posterior_that_scipy_integrates(prior):
    changes = [0.5, 0.5, -0.25, 1.0, *[0.0] * 16]
    size = math.sqrt(1.5625 / 20)

    def density(effect):
        likelihood = stats.norm.pdf(changes, size * effect, size * math.sqrt(1 - effect**2)).prod()
        return likelihood * stats.t.pdf(effect, 3, *prior)

    whole, above = quad(density, -1, 1)[0], quad(density, 0, 1)[0]
    mean = quad(lambda effect: effect * density(effect), -1, 1)[0] / whole
    assert bet(changes, prior) == pytest.approx((size * mean, above / whole), abs=0.002)


def test_labels_beat_chance_only_if_they_fit_their_own_questions():
    cases = [Case(str(n), "q", {str(n): 1}) for n in range(30)]
    assert beat_chance(cases, [[str(n)] if n < 3 else [] for n in range(30)])  # 1 / (30 × 29 × 28) by chance.
    assert not beat_chance(cases, [["0"], *[[]] * 29])  # 1 / 30.
    assert not beat_chance(cases, [list(map(str, range(10)))] * 30)


def test_a_gain_that_every_case_shares_survives_cross_validation():
    found = chosen([[1], [1, 2]], lambda setup, _: setup / 4)
    assert (found.best, found.gain.difference, found.gain.verdict, found.by_fold.count(3)) == (3, 0.75, "higher", 5)


def test_a_setting_that_suits_one_case_gains_nothing_held_out():
    def value(setup, case_id):
        return float(setup == 7 == int(case_id))

    found = chosen([[7]], value)
    assert (found.best, sum(found.fitted.values()), sum(found.held_out.values()), found.by_fold.count(7)) == (
        7,
        1,
        0,
        4,
    )
    assert chosen([[7]], value, prior=Prior(-0.08, 0.06)).best == 0


def test_only_what_usually_helps_holds_up_without_a_gain_on_the_cases_set_aside():
    def value(setup, case_id):
        return float(setup == 7 == int(case_id))

    usual, doubtful = chosen([[7]], value), chosen([[7]], value, prior=Prior(0, 0.5))
    assert [(each.best, each.gain.difference, each.holds_up) for each in (usual, doubtful)] == [
        (7, 0, True),
        (7, 0, False),
    ]


def test_on_noise_the_fitted_gain_is_large_and_the_cross_validated_one_is_not():
    noise = random.Random(0)
    choices = [chosen([range(1, 20)], lambda *_: noise.random(), prior=Prior(0.5, 0.1)) for _ in range(25)]
    # The best of 20 means of 40 uniform values lies about 0.085 above 0.5. Each mean below has an error near 0.01.
    assert statistics.fmean(value for found in choices for value in found.fitted.values()) > 0.56
    assert statistics.fmean(value for found in choices for value in found.held_out.values()) == pytest.approx(
        0.5, abs=0.03
    )


def test_what_is_learned_is_measured_only_on_cases_that_it_has_not_seen():
    def memorising(setup, ids):
        return {case.id: float(setup and case.id in ids) for case in CASES}

    found = choose(0, [lambda setup, ids: [Offer("learn", 1, Prior(0, 1))]], deal_folds(CASES), memorising, bool)
    assert (sum(found.fitted.values()), sum(found.held_out.values())) == (40, 0)


def test_ties_keep_the_present_settings():
    assert chosen([[1, 2]], lambda *_: 0.5).best == 0


def test_a_step_that_is_cut_short_is_dropped_for_every_fold():
    seen = set()
    found = chosen([[1], [1, 2]], lambda setup, _: seen.add(setup) or setup / 4, stop=lambda: 2 in seen)
    assert (found.best, found.gain.difference, found.finished) == (1, 0.25, False)


def test_folds_ignore_order_and_keep_near_copies_together():
    assert deal_folds(CASES) == deal_folds(CASES[::-1])
    claims = [
        Case(f"{verb}{n}", f"drug {n} {verb} the risk of stroke in mice", {str(n): 1})
        for n in range(9)
        for verb in ("raises", "lowers")
    ]
    folds = deal_folds([*claims, Case("again", "Drug 3  raises the risk of stroke in mice", {"b": 1})])
    assert all((f"raises{n}" in fold) == (f"lowers{n}" in fold) for fold in folds for n in range(9))
    assert any({"raises3", "again"} <= set(fold) for fold in folds) and len(folds) == 5
    with pytest.raises(InputError, match="at least two"):
        deal_folds(CASES[:1])
