"""Models with a KerasHub encoder open without KerasHub.

Release 7034c0f wrote `keras_hub_families.zip`, with KerasHub 0.32 and random weights.
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import keras_sam
from keras_sam.export import to_saved_model, to_tflite
from keras_sam.runtime import keras_files
from keras_sam.runtime.archive import Archive
from tests.release.test_fixtures import assert_answers, unpack


@pytest.fixture(autouse=True)
def without_keras_hub(monkeypatch):
    monkeypatch.setitem(sys.modules, "keras_hub", None)


def test_it_predicts_as_before_and_again_once_it_is_saved_anew(tmp_path):
    rows, expected = unpack("encoder", tmp_path)
    classifier = keras_sam.load(tmp_path / "model")
    assert_answers(classifier, rows, expected)
    classifier.save(tmp_path / "again")
    found = keras_sam.load(tmp_path / "again").predict_proba(rows)
    assert_allclose(found, expected["probabilities"], atol=1e-5)


@pytest.mark.full
def test_it_explains_and_exports(tmp_path):
    rows, _ = unpack("encoder", tmp_path)
    classifier = keras_sam.load(tmp_path / "model")
    explanation = classifier.explain(rows[:1])[0]
    assert_allclose(sum(w.attention for w in explanation.words), len(explanation.sentences), 1e-5)
    assert to_saved_model(classifier, tmp_path / "serving").is_dir()  # Each checks its answers.
    assert to_tflite(classifier, tmp_path / "lite").is_dir()


@pytest.mark.parametrize("family", ["bert", "distilbert", "electra"])
def test_each_family_reads_long_documents_as_before(family, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "fixtures/keras_hub_families.zip", tmp_path)
    expected = json.loads((tmp_path / "expected.json").read_text())
    model = keras_files.load(Archive(tmp_path / f"{family}.keras"), None)
    found = model({"token_ids": np.int32(expected["token_ids"])})
    assert_allclose(found, expected[family], atol=1e-5)
