import pickle

import keras
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, add_dummy_feature

import keras_sam
from keras_sam import DocumentClassifier, KerasSamError
from keras_sam.layers import WordAttention
from tests.samples import SMALL, fitted, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
TRAIN, TEST = tickets(), tickets(200, seed=1)


def quick(**options):
    return DocumentClassifier(**{"model": "ngram", "verbose": False} | options)


def test_auto_reads_the_numbers_where_the_text_is_vague():
    classifier = fitted()
    assert classifier.classes_.tolist() == ["billing", "delivery", "technical"]
    assert (
        classifier.score(TEST, TEST["team"])
        > 0.9
        > quick().fit(TRAIN["text"], TRAIN["team"]).score(TEST["text"], TEST["team"])
    )
    probabilities = classifier.predict_proba(TEST)
    assert probabilities.dtype == np.float32
    assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert_array_equal(classifier.predict(TEST), classifier.classes_[probabilities.argmax(axis=1)])
    assert_allclose(classifier.model_(classifier.preprocessor_(TEST)), probabilities, atol=1e-4)


def test_a_row_scores_the_same_alone_and_beside_a_long_one():
    rows = pd.concat([TEST[:2], TEST[:1].assign(text="Please help. " * 400, order_value=1e30)])
    assert_allclose(fitted().predict_proba(rows)[:1], fitted().predict_proba(rows[:1]), atol=1e-4)
    assert_allclose(fitted().transform(rows)[1:2], fitted().transform(rows[1:2]), atol=1e-5)


def test_rows_with_nothing_to_read_keep_their_place():
    rows = TEST[:5].assign(text=["", "?!", "zzz qqq", None, "The app crashes."], title="")
    rows.loc[:3, "order_value"] = [np.nan, np.inf, -1e38, 0]
    assert np.isfinite(fitted().predict_proba(rows)).all()
    assert fitted().predict(rows)[4] == "technical"
    assert fitted().predict_proba(rows[:0]).shape == (0, 3)


def test_multi_label_answers_come_in_the_form_of_y():
    as_lists = quick(text="text").fit(TRAIN, TRAIN["tags"])
    rows = ["My refund never came. It is urgent!", "The app crashes."]
    assert as_lists.predict(rows) == [["billing", "urgent"], []]
    matrix = np.array([[name in tags for name in as_lists.classes_] for tags in TRAIN["tags"]], int)
    assert quick().fit(TRAIN["text"], matrix).predict(rows).tolist() == [[1, 0, 1], [0, 0, 0]]


@pytest.mark.full
def test_auto_copes_with_a_rare_label_and_one_that_is_always_there():
    tags = [[*each, "always"] + ["rare"] * (row == 0) for row, each in enumerate(TRAIN["tags"])]
    classifier = quick(model="auto", text="text", **SMALL | {"epochs": 1}).fit(TRAIN, tags)
    assert classifier.predict(["The app crashes. It is urgent!"]) == [["always", "urgent"]]


def test_ngram_equals_scikit_learn():
    distinct = TRAIN.assign(text=TRAIN["text"].str.replace(r"[^\w ]", "", regex=True))
    distinct = distinct.drop_duplicates("text")  # Copies would count once.
    texts, teams = distinct["text"], distinct["team"]
    ours = quick(c=3, calibrate=False, validation_fraction=0).fit(texts, teams)
    theirs = make_pipeline(
        TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\w+"),
        FunctionTransformer(add_dummy_feature),  # Our bias is regularised like any weight.
        OneVsRestClassifier(LogisticRegression(C=3, solver="newton-cg", fit_intercept=False)),
    ).fit(texts, teams)
    # Our solver stops once a step gains less than 1% of the objective.
    assert_allclose(ours.transform(texts), theirs.decision_function(texts), atol=0.03, rtol=0.03)


def test_scikit_learns_tools_work():
    texts, teams = TRAIN["text"].tolist(), TRAIN["team"]
    copy = clone(quick(c=2.0))
    assert repr(copy) == "DocumentClassifier(c=2.0, model='ngram', verbose=False)"
    assert cross_val_score(copy, texts, teams, cv=2).min() > 0.6
    search = GridSearchCV(quick(calibrate=False), {"c": [1e-6, 3]}, cv=2).fit(texts, teams)
    assert search.best_params_ == {"c": 3}
    assert make_pipeline(copy, LogisticRegression()).fit(texts, teams).score(texts, teams) > 0.7
    with pytest.raises(NotFittedError):
        clone(fitted()).predict(TEST)


def test_a_pipeline_may_ask_for_frames():
    pipeline = make_pipeline(quick(text="text")).set_output(transform="pandas")
    found = pipeline.fit(TRAIN, TRAIN["team"]).transform(TEST[5:9])
    assert (found.shape, found.index.tolist()) == ((4, 3), [5, 6, 7, 8])
    assert set(pipeline.predict(TEST)) == set(TRAIN["team"])


def test_pickling_and_saving_keep_the_predictions_and_the_parameters(tmp_path):
    expected = fitted().predict_proba(TEST)
    assert_array_equal(pickle.loads(pickle.dumps(fitted())).predict_proba(TEST), expected)
    fitted().save(tmp_path / "model")
    loaded = keras_sam.load((tmp_path / "model").rename(tmp_path / "moved"))
    assert_array_equal(loaded.predict_proba(TEST), expected)
    assert (loaded.units, loaded.history_) == (SMALL["units"], fitted().history_)
    with pytest.raises(KerasSamError, match="overwrite"):
        fitted().save(tmp_path / "moved")


class Doubling(keras.layers.Layer):
    def call(self, x):
        return 2 * x


def own_model(preprocessor, num_classes, multi_label):
    inputs = preprocessor.make_inputs()
    size = preprocessor.vectorizer.vocabulary_size()
    words = keras.layers.Embedding(size, 8, mask_zero=True)(inputs["token_ids"])
    document = Doubling()(WordAttention()(WordAttention()(words)))
    return keras.Model(inputs, keras.layers.Dense(num_classes, "softmax")(document))


def test_a_users_own_model_trains_embeds_and_reloads(tmp_path):
    classifier = quick(model=own_model, **SMALL).fit(TRAIN["text"], TRAIN["team"])
    rows = ["The app crashes.", "My refund never came."]
    assert classifier.predict(rows).tolist() == ["technical", "billing"]
    assert classifier.transform(rows).shape == (2, 8)
    classifier.save(tmp_path / "model")
    with pytest.raises(KerasSamError, match=r"Doubling.*custom_objects"):
        keras_sam.load(tmp_path / "model")
    loaded = keras_sam.load(tmp_path / "model", custom_objects={"Doubling": Doubling})
    for copy in (loaded, pickle.loads(pickle.dumps(classifier))):
        assert_array_equal(copy.predict_proba(rows), classifier.predict_proba(rows))


@pytest.mark.parametrize("calibrate", [True, False])
def test_class_and_sample_weights_tip_an_even_case(calibrate):
    texts, labels = ["same words"] * 200, [0, 1] * 100
    by_class = quick(class_weight={1: 4}, calibrate=calibrate).fit(texts, labels)
    by_row = quick(calibrate=calibrate).fit(texts, labels, sample_weight=[4, 1] * 100)
    assert_allclose(by_class.predict_proba(texts[:1]), [[0.2, 0.8]], atol=0.03)
    assert_allclose(by_row.predict_proba(texts[:1]), [[0.8, 0.2]], atol=0.03)


def test_chinese_without_spaces():
    dishes, good, bad = ["面条", "米饭", "饺子", "汤"], ["很好吃", "非常棒"], ["太难吃", "很糟糕"]
    texts = [f"这里的{dish}{verdict}。" for dish in dishes for verdict in good + bad] * 4
    classifier = quick(model="text_han", **SMALL | {"epochs": 12}).fit(
        texts, ["好", "好", "差", "差"] * 16
    )
    assert classifier.predict(["我觉得烤鸭非常棒！", "今天的包子太难吃了。"]).tolist() == [
        "好",
        "差",
    ]


@pytest.mark.full
def test_two_rows_are_enough_to_run():
    classifier = quick(model="auto", **SMALL).fit(["good", "bad"], [True, False])
    assert classifier.predict(["bad", "good"]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "svm"}, "no model"),
        ({"epochs": "3"}, "whole number"),
        ({"text": "txet"}, '"text"'),
        ({"vectors": "missing.vec"}, "missing.vec"),
        ({"class_weight": {"sales": 2}}, "not one of the classes"),
        ({"descriptions": {"age": "years"}}, "not one of the numeric"),
        ({"model": lambda *_: None}, "must return a keras.Model"),
        ({"model": lambda p, n, m: own_model(p, n + 1, m)}, r"\(batch, 3\)"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(KerasSamError, match=message):
        quick(**{"text": "text"} | options).fit(TRAIN, TRAIN["team"])
