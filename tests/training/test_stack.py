"""Members of the tests' own, whose worth is known."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import keras_sam
from keras_sam.members.columns import OtherColumns
from keras_sam.members.ngrams import WeighedNgrams
from keras_sam.training import train
from keras_sam.training.folds import Scores
from keras_sam.training.member import Branch, Fitted, Member
from keras_sam.training.spec import as_embedding
from tests.samples import NUMERIC, SMALL, tickets

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
FRAME = tickets(600)


class Fixed(Member):
    """Its logits are the scaled numbers times a kernel that it is given."""

    def __init__(self, name, kernel):
        self.name, self.kernel = name, kernel

    def embedding_width(self, spec):
        return 3

    def fit(self, data, earlier):
        def build(_):
            embedding = as_embedding([data.inputs["numeric"]], f"{self.name}_in")
            head = data.spec.head(self.name)
            logits = head(embedding)
            head.kernel.assign(self.kernel)
            return Branch(logits, embedding, head)

        logits = data.documents.values("numeric", data.answered) @ self.kernel
        return Fitted(self, Scores(data.answered, logits), build)


HELPFUL = Fixed("helpful", np.diag([2.0, 2.0, 0.0]))  # billing is dear, and delivery late
HARMFUL = Fixed("harmful", -HELPFUL.kernel)


def fitted(monkeypatch, members, /, **settings):
    monkeypatch.setattr(train, "members_of", lambda *_: members)
    options = {"text": "text", "numeric": NUMERIC, "members": "ngrams", "verbose": False}
    return keras_sam.DocumentClassifier(**options | settings).fit(FRAME, FRAME["team"])


def weights(classifier):
    return {each["name"]: each.get("weight") for each in classifier._predictor.record["members"]}


def test_the_manuals_new_member_trains_and_saves(monkeypatch, tmp_path):
    page = (Path(__file__).parents[2] / "docs/contributing.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[0], names := {})
    members = [WeighedNgrams(), names["PlainNumbers"]()]
    options = {"text": "title", "learning_rate": 0.05, "validation_fraction": 0.4}
    fitted(monkeypatch, members, **options | {"members": "ngrams,text_sam"}).save(tmp_path / "m")
    new = tickets(200, seed=1)
    assert keras_sam.load(tmp_path / "m").score(new, new["team"]) > 0.85  # titles give 0.33


def test_the_columns_read_only_the_members_that_were_kept(monkeypatch):
    members = [WeighedNgrams(), HARMFUL, OtherColumns()]
    model = fitted(monkeypatch, members).model_
    assert model.get_layer("text_logits").scale.shape[0] == 1


def test_a_member_without_weight_is_left_out_and_the_embedding_keeps_its_width(
    monkeypatch, tmp_path
):
    without = fitted(monkeypatch, [WeighedNgrams(), HARMFUL], ngram_order=1)
    with_it = fitted(monkeypatch, [HARMFUL, WeighedNgrams(), HELPFUL])
    assert weights(without)["harmful"] == weights(with_it)["harmful"] == 0
    assert weights(with_it)["helpful"] > 0.2
    assert with_it.score(FRAME, FRAME["team"]) > without.score(FRAME, FRAME["team"]) + 0.1
    for classifier in (without, with_it):
        classifier.save(tmp_path / "model", overwrite=True)
        loaded = keras_sam.load(tmp_path / "model")
        assert not [layer for layer in loaded.model_.layers if "harmful" in layer.name]
        assert loaded.transform(FRAME).shape == (600, 3)
    assert_allclose(with_it.transform(FRAME), with_it.preprocessor_(FRAME)["numeric"], atol=1e-5)


def test_without_calibration_the_logits_are_a_weighted_mean_of_the_members(monkeypatch):
    faint = Fixed("faint", HELPFUL.kernel / 10)
    classifier = fitted(monkeypatch, [faint, Fixed("same", faint.kernel)], calibrate=False)
    logits = classifier.preprocessor_(FRAME)["numeric"].numpy() @ faint.kernel
    expected = keras.ops.softmax(logits)
    assert_allclose(classifier.predict_proba(FRAME), expected, atol=1e-5)


def test_auto_honours_calibrate_false():
    options = {"text": "text", "verbose": False, "calibrate": False, "epochs": 1}
    classifier = keras_sam.DocumentClassifier(**SMALL | options)
    model = classifier.fit(FRAME[:100], FRAME["team"][:100] == "billing").model_
    scale, bias = model.get_layer("probabilities").get_weights()
    assert_allclose(scale.sum(axis=0), 1, atol=1e-6)
    assert_array_equal(bias, 0)
