"""Exports take plain numbers and dates as `predict` does, and fail on any other."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_sam
from keras_sam.export import to_saved_model, to_tflite
from keras_sam.export.session import served
from tests.export.helpers import script

ROWS = {
    "text": ["a plan"] * 3,
    "fee": ["2500", "", "2.5"],
    "ends": ["2023-02-01", "", "9999-12-31"],
}


def plans(rows, seed):
    """A synthetic plan is current if it ends late in the year, or never."""
    random = np.random.default_rng(seed)
    days = pd.Timestamp("2023-01-01") + pd.to_timedelta(random.integers(0, 700, rows), "D")
    ends = np.where(never := random.random(rows) < 0.1, "31/12/9999", days.strftime("%d/%m/%Y"))
    fees = [f"{fee}.000,00" for fee in random.integers(1, 9, rows)]
    return pd.DataFrame({"text": "a plan", "fee": fees, "ends": ends}), never | (days.year > 2023)


@pytest.fixture(scope="module")
def classifier():
    columns = {"text": "text", "numeric": "fee", "dates": "ends"}
    return keras_sam.DocumentClassifier(model="ngram", verbose=False, **columns).fit(*plans(200, 0))


def test_a_placeholder_does_not_ruin_its_column(classifier):
    assert classifier.score(*plans(200, 1)) > 0.9


def test_a_saved_model(classifier, tmp_path):
    def inputs(**changes):
        return {name: np.array(cells, object) for name, cells in (ROWS | changes).items()}

    with served(to_saved_model(classifier, tmp_path / "out")) as serve:
        found = serve("from_strings", inputs())["probabilities"]
        assert_allclose(found, classifier.predict_proba(ROWS), atol=1e-4)
        with pytest.raises(tf.errors.InvalidArgumentError, match="input fee holds"):
            serve("from_strings", inputs(fee=["1", "2.500", "3"]))
        for signature in ("serving_default", "explain"):
            dated = inputs(ends=["", "20/02/2024", ""]) | {"fee": np.ones(3, np.float32)}
            with pytest.raises(tf.errors.InvalidArgumentError, match="input ends holds"):
                serve(signature, dated)


def test_tflite(classifier, tmp_path):
    lite = script(to_tflite(classifier, tmp_path / "out"))["Classifier"]()
    assert_allclose(lite.predict(ROWS)["probabilities"], classifier.predict_proba(ROWS), atol=1e-4)
    for column, cell in ("fee", "2.500"), ("ends", "20/02/2024"):
        with pytest.raises(ValueError, match=f'column "{column}" holds'):
            lite.predict(ROWS | {column: [cell] * 3})
