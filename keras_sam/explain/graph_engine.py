"""The `Engine` that a SavedModel's explanations are traced with."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import keras
import tensorflow as tf

from keras_sam.explain.engine import COPIES_AT_ONCE, Array, Arrays, Figures, cells_at_once
from keras_sam.runtime.keras_network import graph
from keras_sam.runtime.names import LOGITS, PROBABILITIES
from keras_sam.runtime.predictor import Predictor

_SMALLEST = 1e-37


class GraphEngine:
    # Keras's own argmax takes floats apart, with ops that a SavedModel has no other use for.
    ops: Any = SimpleNamespace(
        **vars(keras.ops) | {"argmax": partial(tf.argmax, output_type="int32")}
    )

    def __init__(self, predictor: Predictor) -> None:
        self._model, self._task = predictor.model, predictor.task
        run = tf.function(self._trace, autograph=False)
        self._traced = run.get_concrete_function(predictor.preprocessor.output_specs())

    def run(self, inputs: Arrays) -> tuple[Arrays, Array]:
        return self._traced(inputs)

    def _trace(self, inputs: Arrays) -> tuple[Arrays, Array]:
        outputs = graph(self._model, inputs, [PROBABILITIES, LOGITS])
        p, activation = outputs[PROBABILITIES], self._task.activation
        if LOGITS in outputs or activation == "linear":
            return {PROBABILITIES: p}, outputs.get(LOGITS, p)
        against = tf.math.log(tf.maximum(1 - p, 2.0**-25)) if activation == "sigmoid" else 0
        return {PROBABILITIES: p}, tf.math.log(tf.maximum(p, _SMALLEST)) - against

    def in_batches(self, figures: Figures, wanted: Array, inputs: Arrays) -> Array:
        cells = tf.reduce_max([tf.reduce_prod(tf.shape(each)[1:]) for each in inputs.values()])
        step = tf.clip_by_value(cells_at_once(inputs) // cells, 1, COPIES_AT_ONCE)
        places = tf.cast(tf.where(wanted), tf.int32)

        def advance(start: Array, found: Array) -> tuple[Array, Array]:
            some = places[start : start + step]
            found = tf.tensor_scatter_nd_update(found, some, figures(some[:, 0], some[:, 1]))
            return start + step, found

        return tf.while_loop(
            lambda start, _: start < tf.shape(places)[0],
            advance,
            (0, tf.zeros_like(wanted, tf.float32)),
            parallel_iterations=1,
        )[1]

    def cast(self, values: Array, dtype: str) -> Array:
        return tf.cast(values, dtype)

    def of_rows(self, values: Array, rows: Array) -> Array:
        return tf.gather(values, rows)

    def pick(self, values: Array, places: Array) -> Array:
        return tf.gather(values, places, batch_dims=1)

    def ranks(self, values: Array) -> Array:
        return tf.argsort(tf.argsort(values, direction="DESCENDING", stable=True))

    def sums(self, values: Array, groups: Array) -> Array:
        rows, count = tf.shape(groups)[0], tf.maximum(tf.reduce_max(groups), 0) + 1
        firsts = tf.reshape(tf.range(rows) * count, [rows] + [1] * (groups.shape.rank - 1))
        segments = tf.where(groups >= 0, firsts + groups, -1)
        totals = tf.math.unsorted_segment_sum(values, segments, rows * count)
        return tf.reshape(totals, [rows, count])
