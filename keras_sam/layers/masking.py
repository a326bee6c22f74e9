"""Masked reductions in which padding has no effect and a fully masked row gives zeros."""

from typing import Any

import keras
from keras import ops

Tensor = Any
Shape = tuple[int | None, ...]
register = keras.saving.register_keras_serializable(package="keras_sam")


def real_steps(h: Tensor, mask: Tensor | None) -> Tensor:
    """The boolean mask of `h`, which is `(..., steps, d)`; without one, every step is real."""
    if mask is None:
        return ops.cast(ops.ones_like(ops.max(h, axis=-1)), "bool")
    return ops.cast(mask, "bool")


def zero_padding(h: Tensor, mask: Tensor) -> Tensor:
    # A selection rather than a product, since padding may hold NaN.
    return ops.where(ops.expand_dims(mask, -1), h, ops.cast(0, h.dtype))


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    scores = ops.where(mask, scores, _lowest(scores))
    # Keras warns about a softmax over one step, but a one-sentence document is no mistake.
    weights = ops.exp(scores - scores) if scores.shape[-1] == 1 else ops.softmax(scores, axis=-1)
    return weights * ops.cast(mask, weights.dtype)


def masked_mean(h: Tensor, mask: Tensor) -> Tensor:
    count = ops.sum(ops.cast(mask, h.dtype), axis=-1, keepdims=True)
    return ops.sum(zero_padding(h, mask), axis=-2) / ops.maximum(count, 1)


def masked_max(h: Tensor, mask: Tensor) -> Tensor:
    largest = ops.max(ops.where(ops.expand_dims(mask, -1), h, _lowest(h)), axis=-2)
    return zero_padding(largest, ops.any(mask, axis=-1))


def _lowest(like: Tensor) -> Tensor:
    # Finite, because -inf turns an empty row into NaN; small enough to be stored as float16.
    return ops.cast(-6e4, like.dtype)
