import random

import pytest

from whyrank import InputError
from whyrank.evaluation.cases import Case
from whyrank.workbench.remedies.tuning import deal_folds, tune

CASES = [Case(str(number), f"question {number}", {"a": 1}) for number in range(40)]


def measured_by(value):
    return lambda points: {point: {case.id: value(point, case.id) for case in CASES} for point in points}


def test_a_gain_that_every_case_shares_survives_cross_validation():
    found = tune([["0", "1"], ["0", "1", "2"]], CASES, measured_by(lambda point, _: sum(map(int, point)) / 4))
    assert (found.best, found.gain.difference, found.gain.verdict, found.agreeing_folds) == (
        ("1", "2"),
        0.75,
        "higher",
        5,
    )


def test_a_setting_that_suits_one_case_gains_nothing_held_out():
    found = tune([["start", "7"]], CASES, measured_by(lambda point, case_id: float(point == (case_id,))))
    assert (found.best, found.fitted, found.held_out, found.agreeing_folds) == (("7",), 1 / 40, 0, 4)


def test_on_noise_the_fitted_gain_is_large_and_the_cross_validated_one_is_not():
    noise, axis = random.Random(0), [str(number) for number in range(20)]
    tunings = [tune([axis], CASES, measured_by(lambda *_: noise.random())) for _ in range(40)]
    # The best of 20 means of 40 uniform values lies about 0.085 above 0.5. Each mean below has an error near 0.01.
    assert sum(found.fitted for found in tunings) / 40 > 0.56
    assert sum(found.held_out for found in tunings) / 40 == pytest.approx(0.5, abs=0.03)


def test_ties_keep_the_present_settings():
    assert tune([["b", "a", "c"]], CASES, measured_by(lambda *_: 0.5)).best == ("b",)


def test_folds_ignore_order_and_keep_repeated_questions_together():
    assert deal_folds(CASES) == deal_folds(CASES[::-1])
    assert any({"3", "twin"} <= set(fold) for fold in deal_folds([*CASES, Case("twin", "Question  3", {"a": 1})]))


def test_test_cases_and_a_lone_case_are_refused():
    for cases, problem in (([*CASES, Case("t", "t", split="test")], "never"), (CASES[:1], "at least two")):
        with pytest.raises(InputError, match=problem):
            tune([["0"]], cases, measured_by(lambda *_: 0))
