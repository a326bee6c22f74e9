from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import keras_sam
from keras_sam.cells import text_of
from keras_sam.errors import KerasSamError, KerasSamWarning
from keras_sam.runtime.learnt import LearntRows, stock_rows
from keras_sam.serving.signatures import signatures
from keras_sam.tables import Schema, text_fingerprints
from tests.export.helpers import feeds, questions, script
from tests.samples import fitted, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
FRAME = tickets(400, seed=3)
FRAME["text"] += [f" Ticket {number}." for number in range(400)]


def test_the_command_uses_the_valid_rows_and_predict_follows(run):
    classifier = fitted("ngram", all_columns=False)
    classifier.save("model")
    frame = FRAME.drop(columns="tags").assign(split=["valid", "test"] * 200, accepted="mine")
    frame.to_csv("rows.csv", index=False)
    found = run.json("threshold model rows.csv --split split --min-precision 0.9 --out gated")
    answers = run.frame("predict gated rows.csv --keep accepted")
    assert list(answers)[-2:] == ["novelty", "predicted_accepted"]
    valid = answers[::2].query("predicted_accepted")
    right = valid["predicted_label"] == frame["team"][valid.index]
    assert (found["rows"], found["accepted"]) == (200, len(right))
    assert 0.9 <= found["lower_bound"] < found["precision"] == right.mean()
    assert 0.6 < found["coverage"] < 0.9
    by_class = {name: each["precision"] for name, each in found["per_class"].items()}
    assert by_class == right.groupby(valid["predicted_label"]).mean().to_dict()
    assert "accepted" not in run.frame("predict model rows.csv")
    assert keras_sam.load("gated").threshold_ == found

    printed = run("threshold gated rows.csv --min-precision .8 --per-class --out gated --overwrite")
    assert "By class" in printed.out
    answers = run.frame("predict gated rows.csv").assign(team=frame["team"]).query("accepted")
    right = answers["predicted_label"] == answers["team"]
    assert (right.groupby(answers["predicted_label"]).mean() >= 0.8).tolist() == [True] * 3


def test_python_returns_a_new_classifier():
    classifier, few = fitted("ngram", multi_label=True), FRAME[:60].set_axis(range(100, 160))
    gated = classifier.threshold(few, few["tags"], min_precision=0.6)
    assert classifier.threshold_ is None
    answers = gated.predict_frame(few)
    assert list(answers.index) == list(few.index)
    assert list(answers)[-2:] == ["novelty", "accepted"] and answers["accepted"].dtype == bool
    assert answers["accepted"].sum() == gated.threshold_["accepted"]
    assert list(gated.predict_frame(few[:0])) == list(answers)
    assert "accepted" not in classifier.predict_frame(few)


def test_too_few_rows_are_refused_with_what_they_could_promise():
    classifier, few = fitted("ngram"), FRAME[:20]
    labels = classifier.predict(few)
    assert 0.86**20 < 0.05 < 0.87**20
    with pytest.raises(
        KerasSamError, match=r"could promise 0\.86\. For 0\.9, label about \d+ rows"
    ):
        classifier.threshold(few, labels, min_precision=0.9)
    with pytest.raises(KerasSamError, match=r"label about [12]?\d\d rows"):
        classifier.threshold(few[:3], labels[:3])
    for options in ({"min_precision": 0.86}, {"min_precision": 1, "confidence": 0.5}):
        assert classifier.threshold(few, labels, **options).threshold_["accepted"] == 20
    with pytest.raises(KerasSamError, match="train a better model"):
        classifier.threshold(FRAME, ["other"] * len(FRAME))


def test_rows_that_the_model_learnt_are_left_out():
    classifier, learnt = fitted("ngram"), tickets()
    with pytest.raises(KerasSamError, match="trained on all 240"):
        classifier.threshold(learnt, learnt["team"])
    mixed = pd.concat([learnt, FRAME])
    with pytest.warns(KerasSamWarning, match="Left out 240 of the 640 rows"):
        found = classifier.threshold(mixed, mixed["team"], min_precision=0.8).threshold_
    assert found == classifier.threshold(FRAME, FRAME["team"], min_precision=0.8).threshold_


def test_a_stock_text_with_other_values_is_a_new_row():
    def rows(texts, amounts):
        return {"text": np.array(texts, object), "amount": np.array(amounts, np.float32)}

    schema, learnt = (
        Schema("text", "amount"),
        rows(["Shop", "Shop", "A letter", "A note"], [1, 2, 3, 4]),
    )
    known = np.unique(text_fingerprints(learnt, schema)), stock_rows([learnt], schema)
    asked = rows(["shop", "Shop", "A letter", "Other"], [2, 9, 9, 1])
    for cells, expected in ((asked, [0, 2]), (rows(["Shop"] * 5000, np.arange(5, 5005)), [])):
        looker = LearntRows(schema, *known)
        looker.look_at(cells)
        assert np.flatnonzero(looker.found()).tolist() == expected
    assert not stock_rows([learnt], Schema("text"))


def test_a_class_that_falls_short_is_named():
    classifier = fitted("ngram")
    labels = classifier.predict(FRAME)
    rows = np.r_[np.flatnonzero(labels != "billing"), np.flatnonzero(labels == "billing")[:6]]
    labels = labels[rows]
    labels[-3:] = "delivery"
    with pytest.warns(KerasSamWarning, match=r'short of 0\.9 for "billing".*--positive'):
        found = classifier.threshold(FRAME.iloc[rows], labels, min_precision=0.9).threshold_
    assert (found["coverage"], found["per_class"]["billing"]["precision"]) == (1, 0.5)


@pytest.mark.parametrize("aim", ["min-precision 0.85", "min-recall 0.9", "miss-cost 20"])
def test_a_positive_class_is_given_from_its_cutoff(run, aim):
    fitted("ngram", all_columns=False).save("model")
    FRAME.drop(columns="tags").to_csv("rows.csv", index=False)
    found = run.json(f"threshold model rows.csv --positive billing --{aim} --out moved")
    before, now = (run.frame(f"predict {name} rows.csv") for name in ("model", "moved"))
    flagged, wanted = now["predicted_label"] == "billing", FRAME["team"] == "billing"
    assert (flagged == (now["p_billing"] >= found["cutoff"])).all() and "accepted" not in now
    assert (
        now["confidence"] == [row[f"p_{row.predicted_label}"] for _, row in now.iterrows()]
    ).all()
    assert (before["predicted_label"] != now["predicted_label"]).any()
    assert found["before"]["flagged"] == (before["predicted_label"] == "billing").sum()
    shares = {"precision": wanted[flagged].mean(), "recall": flagged[wanted].mean()}
    scores = run.json("evaluate moved rows.csv")
    for name, share in shares.items():
        assert found[name] == scores[name] == pytest.approx(share)
        assert share > found.get(f"min_{name}", 0)
    assert keras_sam.load("moved").threshold_ == found and scores["cutoff"] == found["cutoff"]


def test_a_cutoff_drops_the_promises_that_it_undoes():
    gated = fitted("ngram").threshold(FRAME, FRAME["team"], min_precision=0.8)
    with pytest.warns(KerasSamWarning, match="accepted output are dropped"):
        moved = gated.threshold(FRAME, FRAME["team"], positive="billing", miss_cost=9)
    assert "accepted" not in moved.predict_frame(FRAME)
    with pytest.warns(KerasSamWarning, match='replaces that of "billing"'):
        moved.threshold(FRAME, FRAME["team"], positive="delivery", miss_cost=9)


def test_each_of_several_labels_keeps_its_own_cutoff():
    moved, cutoffs = fitted("ngram", multi_label=True), {}
    for label in ("billing", "delivery"):
        moved = moved.threshold(FRAME, FRAME["tags"], positive=label, miss_cost=50)
        cutoffs[label] = moved.threshold_["cutoff"]
    answers = moved.predict_frame(FRAME)
    for label, cutoff in cutoffs.items():
        given = answers["predicted_label"].str.contains(label)
        assert (given == (answers[f"p_{label}"] >= cutoff)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *(({"min_precision": bad}, r"such as 0\.95") for bad in (95, 0, float("nan"), "0.9")),
        ({"min_precision": 1}, "never be a mistake"),
        ({"confidence": 95}, "from 0.5 to below 1"),
        ({"min_recall": 0.8}, "Add --positive"),
        ({"positive": "billing"}, "exactly one"),
        ({"positive": "billing", "min_recall": 0.8, "miss_cost": 2}, "exactly one"),
        ({"positive": "billing", "min_recall": 0.8, "per_class": True}, "Drop --per-class"),
        ({"positive": "billing", "miss_cost": -1}, "such as 10"),
        ({"positive": "biling", "miss_cost": 2}, 'Did you mean "billing"'),
        ({"positive": "billing", "min_recall": 0.999}, "could promise 0.9"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused(options, message):
    with pytest.raises(KerasSamError, match=message):
        fitted("ngram").threshold(FRAME, FRAME["team"], **options)


@pytest.mark.parametrize(
    ("model", "label"),
    [("numeric_embedding", "team"), pytest.param("auto", "tags", marks=pytest.mark.full)],
)
def test_both_exports_and_the_server_decide_the_same(model, label, tmp_path):
    import tensorflow as tf

    classifier = fitted(model, label == "tags")
    moved = classifier.threshold(FRAME, FRAME[label], positive="billing", miss_cost=200)
    if label == "team":  # as --metric macro_f1 leaves it
        rule = {"weights": (1.0, 0.2, 0.9), "offsets": (0.1, 0.0, 0.3)}
        moved._predictor.task = replace(moved._predictor.task, **rule)
    gated = moved.threshold(FRAME, FRAME[label], min_precision=0.99, per_class=True, confidence=0.5)
    rows = pd.concat([questions(), FRAME[:60]], join="inner", ignore_index=True)
    expected, columns = gated.predict_frame(rows), feeds(rows, list(rows))
    assert 0 < expected["accepted"].mean() < 1
    assert (expected["predicted_label"] != classifier.predict_frame(rows)["predicted_label"]).any()

    saved = tf.saved_model.load(str(keras_sam.export.to_saved_model(gated, tmp_path / "saved")))
    lite = keras_sam.export.to_tflite(gated, tmp_path / "lite")
    for found in (
        saved.signatures["serving_default"](**{k: tf.constant(v) for k, v in columns.items()}),
        script(lite)["Classifier"](lite).predict(columns),
        signatures(gated._predictor)["serving_default"].run(columns),
    ):
        np.testing.assert_allclose(found["novelty"], expected["novelty"], atol=1e-3)
        np.testing.assert_array_equal(found["accepted"], expected["accepted"])
        np.testing.assert_allclose(found["confidence"], expected["confidence"], atol=1e-3)
        assert list(map(text_of, np.asarray(found["label"]))) == list(expected["predicted_label"])
