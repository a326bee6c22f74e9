"""Files that a release saved still open, with the answers that they gave then."""

import json
import pickle
import shutil
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from sklearn.base import clone

import keras_sam
import keras_sam.layers
from tests.models.test_folder import assert_same_outputs


def unpack(name, folder):
    shutil.unpack_archive(Path(__file__).parent / "fixtures" / f"{name}.zip", folder)
    expected = json.loads((folder / "expected.json").read_text("utf-8"))
    return pd.DataFrame(expected["rows"]), expected


def assert_answers(classifier, rows, expected):
    assert_allclose(classifier.predict_proba(rows), expected["probabilities"], atol=1e-5)
    assert_allclose(classifier.transform(rows), expected["embeddings"], atol=1e-4)
    assert list(classifier.predict(rows)) == expected["labels"]


def test_a_pickled_estimator(tmp_path):
    rows, expected = unpack("pickle", tmp_path)
    classifier = pickle.loads((tmp_path / "classifier.pickle").read_bytes())
    assert_answers(classifier, rows, expected)
    assert_answers(pickle.loads(pickle.dumps(classifier)), rows, expected)
    assert clone(classifier).get_params()["units"] == 2


def test_a_pickled_estimator_that_is_still_to_fit(tmp_path):
    unpack("pickle", tmp_path)
    classifier = pickle.loads((tmp_path / "unfitted.pickle").read_bytes())
    assert clone(classifier).get_params()["ngram_order"] == 1
    train = keras_sam.sample_data.synthetic_tickets(120)
    assert classifier.fit(train, train["team"]).score(train, train["team"]) > 0.6


@pytest.mark.parametrize("name", ["pickled_regressor", "pickled_threshold", "ratings", "wordpiece"])
def test_a_model_of_format_2_gives_every_output_as_before_and_can_be_saved_again(name, tmp_path):
    rows, expected = unpack(f"2-{name}", tmp_path)
    if name.startswith("pickled"):
        estimator = pickle.loads((tmp_path / "model.pickle").read_bytes())
    else:
        estimator = keras_sam.load(tmp_path / "model")
    estimator.save(tmp_path / "again")
    for each in (estimator, keras_sam.load(tmp_path / "again")):
        assert_same_outputs(each.predict_frame(rows), pd.DataFrame(expected["answers"]))


def test_ratings_from_a_csv_file_keep_each_class_s_probability(tmp_path):
    rows, expected = unpack("2-ratings", tmp_path)
    classifier, answers = keras_sam.load(tmp_path / "model"), pd.DataFrame(expected["answers"])
    by_class = answers[[f"p_{name}" for name in classifier.classes_]]
    assert_allclose(classifier.predict_proba(rows), by_class, atol=1e-5)


def test_a_users_own_model_over_the_encoder(tmp_path):
    rows, expected = unpack("2-own_encoder", tmp_path)
    model = keras.saving.load_model(tmp_path / "own.keras")
    preprocess = keras.saving.load_model(tmp_path / "preprocessor.keras")
    columns = {name: tf.constant(cells.tolist()) for name, cells in rows.items()}
    assert_allclose(model(preprocess(columns)), expected["probabilities"], atol=1e-5)


def test_a_users_own_model_of_our_layers(tmp_path):
    rows, expected = unpack("own", tmp_path)
    model, preprocess, vectorize = (
        keras.saving.load_model(tmp_path / f"{name}.keras")
        for name in ("own", "preprocessor", "vectorizer")
    )
    columns = {
        name: tf.constant(cells.tolist(), "float32" if cells.dtype.kind in "if" else "string")
        for name, cells in rows.items()
        if name in preprocess.input
    }
    assert_allclose(model(preprocess(columns)), expected["probabilities"], atol=1e-5)
    assert np.asarray(vectorize(columns["text"])).tolist() == expected["ids"]
    assert isinstance(model.optimizer, keras_sam.optimizers.LazyAdam)
