"""Members of the tests' own, whose worth is known, in models made by one line of the catalog."""

import re
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import keras_sam
from keras_sam import catalog, members
from keras_sam.training.member import Branch, FittedMember, Member, validation_scores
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

    def build(self, spec, inputs):
        embedding, head = as_embedding([inputs["numeric"]], f"{self.name}_in"), spec.head(self.name)
        return Branch(head(embedding), embedding, head)

    def fit(self, run, earlier):
        branch = self.new_branch(run)
        branch.head.kernel.assign(self.kernel)
        return FittedMember(self, branch, validation_scores(run, branch), run.settings)


HELPFUL = Fixed("helpful", np.diag([2.0, 2.0, 0.0]))  # billing is dear, and delivery late
HARMFUL = Fixed("harmful", -HELPFUL.kernel)


def fitted(monkeypatch, members_of, **settings):
    monkeypatch.setitem(catalog.ZOO, "trial", catalog.Entry("A trial", members_of))
    options = {"text": "text", "numeric": NUMERIC, "validation_fraction": 0.4, "verbose": False}
    classifier = keras_sam.DocumentClassifier(model="trial", **options | settings)
    return classifier.fit(FRAME, FRAME["team"])


def weights(classifier):
    return {each["name"]: each["weight"] for each in classifier._predictor.record["members"]}


def test_the_manuals_new_member_is_one_file_and_one_line(monkeypatch, tmp_path):
    page = (Path(__file__).parents[2] / "docs/contributing.md").read_text("utf-8")
    code, line = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]
    (tmp_path / "plain_numbers.py").write_text(code)
    monkeypatch.setattr(members, "__path__", [*members.__path__, str(tmp_path)])
    monkeypatch.setattr(catalog, "ZOO", dict(catalog.ZOO))
    exec(line, vars(catalog))
    try:
        classifier = keras_sam.DocumentClassifier(
            model="numbers_and_ngrams", text="title", numeric=NUMERIC, learning_rate=0.05
        ).fit(FRAME, FRAME["team"])
    finally:
        del members.plain_numbers, sys.modules["keras_sam.members.plain_numbers"]
    classifier.save(tmp_path / "model")
    new = tickets(200, seed=1)
    assert keras_sam.load(tmp_path / "model").score(new, new["team"]) > 0.85  # titles give 0.33


def test_a_member_without_weight_is_left_out_and_the_embedding_keeps_its_width(
    monkeypatch, tmp_path
):
    without = fitted(monkeypatch, lambda m: [m.ngrams.WeighedNgrams(), HARMFUL], ngram_order=1)
    with_it = fitted(monkeypatch, lambda m: [HARMFUL, m.ngrams.WeighedNgrams(), HELPFUL])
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
    classifier = fitted(
        monkeypatch, lambda _: [faint, Fixed("same", faint.kernel)], calibrate=False
    )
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
