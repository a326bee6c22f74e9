"""Each private name of Keras still does what the package relies on."""

import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_sam import keras_internals


def test_nested_layers_are_found():
    dense = keras.layers.Dense(1)
    assert dense in keras_internals.all_layers(keras.Sequential([keras.Sequential([dense])]))


def test_a_layer_can_take_a_list_as_it_is():
    class Length(keras.Layer):
        def call(self, texts):
            return tf.constant(len(texts) if isinstance(texts[0], str) else -1)

    keras_internals.accept_raw_inputs(layer := Length())
    assert layer(["a", "b"]) == 2


def test_calls_are_replaced_and_logits_are_kept():
    inputs = {"x": keras.Input((2,), name="x")}
    model = keras.Model(inputs, keras.layers.Activation("sigmoid")(inputs["x"]))
    output = keras_internals.run_with(model, {"x": tf.ones((1, 2))}, lambda layer, x: layer(x * 90))
    assert_allclose(keras_internals.logits_behind(output), [[90, 90]])
    assert keras_internals.logits_behind(output + 0) is None


def test_a_mask_reaches_the_next_layer():
    steps = tf.constant([[[1.0], [9.0]]])
    keras_internals.set_mask(steps, tf.constant([[True, False]]))
    assert_allclose(keras.layers.GlobalAveragePooling1D()(steps), [[1]])


def test_own_clipping_and_adams_moments():
    class Halving(keras_internals.OwnGlobalClipping, keras.optimizers.Adam):
        def clip_globally(self, gradients):
            return [gradient / 2 for gradient in gradients]

    optimizer, variable = Halving(global_clipnorm=99), keras.Variable(np.zeros(1, "float32"))
    optimizer.apply([tf.constant([4.0])], [variable])
    assert_allclose(keras_internals.adam_moments(optimizer, variable), [[0.2], [0.004]], rtol=1e-4)


def test_a_name_that_has_gone_is_an_error():
    keras_internals.skip_symbolic_build(keras.Sequential())
    for use in (keras_internals.skip_symbolic_build, keras_internals.accept_raw_inputs):
        with pytest.raises(AttributeError):
            use(type("Changed", (), {})())


def test_no_other_module_uses_these_names():
    home = Path(keras_internals.__file__)
    private = set(re.findall(r'[."](_[a-z_]+)', home.read_text("utf-8")))
    pattern = re.compile(rf'[."]({"|".join(private)})\b')
    users = [path for path in home.parent.rglob("*.py") if pattern.search(path.read_text("utf-8"))]
    assert users == [home]
