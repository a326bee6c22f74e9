"""From a predictor to a TFLite flatbuffer with builtin ops only."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from tensorflow.lite.python.convert_phase import ConverterError

from keras_sam.errors import KerasSamError
from keras_sam.export.tracing import GRAPH_OPS, bounded, tracing
from keras_sam.layers.graph.columns import scaled_numbers
from keras_sam.layers.graph.forms import Form
from keras_sam.progress import without_native_output
from keras_sam.runtime.keras_network import graph
from keras_sam.runtime.outputs import named_outputs
from keras_sam.runtime.predictor import Predictor


def convert(predictor: Predictor) -> bytes:
    """Scaling and the decision rule are inside, so the model takes raw `numbers`."""
    specs, scaler = predictor.preprocessor.output_specs(), predictor.preprocessor.learnt.scaler
    if scaler:
        del specs["numeric_missing"]
        specs["numbers"] = tf.TensorSpec(specs.pop("numeric").shape, tf.float32, "numbers")

    def classify(**inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        if scaler:
            inputs |= scaled_numbers(scaler, bounded(inputs.pop("numbers")))
        network = graph(predictor.model, inputs, predictor.needed_for_outputs)
        outputs = named_outputs(predictor.task, predictor.extras, network, GRAPH_OPS)
        outputs.pop("selected", None)  # `decisions` is the same.
        return outputs

    with tracing(predictor.model, Form.PORTABLE):
        try:
            return _flatbuffer(classify, specs)
        except ConverterError as error:
            layer = _first_obstacle(predictor.model, predictor.preprocessor.output_specs())
            raise KerasSamError(
                f'The layer "{layer.name}" ({type(layer).__name__}) does not convert to TFLite\'s '
                "builtin ops at a dynamic document length. Replace it (for a recurrent layer, "
                "SentenceEncoder converts), or export a SavedModel."
            ) from error


def _flatbuffer(function: Callable[..., Any], specs: dict[str, tf.TensorSpec]) -> bytes:
    traced = tf.function(function, autograph=False).get_concrete_function(**specs)
    holder = tf.Module()
    holder.weights = list(traced.variables)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], holder)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
    with without_native_output():
        return converter.convert()


def _first_obstacle(model: keras.Model, specs: dict[str, tf.TensorSpec]) -> Any:
    """The converter names ops, not layers, so bisect on how much of the model converts."""
    steps = [
        step
        for step in getattr(model, "operations", [])
        if not isinstance(step, keras.layers.InputLayer)
    ]

    def fails(last: int) -> bool:
        outputs = keras.tree.flatten([model.inputs, [step.output for step in steps[: last + 1]]])
        part = keras.Model(model.input, outputs)
        try:
            _flatbuffer(lambda **inputs: part(inputs)[len(model.inputs) :], specs)
        except ConverterError:
            return True
        return False

    try:
        return steps[bisect_left(range(len(steps)), True, key=fails)]
    except (IndexError, ValueError):  # It is not functional, or shares layers with another model.
        return model
