"""What `serve` answers, against a real SavedModel of the same model."""

import base64
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_sam.export.session import meta_graph, served
from keras_sam.runtime.folder import write_folder
from keras_sam.serving.signatures import Spec, signatures
from tests.export.helpers import feeds, questions, saved_model
from tests.samples import fitted
from tests.serving.helpers import running

STRINGS = ["", " 12 ", "-.5e1", "1e400", "NA", "Yes", "3e38", "7."]


@pytest.fixture(
    scope="module",
    params=[
        ("auto", False, True),
        pytest.param(("text_sam_att", True, True), marks=pytest.mark.full),
        pytest.param(("auto", False, False, "wordpiece"), marks=pytest.mark.full),
    ],
    ids=str,
)
def both(request):
    folder = saved_model(*request.param)
    with served(folder) as serve:
        yield fitted(*request.param)._predictor, serve, meta_graph(folder).signature_def


def specs(tensors):
    return {
        name: Spec(tf.as_dtype(t.dtype).name, tuple(tf.TensorShape(t.tensor_shape)))
        for name, t in tensors.items()
    }


def test_names_dtypes_and_shapes_are_the_same(both):
    predictor, _, theirs = both
    ours = signatures(predictor)
    assert ours.keys() == set(theirs) - {"__saved_model_init_op"}
    for name, signature in ours.items():
        assert signature.inputs == specs(theirs[name].inputs)
        assert signature.outputs == specs(theirs[name].outputs)


@pytest.fixture(scope="module")
def server(both, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    write_folder(both[0], folder)
    with running(folder) as client:
        yield client


def over_http(server, name, inputs, outputs):
    """The answers to the row form and to the column form, each as a list for every output."""
    columns = {key: values.tolist() for key, values in inputs.items()}
    columns["text"][0] = {"b64": base64.b64encode(columns["text"][0]).decode()}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    by_row = server.predict(instances=rows, signature_name=name).json["predictions"]
    by_column = server.predict(inputs=columns, signature_name=name).json["outputs"]
    if len(outputs) == 1:
        return [dict.fromkeys(outputs, each) for each in (by_row, by_column)]
    return [{key: [row[key] for row in by_row] for key in by_row[0]}, by_column]


@pytest.mark.parametrize("name", ["serving_default", "from_strings", "embed", "explain"])
def test_answers_are_the_same(both, server, name):
    predictor, serve, _ = both
    frame = questions()
    if name == "explain":  # Of equal sentences, rounding would choose which are weighed by word.
        frame = frame[frame["text"].str.len() < 1000]
    inputs = feeds(frame, predictor.schema.columns)
    inputs["text"] = np.array([b"caf\xe9 is late", *inputs["text"][1:]], object)
    if name == "from_strings":
        for shift, column in enumerate(predictor.schema.numeric):
            inputs[column] = np.resize(np.roll(STRINGS, shift), len(frame)).astype(object)
    signature = signatures(predictor)[name]
    expected = serve(name, inputs)
    for found in over_http(server, name, inputs, expected):
        assert found.keys() == expected.keys()
        for output, values in expected.items():
            if values.dtype == object:
                assert found[output] == np.vectorize(bytes.decode, [object])(values).tolist()
            else:
                assert_allclose(found[output], values, atol=1e-4, rtol=1e-5, err_msg=output)
    nothing = signature.run({column: values[:0] for column, values in inputs.items()})
    assert {output: len(values) for output, values in nothing.items()} == dict.fromkeys(found, 0)


@pytest.mark.full
def test_the_kits_smoke_test_passes_against_serve(tmp_path):
    pytest.importorskip("tensorflow_serving")
    fitted().save(tmp_path / "model")
    script = Path(__file__).parents[2] / "export/smoke_test.py"
    with running(tmp_path / "model") as client:
        command = [
            sys.executable,
            script,
            saved_model("auto", False, True),
            "--rest",
            client.address,
        ]
        printed = subprocess.run(command, stdout=subprocess.PIPE, text=True).stdout
    assert [line.partition(":")[0] for line in printed.splitlines()] == ["ok"] * 8
