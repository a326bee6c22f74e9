"""These run only where TensorFlow sees a GPU."""

import json
import os
import subprocess
import sys

import keras
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import keras_sam
from keras_sam.export import to_saved_model, to_tflite
from keras_sam.export.session import op_names
from tests.samples import NUMERIC, SMALL, tickets

pytestmark = pytest.mark.skipif(not tf.config.list_physical_devices("GPU"), reason="needs a GPU")
FRAME = tickets()
PREDICT = """
import json, sys, pandas, keras_sam
rows = pandas.read_parquet(sys.argv[2])
print(json.dumps(keras_sam.load(sys.argv[1]).predict_proba(rows).tolist()))
"""


class TrainingGraph(keras.callbacks.Callback):
    def on_train_end(self, logs=None):
        (step,) = self.model.train_function._list_all_concrete_functions()
        self.text = str(step.graph.as_graph_def())


@pytest.fixture(scope="module", params=[("auto", "float32"), ("text_sam_max", "mixed_float16")])
def trained(request):
    (model, precision), graph = request.param, TrainingGraph()
    classifier = keras_sam.DocumentClassifier(
        model=model, text="text", numeric=NUMERIC, precision=precision, verbose=False, **SMALL
    )
    return classifier.fit(FRAME, FRAME["team"], callbacks=[graph]), graph.text


def test_it_learns_through_cudnn(trained):
    classifier, graph = trained
    assert "CudnnRNNV3" in graph
    assert classifier.score(FRAME, FRAME["team"]) > 0.85


def test_its_folder_predicts_alike_where_there_is_no_gpu(trained, tmp_path):
    classifier, _ = trained
    classifier.save(tmp_path / "model")
    FRAME.to_parquet(tmp_path / "rows.parquet")
    answer = subprocess.check_output(
        [sys.executable, "-c", PREDICT, tmp_path / "model", tmp_path / "rows.parquet"],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
    )
    assert_allclose(json.loads(answer), classifier.predict_proba(FRAME), atol=1e-5)


def test_both_exports_pass_their_checks_on_the_cpu(trained, tmp_path):
    classifier, _ = trained
    assert "Cudnn" not in str(op_names(to_saved_model(classifier, tmp_path / "serving")))
    assert (to_tflite(classifier, tmp_path / "lite") / "model.tflite").exists()
