"""A user's model over the encoder: prediction in NumPy, and explanations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from keras_sam.explain.explainer import explain
from keras_sam.export.probes import probe_rows
from keras_sam.runtime.numpy_network import NumpyNetwork
from keras_sam.tables import read_features
from tests.encoder.models import predictor
from tests.tiny_encoders import ENGLISH, MULTILINGUAL


def rows(name, title, *texts):
    return [read_features({"title": [title] * len(texts), "text": texts}, predictor(name).schema)]


def test_the_predictor_runs_it_in_numpy():
    english = predictor(ENGLISH)
    columns = probe_rows(english.preprocessor)
    assert isinstance(english.network, NumpyNetwork)
    expected = english.model(english.preprocessor(columns))
    assert_allclose(english.predict([columns]).probabilities, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "text", "without"),
    [
        (
            ENGLISH,
            "It's unplayed. Bad",
            {
                "It's": "unplayed. Bad",
                "unplayed": "It's . Bad",
                "Bad": "It's unplayed.",
                "It's unplayed.": "Bad",
            },
        ),
        # "好吃" and "送餐" are one piece each, and go with either of their characters.
        (MULTILINGUAL, "了好吃太送餐", {"好": "了太送餐", "吃": "了太送餐", "餐": "了好吃太"}),
    ],
)
def test_a_weight_is_what_the_text_loses_without_the_word(name, text, without):
    (explanation,) = explain(predictor(name), rows(name, "Good tea", text), target="b")
    found = {span.text: span.weight for span in [*explanation.sentences, *explanation.words]}
    probabilities = predictor(name).predict(rows(name, "Good tea", text, *without.values()))
    whole, *rest = logit(probabilities.probabilities[:, 1].astype(float))
    assert np.abs(whole - rest).min() > 0.005
    assert_allclose([found[part] for part in without], whole - rest, atol=1e-4)
    # The attention over a sentence's pieces is shared out among its words.
    assert_allclose(sum(w.attention for w in explanation.words), len(explanation.sentences), 1e-5)
