import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from keras_sam.tasks import MultiLabel, classification_task
from keras_sam.tasks.calibration import HeldOut, fit_blend, fit_mixing
from keras_sam.tasks.scores import Predictions, score


def test_single_label_scores_worked_out_by_hand():
    p = np.array([[0.95, 0.05, 0], [0.95, 0.05, 0], [0.35, 0.65, 0], [0.35, 0.65, 0]])
    scores = score(np.array([0, 1, 1, -1]), Predictions(p, p.argmax(1), p.max(1)), "abc")
    assert (scores["rows"], scores["accuracy"], scores["micro_f1"]) == (4, 0.5, 0.5)
    assert scores["macro_f1"] == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert scores["per_label"]["b"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2}
    assert scores["calibration_error"] == pytest.approx((0.45 + 0.15) / 2)
    assert scores["coverage"][3] == {"confidence": 0.7, "coverage": 0.5, "accuracy": 0.5}


def test_multi_label_scores_worked_out_by_hand():
    truth = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0]], np.uint8)
    chosen = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 0]], bool)
    scores = score(truth, Predictions(chosen * 0.9, chosen, np.ones(3)), "abc")
    assert scores["accuracy"] == pytest.approx(2 / 3)
    assert (
        scores["macro_f1"]
        == MultiLabel((), ()).score(truth, chosen)
        == pytest.approx((1 + 2 / 3) / 3)
    )
    assert scores["micro_f1"] == pytest.approx(6 / 7)
    assert MultiLabel((), ()).score(truth[:, 1:2], chosen[:, 1:2]) == pytest.approx(2 / 3)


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
