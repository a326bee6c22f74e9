"""The bidirectional LSTM of both levels of the hierarchy."""

from typing import Any

import keras
from keras import ops

from keras_sam.layers import graph
from keras_sam.layers.graph.forms import ON_TENSORFLOW
from keras_sam.layers.masking import Shape, Tensor, real_steps, register, zero_padding


@register
class BiLSTM(keras.layers.Layer):
    """Keras's `Bidirectional(LSTM(units, return_sequences=True))`, without work on padding.

    Shapes: `(batch, steps, d)` to `(batch, steps, 2 * units)`; masked steps give zeros.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.supports_masking = True
        self.supports_jit = not ON_TENSORFLOW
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
        if ON_TENSORFLOW:
            return graph.recurrent.bi_lstm(self, x, mask, training)
        return zero_padding(self.both_ways(zero_padding(x, mask), mask, training), mask)

    def both_ways(self, x: Tensor, mask: Tensor, training: bool) -> Tensor:
        """Through Keras's own layers."""
        forward = self.forward_lstm(x, mask=mask, training=training)
        backward = self.backward_lstm(x, mask=mask, training=training)
        return ops.concatenate([forward, ops.flip(backward, 1)], axis=2)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], 2 * self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
