import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import keras_sam
from keras_sam.analysis.threshold import Rows, best_policy
from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.serving.signatures import signatures
from tests.export.helpers import feeds, questions, script
from tests.samples import fitted, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
FRAME = tickets(400, seed=3)


def most_accepted(rows, precision):
    """By trying every confidence. Rows with mistakes must have room for one more."""
    kept = (rows.right[rows.confidence >= least] for least in rows.confidence)
    good = (r for r in kept if r.all() or r.sum() >= precision * (len(r) + 1) - 1e-9)
    return max(map(len, good), default=0)


@given(st.integers(0, 10_000), st.sampled_from([0.6, 0.8, 1.0]), st.booleans())
def test_the_policy_reaches_the_precision_and_accepts_the_most(seed, precision, per_class):
    random = np.random.default_rng(seed)
    confidence, novelty = random.random((2, 40)).round(1)
    rows = Rows(random.random(40) < confidence + 0.2, confidence, novelty, np.arange(40) % 2)
    accepted = best_policy(rows, 3, precision, per_class).accepts(rows)
    groups = [rows.classes == 0, rows.classes == 1] if per_class else [rows.classes >= 0]
    assert all(
        rows.right[accepted & own].sum() >= precision * accepted[own].sum() for own in groups
    )
    for limit in (0.5, 0.8, 1):
        parts = (Rows(*(each[own & (novelty <= limit)] for each in rows)) for own in groups)
        assert accepted.sum() >= sum(most_accepted(part, precision) for part in parts)


def test_novelty_turns_away_confident_mistakes_and_what_was_never_tried():
    right = np.arange(100) >= 20
    rows = Rows(right, np.where(right, 0.8, 0.99), np.where(right, 0.3, 0.97), right * 0)
    policy = best_policy(rows, 1, 0.95, per_class=False)
    assert (policy.accepts(rows) == right).all()
    assert (policy.confidence[0], policy.novelty) == pytest.approx((0.8, 0.3), abs=1e-4)


def test_the_command_uses_the_valid_rows_and_predict_follows(run):
    classifier = fitted("ngram", all_columns=False)
    classifier.save("model")
    frame = FRAME.drop(columns="tags").assign(split=["valid", "test"] * 200, accepted="mine")
    frame.to_csv("rows.csv", index=False)
    found = run.json("threshold model rows.csv --split split --min-precision 0.95 --out gated")
    answers = run.frame("predict gated rows.csv --keep accepted")
    assert list(answers)[-2:] == ["novelty", "predicted_accepted"]
    valid = answers[::2]
    right = (valid["predicted_label"] == frame["team"][::2])[valid["predicted_accepted"]]
    assert (found["rows"], found["accepted"]) == (200, len(right))
    assert 0.95 <= found["precision"] == right.mean() and 0.6 < found["coverage"] < 0.9
    exact = stats.binomtest(int(right.sum()), len(right), alternative="greater").proportion_ci()
    assert found["lower_bound"] == pytest.approx(exact.low) and not found["too_few_rows"]
    assert "accepted" not in run.frame("predict model rows.csv")
    assert keras_sam.load("gated").threshold_ == found

    printed = run("threshold gated rows.csv --min-precision .9 --per-class --out gated --overwrite")
    assert "By class" in printed.out
    answers = run.frame("predict gated rows.csv").assign(team=frame["team"]).query("accepted")
    right = answers["predicted_label"] == answers["team"]
    assert (right.groupby(answers["predicted_label"]).mean() >= 0.9).tolist() == [True] * 3


def test_python_returns_a_new_classifier_and_says_when_rows_are_few():
    classifier, few = fitted("ngram", multi_label=True), FRAME[:20].set_axis(range(100, 120))
    with pytest.warns(KerasSamWarning, match="too few to rely on"):
        gated = classifier.threshold(few, few["tags"], min_precision=0.9)
    assert gated.threshold_["too_few_rows"] and classifier.threshold_ is None
    answers = gated.predict_frame(few)
    assert list(answers.index) == list(few.index)
    assert list(answers)[-2:] == ["novelty", "accepted"] and answers["accepted"].dtype == bool
    assert answers["accepted"].sum() == gated.threshold_["accepted"]
    assert list(gated.predict_frame(few[:0])) == list(answers)
    assert "accepted" not in classifier.predict_frame(few)


def test_what_cannot_be_reached_is_refused():
    classifier = fitted("ngram")
    for wanted in (95, 0, float("nan"), "0.9"):
        with pytest.raises(KerasSamError, match=r"such as 0\.95"):
            classifier.threshold(FRAME, FRAME["team"], min_precision=wanted)
    with pytest.raises(KerasSamError, match="No threshold reaches"):
        classifier.threshold(FRAME, ["other"] * len(FRAME))


@pytest.mark.parametrize(
    ("model", "label"),
    [("numeric_embedding", "team"), pytest.param("auto", "tags", marks=pytest.mark.full)],
)
def test_both_exports_and_the_server_accept_the_same_rows(model, label, tmp_path):
    import tensorflow as tf

    classifier = fitted(model, label == "tags")
    gated = classifier.threshold(FRAME, FRAME[label], min_precision=0.99, per_class=True)
    rows = pd.concat([questions(), FRAME[:60]], join="inner", ignore_index=True)
    expected, columns = gated.predict_frame(rows), feeds(rows, list(rows))
    assert 0 < expected["accepted"].mean() < 1

    saved = tf.saved_model.load(str(keras_sam.export.to_saved_model(gated, tmp_path / "saved")))
    lite = keras_sam.export.to_tflite(gated, tmp_path / "lite")
    for found in (
        saved.signatures["serving_default"](**{k: tf.constant(v) for k, v in columns.items()}),
        script(lite)["Classifier"](lite).predict(columns),
        signatures(gated._predictor)["serving_default"].run(columns),
    ):
        np.testing.assert_allclose(found["novelty"], expected["novelty"], atol=1e-3)
        np.testing.assert_array_equal(found["accepted"], expected["accepted"])
