"""Running a model over tokenised rows."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_sam.features.documents import Documents
from keras_sam.layers import Preprocessor
from keras_sam.models.blueprint import EMBEDDING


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

    def __init__(self, function: Callable[[Any], tf.Tensor], preprocessor: Preprocessor) -> None:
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


def embedding_model(model: keras.Model) -> keras.Model | None:
    """The model up to its document embedding; for a user's own, up to its last dense layer."""
    if not getattr(model, "operations", None):
        return None
    named = [layer.output for layer in model.layers if layer.name == EMBEDDING]
    dense = [layer.input for layer in model.layers if isinstance(layer, keras.layers.Dense)]
    found = named or dense
    return keras.Model(model.input, found[-1]) if found and len(found[-1].shape) == 2 else None
