"""Standard attention: TextSAM's "one-way action" (section 3.1.1)."""

from typing import Any

import keras
from keras import ops

from keras_sam.errors import KerasSamError
from keras_sam.layers.masking import (
    Shape,
    Tensor,
    masked_softmax,
    real_steps,
    register,
    zero_padding,
)


@register
class WordAttention(keras.layers.Layer):
    """Pools a sequence into one vector, weighing each step against a learnt context vector.

    `u_i = tanh(W h_i + b)`, `a = softmax(u_i . context)`, and the output is `sum(a_i h_i)`.

    Args:
        units: Width of `u`; by default that of the input.

    Shapes: `(..., steps, d)` to `(..., d)`; the scores are `(..., steps)`.
    A fully masked row gives zeros.
    """

    def __init__(self, units: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if units is not None and units < 1:
            raise KerasSamError(f"`units` must be a positive integer or None. Received: {units}.")
        self.units = units

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) < 2 or input_shape[-1] is None:
            raise KerasSamError(
                f"WordAttention expects (..., steps, d) with a known d. "
                f"Received: {tuple(input_shape)}."
            )
        width = input_shape[-1]
        units = self.units or width
        self.kernel = self.add_weight(shape=(width, units), name="kernel")
        self.bias = self.add_weight(shape=(units,), initializer="zeros", name="bias")
        self.context = self.add_weight(shape=(units, 1), name="context")

    def call(
        self, h: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False
    ) -> Tensor:
        mask = real_steps(h, mask)
        h = zero_padding(h, mask)
        weights = masked_softmax(self._relevance(h), mask)
        pooled = ops.sum(ops.expand_dims(weights, -1) * h, axis=-2)
        return (pooled, weights) if return_attention_scores else pooled

    def pool_segments(self, h: Tensor, segments: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        """The same without padding: `h` is `(steps, d)` and `segments` names each step's row."""
        relevance = self._relevance(h)
        peak = ops.segment_max(ops.stop_gradient(relevance), segments, count)
        weights = ops.exp(relevance - ops.take(peak, segments, axis=0))
        weights /= ops.take(ops.segment_sum(weights, segments, count), segments, axis=0)
        return ops.segment_sum(ops.expand_dims(weights, -1) * h, segments, count), weights

    def _relevance(self, h: Tensor) -> Tensor:
        u = ops.tanh(ops.matmul(h, self.kernel) + self.bias)
        return ops.squeeze(ops.matmul(u, self.context), -1)

    def compute_mask(self, h: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return None if mask is None or len(mask.shape) < 3 else ops.any(mask, axis=-1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-2], input_shape[-1])

    def compute_output_spec(
        self, h: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False
    ) -> Tensor:
        pooled = keras.KerasTensor(self.compute_output_shape(h.shape), self.compute_dtype)
        scores = keras.KerasTensor(h.shape[:-1], self.compute_dtype)
        return (pooled, scores) if return_attention_scores else pooled

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
