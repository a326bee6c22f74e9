"""The figures that a training prints are true of new rows. The tables here are synthetic."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

from keras_sam import DocumentClassifier, DocumentRegressor, KerasSamError, audit
from keras_sam.outcome import outcome
from keras_sam.tasks.target_scale import TargetScale
from keras_sam.training import plan
from tests.samples import SMALL, tickets
from tests.training.test_copies import sentences

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")


def validation(estimator):
    return estimator._predictor.record["validation"]


@pytest.mark.parametrize("draws", [2, pytest.param(20, marks=pytest.mark.full)])
def test_a_coin_toss_beside_many_categories_scores_as_chance(draws):
    scores = []
    for seed in range(draws):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame({f"c{n}": random.integers(0, 4 * n, 200) for n in range(1, 11)})
        columns = {"text": "text", "categorical": list(frame), "members": "ngrams,columns"}
        frame["text"] = sentences(200, seed=seed)
        model = DocumentClassifier(**columns).fit(frame, random.integers(0, 2, 200))
        scores.append(validation(model)["score"])
    assert np.mean(scores) < 0.5 + 2 * (0.25 / 200 / draws) ** 0.5


def test_a_handful_of_rows_gives_no_score_and_no_interval():
    texts = sentences(9)
    assert validation(DocumentClassifier(model="ngram").fit(texts, np.arange(9) % 2)) == {}
    regressor = DocumentRegressor(model="ngram").fit(texts, np.arange(9.0))
    assert "no validation score" in outcome(regressor._predictor.record)[-1]
    with pytest.raises(KerasSamError, match="no intervals"):
        regressor.predict_interval(texts)


def test_intervals_from_a_dozen_rows_cover_new_ones():
    covered = []
    for seed in range(6):
        values, texts = np.random.default_rng(seed).normal(size=212), sentences(212, seed=seed)
        model = DocumentRegressor(model="ngram", verbose=False).fit(texts[:12], values[:12])
        lower, upper = model.predict_interval(texts[12:]).T
        covered.append(np.mean((lower <= values[12:]) & (values[12:] <= upper)))
    assert np.mean(covered) > 0.85


def test_past_the_training_range_an_interval_is_wide_enough_and_the_row_is_novel():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"text": "an order", "size": random.uniform(0, 1000, 300)})
    frame["serial"] = random.permutation(300)
    model = DocumentRegressor(text="text", numeric=["size", "serial"], members="columns")
    model.fit(frame, frame["size"].to_numpy() + random.normal(0, 10, 300))
    new = pd.DataFrame({"text": "an order", "size": [500, 500, 2000, 9000], "serial": 9})
    new.loc[1, "serial"] = 10**6
    answers = model.predict_frame(new)
    assert new["size"].between(answers["lower"], answers["upper"]).all()
    assert (answers["upper"] - answers["lower"])[:2].max() < 200
    assert (answers["novelty"] > 0.95).tolist() == [False, False, True, True]
    assert np.allclose(model.predict_interval(new), answers[["lower", "upper"]])


def test_far_values_are_clipped_only_if_nothing_foretells_them():
    random, texts = np.random.default_rng(0), np.array(sentences(400), object)
    prices, dear = random.normal(100, 10, 400), np.arange(400) % 33 == 0
    prices[dear] = 5000
    told = np.where(dear, texts + " enterprise contract", texts)
    foretold = DocumentRegressor(model="ngram").fit(list(told), prices)
    assert foretold.predict([f"{sentences(1, seed=1)[0]} enterprise contract"])[0] > 3000
    with pytest.warns(UserWarning, match="far from all other values in 13 of"):
        typos = DocumentRegressor(model="ngram").fit(list(texts), prices)
    assert typos.predict(sentences(50, seed=1)).max() < 150


@pytest.mark.parametrize("parts_add", [True, False])
def test_a_skewed_target_keeps_its_logarithm_only_where_its_causes_multiply(parts_add):
    random = np.random.default_rng(0)
    has = random.random((600, 12)) < (0.6 ** np.arange(12) / 2 + 0.03 if parts_add else 0.5)
    texts = [" ".join(["with", *(f"part{i}" for i in np.flatnonzero(row))]) for row in has]
    prices = 5 + has @ 1.8 ** np.arange(12) if parts_add else 1.8 ** has.sum(axis=1)
    usual = TargetScale.fit(prices, clip=False)
    model = DocumentRegressor(model="ngram", clip_outliers=False).fit(texts, prices)
    assert usual.skewed
    assert (model._predictor.task.scale.unit > 3 * usual.unit) == parts_add


def test_uneven_classes_get_the_commonest_share_and_macro_f1():
    model = DocumentClassifier(model="ngram").fit(sentences(400), np.arange(400) < 2)
    assert validation(model)["score"] == validation(model)["majority"] == 0.995
    assert validation(model)["macro_f1"] == pytest.approx(398 / 798)
    words = " ".join(outcome(model._predictor.record))
    assert "commonest class: 0.995" in words and "0.499" in words and "errs low" in words


def test_the_metric_is_the_headline_and_moves_the_decisions():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"text": "a note", "size": random.normal(size=900)})
    rare = frame["size"].to_numpy() + random.normal(size=900) > 2.4
    plain, balanced = (
        DocumentClassifier(model="ngram", text="text", numeric="size", metric=name).fit(frame, rare)
        for name in (None, "macro_f1")
    )
    assert validation(balanced)["metric"] == "macro_f1"
    assert balanced.predict(frame).sum() > 1.5 * plain.predict(frame).sum()


@pytest.mark.parametrize("how", [pytest.param("by time", marks=pytest.mark.full), "streamed"])
def test_the_columns_always_see_the_texts_scores(how, monkeypatch):
    random = np.random.default_rng(0)
    credit, amount = random.random(1300) < 0.7, random.normal(size=1300)
    frame = pd.DataFrame({"text": np.where(credit, "a credit note", "a debit note"), "x": amount})
    if how == "streamed":
        monkeypatch.setattr(plan, "_MOST_ENTRIES", 4000)
    times = np.arange(1000) if how == "by time" else None
    model = DocumentClassifier(text="text", numeric="x", members="ngrams,columns")
    model.fit(frame[:1000], (credit & (amount > -0.5))[:1000], times=times)
    assert model.model_.get_layer("text_logits")
    assert model.score(frame[1000:], (credit & (amount > -0.5))[1000:]) > 0.95


@pytest.mark.parametrize("streamed", [False, pytest.param(True, marks=pytest.mark.full)])
def test_an_audit_judges_no_row_by_a_model_that_learnt_it(streamed, monkeypatch):
    if streamed:
        monkeypatch.setattr(plan, "_MOST_ENTRIES", 1)
    labels = np.random.default_rng(0).integers(0, 2, 150)
    found = audit(sentences(150) * 2, [*labels] * 2, members="ngrams,text_sam", **SMALL)
    assert len(found) == 300
    assert (found["label"] == found["suggested_label"]).mean() < 0.7


def test_scikit_learns_conventions_hold():
    frame, teams = tickets(90), {"billing": 2.0}
    model = DocumentClassifier(model="ngram", text="text", class_weight=teams)
    found = cross_val_predict(model, frame, frame["team"], cv=2, method="predict_proba")
    assert roc_auc_score(frame["team"], found, multi_class="ovr") > 0.8
    assert model.fit(frame, frame["team"]).feature_names_in_.tolist() == list(frame)
    assert model.n_features_in_ == frame.shape[1]
