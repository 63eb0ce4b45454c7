import numpy as np
import pytest
from scipy import stats

from whyrank.errors import InputError
from whyrank.evaluation.significance import compare, confidence_interval, holm, randomisation_test


@pytest.mark.parametrize("seed", range(4))
def test_the_interval_and_the_exact_test_agree_with_scipy(seed):
    first, second = np.random.default_rng(seed).integers(0, 6, (2, 10)) / 5
    peer = stats.permutation_test((first - second,), np.mean, permutation_type="samples", n_resamples=np.inf)
    assert randomisation_test(first - second) == pytest.approx(peer.pvalue)
    assert confidence_interval(first - second) == pytest.approx(stats.ttest_rel(first, second).confidence_interval())


def test_the_sampled_test_is_repeatable_and_near_scipys_sign_test():
    differences = [1.0] * 37 + [-1.0] * 23
    assert randomisation_test(differences) == randomisation_test(differences[::-1])
    assert randomisation_test(differences) == pytest.approx(stats.binomtest(37, 60).pvalue, abs=0.006)


def test_holm_steps_down_and_stops_at_one():
    assert holm([0.01, 0.7, 0.011, 0.6]) == pytest.approx([0.04, 1, 0.04, 1])


@pytest.mark.parametrize(
    ("changes", "runs", "verdict"),
    [
        ([1] * 5 + [0] * 9, 1, "too_few"),
        ([1] * 6, 1, "higher"),
        ([-1] * 6, 1, "lower"),
        ([1] * 6, 2, "too_few"),
        ([1, -1] * 5, 1, "unclear"),
        ([], 1, "too_few"),
    ],
)
def test_a_verdict_needs_enough_differing_cases(changes, runs, verdict):
    run = {str(place): change for place, change in enumerate(changes)}
    found = compare(dict.fromkeys(run, 0), [run] * runs)[0]
    assert found.verdict == verdict
    assert [len(found.wins), len(found.losses), len(found.ties)] == [changes.count(sign) for sign in (1, -1, 0)]


def test_runs_on_different_cases_are_not_compared():
    with pytest.raises(InputError, match='"b"'):
        compare({"a": 1}, [{"a": 1, "b": 0}])
