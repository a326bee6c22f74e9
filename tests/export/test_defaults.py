"""Both exports of what `train` gives without flags, each in a process without our package."""

import pickle
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import keras_sam
from keras_sam.export.session import served
from keras_sam.sample_data import synthetic_listings
from tests.export.helpers import SCRATCH, TEXTS, feeds, script
from tests.samples import fitted_regressor
from tests.tiny_encoders import ENGLISH, MULTILINGUAL

pytestmark = pytest.mark.filterwarnings("ignore::keras_sam.errors.KerasSamWarning")
CHINESE = [f"{dish}{verdict}。" for verdict in ("很好吃", "太难吃了") for dish in "面饭汤菜鱼肉"]


@cache
def chinese():
    return keras_sam.DocumentClassifier(verbose=False).fit(CHINESE, ["好"] * 6 + ["差"] * 6)


def flats():
    return synthetic_listings(6, seed=3).assign(
        description=TEXTS,
        area=[np.nan, 1e30, -1e30, np.inf, 0, 55],
        district=["", "nowhere", " district 1", "district 2", "district 3", "district 1"],
        listed=["", "1800-01-01", "2024-02-29T23:59:59+05:30", "2200-12-31", "2023-05-01", ""],
    )[["description", "area", "floor", "district", "listed", "available"]]


@cache
def exported(model, kind):
    return getattr(keras_sam.export, f"to_{kind}")(model(), tempfile.mkdtemp(dir=SCRATCH))


@pytest.mark.parametrize("kind", [pytest.param("saved_model", marks=pytest.mark.full), "tflite"])
def test_an_english_regressor_and_a_chinese_classifier(kind, tmp_path):
    assert fitted_regressor().preprocessor_.encoder == ENGLISH
    assert chinese().preprocessor_.encoder == MULTILINGUAL
    texts = np.array(TEXTS + CHINESE, object)
    jobs = [
        (str(exported(fitted_regressor, kind)), feeds(flats(), flats())),
        (str(exported(chinese, kind)), {"text": texts}),
    ]
    (exchange := tmp_path / "exchange").write_bytes(pickle.dumps(jobs))
    runner = Path(__file__).with_name("elsewhere.py")
    subprocess.run([sys.executable, runner, kind, exchange], check=True, cwd=tmp_path)
    values, labels = pickle.loads(exchange.read_bytes())
    found = np.column_stack([values[name] for name in ("value", "lower", "upper", "novelty")])
    assert_allclose(found, fitted_regressor().predict_frame(flats()), rtol=1e-4, atol=1e-3)
    assert_allclose(labels["probabilities"], chinese().predict_proba(texts), atol=1e-4)
    assert_allclose(labels["novelty"], chinese().predict_frame(texts)["novelty"], atol=1e-3)


@pytest.mark.full
def test_the_regressors_explain_signature_is_in_the_targets_units():
    rows = synthetic_listings(2, seed=4)[list(flats())]
    with served(exported(fitted_regressor, "saved_model")) as serve:
        answers = serve("explain", feeds(rows, rows))
    for row, explanation in enumerate(fitted_regressor().explain(rows)):
        weights = [word.weight for word in explanation.words]
        assert_allclose(answers["word_weights"][row, : len(weights)], weights, atol=0.1)
        numbers = [explanation.numeric[name] for name in ("area", "floor")]
        assert_allclose(answers["numeric_weights"][row], numbers, atol=0.1)


def test_the_script_prints_values_and_refuses_a_date_that_is_not_iso(tmp_path, capsys):
    main, rows = script(exported(fitted_regressor, "tflite"))["main"], flats().drop(index=[1, 3, 4])
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    assert main([path]) == 0
    path.write_text(capsys.readouterr().out)
    pd.testing.assert_frame_equal(
        pd.read_csv(path), fitted_regressor().predict_frame(rows).reset_index(drop=True), rtol=1e-4
    )
    rows.assign(listed="31/03/2024").to_csv(path, index=False)
    assert main([path]) == 2
    assert "not a date like 2024-03-31" in capsys.readouterr().err


def test_int8_keeps_the_encoders_answers_close(tmp_path):
    folder = keras_sam.export.to_tflite(chinese(), tmp_path / "lite", quantize="int8")
    found = script(folder)["Classifier"]().predict(CHINESE)["probabilities"]
    assert_allclose(found, chinese().predict_proba(CHINESE), atol=0.03)
