"""The target's scale, the intervals, and classes that are numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.metrics import cohen_kappa_score

from keras_sam.tasks import SingleLabel
from keras_sam.tasks.intervals import Intervals
from keras_sam.tasks.target_scale import TargetScale


@given(st.integers(0, 999), st.sampled_from(["normal", "lognormal", "exponential"]), st.booleans())
def test_scaling_standardises_and_can_be_undone(seed, kind, negative):
    values = getattr(np.random.default_rng(seed), kind)(size=300) * (-250 if negative else 0.01)
    scale = TargetScale.fit(values, clip=False)
    scaled = scale.scaled(values)
    assert_allclose([scaled.mean(), scaled.std()], [0, 1], atol=1e-6)
    assert_allclose(scale.values(scaled), values, atol=1e-6 * values.std())


@pytest.mark.parametrize(("kind", "skewed"), [("normal", False), ("lognormal", True)])
@pytest.mark.parametrize("factor", [0.01, -250])
def test_a_long_tail_is_evened_out_on_either_side(kind, skewed, factor):
    values = getattr(np.random.default_rng(0), kind)(size=3000) * factor
    assert TargetScale.fit(values, clip=False).skewed == skewed


def test_intervals_cover_nine_in_ten_where_errors_are_small_and_where_they_are_large():
    random = np.random.default_rng(0)
    answers = random.uniform(1, 10, 20_000)
    targets = answers * random.normal(1, 0.1, len(answers))
    lower, upper = Intervals.fit(answers[:2000], targets[:2000], targets[:2000]).around(answers)
    inside = (lower <= targets) & (targets <= upper)
    assert_allclose([inside[answers < 4].mean(), inside[answers > 7].mean()], 0.9, atol=0.025)


def details(names, targets, decisions):
    task = SingleLabel(names, names)
    scorer, predictions = task.scorer(), task.decide(np.eye(len(names))[decisions])
    return scorer.details(scorer.outcomes(np.array(targets), predictions))


def test_classes_that_are_numbers_get_distances():
    targets, decisions = [0, 0, 1, 2, 2, 3, 3, 3], [0, 1, 1, 0, 2, 3, 2, 3]
    found = details(("1", "2", "3", "4"), targets, decisions)
    assert found["mae"] == 4 / 8
    expected = cohen_kappa_score(targets, decisions, weights="quadratic")
    assert found["quadratic_kappa"] == pytest.approx(expected)
    assert details(("10", "2", "9"), [0, 1], [2, 2])["mae"] == (1 + 7) / 2


@pytest.mark.parametrize("names", [("0", "1"), ("1", "2", "many"), ("001", "002", "007")])
def test_other_classes_do_not(names):
    assert "mae" not in details(names, [0, 1], [1, 1])
