"""TextSAM's self-interaction attention (section 3.1.2) and its aggregations (section 3.2)."""

from typing import Any

import keras
from keras import ops

from keras_sam.errors import KerasSamError
from keras_sam.layers.masking import (
    Shape,
    Tensor,
    masked_max,
    masked_mean,
    masked_softmax,
    real_steps,
    register,
    zero_padding,
)
from keras_sam.layers.word_attention import WordAttention

_AGGREGATIONS = ("average", "max", "attention", None)


@register
class SelfInteractionAttention(keras.layers.Layer):
    """Lets each sentence in turn be the context for attention over all of them.

    `u_i = tanh(W h_i + b)`, `a_k = softmax_i(u_i . u_k)`, `c_k = sum(a_ki h_i)`.

    Args:
        aggregation: How the `c_k` become one vector: `"average"`, `"max"` or `"attention"`.
            `None` returns them all.
        units: Width of `u`; by default that of the input.
        scale: Divide the scores by the root of that width. Unscaled, as in the paper, each
            sentence attends mostly to itself.

    Shapes: `(batch, n, d)` to `(batch, d)`, or to `(batch, n, d)` without aggregation; the scores
    are `(batch, n, n)`, with row `k` holding `a_k`. A fully masked row gives zeros.
    """

    def __init__(
        self,
        aggregation: str | None = "max",
        units: int | None = None,
        scale: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if aggregation not in _AGGREGATIONS:
            raise KerasSamError(
                f"`aggregation` must be one of {_AGGREGATIONS}. Received: {aggregation!r}."
            )
        if units is not None and units < 1:
            raise KerasSamError(f"`units` must be a positive integer or None. Received: {units}.")
        self.aggregation, self.units, self.scale = aggregation, units, scale
        if aggregation == "attention":
            self.pooling = WordAttention(units, dtype=self.dtype_policy, name="pooling")

    def build(self, input_shape: Shape) -> None:
        if len(input_shape) != 3 or input_shape[-1] is None:
            raise KerasSamError(
                f"SelfInteractionAttention expects (batch, n, d) with a known d. "
                f"Received: {tuple(input_shape)}."
            )
        width = input_shape[-1]
        units = self.units or width
        self.kernel = self.add_weight(shape=(width, units), name="kernel")
        self.bias = self.add_weight(shape=(units,), initializer="zeros", name="bias")
        if self.aggregation == "attention":
            self.pooling.build(input_shape)

    def call(
        self, h: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False
    ) -> Tensor:
        mask = real_steps(h, mask)
        h = zero_padding(h, mask)
        u = ops.tanh(ops.matmul(h, self.kernel) + self.bias)
        scores = ops.matmul(u, ops.transpose(u, (0, 2, 1)))
        if self.scale:
            scores *= self.kernel.shape[1] ** -0.5
        pairs = ops.logical_and(ops.expand_dims(mask, 1), ops.expand_dims(mask, 2))
        weights = masked_softmax(scores, pairs)
        output = self._aggregate(ops.matmul(weights, h), mask)
        return (output, weights) if return_attention_scores else output

    def _aggregate(self, interactions: Tensor, mask: Tensor) -> Tensor:
        if self.aggregation == "average":
            return masked_mean(interactions, mask)
        if self.aggregation == "max":
            return masked_max(interactions, mask)
        if self.aggregation == "attention":
            return self.pooling(interactions, mask=mask)
        return interactions

    def compute_mask(self, h: Tensor, mask: Tensor | None = None) -> Tensor | None:
        return None if self.aggregation else mask

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], input_shape[2]) if self.aggregation else tuple(input_shape)

    def compute_output_spec(
        self, h: Tensor, mask: Tensor | None = None, return_attention_scores: bool = False
    ) -> Tensor:
        output = keras.KerasTensor(self.compute_output_shape(h.shape), self.compute_dtype)
        scores = keras.KerasTensor((*h.shape[:2], h.shape[1]), self.compute_dtype)
        return (output, scores) if return_attention_scores else output

    def get_config(self) -> dict[str, Any]:
        own = {"aggregation": self.aggregation, "units": self.units, "scale": self.scale}
        return {**super().get_config(), **own}
