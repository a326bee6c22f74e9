"""What both formats need while a model is traced."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import SimpleNamespace

import keras
import numpy as np
import tensorflow as tf

from keras_sam.keras_internals import all_layers
from keras_sam.layers.graph.forms import Form, traced_as
from keras_sam.tables import limits

# For `runtime.outputs`. Keras's own reductions add checks that an empty batch or TFLite fails.
_PLAIN_OPS = {
    "argmax": partial(tf.argmax, output_type=tf.int32),
    "max": tf.reduce_max,
    "min": tf.reduce_min,
    "where": tf.where,
    "sum": tf.reduce_sum,
    "stack": tf.stack,
    "take": tf.gather,
    "expand_dims": tf.expand_dims,
    "matmul": tf.matmul,
}
GRAPH_OPS = SimpleNamespace(**vars(keras.ops) | _PLAIN_OPS)


@contextmanager
def tracing(model: keras.Model, form: Form) -> Iterator[None]:
    """Trace in this form and without cuDNN, which stock RNN layers pick where they see a GPU."""
    with ExitStack() as stack:
        for layer in all_layers(model):
            if hasattr(layer, "use_cudnn"):
                stack.callback(setattr, layer, "use_cudnn", layer.use_cudnn)
                layer.use_cudnn = False
        stack.enter_context(traced_as(form))
        yield


@contextmanager
def without_notices() -> Iterator[None]:
    """Saving, loading and converting log much that a user can do nothing about."""
    with ExitStack() as stack:
        for logger in map(logging.getLogger, ("tensorflow", "absl")):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="(tensorflow|keras|google)[.]")
        yield


def bounded(numbers: tf.Tensor) -> tf.Tensor:
    """As the table readers leave a number: float32, clipped, and missing if it was infinite."""
    finite = tf.abs(numbers) <= numbers.dtype.max
    clipped = tf.maximum(tf.minimum(numbers, limits.NUMBER), -limits.NUMBER)
    return tf.where(finite, tf.cast(clipped, tf.float32), np.nan)
