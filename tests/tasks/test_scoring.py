import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import accuracy_score, f1_score

from keras_sam.tasks import MultiLabel, Predictions, SingleLabel, classification_task
from keras_sam.tasks.scoring import bootstrap
from keras_sam.tasks.scoring.scorer import joined

ABC = ("a", "b", "c")
SINGLE, MULTI = SingleLabel(ABC, ABC), MultiLabel(ABC, ABC)


def outcomes(task, targets, probabilities):
    return task.scorer().outcomes(np.array(targets), task.decide(np.array(probabilities)))


def scores(task, targets, probabilities):
    return task.scorer().scores(outcomes(task, targets, probabilities))


def test_single_label_scores_worked_out_by_hand():
    p = [[0.95, 0.05, 0], [0.95, 0.05, 0], [0.35, 0.65, 0], [0.35, 0.65, 0]]
    found = scores(SINGLE, [0, 1, 1, -1], p)
    assert (found["rows"], found["accuracy"], found["micro_f1"]) == (4, 0.5, 0.5)
    assert found["macro_f1"] == pytest.approx((2 / 3 + 1 / 2) / 2)
    assert found["per_label"]["b"] == {"precision": 0.5, "recall": 0.5, "f1": 0.5, "support": 2}
    assert found["calibration_error"] == pytest.approx((0.45 + 0.15) / 2)
    assert found["coverage"][3] == {"confidence": 0.7, "coverage": 0.5, "accuracy": 0.5}
    assert found["log_loss"] == pytest.approx(-np.log([0.95, 0.05, 0.65, 1e-7]).mean())
    assert found["confusions"] == [{"label": "b", "predicted": "a", "rows": 1}]


def test_multi_label_scores_worked_out_by_hand():
    truth = np.array([[1, 0, 0], [1, 1, 0], [0, 0, 0]], np.uint8)
    chosen = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 0]], bool)
    found = scores(MULTI, truth, chosen * 0.9)
    assert found["accuracy"] == pytest.approx(2 / 3)
    assert found["macro_f1"] == MULTI.score(truth, chosen) == pytest.approx((1 + 2 / 3) / 2)
    assert found["micro_f1"] == pytest.approx(6 / 7)
    assert found["calibration_error"] == pytest.approx((0.9 - 0.75) * 4 / 9)
    assert MULTI.score(truth[:, 1:2], chosen[:, 1:2]) == pytest.approx(2 / 3)


def test_multi_label_mistakes_are_counted_and_traced_to_the_worst_label():
    task = MultiLabel(ABC[:2], ABC[:2])
    p = [[0.9, 0.1], [0.4, 0.05], [0.8, 0.3], [0.7, 0.2]]
    found = outcomes(task, [[1, 0], [1, 1], [0, 0], [1, 0]], p)
    assert found["errors"] == pytest.approx([0, 0.95, 0.8, 0])
    assert found["focus"][1:3].tolist() == [1, 0]
    counts = task.scorer().exhibits(found)["by_label"].rows
    assert counts == [["a", 2, 1, 1, 0], ["b", 0, 1, 0, 3]]


@given(st.integers(0, 1000), st.booleans())
@settings(max_examples=10, deadline=None)
def test_an_unseen_label_is_never_to_the_models_credit(seed, several):
    random = np.random.default_rng(seed)
    task = classification_task(ABC, ABC, several)
    p = task.activate(random.normal(size=(20, 3)))
    targets = task.decide(p).decisions * 1
    before = scores(task, targets, p)
    if several:
        targets = np.column_stack([targets, np.arange(20) < 4])
    else:
        targets[:4] = 3
    wider = task.including(["a", "new"]).scorer()
    after = wider.scores(wider.outcomes(targets, task.decide(p)))
    assert after["accuracy"] == pytest.approx(0.8)
    assert after["per_label"]["new"] == {"precision": 0, "recall": 0, "f1": 0, "support": 4}
    assert after["log_loss"] > before["log_loss"]
    assert all(after[name] < before[name] for name in ("macro_f1", "micro_f1"))


def test_of_many_labels_the_matrix_names_the_most_confused_with_true_labels_down():
    names = tuple(f"c{number}" for number in range(150))
    task = SingleLabel(names, names)
    found = outcomes(task, np.r_[:150, 140, 140], np.eye(150)[np.r_[:150, 99, 99]])
    shown = task.scorer().exhibits(found)
    assert len(shown["names"]) == 21
    assert shown["matrix"][shown["names"].index("c140"), shown["names"].index("c99")] == 2
    assert (shown["matrix"][-1, -1], shown["matrix"].sum()) == (130, 152)


@settings(max_examples=8, deadline=None)
@given(st.integers(0, 1000), st.booleans())
def test_chunks_add_up_to_scikit_learns_scores(seed, several):
    shape, values = ((2, 12, 3), 2) if several else ((2, 12), 3)
    targets, decisions = np.random.default_rng(seed).integers(values, size=shape)
    task = MULTI if several else SINGLE
    p = task.truth(decisions)
    chunks = [outcomes(task, targets[rows], p[rows]) for rows in np.split(np.arange(12), [5])]
    found = task.scorer().headline(joined(chunks))
    expected = {"accuracy": accuracy_score(targets, decisions)}
    for kind in ("macro", "micro"):
        expected[f"{kind}_f1"] = f1_score(targets, decisions, average=kind, zero_division=np.nan)
    for name, value in expected.items():
        assert found[name] == pytest.approx(value)
        assert found["intervals"][name][0] <= found[name] <= found["intervals"][name][1]


def resampled_accuracy(rights, groups=None):
    predictions = (Predictions(np.zeros((len(r), 3)), 1 - r, np.ones(len(r))) for r in rights)
    scorer = SINGLE.scorer()
    tallies = [scorer.outcomes(p.decisions * 0, p)["tallies"] for p in predictions]
    return [each["accuracy"] for each in bootstrap.resampled(scorer.figures, tallies, groups)]


@pytest.mark.parametrize(("rows", "group_size"), [(1000, 1), (1000, 10), (40_000, 1), (40_000, 4)])
def test_the_interval_is_the_binomial_one_for_the_number_of_groups(rows, group_size):
    (found,) = resampled_accuracy([np.arange(rows) < rows / 2], np.arange(rows) // group_size)
    half = 1.96 * np.sqrt(0.25 / (rows / group_size))
    assert bootstrap.interval(found, 0.5) == pytest.approx([0.5 - half, 0.5 + half], abs=half / 8)


def test_pairing_shows_a_small_gain_that_overlapping_intervals_hide():
    better, worse = resampled_accuracy([np.arange(1000) < 515, np.arange(1000) < 500])
    assert bootstrap.interval(better, 0.515)[0] < bootstrap.interval(worse, 0.5)[1]
    assert bootstrap.interval(better - worse, 0.015) == pytest.approx([0.0075, 0.0225], abs=0.002)


@pytest.mark.parametrize("right", [0, 7, 20])
def test_accuracy_has_wilsons_interval(right):
    found = scores(SINGLE, [0] * right + [1] * (20 - right), [[1.0, 0, 0]] * 20)
    expected = stats.binomtest(right, 20).proportion_ci(method="wilson")
    assert found["intervals"]["accuracy"] == pytest.approx(list(expected), abs=1e-6)
