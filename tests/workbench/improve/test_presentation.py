import pytest

from whyrank.workbench.improve.presentation import gain_lines


@pytest.mark.parametrize(
    ("interval", "shown"),
    [([0.1, 0.3], "+0.1000 to +0.3000"), ([0.5, 1.1], "+0.5000 to +0.8000"), ([-0.4, 0.3], "-0.2000 to +0.3000")],
)
def test_the_printed_gain_keeps_the_measure_between_0_and_1(interval, shown):
    held = {"gain": 0.2, "interval": interval, "p_value": 0.5, "verdict": "unclear", "wins": [], "losses": []}
    result = {"before": 0.2, "cross_validated": held, "start": {"method": "bm25"}, "best": {"method": "rm3"}}
    assert f"roughly {shown} " in gain_lines(result)[0]
