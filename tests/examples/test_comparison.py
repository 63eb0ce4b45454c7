import numpy as np

from whyrank.examples.comparison import Row, compare_describers, measure
from whyrank.examples.scenes import TRUTHS, Scene


def test_a_row_counts_attributes_and_first_hits_separately():
    scenes = [Scene(truth, np.zeros((1, 1, 3), np.uint8)) for truth in TRUTHS]
    seen = [("red", size, shape) for _, size, shape in TRUTHS]  # One colour in six is right.
    scores = np.eye(36)
    scores[0, 18:] = 2  # The first scene wrongly tops half of the queries.
    assert measure("x", "plain", scenes, seen, scores) == Row("x", "plain", 36, 1 / 6, 1, 1, 1 / 6, 0.5)


def test_adaptive_copes_with_hard_scenes_and_the_encoder_learns():
    rows = {(row.describer, row.scenes): row for row in compare_describers(seed=77, galleries=3, updates=200)}
    assert rows["adaptive", "hard"].all_three >= 0.95
    assert rows["fixed", "plain"].all_three >= 0.95
    assert rows["fixed", "hard"].all_three < 0.5
    assert rows["learned", "plain"].all_three > 0.3  # Chance is 1 in 36.
