"""What `serve` answers, against a real SavedModel of the same model."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_sam.export.session import meta_graph, served
from keras_sam.serving.signatures import Spec, signatures
from tests.export.helpers import feeds, questions, saved_model
from tests.samples import fitted

STRINGS = [
    "",
    " 12 ",
    "-.5e1",
    "1e400",
    "1,5",
    "NA",
    "Yes",
    "12%",
    "0" * 40,
    "\u0663",
    "3e38",
    "7.",
]


@pytest.fixture(
    scope="module",
    params=[
        ("auto", False, True),
        ("text_sam_att", True, True),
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


@pytest.mark.parametrize("name", ["serving_default", "from_strings", "embed", "explain"])
def test_answers_are_the_same(both, name):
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
    found, expected = signature.run(inputs), serve(name, inputs)
    assert found.keys() == expected.keys()
    for output, values in expected.items():
        if values.dtype == object:
            assert np.vectorize(str.encode, [object])(found[output]).tolist() == values.tolist()
        else:
            assert_allclose(found[output], values, atol=1e-4, rtol=1e-5, err_msg=output)
    nothing = signature.run({column: values[:0] for column, values in inputs.items()})
    assert {output: len(values) for output, values in nothing.items()} == dict.fromkeys(found, 0)
