"""The bidirectional LSTM of both levels of the hierarchy."""

from typing import Any, NamedTuple, Self

import keras
import tensorflow as tf

from keras_sam.layers.graph.forms import Form, current_form
from keras_sam.layers.graph.packed_lstm import pack, packed_lstm
from keras_sam.layers.graph.portable_lstm import portable_lstm
from keras_sam.layers.masking import Shape, Tensor, real_steps, register


class RealSteps(NamedTuple):
    """The true cells of a `(rows, steps)` mask, in reading order. Gaps are allowed."""

    positions: tf.Tensor  # (cells, 2)
    rows: tf.Tensor  # (cells,)
    lengths: tf.Tensor  # (rows,)

    @classmethod
    def of(cls, mask: tf.Tensor) -> Self:
        positions = tf.cast(tf.where(mask), tf.int32)
        return cls(positions, positions[:, 0], tf.reduce_sum(tf.cast(mask, tf.int32), axis=1))


@register
class BiLSTM(keras.layers.Layer):
    """Keras's `Bidirectional(LSTM(units, return_sequences=True))`, without work on padding.

    Shapes: `(batch, steps, d)` to `(batch, steps, 2 * units)`; masked steps give zeros.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.supports_masking = True
        self.supports_jit = False
        # Not `Bidirectional`: it copies its layer through a config, and while a model is being
        # loaded, that copy can pick up an unrelated object that once had the same `id`.
        options = {"return_sequences": True, "dtype": self.dtype_policy}
        self.forward_lstm = keras.layers.LSTM(units, name="forward", **options)
        self.backward_lstm = keras.layers.LSTM(units, name="backward", go_backwards=True, **options)
        # Keras 3.16 forgets that an LSTM takes masks, and warns at every call.
        self.forward_lstm.supports_masking = self.backward_lstm.supports_masking = True

    def build(self, input_shape: Shape) -> None:
        for lstm in (self.forward_lstm, self.backward_lstm):
            lstm.build((None, None, input_shape[-1]))

    def call(self, x: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        mask = real_steps(x, mask)
        if current_form(training) is Form.PORTABLE:
            return self.on_grid(x, mask)
        real = RealSteps.of(mask)
        inputs = tf.gather_nd(x, real.positions)
        outputs = self.on_real_steps(inputs, tf.range(tf.size(real.rows)), real, training)
        shape = [tf.shape(x)[0], tf.shape(x)[1], 2 * self.units]
        return tf.scatter_nd(real.positions, outputs, shape)

    def on_real_steps(
        self, inputs: tf.Tensor, sources: tf.Tensor, real: RealSteps, training: bool
    ) -> tf.Tensor:
        """`(cells, 2 * units)`, where cell `i` reads `inputs[sources[i]]`."""
        if current_form(training) is Form.STOCK:
            return self._through_stock_layers(tf.gather(inputs, sources), real, training)
        packing = pack(real.rows, real.lengths)
        slots = (packing.forward_slots, packing.backward_slots)
        # Two independent loops, which TensorFlow runs side by side.
        halves = [
            packed_lstm(projected, kernel, sources, own_slots, packing.sizes, bool(training))
            for (projected, kernel), own_slots in zip(self._project(inputs), slots, strict=True)
        ]
        return tf.concat(halves, axis=1)

    def on_grid(self, x: tf.Tensor, mask: tf.Tensor, every_step: bool = True) -> tf.Tensor:
        """The portable form: `(rows, steps, d)` to `(rows, steps, 2 * units)`, or last states."""
        shape = [tf.shape(x)[0], tf.shape(x)[1], 4 * self.units]
        directions = self._project(tf.reshape(x, [-1, x.shape[-1]]))
        halves = [
            portable_lstm(tf.reshape(projected, shape), kernel, mask, reverse, every_step)
            for (projected, kernel), reverse in zip(directions, (False, True), strict=True)
        ]
        return tf.concat(halves, axis=-1)

    def _project(self, inputs: tf.Tensor) -> list[tuple[tf.Tensor, tf.Tensor]]:
        """For each direction, the inputs' share of the gates and the recurrent kernel."""
        directions = []
        for cell in (self.forward_lstm.cell, self.backward_lstm.cell):
            kernel, recurrent_kernel, bias = (
                tf.cast(tf.convert_to_tensor(weight.value), inputs.dtype)
                for weight in (cell.kernel, cell.recurrent_kernel, cell.bias)
            )
            directions.append((tf.nn.bias_add(tf.matmul(inputs, kernel), bias), recurrent_kernel))
        return directions

    def _through_stock_layers(
        self, inputs: tf.Tensor, real: RealSteps, training: bool
    ) -> tf.Tensor:
        # cuDNN takes only right-padded rows with at least one step, and at least one such row.
        lengths = tf.pad(tf.boolean_mask(real.lengths, real.lengths > 0), [[0, 1]])
        cells = tf.cast(tf.where(tf.sequence_mask(lengths)), tf.int32)
        mask = tf.sequence_mask(tf.maximum(lengths, 1))
        grid = tf.scatter_nd(cells, inputs, [*tf.unstack(tf.shape(mask)), inputs.shape[-1]])
        mask = tf.reshape(mask, tf.shape(grid)[:2])  # the loop needs their static shapes alike
        forward = self.forward_lstm(grid, mask=mask, training=training)
        backward = self.backward_lstm(grid, mask=mask, training=training)
        return tf.gather_nd(tf.concat([forward, tf.reverse(backward, [1])], axis=2), cells)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], 2 * self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
