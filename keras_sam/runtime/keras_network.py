"""Running a model through Keras. Import this module only when that is needed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.features.documents import Documents, Inputs
from keras_sam.features.preprocessing import Preprocessing
from keras_sam.runtime.keras_probe import is_functional, probe
from keras_sam.runtime.names import EMBEDDING, EMBEDDING_LAYER, LOGITS, NUMBERS, PROBABILITIES

if TYPE_CHECKING:
    from keras_sam.layers import Preprocessor


@contextmanager
def full_float32() -> Iterator[None]:
    """Recent GPUs round a product's inputs to ten bits by default, and then disagree with a CPU."""
    rounding = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        yield
    finally:
        if rounding:
            tf.config.experimental.enable_tensor_float_32_execution(True)


class Runner:
    """Traces `function` once, and runs it on batches of documents of similar length."""

    def __init__(self, function: Callable[[Any], tf.Tensor], preprocessor: "Preprocessor") -> None:
        self._traced = tf.function(
            lambda inputs: tf.cast(function(inputs), tf.float32), autograph=False
        ).get_concrete_function(preprocessor.output_specs())
        self.width = self._traced.structured_outputs.shape[-1]

    @full_float32()
    def on_batch(self, inputs: Mapping[str, Any]) -> np.ndarray:
        return self._traced({k: tf.convert_to_tensor(v) for k, v in inputs.items()}).numpy()

    def __call__(self, documents: Documents, rows: np.ndarray | None = None) -> np.ndarray:
        rows = np.arange(len(documents)) if rows is None else rows
        if not len(rows):
            return np.zeros((0, self.width), np.float32)
        order = np.argsort(documents.sentence_counts[rows], kind="stable")
        outputs = np.concatenate([self.on_batch(each) for each in documents.in_order(rows[order])])
        return outputs[np.argsort(order)]


class KerasNetwork:
    """For a model with a layer that has no NumPy form. It is called as `NumpyNetwork` is."""

    def __init__(self, model: keras.Model, preprocessing: Preprocessing) -> None:
        self._model, self._traces = model, cache(self._trace)
        self._specs = {
            name: tf.TensorSpec((None, *shape), dtype, name)
            for name, (shape, dtype) in preprocessing.shapes().items()
        }
        embedding = _embedding_of(model)
        self._embedding = {} if embedding is None else {EMBEDDING: embedding.shape[1]}

    @property
    def widths(self) -> dict[str, int]:
        probabilities = self._traces(frozenset([PROBABILITIES])).structured_outputs[PROBABILITIES]
        return {PROBABILITIES: probabilities.shape[-1], **self._embedding}

    @full_float32()
    def __call__(self, inputs: Inputs, wanted: Collection[str]) -> dict[str, np.ndarray]:
        outputs = self._traces(frozenset(wanted))(tf.nest.map_structure(tf.constant, inputs))
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    def map(self, function: Callable[[Any], Any], batches: Iterable[Any]) -> list[Any]:
        return list(map(function, batches))  # TensorFlow has threads of its own.

    def _trace(self, wanted: frozenset[str]) -> Any:
        function = tf.function(lambda inputs: graph(self._model, inputs, wanted), autograph=False)
        return function.get_concrete_function(self._specs)


def graph(
    model: keras.Model, inputs: Mapping[str, tf.Tensor], wanted: Collection[str]
) -> dict[str, tf.Tensor]:
    """A network's outputs as tensors: the twin of `NumpyNetwork.__call__`."""
    if LOGITS in wanted:
        outputs = probe(model, inputs)
    elif EMBEDDING in wanted and (embedding := _embedding_of(model)) is not None:
        ends = {PROBABILITIES: model.outputs[0], EMBEDDING: embedding}
        outputs = keras.Model(model.input, {n: ends[n] for n in ends if n in wanted})(inputs)
    else:
        outputs = {PROBABILITIES: model(inputs)}
    if NUMBERS in wanted and NUMBERS in inputs:
        outputs = {**outputs, NUMBERS: inputs[NUMBERS]}
    return {name: tf.cast(tensor, tf.float32) for name, tensor in outputs.items()}


def _embedding_of(model: keras.Model) -> keras.KerasTensor | None:
    """The document embedding; in a user's own model, what its last dense layer takes."""
    if not is_functional(model):
        return None
    named = [layer.output for layer in model.layers if layer.name == EMBEDDING_LAYER]
    dense = [layer.input for layer in model.layers if isinstance(layer, keras.layers.Dense)]
    found = named or dense
    return found[-1] if found and len(found[-1].shape) == 2 else None
