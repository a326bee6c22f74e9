import json

import numpy as np
import pytest
from sklearn import metrics as reference

from keras_sam import KerasSamError
from keras_sam.tasks import MultiLabel, Regression, SingleLabel, metrics, task_from_json


def population(kind, rows=40_000, seed=0):
    """A task, its targets and calibrated outputs. Synthetic."""
    random = np.random.default_rng(seed)
    if kind == "number":
        values = random.normal(size=rows)
        return Regression(), values + 0.7 * random.standard_t(8, rows), values[:, None]
    bias = {"two": [0, -3], "five": [2, 1, 0, -1, -2], "several": [0, -1, -2]}[kind]
    names = tuple("abcde"[: len(bias)])
    task = (MultiLabel if kind == "several" else SingleLabel)(names, names)
    outputs = task.activate(random.normal(bias, 2, (rows, len(bias))))
    if kind == "several":
        return task, random.random(outputs.shape) < outputs, outputs
    return task, (outputs.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1), outputs


def test_values_and_floors_are_scikit_learns():
    task, y, p = population("two", 300)
    weights, labels = np.arange(300) % 3 + 0.5, p.argmax(axis=1)
    rate = np.full(300, np.average(y, weights=weights))
    for name, score, ours, constant in (
        ("accuracy", reference.accuracy_score, labels, y * 0),
        ("macro_f1", lambda *a, **k: reference.f1_score(*a, average="macro", **k), labels, y * 0),
        ("log_loss", reference.log_loss, p[:, 1], rate),
        ("average_precision", reference.average_precision_score, p[:, 1].round(1), rate),
        ("roc_auc", reference.roc_auc_score, p[:, 1].round(1), rate),
    ):
        outputs = p.round(1) if metrics.METRICS[name].for_one_class else p
        found = (
            metrics.value(task, name, y, outputs, weights),
            metrics.majority(task, name, y, weights),
        )
        assert found == pytest.approx(
            [score(y, e, sample_weight=weights) for e in (ours, constant)]
        )
    task, y, p = population("number", 301)
    assert metrics.value(task, None, y, p) == pytest.approx(reference.r2_score(y, p))
    assert metrics.value(task, "mae", y, p) == pytest.approx(np.abs(y - p[:, 0]).mean())
    assert metrics.majority(task, "mae", y) == pytest.approx(np.abs(y - np.median(y)).mean())


def test_the_floor_for_several_labels_is_the_commonest_set():
    task, y = MultiLabel((0, 1), ("a", "b")), np.array([[1, 0], [1, 0], [1, 1], [0, 1]])
    assert metrics.majority(task, "accuracy", y) == 0.5
    assert metrics.majority(task, None, y) == pytest.approx(6 / 7 / 2)


@pytest.mark.parametrize(
    ("kind", "metric"),
    [
        *(("two", name) for name in ("accuracy", "log_loss", "average_precision", "roc_auc")),
        *(("number", name) for name in ("r2", "mae")),
        *(pytest.param(k, "macro_f1", marks=pytest.mark.full) for k in ("two", "five", "several")),
    ],
)
def test_intervals_hold_on_24_rows_and_copies_do_not_narrow_them(kind, metric):
    task, targets, outputs = population(kind)
    truth, held = metrics.value(task, metric, targets, outputs), 0
    for rows in np.arange(24 * 150).reshape(150, 24):
        low, high = metrics.estimate(task, metric, targets[rows], outputs[rows]).interval
        held += low <= truth <= high
    assert held >= 0.92 * 150
    once, twice = np.arange(100), np.arange(100).repeat(2)
    plain = metrics.estimate(task, metric, targets[once], outputs[once])
    copied = metrics.estimate(task, metric, targets[twice], outputs[twice], groups=twice)
    assert copied.interval == pytest.approx(plain.interval, abs=0.01)


def test_rows_that_are_all_right_leave_room_for_doubt():
    task, targets = population("two", 1)[0], np.arange(24) % 2
    for metric in ("accuracy", "macro_f1", "average_precision", "roc_auc"):
        value, (low, high) = metrics.estimate(task, metric, targets, task.truth(targets))
        assert (value, high) == pytest.approx((1, 1)) and 0.7 < low < 0.92


@pytest.mark.parametrize("kind", ["two", "five"])
def test_decisions_that_serve_macro_f1_raise_it_on_new_rows_and_are_stored(kind):
    task, targets, outputs = population(kind)
    served = metrics.serving(task, "macro_f1", targets[:500], outputs[:500])
    served = task_from_json(json.loads(json.dumps(served.to_json())))
    before, after = (
        reference.f1_score(targets, each.decide(outputs).decisions, average="macro")
        for each in (task, served)
    )
    assert after > before + 0.005
    assert metrics.serving(task, "accuracy", targets, outputs) == task


def test_a_class_with_a_cutoff_is_given_from_there_and_never_below():
    task = SingleLabel((0, 1, 2), tuple("abc"))
    outputs = np.array([[0.7, 0.1, 0.2], [0.1, 0.3, 0.6], [0.1, 0.8, 0.1]], np.float32)
    for cutoff, classes, confidence in ((0.2, [2, 2, 1], 0.6), (0.7, [0, 1, 1], 0.3)):
        found = task.with_cutoff(2, cutoff).decide(outputs)
        assert found.decisions.tolist() == classes
        assert found.confidence[1] == pytest.approx(confidence)


@pytest.mark.parametrize(
    ("kind", "metric", "message"),
    [
        ("two", "r2", "Choose from accuracy"),
        ("number", "accuracy", "Choose from r2, mae"),
        ("two", "macro-f1", 'Did you mean "macro_f1"'),
        ("five", "roc_auc", "--positive"),
    ],
)
def test_a_metric_that_does_not_suit_the_task_is_refused(kind, metric, message):
    with pytest.raises(KerasSamError, match=message):
        metrics.checked(population(kind, 1)[0], metric)
