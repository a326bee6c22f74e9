import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, f1_score

from keras_sam.analysis.comparison.bootstrap import interval, resampled_scores

ROWS = np.arange(1000)
ZEROS = np.zeros(1000, int)


@settings(max_examples=8)
@given(st.integers(0, 1000), st.booleans())
def test_resampling_a_single_group_gives_scikit_learns_scores(seed, multi_label):
    shape, values = ((2, 12, 4), 2) if multi_label else ((2, 12), 3)
    targets, decisions = np.random.default_rng(seed).integers(values, size=shape)
    scores = resampled_scores(targets, [decisions], 4, np.zeros(12), seed)
    np.testing.assert_allclose(scores["accuracy"], accuracy_score(targets, decisions))
    for kind in ("macro", "micro"):
        expected = f1_score(targets, decisions, average=kind, zero_division=0)
        np.testing.assert_allclose(scores[f"{kind}_f1"], expected)


@pytest.mark.parametrize("group_size", [1, 10])
def test_the_interval_is_the_binomial_one_for_the_number_of_groups(group_size):
    scores = resampled_scores(ZEROS, [ROWS // 500], 2, ROWS // group_size, 0)["accuracy"][0]
    half = 1.96 * np.sqrt(0.25 / (1000 / group_size))
    assert interval(scores) == pytest.approx([0.5 - half, 0.5 + half], abs=half / 8)


def test_pairing_shows_a_small_gain_that_overlapping_intervals_hide():
    decisions = [(ROWS >= 515) * 1, (ROWS >= 500) * 1]
    better, worse = resampled_scores(ZEROS, decisions, 2, ROWS, 0)["accuracy"]
    assert interval(better)[0] < interval(worse)[1]
    assert interval(better - worse) == pytest.approx([0.0075, 0.0225], abs=0.002)
