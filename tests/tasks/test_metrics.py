import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from keras_sam.tasks import MultiLabel, classification_task
from keras_sam.tasks.calibration import HeldOut, fit_blend, fit_mixing


def test_a_threshold_is_half_the_best_f1_and_an_absent_label_keeps_the_default():
    truth = np.array([[1, 0], [0, 0], [1, 0], [0, 0]], bool)
    probabilities = np.array([[0.9, 0.1], [0.7, 0.2], [0.6, 0.3], [0.1, 0.4]])
    assert_allclose(
        MultiLabel((0, 1), ("a", "b")).settled(truth, probabilities).thresholds, [0.4, 0.5]
    )


def simulated(rows, multi_label):
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (rows, 3))
    if multi_label:
        truth = random.random(logits.shape) < special.expit(logits)
    else:
        truth = np.eye(3)[(logits + random.gumbel(size=logits.shape)).argmax(axis=1)]
    return logits, HeldOut(
        truth.astype(float), np.ones(rows), classification_task((), (), multi_label)
    )


@pytest.mark.parametrize("multi_label", [False, True])
def test_a_blend_undoes_overconfidence_and_ignores_a_useless_branch(multi_label):
    logits, held_out = simulated(8000, multi_label)
    noise = np.random.default_rng(1).normal(size=logits.shape)
    scale, bias, _ = fit_blend([4 * logits + [4, 0, -4], noise], held_out)
    assert_allclose(scale[0], 0.25, atol=0.02)
    assert_allclose(scale[1], 0, atol=0.06)
    assert_allclose(bias, [-1, 0, 1], atol=0.12)


def test_without_rows_a_blend_stays_where_it_started():
    logits, held_out = simulated(0, False)
    scale, bias, _ = fit_blend([logits, logits], held_out, start=(1.0, 0.0))
    assert (scale.tolist(), bias.tolist()) == ([[1, 1, 1], [0, 0, 0]], [0, 0, 0])


def test_mixing_separates_logits_that_leak_into_each_other():
    logits, held_out = simulated(20000, True)
    leak = np.array([[1, 0.5, 0], [0, 1, 0], [0, 0, 1]])
    matrix, bias = fit_mixing(logits @ leak + 1, held_out)
    assert_allclose(leak @ matrix, np.eye(3), atol=0.06)
    assert_allclose(matrix.sum(axis=0) + bias, 0, atol=0.06)
